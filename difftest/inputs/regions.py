"""Regions of a type's values. Hypothesis draws them, and NumPy fills each with thousands of lanes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from difftest.inputs.edges import Lanes
from difftest.model.types import Scalar


@dataclass(frozen=True)
class Region:
    """The magnitudes from `low` to `high`, as bit patterns. For floats, every binade between is equally likely."""

    low: int
    high: int
    sign: Literal["any", "positive", "negative"] = "any"
    shape: Literal["dense", "short", "runs"] = "dense"  # `short` gives integers, halves and rounding ties

    def fill(self, scalar: Scalar, count: int, rng: np.random.Generator) -> Lanes:
        code = scalar.unsigned.code
        lanes = rng.integers(self.low, self.high, count, code, endpoint=True)
        if not scalar.is_float and self.low == 0 and self.shape != "dense":
            lanes >>= rng.integers(0, max(self.high.bit_length(), 1), count, code)
        if self.shape != "dense":
            cuts = scalar.precision if scalar.is_float else max(self.high.bit_length(), 1)
            tail = np.left_shift(np.ones(1, code), rng.integers(0, cuts, count, code)) - 1
            lanes = lanes | tail if self.shape == "runs" else jitter(lanes & ~tail, 1, rng)
        if self.sign == "positive":
            return lanes
        negative = 1 if self.sign == "negative" else random_bits(scalar, count, rng) & 1
        flip = np.asarray(negative, code)
        return lanes ^ (flip << (scalar.bits - 1)) if scalar.is_float else np.where(flip, -lanes, lanes)


def random_bits(scalar: Scalar, count: int, rng: np.random.Generator) -> Lanes:
    return rng.bit_generator.random_raw(-(-count * scalar.size // 8)).view(scalar.unsigned.code)[:count]


def jitter(lanes: Lanes, reach: int, rng: np.random.Generator) -> Lanes:
    """Moves each lane by at most `reach` steps."""
    steps = rng.integers(-reach, reach, len(lanes), f"i{lanes.itemsize}", endpoint=True)
    moved: Lanes = lanes + steps.view(lanes.dtype)
    return moved


def binades(scalar: Scalar, first: int, last: int) -> tuple[int, int]:
    """The magnitudes from 2^first up to 2^last, as far as the type has them."""
    if not scalar.is_float:
        return min((1 << max(first, 0)) - 1, scalar.high), min(1 << max(last, 0), scalar.high)
    low, high = (
        min(max(exponent + scalar.max_exponent, 0) << (scalar.precision - 1), scalar.infinity)
        for exponent in (first, last)
    )
    return low, high


def standard_regions(scalar: Scalar) -> list[Region]:
    """The regions that are used under every seed, beside those that Hypothesis draws."""
    if not scalar.is_float:
        spans = [(0, scalar.high), (0, 1 << scalar.bits // 2), (0, 70), (0, min(2200, scalar.high))]
        return [Region(*span, shape=shape) for span in spans for shape in ("dense", "short")]
    tiny, huge = scalar.min_exponent, scalar.max_exponent
    spans = [binades(scalar, *span) for span in ((-1, 1), (-3, 4), (3, 8), (-12, 12), (-30, 66), (huge - 3, huge + 1))]
    spans += [(0, scalar.infinity), binades(scalar, tiny - 1, tiny + 2)]
    return [Region(*span, shape=shape) for span in spans for shape in ("dense", "short")]
