"""Reads piglit's program tests: a `/*! ... !*/` comment in a kernel, or a `.program_test` file."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from difftest.errors import UsageError
from difftest.inputs.edges import to_bits
from difftest.model.data import Record
from difftest.model.image import Image
from difftest.model.types import UINT, Vector
from difftest.reference.includes import File
from difftest.suites.kernels.generate.shape import MAX_BYTES, MAX_WORK_ITEMS
from difftest.suites.kernels.read import images
from difftest.suites.kernels.read.config import Tolerance

_COMMENT = re.compile(r"(?s)/\*!(.*?)!\*/")
_CONFIG = re.compile(r"(?m)^[ \t]*\[[ \t]*config[ \t]*\]")
_SOURCE = re.compile(r"(?m)^[ \t]*\[[ \t]*program source[ \t]*\].*")
_ARGUMENT = re.compile(r"(\d+)\s+(?:buffer\s+(\w+)\s*\[\s*(\d+)\s*\]|(\w+))\s*(.*?)(?:\s*tolerance\s+(\S+)\s*(ulp)?)?")
_IMAGE = re.compile(
    r"(\d+)\s+image\s+(\w+)\s+(.*?)\s+image_type\s+2d\s+image_width\s+(\d+)\s+image_height\s+(\d+)"
    r"\s+image_channel_order\s+(\w+)\s+image_channel_data_type\s+(\w+)(.*)"
)
_SAMPLER = re.compile(r"(\d+)\s+sampler\s+normalized_coords\s+(\w+)\s+addressing_mode\s+(\w+)\s+filter_mode\s+(\w+)")
_LAUNCH_KEYS = {"name", "kernel_name", "expect_test_fail", "dimensions", "global_size", "local_size", "global_offset"}
_KEYS = {
    "test": _LAUNCH_KEYS | {"arg_in", "arg_out"},
    "config": _LAUNCH_KEYS
    | {"clc_version_min", "clc_version_max", "platform_regex", "device_regex", "need_image_support", "build_options"}
    | {"require_platform_extensions", "require_device_extensions", "expect_build_fail", "program_source_file"},
}


class ArgumentData(Record, frozen=True):
    vector: Vector
    length: int  # 0 for an argument that is passed by value
    data: bytes | None  # repeats to fill the argument; None is NULL
    tolerance: Tolerance = Tolerance()
    image: Image | None = None
    is_sampler: bool = False

    @property
    def size(self) -> int:
        return self.vector.size * max(self.length, 1)


class Section(Record, frozen=True):
    """A `[test]`. One with no kernel only builds the program."""

    name: str
    kernel: str = ""
    global_size: tuple[int, ...] = (1,)
    local_size: tuple[int, ...] | None = None
    offset: tuple[int, ...] | None = None
    inputs: tuple[ArgumentData | None, ...] = ()  # by argument index
    outputs: tuple[ArgumentData | None, ...] = ()
    should_fail: bool = False
    skip: str = ""


class PiglitFile(NamedTuple):
    config: dict[str, str]
    sections: list[Section]
    source: str  # has an empty line for each line of the configuration
    languages: range  # the versions of OpenCL C that it accepts, as in 12 for 1.2; by default up to 2.0


class _Line(NamedTuple):
    place: str
    key: str
    value: str

    def error(self, cause: str) -> UsageError:
        return UsageError(f"{self.place}: {self.key}: {cause}")


@dataclass
class _Block:
    place: str
    settings: dict[str, _Line] = field(default_factory=dict)
    arguments: list[_Line] = field(default_factory=list)


def parse(file: File) -> PiglitFile | None:
    """None if the file is an ordinary kernel."""
    text = file.text
    if file.name.lower().endswith(".program_test"):
        marker = _SOURCE.search(text)
        start, end = 0, marker.end() if marker else len(text)
        header = text[: marker.start()] if marker else text
    elif comment := next((found for found in _COMMENT.finditer(text) if _CONFIG.search(found[1])), None):
        (start, end), header = comment.span(), comment[1]
    else:
        return None
    config, *tests = _blocks(header, file.name, text.count("\n", 0, start) + 1)
    settings = {key: line.value for key, line in config.settings.items()}
    oldest, newest = ((_integers(config.settings.get(f"clc_version_{end}"), 1) or (0,))[0] for end in ("min", "max"))
    should_fail = _flag(config.settings.get("expect_build_fail"))
    sections = [_section(config, test, number) for number, test in enumerate(tests, 1) if not should_fail]
    source = text[:start] + "\n" * text.count("\n", start, end) + text[end:]
    return PiglitFile(
        settings, sections or [Section("build", should_fail=should_fail)], source, range(oldest, (newest or 20) + 1)
    )


def _blocks(header: str, file: str, first_line: int) -> list[_Block]:
    blocks: list[_Block] = []
    for number, text in _logical_lines(header, first_line):
        place, kind = f"{file}:{number}", "test" if blocks else "config"
        if title := re.fullmatch(r"\[\s*(.*?)\s*\]", text):
            if title[1] != kind:
                raise UsageError(f"{place}: expected [{kind}], not {text}")
            blocks.append(_Block(place))
            continue
        key, colon, value = (part.strip() for part in text.partition(":"))
        if not (colon and blocks):
            raise UsageError(f"{place}: expected {'key: value' if blocks else '[config]'}, not {text[:60]!r}")
        line, kind = _Line(place, key, value), "test" if blocks[1:] else "config"
        if key not in _KEYS[kind]:
            raise line.error(f"[{kind}] has no such key")
        if key.startswith("arg_"):
            blocks[-1].arguments.append(line)
        else:
            blocks[-1].settings[key] = line
    if not blocks:
        raise UsageError(f"{file} has no [config] section")
    return blocks


def _logical_lines(header: str, first_line: int) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number. Comments are dropped and continuation lines joined."""
    parts: list[str] = []
    for number, line in enumerate([*header.split("\n"), ""], first_line):
        parts.append(line.partition("#")[0].strip())
        if not parts[-1].endswith("\\"):
            if text := " ".join(part.removesuffix("\\") for part in parts).strip():
                yield number - len(parts) + 1, text
            parts = []


