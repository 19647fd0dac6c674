"""The values that a read may return and a write may store, by the specification's formulas in exact arithmetic."""

import itertools
import math
from collections.abc import Set
from fractions import Fraction

import gmpy2
import numpy as np

from difftest.model.commands import SamplerArg
from difftest.model.image import TYPES, Field, Format, Position
from difftest.model.types import HALF, Scalar
from difftest.spec import images
from difftest.suites.images.recipe import Color, ImageTest, Read

Bounds = list[tuple[int, int]]  # as bits, each as in a `Span`
_HALF = Fraction(1, 2)


def flushes_half(result: Scalar, capabilities: Set[str]) -> bool:
    return "full-profile" not in capabilities or (result == HALF and "half-denormals" not in capabilities)


def read(test: ImageTest, action: Read, item: int, capabilities: Set[str]) -> list[Bounds]:
    """For each lane of this work-item's result."""
    texels, lanes = test.filled.texels(), range(len(images.lanes(test.image.format)))

    def texel(position: Position | None) -> int | None:
        return position and int.from_bytes(texels[position[::-1]].tobytes(), "little")

    if not action.sampler or action.sampler.filter == "nearest":
        choices = [texel(position) for position in nearest(test, action, item)]
        return [
            list(dict.fromkeys(one for choice in choices for one in _unfiltered(test, choice, lane, capabilities)))
            for lane in lanes
        ]
    image_format, result = test.image.format, []
    every = {int.from_bytes(one.tobytes(), "little") for one in texels.reshape(-1, image_format.size)}
    for lane, field in enumerate(images.lanes(image_format)):
        step = Fraction(1, 1 << 14 if image_format.kind == "float" else _highest(image_format, field)) if field else 0
        allowance = images.FILTER_SHARE * max(abs(value(image_format, one, lane)) for one in (*every, None)) + step
        sums = (
            sum((weight * value(image_format, texel(position), lane) for position, weight in corners), Fraction(0))
            for corners in _neighbours(test, action.sampler, action.coordinates[item])
        )
        result.append([_between(test.color_type, one - allowance, one + allowance) for one in sums])
    return result


def nearest(test: ImageTest, action: Read, item: int) -> list[Position | None]:
    """The texels that the nearest filter may choose, the right one first. None is the border."""
    sampler, shape, axes = action.sampler or SamplerArg(), test.image.shape, TYPES[test.image.type].axes
    errors = (0,) if images.is_exact(sampler) else (0, -images.TEXEL_SLACK, images.TEXEL_SLACK)
    choices = []
    for axis, (coordinate, size) in enumerate(zip(map(Fraction, action.coordinates[item]), shape, strict=True)):
        if axis < axes:
            moved = (coordinate + Fraction(error) / (size if sampler.normalized else 1) for error in errors)
            choices.append([_index(sampler, math.floor(_unnormalized(sampler, one, size)), size) for one in moved])
        else:
            choices.append([min(max(round(coordinate + error), 0), size - 1) for error in errors])
    return list(dict.fromkeys(_inside(position, shape) for position in itertools.product(*choices)))


def value(image_format: Format, texel: int | None, lane: int, steps: Fraction | int = 0) -> Fraction:
    """Of a lane of a finite texel, or of the border. A normalized channel is first moved by this many steps."""
    field = images.lanes(image_format)[lane]
    if texel is None or field is None:
        return Fraction(images.border(image_format, lane) if texel is None else images.missing(lane))
    code = _code(texel, field)
    number = Fraction(code if image_format.is_packed else image_format.scalar.value(code))
    if image_format.kind not in ("unorm", "snorm"):
        return number
    number = min(
        max((number + steps) / _highest(image_format, field), Fraction(-(image_format.kind == "snorm"))), Fraction(1)
    )
    if not image_format.is_srgb or lane == 3:
        return number
    if number <= Fraction("0.04045"):
        return number / Fraction("12.92")
    return _power((number + Fraction("0.055")) / Fraction("1.055"), Fraction("2.4"))


def color_of(test: ImageTest, position: Position) -> Color:
    """A colour that is stored as this texel of the image."""
    texel, image_format = int.from_bytes(test.filled.texels()[position[::-1]].tobytes(), "little"), test.image.format
    numbers = (value(image_format, texel, lane) for lane in range(len(images.lanes(image_format))))
    return tuple(test.color_type.encode(float(number)) for number in numbers)


def stored(test: ImageTest, color: Color) -> dict[Field, Bounds]:
    """For each channel of a texel that is given this colour."""
    image_format, allowed = test.image.format, {}
    for lane, field in enumerate(images.lanes(image_format)):
        if field:
            number, scalar = test.color_type.value(color[lane]), image_format.scalar
            if image_format.kind == "float":
                allowed[field] = _as_half(number) if scalar == HALF else _preserved(scalar, number, flushes=True)
            else:
                low, high = _codes(image_format, field, lane, number)
                allowed[field] = [(scalar.encode(low), scalar.encode(high))]
    return allowed


def _unfiltered(test: ImageTest, texel: int | None, lane: int, capabilities: Set[str]) -> Bounds:
    image_format, result, field = test.image.format, test.color_type, images.lanes(test.image.format)[lane]
    if texel is not None and field and image_format.kind == "float":
        scalar = image_format.scalar
        number = scalar.value(_code(texel, field))
        may_flush = abs(number) < 2.0**scalar.min_exponent and (scalar != HALF or flushes_half(result, capabilities))
        return _preserved(result, number, flushes=False) + [(result.sign_bit, 0)] * bool(may_flush and number)
    exact = value(image_format, texel, lane)
    is_curved = image_format.is_srgb and lane < 3
    steps = _HALF if is_curved or not images.has_stated_precision(image_format) else 0
    if texel is None or not field or not result.is_float or (not steps and exact in (-1, 0, 1)):
        return [_between(result, exact, exact)]
    low, high = (value(image_format, texel, lane, sign * steps) for sign in (-1, 1))
    ulps = images.read_ulps(capabilities)
    return [_between(result, low - ulps * _ulp(result, low), high + ulps * _ulp(result, high))]


