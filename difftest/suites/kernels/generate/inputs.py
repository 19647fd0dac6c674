"""Fills a kernel's arguments with values that lie within their limits."""

import bisect
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from difftest.inputs.edges import Lanes, to_bits
from difftest.inputs.regions import random_bits
from difftest.inputs.values import Values
from difftest.model.case import POISON
from difftest.model.types import Scalar
from difftest.suites.kernels.example import Arrays, Example
from difftest.suites.kernels.generate.shape import LaunchShape, ValueLimits
from difftest.suites.kernels.generate.space import Space
from difftest.suites.kernels.layout import Bytes, Parameter

# `mixed` and `segments` are both hostile, and the second is quicker to make. No rounding affects `small` integers.
Style = Literal["mixed", "segments", "moderate", "small"]
SEGMENT_LANES = 8192
POOL_SEGMENTS = 64
REUSES = 16


class ExampleGenerator:
    def __init__(self, space: Space, seed: int) -> None:
        self.space, self.values = space, Values(seed)
        self.rng = self.values.rng
        self._pools: dict[Scalar, list[Lanes]] = {}

    def example(self, style: Style, fixed: Mapping[str, int]) -> tuple[Example, LaunchShape]:
        """Each variable in `fixed` comes as near to that value as it can."""
        shape = self.space.shape(lambda name, options: self._choose(name, options, fixed))
        parameters = zip(self.space.kernel.parameters, shape.lengths, shape.limits, strict=True)
        arrays = [self._array(parameter, length, limits, style) for parameter, length, limits in parameters]
        return _example(self.space, shape, arrays), shape

    def _choose(self, name: str, options: Sequence[int], fixed: Mapping[str, int]) -> int:
        if name in fixed:
            return nearest(options, fixed[name])
        last, way = options.index(options[-1]), self.rng.integers(8)
        if name in self.space.guessed_lengths or way == 0:
            return options[last]
        reach = min(last, 3) if way == 1 else last
        return options[int(self.rng.integers(0, reach, dtype=np.uint64, endpoint=True))]

    def _array(self, parameter: Parameter, length: int, limits: ValueLimits, style: Style) -> Bytes:
        if parameter.is_input and parameter.layout.scalar and limits == ValueLimits():  # needs no copy
            return self._lanes(parameter.layout.scalar, length, style).view(np.uint8)
        array = np.full(length * parameter.layout.size, POISON[0], np.uint8)
        is_filled = parameter.is_input or (parameter.is_buffer and limits != ValueLimits())
        for field in parameter.layout.fields if is_filled else ():
            view, scalar, own = parameter.layout.view(field, array), field.scalar, limits.of(field)
            lanes = np.zeros(view.size, view.dtype) if own.values else self._lanes(scalar, view.size, style)
            view[:] = confine(scalar, lanes, own, self.rng).reshape(view.shape)
        return array

    def _lanes(self, scalar: Scalar, count: int, style: Style) -> Lanes:
        if style == "small":
            return to_bits(scalar, self.rng.integers(0, 8, count))
        if style == "moderate" and scalar.is_float:
            return to_bits(scalar, self.rng.normal(0, 4.0 ** self.rng.integers(-1, 4), count))
        if style == "moderate":
            return to_bits(scalar, self.rng.integers(-100 if scalar.is_signed else 0, 128, count))
        if style == "mixed":
            return self.values.mixed(scalar, count)
        return self._varied(scalar, -(-count // SEGMENT_LANES)).ravel()[:count]

    def _varied(self, scalar: Scalar, rows: int) -> Lanes:
        """Rows of segments. A new segment costs more than checking it, so most reuse one with its low bits flipped."""
        pool = self._pools.setdefault(scalar, [])
        for _ in range(max(-(-rows // REUSES), min(rows, POOL_SEGMENTS - len(pool)))):
            pool.append(self.values.segment(scalar, SEGMENT_LANES))
        del pool[:-POOL_SEGMENTS]
        lanes = np.empty((rows, SEGMENT_LANES), scalar.unsigned.code)
        reach = self.rng.integers(0, scalar.precision or scalar.bits // 2, rows).astype(lanes.dtype)
        masks = random_bits(scalar, rows, self.rng) & ((1 << reach) - 1)
        masks[self.rng.integers(4, size=rows) == 0] = 0
        for row, pick, mask in zip(lanes, self.rng.integers(len(pool), size=rows), masks, strict=True):
            np.bitwise_xor(pool[pick], mask, out=row)
        return lanes


def nearest(options: Sequence[int], wanted: int) -> int:
    if isinstance(options, range):
        return options[max(min(wanted, options[-1]) - options.start, 0) // options.step]
    return options[max(bisect.bisect_right(options, wanted) - 1, 0)]


def confine(scalar: Scalar, lanes: Lanes, limits: ValueLimits, rng: np.random.Generator | None = None) -> Lanes:
    """Replaces what lies outside the limits, at random or else by the nearest value within them."""
    if limits.values:
        listed = np.concatenate([to_bits(scalar, [_fitted(scalar, value)]) for value in limits.values])
        return rng.choice(listed, len(lanes)) if rng else np.where(np.isin(lanes, listed), lanes, listed[0])
    if not limits.range:
        return lanes
    low, high = (_fitted(scalar, end) for end in limits.range)
    values: Any = lanes.view(scalar.code)
    with np.errstate(all="ignore"):
        if scalar.is_float:
            values = values.astype(float)
        if rng:
            values = np.where((low <= values) & (values <= high), values, _uniform(scalar, low, high, len(lanes), rng))
        values = np.clip(np.nan_to_num(values, posinf=np.inf, neginf=-np.inf), low, high)
        if limits.step and scalar.is_float:
            values = low + np.floor((values - low) / limits.step) * limits.step
        elif limits.step:
            values = values - (values.astype(np.uint64) - np.uint64(low % 2**64)) % np.uint64(limits.step)
        if scalar.is_float:  # rounding to the type must not leave the range
            values = values.astype(scalar.code)
            values = np.where(values.astype(float) < low, np.nextafter(values, np.inf), values)
            values = np.where(values.astype(float) > high, np.nextafter(values, -np.inf), values)
    return to_bits(scalar, values)


def _fitted(scalar: Scalar, value: int | float) -> int | float:
    return float(value) if scalar.is_float else int(min(max(scalar.low, value), scalar.high))


def _uniform(scalar: Scalar, low: Any, high: Any, count: int, rng: np.random.Generator) -> Any:
    if not scalar.is_float:
        return rng.integers(low, high, count, scalar.code, endpoint=True)
    share, largest = np.clip(rng.uniform(-0.02, 1.02, count), 0, 1), float(np.finfo(scalar.code).max)
    return max(low, -largest) * (1 - share) + min(high, largest) * share


def reshaped(space: Space, arrays: Arrays, sizes: Mapping[str, int]) -> tuple[Example, LaunchShape]:
    """The example with these sizes whose data is as near to `arrays` as its limits allow."""
    shape = space.shape(lambda name, options: nearest(options, sizes.get(name, 0)))
    parameters, fitted = space.kernel.parameters, []
    for parameter, array, length, limits in zip(parameters, arrays, shape.lengths, shape.limits, strict=True):
        fitted.append(np.resize(array, length * parameter.layout.size))
        for field in parameter.layout.fields if limits != ValueLimits() else ():
            view = parameter.layout.view(field, fitted[-1])
            view[:] = confine(field.scalar, view.ravel(), limits.of(field)).reshape(view.shape)
    return _example(space, shape, fitted), shape


def _example(space: Space, shape: LaunchShape, arrays: Arrays) -> Example:
    return Example(shape.parameters, arrays, shape.global_size, shape.local_size, None, shape.sizes, space.independent)
