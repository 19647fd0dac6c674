"""Simpler values for a scalar in a failing test. All values are bit patterns."""

import functools
import math

from difftest.model.types import Scalar

_SIMPLE = (0, 1, -1, 2, 3, -2, 0.5, -0.5, 1.5, 10, 100)


@functools.lru_cache(4096)
def simpler(kind: Scalar, bits: int) -> list[int]:
    """Values that cost less than this one, the simplest first."""
    found = {kind.encode(value) for value in _SIMPLE} | (_near_float if kind.is_float else _near_integer)(kind, bits)
    return sorted((one for one in found if cost(kind, one) < cost(kind, bits)), key=lambda one: (cost(kind, one), one))


@functools.lru_cache(1 << 14)
def cost(kind: Scalar, bits: int) -> float:
    """Roughly the digits that it takes to write the value."""
    value, negative = kind.value(bits), 0.5 * (kind.is_signed and bits >= kind.sign_bit)
    if isinstance(value, int):
        return value.bit_length() + value.bit_count() / 100 + negative
    if value == 0 or not math.isfinite(value):
        return negative + (0 if value == 0 else 5 if math.isinf(value) else 6 if bits == kind.quiet_nan else 60)
    fraction, exponent = math.frexp(value)
    return negative + fraction.as_integer_ratio()[0].bit_length() + math.log2(1 + abs(exponent - 1))


def _near_integer(kind: Scalar, bits: int) -> set[int]:
    """The value with fewer bits, without its sign, and one step nearer to zero."""
    value = int(kind.value(bits))
    size, sign = abs(value), -1 if value < 0 else 1
    found = {size, value - sign}
    for shift in range(size.bit_length()):
        found |= {sign * part for part in (size >> shift, size >> shift << shift, size & ~(1 << shift))}
    return set(map(kind.encode, found))


def _near_float(kind: Scalar, bits: int) -> set[int]:
    """The special values, and the value with fewer digits, without its sign, and with an exponent nearer to zero."""
    fraction = kind.precision - 1
    found = {kind.sign_bit, kind.quiet_nan, kind.infinity, kind.sign_bit | kind.infinity, bits & ~kind.sign_bit}
    found |= {(bits >> cut) + up << cut & kind.all_ones for cut in range(1, fraction + 1) for up in (0, 1)}
    exponent = ((bits & kind.infinity) >> fraction) - kind.max_exponent
    steps = {exponent >> shift for shift in range(12)} | {exponent - (1 if exponent > 0 else -1)}
    steps |= {exponent - step for step in steps}
    return found | {bits - (step << fraction) for step in steps if abs(step) <= abs(exponent)}