def _unnormalized(sampler: SamplerArg, coordinate: Fraction, size: int) -> Fraction:
    if sampler.addressing == "repeat":
        coordinate -= math.floor(coordinate)
    elif sampler.addressing == "mirrored_repeat":
        coordinate = abs(coordinate - 2 * round(coordinate / 2))
    return coordinate * size if sampler.normalized else coordinate


def _index(sampler: SamplerArg, whole: int, size: int) -> int:
    if sampler.addressing == "repeat":
        return whole % size
    return whole if sampler.addressing == "clamp" else min(max(whole, 0), size - 1)


def _inside(position: tuple[int, ...], shape: tuple[int, ...]) -> Position | None:
    x, y, z = position
    return (x, y, z) if all(0 <= at < size for at, size in zip(position, shape, strict=True)) else None


def _neighbours(
    test: ImageTest, sampler: SamplerArg, coordinates: tuple[float, ...]
) -> list[list[tuple[Position | None, Fraction]]]:
    """For each layer that the linear filter may choose, its texels with their weights."""
    shape, axes, weighted = test.image.shape, TYPES[test.image.type].axes, []
    for coordinate, size in zip(coordinates[:axes], shape, strict=False):
        whole, part = divmod(_unnormalized(sampler, Fraction(coordinate), size) - _HALF, 1)
        weighted.append([(_index(sampler, whole, size), 1 - part), (_index(sampler, whole + 1, size), part)])
    rests = {
        tuple(
            min(max(round(Fraction(at) + error), 0), size - 1)
            for at, size in zip(coordinates[axes:], shape[axes:], strict=True)
        )
        for error in (-images.TEXEL_SLACK, images.TEXEL_SLACK)
    }
    return [
        [
            (_inside((*(at for at, _ in corner), *rest), shape), Fraction(math.prod(weight for _, weight in corner)))
            for corner in itertools.product(*weighted)
        ]
        for rest in sorted(rests)
    ]


def _codes(image_format: Format, field: Field, lane: int, number: float) -> tuple[int, int]:
    """The least and the greatest integer that the channel may hold."""
    top = _highest(image_format, field)
    bottom = 0 if image_format.kind in ("unorm", "uint") else -top - 1
    if image_format.kind in ("int", "uint"):
        return (int(min(max(number, bottom), top)),) * 2
    color = Fraction(0 if math.isnan(number) else min(max(number, -2), 1))
    if image_format.is_srgb and lane < 3:
        is_dark = color < Fraction("0.0031308")
        color = (
            color * Fraction("12.92")
            if is_dark
            else Fraction("1.055") * _power(color, 1 / Fraction("2.4")) - Fraction("0.055")
        )
    scaled = max(color * top, Fraction(bottom))
    if not images.has_stated_precision(image_format):
        return math.floor(scaled), math.ceil(scaled)
    # The lowest two codes of a signed channel both stand for -1.
    return math.ceil(scaled - images.WRITE_STEPS), max(math.floor(scaled + images.WRITE_STEPS), -top)


def _as_half(number: float) -> Bounds:
    if not math.isfinite(number) or not number:
        return _preserved(HALF, number, flushes=False)
    with np.errstate(over="ignore"):
        to_nearest = int(np.float16(number).view(np.uint16))
    to_zero = to_nearest - (abs(HALF.value(to_nearest)) > abs(number))
    flushed = [(HALF.sign_bit, 0)] * (abs(HALF.value(to_zero)) < 2.0**HALF.min_exponent)
    return [*((bits, bits) for bits in dict.fromkeys((to_nearest, to_zero))), *flushed]


def _preserved(scalar: Scalar, number: float, *, flushes: bool) -> Bounds:
    bits = scalar.quiet_nan if math.isnan(number) else scalar.encode(number)
    return [(bits, bits), *[(scalar.sign_bit, 0)] * (flushes and 0 < abs(number) < 2.0**scalar.min_exponent)]


def _between(scalar: Scalar, low: Fraction, high: Fraction) -> tuple[int, int]:
    """The first and the last value of the type in this range. Zero may have either sign."""
    if not scalar.is_float:
        return scalar.encode(int(low)), scalar.encode(int(high))
    first, last = (
        math.ceil(low / _ulp(scalar, low)) * _ulp(scalar, low),
        math.floor(high / _ulp(scalar, high)) * _ulp(scalar, high),
    )
    return scalar.encode(float(first) or -0.0), scalar.encode(float(last))


def _ulp(scalar: Scalar, number: Fraction) -> Fraction:
    """A power of two has the smaller spacing below it."""
    exponent = math.frexp(float(number))[1] - 1 if number else scalar.min_exponent
    exponent -= abs(number) <= Fraction(2) ** exponent
    return Fraction(2) ** (max(exponent, scalar.min_exponent) - scalar.precision + 1)


def _code(texel: int, field: Field) -> int:
    return texel >> field.offset & (1 << field.bits) - 1


def _highest(image_format: Format, field: Field) -> int:
    return (1 << field.bits - (image_format.kind in ("snorm", "int"))) - 1


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    with gmpy2.context(precision=128):
        return Fraction(*map(int, (gmpy2.mpfr(base) ** gmpy2.mpfr(exponent)).as_integer_ratio()))
