"""A test for piglit's `cl-program-tester`, which runs one kernel once on fresh buffers."""

import re
import textwrap
from collections.abc import Sequence

from difftest.errors import DifftestError
from difftest.export import piglit_element, text, values
from difftest.export.exported_finding import ExportedFinding
from difftest.export.piglit_expected import allowed_ranges, fits
from difftest.model import commands
from difftest.model.case import GUARD_BYTES, POISON, Buffer, Case
from difftest.model.expectations import Bits, Intervals, Printed
from difftest.model.program import FROM_SOURCE
from difftest.model.types import SCALARS, UCHAR, UINT, ULONG, Scalar, Vector

MAX_VALUES = 4096  # in a line; the tester's parser slows down with the square of this
# Every full-profile device has these, and piglit assumes that profile.
_ASSUMED = re.compile(r"full-profile|int64|float-(inf-nan|round-to-nearest)|double-denormals|opencl-1\.\d")


class InexpressibleError(DifftestError):
    """Says why the format cannot hold a Case."""


def render(exported: ExportedFinding) -> str:
    launch = _only_launch(exported.case)
    try:
        return _render(exported)
    except InexpressibleError:
        if launch and (element := piglit_element.narrowed(exported, launch)):
            return _render(element)
        raise


def _render(exported: ExportedFinding) -> str:
    case, launch = exported.case, _only_launch(exported.case)
    notes = text.synopsis(exported)
    if case.trials > 1:
        notes.append(f"difftest runs this {case.trials} times. The tester runs it once, and may miss the bug.")
    return text.TEMPLATES.get_template("piglit.cl").render(
        notes=[line for note in notes for line in text.comment_lines(note)],
        name=exported.name,
        config=_config(exported),
        title=" ".join(re.findall(r"[\w(),.:=+-]+", exported.title, re.ASCII)) or exported.name,
        test=launch and [*_geometry(launch), *_arguments(exported, launch)],
        # The tester reads up to the last such end mark in the file.
        source="\n".join(text.source_lines(case.source)).replace("/*!", "/* !").replace("!*/", "! */"),
    )


def _only_launch(case: Case) -> commands.Launch | None:
    if case.programs or case.route != FROM_SOURCE:
        raise InexpressibleError("piglit builds one program from one source, and this case builds in another way")
    if case.calls:
        raise InexpressibleError("piglit runs a single kernel launch, and this case makes other calls of the API")
    issued = [command for command in case.commands if not isinstance(command, commands.Finish | commands.Flush)]
    if not issued and case.source:
        return None
    launch = issued[0] if len(issued) == 1 else None
    if not isinstance(launch, commands.Launch) or launch.repeat > 1 or case.queues[launch.queue].out_of_order:
        raise InexpressibleError("piglit runs a single kernel launch, and this case needs other queue commands")
    return launch


def _config(exported: ExportedFinding) -> list[str]:
    case, lines = exported.case, []
    if re.search(r"[#\\]|\*/", case.options):
        raise InexpressibleError("piglit cannot hold a #, a backslash or a */ in build options")
    if case.options.strip():
        lines.append(f"build_options: {text.one_line(case.options)}")
    if "-cl-std" not in case.options:
        lines.append("clc_version_max: 12")  # or the tester would ask for the device's newest language
    needs = [name for name in case.requires if not _ASSUMED.fullmatch(name)]
    extensions = [name for name in needs if name.startswith("cl_")]
    versions = [name for name in needs if re.fullmatch(r"opencl-c-1\.\d", name)]
    if extensions:
        lines.append(f"require_device_extensions: {' '.join(extensions)}")
    if versions:
        lines.append(f"clc_version_min: 1{max(versions)[-1]}")
    if others := ", ".join(name for name in needs if name not in extensions + versions):
        if not exported.origin:
            raise InexpressibleError(f"piglit cannot skip a device that lacks {others}")
        lines += _comment(f"piglit cannot ask for {others}. Add the platforms that have it:")
        lines.append(f"platform_regex: {re.sub(r'[^A-Za-z0-9 ]', '.', exported.origin.platform)}")
    return lines