def _flag(line: _Line | None) -> bool:
    if line and line.value not in ("true", "false", "1", "0"):
        raise line.error("must be true or false")
    return bool(line and line.value in ("true", "1"))


def _integers(line: _Line | None, count: int, least: int = 0) -> tuple[int, ...] | None:
    if line is None or line.value.lower() == "null":
        return None
    try:
        numbers = tuple(map(_integer, line.value.split()[:count]))
    except ValueError as error:
        raise line.error(str(error)) from None
    if len(numbers) < count or min(numbers) < least:
        raise line.error(f"needs {count} number{'s' if count > 1 else ''} of at least {least}")
    return numbers


def _section(config: _Block, test: _Block, number: int) -> Section:
    settings = config.settings | test.settings
    name = test.settings["name"].value if "name" in test.settings else str(number)
    if "kernel_name" not in settings or not settings["kernel_name"].value.isidentifier():
        raise UsageError(f"{test.place}: this [test] has no valid kernel_name")
    (dimensions,) = _integers(settings.get("dimensions"), 1, 1) or (1,)
    if dimensions > 3:
        raise settings["dimensions"].error("must be 1, 2 or 3")
    global_size = _integers(settings.get("global_size"), dimensions, 1) or (1,) * dimensions
    if math.prod(global_size) > MAX_WORK_ITEMS:
        return Section(name, skip=f"it has more than {MAX_WORK_ITEMS} work-items")
    sides: dict[str, dict[int, ArgumentData]] = {"arg_in": {}, "arg_out": {}}
    for line in test.arguments:
        try:
            index, values = _argument(line.value, expected=line.key == "arg_out")
        except (ValueError, OverflowError) as error:
            raise line.error(str(error)) from None
        if index in sides[line.key] or any(side.get(index, values).size != values.size for side in sides.values()):
            raise line.error(f"argument {index} is given twice, or with two sizes")
        sides[line.key][index] = values
    given = sides["arg_in"] | sides["arg_out"]
    if absent := set(range(len(given))) - given.keys():
        raise UsageError(f"{test.place}: this [test] leaves out argument {min(absent)}")
    if sum(values.size for values in given.values()) > MAX_BYTES:
        raise UsageError(f"{test.place}: the buffers of one launch may hold at most {MAX_BYTES >> 20} MiB")
    inputs, outputs = (tuple(map(side.get, range(len(given)))) for side in sides.values())
    local_size = _integers(settings.get("local_size"), dimensions, 1)
    offset = _integers(settings.get("global_offset"), dimensions)
    should_fail = _flag(settings.get("expect_test_fail"))
    return Section(name, settings["kernel_name"].value, global_size, local_size, offset, inputs, outputs, should_fail)


