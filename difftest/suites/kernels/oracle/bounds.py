"""What each number in a launch's outputs may be."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difftest.inputs.edges import Lanes, is_nan, to_bits
from difftest.model.types import Scalar
from difftest.reference.judge import rank
from difftest.suites.kernels.example import Arrays, Example, blocks
from difftest.suites.kernels.read.config import Tolerance

Mask = NDArray[np.bool_]


def in_blocks[**P](
    method: Callable[Concatenate[FieldBounds, P], FieldBounds],
) -> Callable[Concatenate[FieldBounds, P], FieldBounds]:
    """For a method that moves `low` and `high`, and needs many times their size to do so."""

    @functools.wraps(method)
    def wrapper(self: FieldBounds, /, *args: P.args, **kwargs: P.kwargs) -> FieldBounds:
        low, high = np.empty_like(self.low), np.empty_like(self.high)
        for rows in blocks(self.low):
            part = method(self.rows(rows), *args, **kwargs)
            low[rows], high[rows] = part.low, part.high
        return self._replace(low=low, high=high)

    return wrapper


class FieldBounds(NamedTuple):
    """The bounds on one output field, as `rank` gives them. Where only NaN is allowed, `low` is above `high`."""

    scalar: Scalar
    low: NDArray[Any]
    high: NDArray[Any]
    nan: Mask

    @classmethod
    def exactly(cls, scalar: Scalar, bits: Lanes) -> FieldBounds:
        ranks = rank(scalar, bits)
        if not scalar.is_float or not (nan := is_nan(scalar, bits)).any():
            return cls(scalar, ranks, ranks, np.zeros(bits.shape, bool))
        return cls(scalar, np.where(nan, scalar.infinity, ranks), np.where(nan, ~scalar.infinity, ranks), nan)

    def rows(self, which: NDArray[Any] | slice) -> FieldBounds:
        """A mask of the same shape picks single numbers, as one flat row."""
        return FieldBounds(self.scalar, self.low[which], self.high[which], self.nan[which])

    def hull(self, other: FieldBounds) -> FieldBounds:
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return FieldBounds(self.scalar, low, high, self.nan | other.nan)

    def misses(self, other: FieldBounds) -> Mask:
        missed: Mask = (np.maximum(self.low, other.low) > np.minimum(self.high, other.high)) & ~(self.nan & other.nan)
        return missed

    def stretched(self, steps: Any) -> FieldBounds:
        """Also allows this many neighbouring values on each side."""
        # A long double holds every 64-bit integer.
        low, high = (
            np.clip(end.astype(np.longdouble) + sign * np.floor(steps), *_extremes(self.scalar)).astype(end.dtype)
            for end, sign in ((self.low, -1), (self.high, 1))
        )
        numbers = self.low <= self.high
        return self._replace(low=np.where(numbers, low, self.low), high=np.where(numbers, high, self.high))

    @in_blocks
    def widened(self, times: float) -> FieldBounds:
        """Also allows this many times the width of the range on each side."""
        scalar = self.scalar
        if not scalar.is_float:
            return self.stretched(times * (self.high.astype(np.longdouble) - self.low))
        with np.errstate(all="ignore"):
            low, high = (unrank(scalar, end).view(scalar.code).astype(float) for end in (self.low, self.high))
            margin = np.where(low < high, times * (high - low), 0)
            ends = (rank(scalar, to_bits(scalar, end)) for end in (low - margin, high + margin))
        least, most = (np.where(margin > 0, *pair) for pair in zip(ends, (self.low, self.high), strict=True))
        return self._replace(low=least, high=most)

    @in_blocks
    def tolerating(self, tolerance: Tolerance) -> FieldBounds:
        """Widens the bounds by the tolerance, except where one of them is infinite."""
        scalar = self.scalar
        if not scalar.is_float:
            return self.stretched(tolerance.absolute) if tolerance.absolute else self
        result = self.stretched(tolerance.ulp)
        with np.errstate(all="ignore"):
            low, high = (unrank(scalar, end).view(scalar.code).astype(float) for end in (self.low, self.high))
            for end, sign in ((low, -1), (high, 1)) if tolerance.absolute or tolerance.relative else ():
                moved = end + sign * np.maximum(tolerance.absolute, tolerance.relative * np.abs(end))
                result = result.hull(FieldBounds.exactly(scalar, to_bits(scalar, moved)))
        finite = np.isfinite(low) & np.isfinite(high)
        return self._replace(low=np.where(finite, result.low, self.low), high=np.where(finite, result.high, self.high))

    def with_both_zeros(self) -> FieldBounds:
        if not self.scalar.is_float:
            return self
        return self._replace(low=np.where(self.low == 0, -1, self.low), high=np.where(self.high == -1, 0, self.high))

    def opened(self, where: Mask) -> FieldBounds:
        """Anything is allowed `where`."""
        least, most = _extremes(self.scalar)
        nan = self.nan | (where & self.scalar.is_float)
        return FieldBounds(self.scalar, np.where(where, least, self.low), np.where(where, most, self.high), nan)

    def folded(self) -> FieldBounds:
        nan = np.asarray(self.nan.any(0, keepdims=True))
        return FieldBounds(self.scalar, self.low.min(0, keepdims=True), self.high.max(0, keepdims=True), nan)


class Bounds(NamedTuple):
    """Has a column for each of `Example.outputs`."""

    columns: Sequence[FieldBounds]

    @classmethod
    def exactly(cls, example: Example, arrays: Arrays) -> Bounds:
        scalars = [field.scalar for p in example.parameters if p.is_output for field in p.layout.fields]
        return cls([FieldBounds.exactly(*pair) for pair in zip(scalars, example.outputs(arrays), strict=True)])

    def hull(self, other: Bounds) -> Bounds:
        return Bounds([ours.hull(theirs) for ours, theirs in zip(self.columns, other.columns, strict=True)])

    def misses(self, other: Bounds) -> list[Mask]:
        """Where the two have no value in common."""
        return [ours.misses(theirs) for ours, theirs in zip(self.columns, other.columns, strict=True)]

    def meets(self, other: Bounds) -> bool:
        return not any(missed.any() for missed in self.misses(other))

    def missed_lanes(self, other: Bounds) -> Mask:
        return any_by_lane(self.misses(other))

    def rows(self, lanes: NDArray[Any]) -> Bounds:
        return Bounds([column.rows(lanes) for column in self.columns])

    def only(self, kept: Sequence[Mask]) -> Bounds:
        """Anything is allowed in the other places."""
        return Bounds([column.opened(~mask) for column, mask in zip(self.columns, kept, strict=True)])

    def placed(self, lane: int, lanes: int) -> Bounds:
        """Puts these bounds of one lane among others that may hold anything."""
        others = (np.arange(lanes) != lane)[:, None]
        return Bounds([column.opened(others) for column in self.rows(np.zeros(lanes, int)).columns])

    def folded(self) -> Bounds:
        """The hull of all rows, as one."""
        return Bounds([column.folded() for column in self.columns])

    def tolerating(self, tolerance: Tolerance) -> Bounds:
        return Bounds([column.tolerating(tolerance) for column in self.columns]) if tolerance != Tolerance() else self

    def cover(self, actual: Bounds) -> str:
        """The tolerance that would admit the floating values in `actual`, or "" if none would."""
        ulp, absolute = 0.0, 0.0
        for ours, theirs, missed in zip(self.columns, actual.columns, self.misses(actual), strict=True):
            value = theirs.low[missed]
            near = np.clip(value, ours.low[missed], ours.high[missed])
            numbers = [unrank(ours.scalar, end).view(ours.scalar.code).astype(np.longdouble) for end in (value, near)]
            if not np.isfinite(np.stack(numbers)).all():
                return ""
            absolute = max(absolute, float(np.abs(numbers[0] - numbers[1]).max(initial=0)))
            steps = float(np.abs(value.astype(np.longdouble) - near).max(initial=0))
            ulp = max(ulp, steps if ours.scalar.is_float or not steps else np.inf)
        rounded_up = f"absolute = {absolute if absolute.is_integer() and absolute < 1e3 else absolute * 1.01:.3g}"
        if ulp == np.inf:
            return rounded_up
        return f"ulp = {ulp:.0f} or {rounded_up}" if absolute else f"ulp = {ulp:.0f}"


def _extremes(scalar: Scalar) -> tuple[int, int]:
    """The ranks of the type's lowest and highest values."""
    return (~scalar.infinity, scalar.infinity) if scalar.is_float else (scalar.low, scalar.high)


def any_by_lane(masks: Sequence[Mask]) -> Mask:
    lanes: Mask = np.logical_or.reduce([mask[:, 0] if mask.shape[1] == 1 else mask.any(axis=1) for mask in masks])
    return lanes


def unrank(scalar: Scalar, ranks: NDArray[Any]) -> Lanes:
    return rank(scalar, ranks.view(scalar.unsigned.code)).view(scalar.unsigned.code)
