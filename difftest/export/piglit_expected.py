"""Fits a buffer's expectations into one piglit `arg_out`: a value for every element, and one tolerance for all.

The fit accepts every allowed result, and may accept more. The tester takes -0 for +0, and anything where NaN or
infinity is expected, so floats are compared by their bits when that is what it takes to catch the bug.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from difftest.model.data import repeated
from difftest.model.expectations import Bits, Intervals
from difftest.model.types import Scalar

Ranges = list[tuple[int, int]]  # of one element, as in a `Span`
_MAX_ULP = 1 << 20


class Fit(NamedTuple):
    scalar: Scalar
    centres: list[int]
    tolerance: int  # in ULP for floats

    def accepts(self, index: int, actual: int) -> bool:
        centre = self.centres[index]
        distance = abs(self.scalar.value(actual) - self.scalar.value(centre))
        if not self.scalar.is_float:
            return distance <= self.tolerance
        return not self.scalar.is_nan(actual) and not distance > self.tolerance * _ulp(self.scalar, centre)


def allowed_ranges(scalar: Scalar, count: int, expectations: Sequence[Bits | Intervals]) -> list[Ranges]:
    """The ranges that each of `count` elements may lie in. An element that is not checked has none."""
    allowed: dict[int, Ranges] = {}
    for expectation in expectations:
        if isinstance(expectation, Bits):
            data = scalar.unpack(repeated(expectation.data, expectation.size))
            mask = scalar.unpack(repeated(expectation.mask, expectation.size))
            for index, (bits, checked) in enumerate(zip(data, mask, strict=True), expectation.offset // scalar.size):
                if checked == scalar.all_ones:
                    allowed[index] = [(bits, bits)]
        else:
            spans = (zip(scalar.unpack(span.low), scalar.unpack(span.high), strict=True) for span in expectation.spans)
            allowed |= enumerate(map(list, zip(*spans, strict=True)), expectation.first)
    return [allowed.get(index, []) for index in range(count)]


def fits(scalar: Scalar, allowed: list[Ranges]) -> Iterator[Fit]:
    """Each way to write the allowed ranges as values and a tolerance, the most readable first."""
    if scalar.name in ("float", "double") and (fit := _as_floats(scalar, allowed)):
        yield fit
    for view in (scalar.unsigned, scalar.signed) if scalar.is_float else (scalar,):
        centres, tolerance = [], 0
        for ranges in allowed:
            ends = [int(view.value(end)) for bounds in ranges for end in _ends(scalar, *bounds)]
            centre = (min(ends) + max(ends) + 1) // 2
            centres.append(view.encode(centre))
            tolerance = max(tolerance, centre - min(ends))
        yield Fit(view, centres, tolerance)


def _as_floats(scalar: Scalar, allowed: list[Ranges]) -> Fit | None:
    centres, tolerance = [], 0
    for ranges in allowed:
        ends = {scalar.quiet_nan if scalar.is_nan(low) else end for low, high in ranges for end in (low, high)}
        if len(ends) == 1:
            centres.append(ends.pop())
            continue
        if not all(math.isfinite(scalar.value(end)) for end in ends):
            return None
        low, high = (Fraction(pick(map(scalar.value, ends))) for pick in (min, max))
        centres.append(scalar.encode(float((low + high) / 2)))
        centre, ulp = Fraction(scalar.value(centres[-1])), _ulp(scalar, centres[-1])
        if math.isinf(ulp):
            return None
        tolerance = max(tolerance, math.ceil(max(high - centre, centre - low) / Fraction(ulp)))
    return Fit(scalar, centres, tolerance) if tolerance <= _MAX_ULP else None


def _ulp(scalar: Scalar, bits: int) -> float:
    """One ULP as piglit's tester measures it: the distance to the next value away from zero."""
    value = scalar.value(bits)
    return abs(scalar.value(bits + 1) - value) if math.isfinite(value) else math.inf


def _ends(scalar: Scalar, low: int, high: int) -> tuple[int, ...]:
    """The ends of the runs of consecutive bit patterns that a range is made of."""
    if scalar.is_nan(low):
        return scalar.infinity + 1, scalar.sign_bit - 1, scalar.sign_bit + scalar.infinity + 1, scalar.all_ones
    if scalar.is_float and (low ^ high) & scalar.sign_bit:
        return low, scalar.sign_bit, 0, high
    return low, high
