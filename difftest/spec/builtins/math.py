"""The math functions, with the bounds of the specification's "Relative Error as ULPs"."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from difftest.model.types import DOUBLE, FLOAT, FLOATS, HALF, INT, Scalar
from difftest.spec.builtins.overload import ANY_ACCURACY, Overload, Reference, Result, result

ANY = ANY_ACCURACY

# Name: operands (x is the floating type, n an int), then ULP for float, double, half, embedded float, embedded half.
# In the embedded profile double has the bounds of float, by the table of the SPIR-V environment.
_APPROXIMATE = {
    "sin": ("x", 4, 4, 2, 4, 2),
    "cos": ("x", 4, 4, 2, 4, 2),
    "tan": ("x", 5, 5, 2.5, 5, 3),
    "sinpi": ("x", 4, 4, 2, 4, 2),
    "cospi": ("x", 4, 4, 2, 4, 2),
    "tanpi": ("x", 6, 6, 2, 6, 3),
    "asin": ("x", 4, 4, 2, 4, 3),
    "acos": ("x", 4, 4, 2, 4, 3),
    "atan": ("x", 5, 5, 2, 5, 3),
    "asinpi": ("x", 5, 5, 2, 5, 3),
    "acospi": ("x", 5, 5, 2, 5, 3),
    "atanpi": ("x", 5, 5, 2, 5, 3),
    "atan2": ("xx", 6, 6, 2, 6, 3),
    "atan2pi": ("xx", 6, 6, 2, 6, 3),
    "hypot": ("xx", 4, 4, 2, 4, 3),
    "sinh": ("x", 4, 4, 2, 4, 3),
    "cosh": ("x", 4, 4, 2, 4, 3),
    "tanh": ("x", 5, 5, 2, 5, 3),
    "asinh": ("x", 4, 4, 2, 4, 3),
    "acosh": ("x", 4, 4, 2, 4, 3),
    "atanh": ("x", 5, 5, 2, 5, 3),
    "exp": ("x", 3, 3, 2, 4, 3),
    "exp2": ("x", 3, 3, 2, 4, 3),
    "exp10": ("x", 3, 3, 2, 4, 3),
    "expm1": ("x", 3, 3, 2, 4, 3),
    "log1p": ("x", 2, 2, 2, 4, 3),
    "cbrt": ("x", 2, 2, 2, 4, 2),
    "log": ("x", 3, 3, 2, 4, 3),
    "log2": ("x", 3, 3, 2, 4, 3),
    "log10": ("x", 3, 3, 2, 4, 3),
    "pow": ("xx", 16, 16, 4, 16, 5),
    "powr": ("xx", 16, 16, 4, 16, 5),
    "pown": ("xn", 16, 16, 4, 16, 5),
    "rootn": ("xn", 16, 16, 4, 16, 5),
    "sqrt": ("x", 3, 0, 1.5, 4, 1.5),
    "rsqrt": ("x", 2, 2, 1, 4, 1),
    "erf": ("x", 16, 16, 4, 16, 4),
    "erfc": ("x", 16, 16, 4, 16, 4),
    "tgamma": ("x", 16, 16, 4, 16, 4),
    "lgamma": ("x", ANY, ANY, ANY, ANY, ANY),
    "lgamma_r": ("x", ANY, ANY, ANY, ANY, ANY),
    "sincos": ("x", 4, 4, 2, 4, 2),
}

_EXACT = {
    **dict.fromkeys(("ceil", "floor", "rint", "round", "trunc", "fabs"), "x"),
    **dict.fromkeys(("fract", "modf", "frexp", "logb", "ilogb"), "x"),
    "ldexp": "xn",
    **dict.fromkeys(("copysign", "fdim", "fmax", "fmin", "maxmag", "minmag"), "xx"),
    **dict.fromkeys(("fmod", "remainder", "remquo", "nextafter"), "xx"),
    **dict.fromkeys(("fma", "mad"), "xxx"),
    "nan": "u",
}

# The half_ and native_ functions, which take only float.
_FAST = {
    **dict.fromkeys(("sin", "cos", "tan", "exp", "exp2", "exp10", "log", "log2", "log10"), "x"),
    "powr": "xx",
    **dict.fromkeys(("sqrt", "rsqrt", "recip"), "x"),
    "divide": "xx",
}
_HALF_ULPS = 8192

MULTIPLY_ADD = (Reference("fma"), Reference("multiply_then_add"), Reference("flush_then_add", when_flushing=True))


def _results(name: str, scalar: Scalar) -> tuple[Result, ...]:
    match name:
        case "pown":
            return (result(scalar, "pow"),)
        case "rsqrt":
            return (result(scalar, "rsqrt", "rsqrt_unsigned_zero"),)
        case "fmax" | "fmin" | "maxmag" | "minmag":
            return (Result(scalar, (Reference(name), Reference(name, (1, 0)))),)
        case "nextafter":
            return (Result(scalar, (Reference(name), Reference("nextafter_flushing", when_flushing=True))),)
        case "fma" if scalar == HALF:
            return (result(scalar, "fma", "fma_through_float"),)
        case "mad":
            return (Result(scalar, MULTIPLY_ADD),)
        case "nan":
            return (replace(result(scalar, "nan"), quiet_nan=True),)
        case "ilogb":
            return (result(INT, "ilogb", "ilogb_other"),)
        case "sincos":
            return result(scalar, "sin"), result(scalar, "cos")
        case "fract":
            return result(scalar, "fract"), result(scalar, "floor")
        case "modf":
            return result(scalar, "modf"), result(scalar, "trunc")
        case "frexp":
            return result(scalar, "significand"), result(INT, "exponent")
        case "remquo":
            return result(scalar, "remainder"), replace(result(INT, "quotient_bits"), read_as="{} % 128")
        case "lgamma_r":
            return result(scalar, "lgamma"), replace(result(INT, "gamma_sign"), domain=lambda x: x > -np.inf)
    return (result(scalar, name),)


def _overload(name: str, letters: str, scalar: Scalar) -> Overload:
    types = {"x": scalar, "n": INT, "u": scalar.unsigned}
    return Overload(
        name,
        scalar,
        tuple(types[letter] for letter in letters),
        _results(name, scalar),
        loose=name == "rsqrt",
        scalar_forms=((1,),) if name in ("fmax", "fmin", "ldexp") else (),
        language="1.1" if name.endswith("mag") else "1.0",
    )


def approximate() -> Iterator[Overload]:
    for name, (letters, single, double, half, embedded_single, embedded_half) in _APPROXIMATE.items():
        yield replace(_overload(name, letters, FLOAT), ulps=single, embedded_ulps=embedded_single)
        yield replace(_overload(name, letters, DOUBLE), ulps=double, embedded_ulps=embedded_single)
        yield replace(_overload(name, letters, HALF), ulps=half, embedded_ulps=embedded_half)


def exact() -> Iterator[Overload]:
    for name, letters in _EXACT.items():
        for scalar in FLOATS:
            overload = _overload(name, letters, scalar)
            if name == "mad":
                overload = replace(overload, ulps=0 if scalar == FLOAT else ANY, embedded_ulps=ANY)
            yield overload


def _in_half_trigonometry_range(x: Any) -> Any:
    """The edge cases apply to the half_ functions too, so an infinity or a NaN must give a NaN."""
    return (abs(x) <= 2.0**16) | ~np.isfinite(x)


def fast() -> Iterator[Overload]:
    for name, letters in _FAST.items():
        full = _overload(name, letters, FLOAT)
        domain = _in_half_trigonometry_range if name in ("sin", "cos", "tan") else None
        yield replace(full, name=f"half_{name}", ulps=_HALF_ULPS, may_flush=True, domain=domain)
        yield replace(full, name=f"native_{name}", ulps=ANY)