def _argument(text: str, *, expected: bool) -> tuple[int, ArgumentData]:
    if found := _SAMPLER.fullmatch(text):
        normalized = "TRUE" if found[2].lower() in ("1", "true") else "FALSE"
        bits = images.sampler_named(
            f"CLK_NORMALIZED_COORDS_{normalized} | CLK_ADDRESS_{found[3]} | CLK_FILTER_{found[4]}"
        )
        return int(found[1]), ArgumentData(Vector(UINT), 0, UINT.pack(bits), is_sampler=True)
    if not (found := _IMAGE.fullmatch(text)):
        return _numbers(text, expected=expected)
    image = Image("2d", images.format_named(f"{found[6]} {found[7]}"), (int(found[4]), int(found[5]), 1))
    index, values = _numbers(
        f"{found[1]} buffer {found[2]}[{math.prod(image.shape)}] {found[3]}{found[8]}", expected=expected
    )
    if values.size != image.size:
        raise ValueError(f"a texel of {image.format} is no {found[2]}")
    return index, replace(values, image=image)


def _numbers(text: str, *, expected: bool) -> tuple[int, ArgumentData]:
    found = _ARGUMENT.fullmatch(text)
    vector = found and Vector.parse(found[2] or found[4])
    if not found or not vector or found[3] == "0":
        raise ValueError("expected `INDEX TYPE VALUE`, `INDEX buffer TYPE[LENGTH] VALUES`, a 2D image or a sampler")
    index, length, words, scalar = int(found[1]), int(found[3] or 0), found[5].split(), vector.scalar
    keyword = words[0].lower() if words else ""
    if expected and (not length or keyword in ("null", "random")):
        raise ValueError("must be a buffer with the expected values")
    if keyword == "null":
        return index, ArgumentData(vector, length, None)
    if keyword == "random":
        return index, ArgumentData(vector, length, np.random.default_rng(index).bytes(min(vector.size * length, 4096)))
    count = vector.width * max(length, 1)
    words = words[1:] if keyword == "repeat" else words
    if not words or (keyword != "repeat" and len(words) != count):
        raise ValueError(f"has {len(words)} values where it needs {count}")
    if scalar.is_float:
        lanes = to_bits(scalar, [float.fromhex(word) if "x" in word.lower() else float(word) for word in words])
    else:
        lanes = np.array([scalar.encode(_integer(word)) for word in words], scalar.unsigned.code)
    padded = np.zeros((math.lcm(len(lanes), vector.width) // vector.width, vector.stored_lanes), lanes.dtype)
    padded[:, : vector.width] = np.resize(lanes, (len(padded), vector.width))
    margin = abs(float(found[6] or 0))
    tolerance = Tolerance(ulp=margin) if found[7] else Tolerance(absolute=margin)
    return index, ArgumentData(vector, length, padded.tobytes(), tolerance)


def _integer(word: str) -> int:
    """Reads an integer as C does, where a leading 0 means octal."""
    try:
        return int(word, 8 if re.fullmatch(r"[-+]?0\d+", word) else 0)
    except ValueError:
        raise ValueError(f"{word!r} is not an integer") from None
