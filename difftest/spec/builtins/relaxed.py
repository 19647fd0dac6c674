"""Float accuracy under -cl-fast-relaxed-math, from OpenCL C 2.0. Functions not named here keep their bounds."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from difftest.spec.builtins.lanes import LaneFunction, every


class Relaxed(NamedTuple):
    ulps: float = 0
    domain: LaneFunction | None = None
    allowance: LaneFunction | None = None


# These may be computed from other relaxed functions by a formula, whose error has no stated bound.
DERIVED = frozenset(
    {
        *("acosh", "acospi", "asinh", "asinpi", "atanh", "atanpi", "atan2", "atan2pi", "cbrt", "cosh", "exp10"),
        *("expm1", "log1p", "pow", "pown", "powr", "rootn", "sinh", "tan", "tanh", "tanpi"),
    }
)


def _sized(exponent: int, *operands: Any) -> Any:
    return every((abs(x) >= 2.0**-exponent) & (abs(x) <= 2.0**exponent) for x in operands)


def _periodic(half_period: float) -> Relaxed:
    return Relaxed(0, lambda x: np.abs(x.astype(float)) <= half_period, lambda _: 2.0**-11)


def _exponential(function: LaneFunction, x: Any) -> Any:
    """3 + floor(|2x|) ulp."""
    x = np.clip(x.astype(float), -200, 200)
    exponent = np.maximum(np.frexp(function(x) * (1 + 2.0**-40))[1] - 1, -126)
    return np.ldexp(3 + np.floor(np.abs(2 * x)), np.minimum(exponent, 127) - 23)


_LOGARITHM = Relaxed(allowance=lambda x: np.where((x >= 0.5) & (x <= 2), 2.0**-21, 0))

RELAXED = {
    "divide": Relaxed(domain=partial(_sized, 62)),
    "recip": Relaxed(domain=partial(_sized, 126)),
    **dict.fromkeys(("acos", "asin", "atan"), Relaxed(4096)),
    **dict.fromkeys(("sin", "cos", "sincos"), _periodic(np.pi)),
    **dict.fromkeys(("sinpi", "cospi"), _periodic(1)),
    "exp": Relaxed(allowance=partial(_exponential, np.exp)),
    "exp2": Relaxed(allowance=partial(_exponential, np.exp2)),
    **dict.fromkeys(("log", "log2", "log10"), _LOGARITHM),
}
