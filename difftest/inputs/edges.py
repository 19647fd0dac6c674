"""The values at which arithmetic changes its behaviour, as bit patterns."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest.model.types import FLOATS, Scalar

Lanes = NDArray[Any]  # bit patterns, as unsigned integers of the type's size


def to_bits(scalar: Scalar, values: Any) -> Lanes:
    """Rounds or wraps numbers into the type."""
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(scalar.code).view(scalar.unsigned.code)


def is_nan(scalar: Scalar, bits: Lanes) -> NDArray[np.bool_]:
    """Which bit patterns of a floating type are NaNs."""
    return np.asarray(bits & (scalar.sign_bit - 1) > scalar.infinity)


@functools.cache
def core_edges(scalar: Scalar) -> Lanes:
    """The most important edge values. They are few enough that every pair of them can be tried."""
    if not scalar.is_float:
        powers = [1 << shift for shift in (3, 4, 5, 6, 7, 8, 15, 16, 23, 24, 31, 32, 53, 62, 63) if shift < scalar.bits]
        magnitudes = [0, 1, 2, 3, 5, *(power + step for power in powers for step in (-1, 0, 1))]
        patterns = [scalar.all_ones // 3, *magnitudes, *(-magnitude for magnitude in magnitudes)]
        return _unique(scalar, [pattern & scalar.all_ones for pattern in patterns])
    normal, one, half = 1 << (scalar.precision - 1), scalar.encode(1), scalar.encode(0.5)
    whole = 2.0 ** (scalar.precision - 1)  # from here on every value is an integer
    round_numbers = [0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 7, 10, 100, math.pi / 2, math.pi]
    round_numbers += [2.0**bits for bits in (31, 32, 63, 64)]  # the limits of the integer types
    magnitudes = [
        *(0, 1, 3, normal // 2, normal - 1, normal, normal + 1, half - 1, half + 1, one - 1, one + 1),
        *(scalar.infinity - normal, scalar.infinity - 1, scalar.infinity, scalar.infinity + 1, scalar.quiet_nan),
        *to_bits(scalar, [*round_numbers, whole - 0.5, whole, whole + 1, 2 * whole - 1, 2 * whole, 1 / whole]).tolist(),
        *to_bits(scalar, [2.0 ** (scalar.min_exponent // 2), 2.0 ** (scalar.max_exponent // 2 + 1)]).tolist(),
    ]
    return _unique(scalar, [sign | magnitude for magnitude in magnitudes for sign in (0, scalar.sign_bit)])


@functools.cache
def all_edges(scalar: Scalar) -> Lanes:
    """The core edges, small numbers, each power of two with its neighbours, and the integers that round on a tie."""
    if scalar.is_float:
        exponents = np.arange(scalar.min_exponent - scalar.precision + 1, scalar.max_exponent + 1)
        near = exponents[(np.abs(exponents) < 160) | (np.abs(exponents) > 960) | (exponents % 8 == 0)]
        limits = [2.0**bits + step for bits in (7, 8, 15, 16, 31, 32) for step in (-1.5, -1, -0.5, 0.5, 1)]
        anchors = to_bits(scalar, [*np.ldexp(1.0, near), *limits, *np.arange(1, 200) / 2, 65504, 65520]).tolist()
        patterns = [sign | anchor + step for anchor in anchors for step in (-1, 0, 1) for sign in (0, scalar.sign_bit)]
    else:
        magnitudes = [*range(300), *range(1015, 1080), *range(2090, 2105)]  # spans of the floating exponents
        magnitudes += [(1 << shift) + step for shift in range(scalar.bits) for step in (-2, -1, 0, 1, 2)]
        magnitudes += _ties(scalar)
        patterns = [sign * magnitude for magnitude in magnitudes for sign in (1, -1)]
    return _unique(scalar, [*core_edges(scalar).tolist(), *(pattern & scalar.all_ones for pattern in patterns)])


def _ties(integer: Scalar) -> list[int]:
    """Those halfway between two floats, of which the lower is even or odd, and their neighbours."""
    return [
        (1 << top) + (halves << top - floating.precision) + step
        for floating in FLOATS
        for top in range(floating.precision, integer.bits)
        for halves in (1, 3)
        for step in (-1, 0, 1)
    ]


def _unique(scalar: Scalar, patterns: list[int]) -> Lanes:
    return np.array(list(dict.fromkeys(patterns)), scalar.unsigned.code)
