"""The two references of images, against values from the specification and against each other."""

import math
import random

import numpy as np
import pytest
from msgspec.structs import replace

from difftest.errors import InvalidCaseError
from difftest.model.commands import SamplerArg
from difftest.model.image import DATA_TYPES, ORDERS, TYPES, Format, Image
from difftest.model.types import FLOAT
from difftest.model.validate import validate
from difftest.reference.judge import judge, within
from difftest.suites.images import coordinates, emit, expect, targets
from difftest.suites.images.generate import Generator, Limits
from difftest.suites.images.recipe import Fill, Filled, ImageTest, Read, Write, color_type
from difftest.suites.images.reference import exact, screen

FULL = frozenset({"full-profile", "half-denormals"})
FORMATS = [one for order in ORDERS for data_type in DATA_TYPES if (one := Format(order, data_type)).is_valid]
LIMITS = Limits(dict.fromkeys(TYPES, (300, 200, 100)), dict.fromkeys(TYPES, FORMATS), 4, True)
RAMP = ("R", "FLOAT", [10, 20, 30, 40])


def one_image(order, data_type, channels, image_type="1d", shape=None):
    image_format = Format(order, data_type)
    data = image_format.scalar.pack(*map(image_format.scalar.encode, channels))
    return Filled(Image(image_type, image_format, shape or (len(data) // image_format.size, 1, 1)), data)


def passes(test, device, name, data, capabilities=FULL):
    case = emit.case_of(test, device)
    results = {buffer.name: np.frombuffer(buffer.contents(), np.uint8).copy() for buffer in case.buffers}
    results[name][: len(data)] = list(data)
    doubts = expect.doubts(test, case, results, capabilities)
    return not any(judge(replace(case, expectations=doubt.expectations), results)[0] for doubt in doubts)


def sampled(addressing, at, *, normalized=True, mode="nearest"):
    return Read(((*at, 0.0, 0.0)[:3],), SamplerArg(normalized, addressing, mode), integers=False)


@pytest.mark.parametrize(
    ("filled", "read", "right", "wrong"),
    [
        (("R", "UNSIGNED_INT8", [40]), Read(((0, 0, 0),)), [(40, 0, 0, 1)], [(40, 0, 0, 0)]),
        (("R", "UNSIGNED_INT8", [40]), Read(((5, 0, 0),), SamplerArg(False, "clamp")), [(0, 0, 0, 1)], [(0, 0, 0, 0)]),
        (("RA", "FLOAT", [4, 5]), sampled("clamp", [-0.5]), [(0, 0, 0, 0)], [(0, 0, 0, 1)]),
        (("BGRA", "SIGNED_INT8", [1, 2, 3, -4]), Read(((0, 0, 0),)), [(3, 2, 1, -4)], [(1, 2, 3, -4), (3, 2, 1, 252)]),
        (("LUMINANCE", "UNORM_INT8", [255]), Read(((0, 0, 0),)), [(1, 1, 1, 1)], [(1, 0, 0, 1), (1 - 2**-24, 1, 1, 1)]),
        (("INTENSITY", "SNORM_INT8", [-128]), Read(((0, 0, 0),)), [(-1,) * 4], [(-128 / 127,) * 4, (-1, -1, -1, 1)]),
        (("A", "UNORM_INT8", [51]), Read(((0, 0, 0),)), [(0, 0, 0, 0.2 - 2**-26)], [(0, 0, 0, 0.2 + 2**-24)]),
        (("R", "FLOAT", [1e-40]), Read(((0, 0, 0),)), [(1e-40, 0, 0, 1), (0, 0, 0, 1)], [(2e-40, 0, 0, 1)]),
        (("R", "HALF_FLOAT", [2**-24]), Read(((0, 0, 0),)), [(2**-24, 0, 0, 1)], [(0, 0, 0, 1)]),
        (("RGB", "UNORM_INT_101010", [1023 << 20]), Read(((0, 0, 0),)), [(1, 0, 0, 1)], [(0, 0, 1, 1)]),
        (
            ("sRGBA", "UNORM_INT8", [188, 0, 255, 51]),
            Read(((0, 0, 0),)),
            [(0.503, 0, 1, 0.2)],
            [(188 / 255, 0, 1, 0.2)],
        ),
        (RAMP, sampled("clamp", [-1e-30], normalized=False), [(0, 0, 0, 1)], [(10, 0, 0, 1)]),
        (RAMP, sampled("repeat", [-0.125]), [(40, 0, 0, 1)], [(10, 0, 0, 1)]),
        (RAMP, sampled("mirrored_repeat", [1.375]), [(30, 0, 0, 1)], [(20, 0, 0, 1)]),
        (RAMP, sampled("none", [0.5]), [(20, 0, 0, 1), (30, 0, 0, 1)], [(25, 0, 0, 1)]),
        (RAMP, sampled("repeat", [0.0], mode="linear"), [(25, 0, 0, 1), (26, 0, 0, 1)], [(10, 0, 0, 1), (27, 0, 0, 1)]),
        ((*RAMP, "1d_array", (1, 4, 1)), sampled("none", [0, 2.5], normalized=False), [(30, 0, 0, 1)], [(40, 0, 0, 1)]),
        ((*RAMP, "1d_array", (1, 4, 1)), sampled("clamp", [0, 9.0], normalized=False), [(40, 0, 0, 1)], [(0, 0, 0, 1)]),
    ],
)
def test_what_a_read_may_return(filled, read, right, wrong, device):
    test = ImageTest("", one_image(*filled), read)
    scalar = test.color_type
    verdicts = [passes(test, device, "out", scalar.pack(*map(scalar.encode, color))) for color in (*right, *wrong)]
    assert verdicts == [True] * len(right) + [False] * len(wrong)


@pytest.mark.parametrize(
    ("image_format", "red", "right", "wrong"),
    [
        (("R", "UNORM_INT8"), 100.9 / 255, [101], [100]),
        (("R", "UNORM_INT8"), 100.45 / 255, [100, 101], [99]),
        (("R", "UNORM_INT8"), math.nan, [0], [255]),
        (("R", "UNORM_INT16"), math.inf, [65535], [0, 65534]),
        (("R", "SNORM_INT8"), -2, [-128, -127], [-126]),
        (("R", "SNORM_INT8"), -1, [-127], [-128]),
        (("R", "SIGNED_INT8"), 128, [127], [-128]),
        (("R", "UNSIGNED_INT16"), 1 << 31, [65535], [0]),
        (("R", "HALF_FLOAT"), 1 + 3 * 2**-12, [1, 1 + 2**-10], [1 + 2**-9]),
        (("R", "HALF_FLOAT"), 65505, [65504], [math.inf]),
        (("R", "HALF_FLOAT"), 1e9, [65504, math.inf], [math.nan]),
        (("R", "HALF_FLOAT"), 2**-20, [2**-20, 0], [2**-14]),
        (("R", "FLOAT"), -0.0, [-0.0], [0.0]),
        (("RGB", "UNORM_SHORT_555"), 1, [31 << 10, 63 << 10], [31, 30 << 10]),
    ],
)
def test_what_a_write_or_a_fill_may_store(image_format, red, right, wrong, device):
    filled = one_image(*image_format, [7])
    scalar, color = filled.image.format.scalar, (color_type(filled.image.format).encode(red), 0, 0, 0)
    for action in (Write(((0, 0, 0),), (color,)), Fill(color, (1, 1, 1))):
        test = ImageTest("", filled, action)
        verdicts = [passes(test, device, "image", scalar.pack(scalar.encode(one))) for one in (*right, *wrong)]
        assert verdicts == [True] * len(right) + [False] * len(wrong)


def drawn(operations, count):
    rng = random.Random(0)
    for seed in range(count):
        name = rng.choice([*TYPES, targets.ON_BUFFER])
        operation = rng.choice([one for one in operations if name != "1d_buffer" or one not in ("sample", "filter")])
        yield from Generator(f"images/{operation}/{name}", rng.choice(FORMATS), LIMITS, seed, seed).tests()


def near(rng, scalar, bounds):
    """An end of a range, or a value just past it."""
    return (rng.choice(rng.choice(bounds)) + rng.choice((0, 0, 0, 0, 0, 0, 1, -1, 3))) & scalar.all_ones


def allows(scalar, bounds, bits):
    return any(within(scalar, *(np.array([one], scalar.unsigned.code) for one in (bits, *ends)))[0] for ends in bounds)


def test_the_screen_flags_the_reads_that_the_judge_rejects():
    rng, verdicts = random.Random(1), []
    for test in drawn(("read", "sample", "filter"), 60):
        read, scalar = replace(test.action, coordinates=test.action.coordinates[:3]), test.color_type
        lanes = [exact.read(test, read, item, FULL) for item in range(3)]
        results = [[near(rng, scalar, bounds) for bounds in item] for item in lanes]
        flagged = screen.wrong_reads(test, read, np.array(results, scalar.unsigned.code).view(np.uint8), FULL)
        for item in range(3):
            is_right = all(allows(scalar, *pair) for pair in zip(lanes[item], results[item], strict=True))
            assert is_right or item in flagged, (test.image, read, item)
            verdicts.append((is_right, item in flagged))
    assert verdicts.count((False, True)) > 200
    assert verdicts.count((True, True)) < verdicts.count((True, False)) / 20  # or runs would be slow


def test_the_screen_flags_the_writes_that_the_judge_rejects():
    rng, verdicts = random.Random(2), []
    for test in drawn(("write",), 80):
        image_format = test.image.format
        for color in test.action.colors[:8]:
            allowed = exact.stored(test, color)
            codes = {
                field: near(rng, image_format.scalar, bounds) & (1 << field.bits) - 1
                for field, bounds in allowed.items()
            }
            texel = sum(code << field.offset for field, code in codes.items()).to_bytes(image_format.size, "little")
            is_right = all(allows(image_format.scalar, allowed[field], code) for field, code in codes.items())
            is_flagged = bool(screen.wrong_writes(test, [color], np.frombuffer(texel, np.uint8)))
            assert is_right or is_flagged, (image_format, color, texel)
            verdicts.append((is_right, is_flagged))
    assert verdicts.count((False, True)) > 200
    assert verdicts.count((True, True)) < verdicts.count((True, False)) / 20


def test_every_drawn_test_is_valid(device):
    for test in drawn((*targets.IN_KERNELS, *targets.ON_THE_HOST), 200):
        validate(emit.case_of(test, device))
        assert not isinstance(test.action, Read) or coordinates.are_defined(test.image, test.action), test


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shape": (5, 1, 1)}, "take 20 bytes"),
        ({"shape": (2, 2, 1)}, "only 1 dimensions"),
        ({"shape": (1, 1, 1)}, "region is outside"),
        ({"row_pitch": 3}, "shorter than a row"),
        ({"slice_pitch": 16}, "slice pitch"),
        ({"type": "1d_buffer"}, "needs a parent"),
        ({"format": Format('"; system("', "FLOAT")}, "does not know the format"),
    ],
)
def test_a_case_that_would_reach_outside_an_image_is_refused(change, message, device):
    case = emit.case_of(ImageTest("", one_image(*RAMP), Fill((FLOAT.encode(1),) * 4, (2, 1, 1))), device)
    (buffer,) = case.buffers
    with pytest.raises(InvalidCaseError, match=message):
        validate(replace(case, buffers=(replace(buffer, image=replace(buffer.image, **change)),)))
