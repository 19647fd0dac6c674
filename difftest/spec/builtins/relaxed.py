"""Float accuracy under -cl-fast-relaxed-math, from OpenCL C 2.0. Functions not named here keep their bounds."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from difftest.spec.builtins.lanes import LaneFunction, every, largest


class Relaxed(NamedTuple):
    ulps: float = 0
    domain: LaneFunction | None = None
    allowance: LaneFunction | None = None
    embedded_allowance: LaneFunction | None = None  # if it differs


def _sized(exponent: int, *operands: Any) -> Any:
    return every((abs(x) >= 2.0**-exponent) & (abs(x) <= 2.0**exponent) for x in operands)


def moderate(*operands: Any) -> Any:
    """The squares of such operands and of their differences are normal, and relaxed division is defined on them."""
    return every((x == 0) | ((abs(x) >= 2.0**-38) & (abs(x) <= 2.0**60)) for x in operands)


def _periodic(half_period: float) -> Relaxed:
    return Relaxed(0, lambda x: np.abs(x.astype(float)) <= half_period, lambda _: 2.0**-11)


def _exponential_allowance(function: LaneFunction, least: int, x: Any) -> Any:
    """least + floor(|2x|) ulp."""
    x = x.astype(float)
    exponent = np.frexp(function(np.clip(x, -200, 200)) * (1 + 2.0**-40))[1] - 1
    return np.ldexp(least + np.floor(np.abs(2 * x)), np.clip(exponent, -126, 127) - 23)


def _exponential(function: LaneFunction) -> Relaxed:
    full, embedded = (partial(_exponential_allowance, function, least) for least in (3, 4))
    return Relaxed(allowance=full, embedded_allowance=embedded)


def _tangent(half_period: float) -> Relaxed:
    """It may be sin / cos, each of which errs by 2^-11. Away from the poles, that errs by under 2^-10 / cos^2."""

    def cosine(x: Any) -> Any:
        return np.cos(x.astype(float) * (np.pi / half_period))

    return Relaxed(
        _DERIVED_ULPS,
        lambda x: (np.abs(x.astype(float)) < half_period) & (np.abs(cosine(x)) >= 2.0**-8),
        lambda x: 2.0**-10 / cosine(x) ** 2,
    )


def _power_domain(x: Any, y: Any) -> Any:
    """It may be exp2(y * log2(x)), where `y` multiplies the logarithm's absolute error of 2^-21."""
    y = y.astype(float)
    return (np.abs(y) <= 1024) & (np.abs(y * np.log2(np.abs(x), dtype=float)) <= 126)


def _near_zero(domain: LaneFunction | None = None) -> Relaxed:
    """Its formula cancels near zero, or takes the logarithm of nearly 1. That costs up to 2^-19, absolutely."""
    return Relaxed(_DERIVED_ULPS, domain, lambda _: 2.0**-19)


# Each of these is either within 8192 ulp, or derived from other relaxed functions by a stated formula. A row admits
# both: its domain keeps to where the formula's error is bounded, and its allowance covers the rest of that error.
_DERIVED_ULPS = 8192
_DERIVED = {
    **dict.fromkeys(("acospi", "asinpi", "atanpi", "cbrt", "rootn"), Relaxed(_DERIVED_ULPS)),
    "atan2": Relaxed(_DERIVED_ULPS + 8, partial(_sized, 62)),  # the division may reach the next binade of `atan`
    "atan2pi": Relaxed(2 * _DERIVED_ULPS, partial(_sized, 62)),  # dividing by pi can halve the size of an ulp
    "cosh": Relaxed(_DERIVED_ULPS, lambda x: abs(x) <= 88),
    "exp10": Relaxed(_DERIVED_ULPS, lambda x: abs(x) <= 1000),
    **dict.fromkeys(("pow", "pown", "powr"), Relaxed(_DERIVED_ULPS, _power_domain)),
    "tan": _tangent(np.pi),
    "tanpi": _tangent(1),
    **dict.fromkeys(("expm1", "log1p"), _near_zero()),
    "sinh": _near_zero(lambda x: abs(x) <= 88),
    "tanh": _near_zero(lambda x: abs(x) <= 42),  # beyond it, the formula divides by more than 2^62
    "acosh": _near_zero(lambda x: x <= 2.0**62),
    "asinh": _near_zero(lambda x: (x >= -16) & (x <= 2.0**62)),  # below it, the formula's sum cancels
    "atanh": _near_zero(lambda x: abs(x) < 1),
}

# Relaxed math need not keep to "Edge Case Behavior". These leave out the edge cases that have a finite result.
_EDGE_CASES = {
    **dict.fromkeys(("ilogb", "frexp"), Relaxed(domain=lambda x: x != 0)),
    "remquo": Relaxed(domain=lambda _, y: y != 0),
    "lgamma_r": Relaxed(domain=lambda x: (x > 0) | (x != np.floor(x))),
    **dict.fromkeys(("normalize", "fast_normalize"), Relaxed(domain=lambda *components: largest(components) > 0)),
}

RELAXED = {
    "divide": Relaxed(domain=partial(_sized, 62)),
    "recip": Relaxed(domain=partial(_sized, 126)),
    **dict.fromkeys(("acos", "asin", "atan"), Relaxed(4096)),
    **dict.fromkeys(("sin", "cos", "sincos"), _periodic(np.pi)),
    **dict.fromkeys(("sinpi", "cospi"), _periodic(1)),
    "exp": _exponential(np.exp),
    "exp2": _exponential(np.exp2),
    **dict.fromkeys(("log", "log2", "log10"), Relaxed(allowance=lambda x: ((x >= 0.5) & (x <= 2)) * 2.0**-21)),
    # A relaxed formula may fall just short of 1 at the upper edge.
    "smoothstep": Relaxed(domain=lambda low, high, x: (x < high) | (x - high > (high - low) * 2.0**-16)),
    **_DERIVED,
    **_EDGE_CASES,
}