def _geometry(launch: commands.Launch) -> list[str]:
    shapes = {"global_size": launch.global_size, "local_size": launch.local_size, "global_offset": launch.offset}
    lines = [f"{key}: {' '.join(map(str, (*shape, 0, 0)[:3]))}" for key, shape in shapes.items() if shape]
    if not launch.local_size:
        lines.append("local_size: NULL")
    return [f"kernel_name: {launch.kernel}", f"dimensions: {len(launch.global_size)}", *lines]


def _arguments(exported: ExportedFinding, launch: commands.Launch) -> list[str]:
    case, inputs, outputs, caught = exported.case, [], [], False
    if any(buffer.image for buffer in case.buffers):
        raise InexpressibleError("the piglit export has no images")
    passed = [argument for argument in launch.args if isinstance(argument, commands.BufferArg) and argument.buffer]
    if len(set(passed)) < len(passed):
        raise InexpressibleError("piglit cannot pass one buffer as two arguments")
    for index, argument in enumerate(launch.args):
        match argument:
            case commands.ValueArg():
                inputs.append(f"arg_in: {index} {_value(argument)}")
            case commands.LocalArg():
                inputs.append(f"arg_in: {index} buffer uchar[{argument.size}] NULL")
            case commands.BufferArg(None):
                inputs.append(f"arg_in: {index} buffer ulong[1] NULL")
            case commands.BufferArg(str(name)):
                buffer = case.buffer(name)
                if buffer.parent or buffer.memory != "device":
                    raise InexpressibleError("piglit has only plain buffers, with no sub-buffers or host memory")
                size = buffer.size - GUARD_BYTES if _has_intact_guard(exported, buffer) else buffer.size
                inputs.append(f"arg_in: {index} {_contents(buffer, size)}")
                lines, catches = _result(exported, index, buffer, size)
                outputs += lines
                caught |= catches
    if exported.failure.mismatches and not caught:
        failed = case.expectations[exported.failure.mismatches[0].expectation]
        if isinstance(failed, Printed):
            raise InexpressibleError("piglit cannot check what a kernel prints")
        if not isinstance(failed, Bits | Intervals):
            raise InexpressibleError("piglit expects one outcome, and this case allows several")
        raise InexpressibleError(
            "piglit needs a value for each element of a buffer and one tolerance for all, "
            "and none accepts every allowed result yet rejects the wrong one"
        )
    return inputs + outputs


def _has_intact_guard(exported: ExportedFinding, buffer: Buffer) -> bool:
    """Whether the buffer ends in guard bytes that have no part in the failure."""
    guard = (buffer.name, POISON, buffer.size - GUARD_BYTES, GUARD_BYTES)
    failed = {mismatch.expectation for mismatch in exported.failure.mismatches}
    return buffer.size > GUARD_BYTES and any(
        isinstance(item, Bits) and (item.buffer, item.data, item.offset, item.size) == guard and index not in failed
        for index, item in enumerate(exported.case.expectations)
    )


def _value(argument: commands.ValueArg) -> str:
    for scalar in (SCALARS[argument.type], ULONG, UINT, UCHAR):
        width, rest = divmod(len(argument.data), scalar.size)
        if not rest and width in (1, 2, 4, 8, 16):
            elements = scalar.unpack(argument.data)
            scalar = _exact_type(scalar, elements)
            return f"{Vector(scalar, width).name} {_spelled(scalar, elements)}"
    raise InexpressibleError(f"piglit has no type for an argument of {len(argument.data)} bytes")


def _contents(buffer: Buffer, size: int) -> str:
    scalar = values.element_type(buffer.type, size)
    elements, count = values.period(scalar, buffer.data, size), size // scalar.size
    scalar = scalar.unsigned if buffer.data == POISON else _exact_type(scalar, elements)
    return f"buffer {scalar.name}[{count}] {'repeat ' if len(elements) < count else ''}{_spelled(scalar, elements)}"


def _result(exported: ExportedFinding, index: int, buffer: Buffer, size: int) -> tuple[list[str], bool]:
    """The `arg_out` lines of a buffer, or none if piglit cannot check it, and whether they catch the failure."""
    checks = [e for e in exported.case.expectations if isinstance(e, Bits | Intervals) and e.buffer == buffer.name]
    edges = [edge for item in checks if isinstance(item, Bits) for edge in (item.offset, item.size)]
    scalar = values.element_type(buffer.type, size, *edges)
    if scalar.name != buffer.type:
        checks = [item for item in checks if isinstance(item, Bits)]
    if not checks:
        return [], False
    _check_length(size // scalar.size)
    allowed = allowed_ranges(scalar, size // scalar.size, checks)
    # The tester skips the fourth lane of a 3-vector, which is the only way to leave elements unchecked.
    as_3_vectors = not all(allowed) and len(allowed) % 4 == 0
    count = len(allowed) // 4 if as_3_vectors else len(allowed)
    places = [place for place in range(len(allowed)) if not as_3_vectors or place % 4 < 3]
    if not all(allowed[place] for place in places):
        return [], False
    wrong = [(places.index(at), bits) for at, bits in _observed(exported, buffer, scalar) if at in places]
    candidates = list(fits(scalar, [allowed[place] for place in places]))
    catching = [fit for fit in candidates if not all(fit.accepts(*seen) for seen in wrong)]
    fit = (catching or candidates)[0]
    notes = [rule for rule in exported.rules if wrong and any(item.rule == rule for item in checks)]
    if fit.scalar != scalar:
        notes.append(f"These are the bits of {scalar.name} values.")
    if len(fit.centres) > 1 and len(set(fit.centres)) == 1:
        expected = "repeat " + _spelled(fit.scalar, fit.centres[:1], bits=fit.scalar != scalar)
    else:
        expected = _spelled(fit.scalar, fit.centres, bits=fit.scalar != scalar)
    if fit.tolerance:
        expected += f" tolerance {fit.tolerance}{' ulp' if fit.scalar.is_float else ''}"
    line = f"arg_out: {index} buffer {fit.scalar.name}{'3' if as_3_vectors else ''}[{count}] {expected}"
    return [*(part for note in notes for part in _comment(note)), line], bool(catching)


def _observed(exported: ExportedFinding, buffer: Buffer, scalar: Scalar) -> list[tuple[int, int]]:
    """The index and the bits of each wrong element that the failure names."""
    in_bytes = [isinstance(one, Bits) and (one.offset | one.size) % scalar.size for one in exported.case.expectations]
    own = (one for one in exported.failure.mismatches if one.buffer == buffer.name and not in_bytes[one.expectation])
    return [(one.element, one.bits) for one in own if one.bits is not None]


def _exact_type(scalar: Scalar, elements: tuple[int, ...]) -> Scalar:
    return scalar.unsigned if scalar.name == "half" else values.exact_type(scalar, elements)


def _spelled(scalar: Scalar, elements: Sequence[int], *, bits: bool = False) -> str:
    _check_length(len(elements))
    in_hex = bits and not scalar.is_signed
    words = " ".join(f"0x{item:0{2 * scalar.size}x}" if in_hex else values.plain(scalar, item) for item in elements)
    return " \\\n    ".join(textwrap.wrap(words, 80, break_on_hyphens=False)) if len(words) > 80 else words


def _check_length(count: int) -> None:
    if count > MAX_VALUES:
        raise InexpressibleError(
            f"a buffer has {count:,} elements, and piglit's parser is too slow beyond {MAX_VALUES:,}"
        )


def _comment(paragraph: str) -> list[str]:
    return [f"# {line}" for line in text.comment_lines(paragraph)]
