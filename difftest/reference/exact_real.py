"""The floating-point references again, in MPFR. They run in the caller's context, which sets the precision."""

import math
from functools import partial
from typing import Any

import gmpy2
from gmpy2 import is_finite, is_infinite, is_nan, mpfr

from difftest.model.types import FLOAT, INT, Scalar
from difftest.reference.exact_integer import SHARED, ExactFunction, saturate, typeless

Real = Any  # gmpy2.mpfr, which has no type stubs
_MODES = {"rte": gmpy2.RoundToNearest, "rtz": gmpy2.RoundToZero, "rtp": gmpy2.RoundUp, "rtn": gmpy2.RoundDown}
_TO_WHOLE = {"rte": gmpy2.rint, "rtz": gmpy2.rint_trunc, "rtp": gmpy2.rint_ceil, "rtn": gmpy2.rint_floor}
NAN, INFINITY = mpfr("nan"), mpfr("inf")


def round_to(mode: str, t: Scalar, x: Real) -> Real:
    context = gmpy2.ieee(t.bits)
    context.round = _MODES[mode]
    return context.plus(x)


def _flush_or_round(mode: str, t: Scalar, x: Real) -> Real:
    """To flush a value, it is made so small that it can only become a zero."""
    return x * 2.0**-60 if abs(x) < 2.0**t.min_exponent else round_to(mode, t, x)


def _signed(size: Any, like: Real) -> Real:
    return gmpy2.copy_sign(mpfr(size), like)


def _to_integer(mode: str, t: Scalar, x: Real) -> int:
    if not is_finite(x):
        return 0 if is_nan(x) else t.high if x > 0 else t.low
    return saturate(t, int(_TO_WHOLE[mode](x)))


def _sinpi(x: Real) -> Real:
    if is_finite(x) and gmpy2.is_integer(x):
        return _signed(0, x)
    return gmpy2.sin(gmpy2.const_pi() * gmpy2.fmod(x, 2))


def _cospi(x: Real) -> Real:
    if abs(gmpy2.fmod(x, 1)) == 0.5:
        return mpfr(0)
    return gmpy2.cos(gmpy2.const_pi() * gmpy2.fmod(x, 2))


def _powr(x: Real, y: Real) -> Real:
    invalid = is_nan(x) or is_nan(y) or x < 0 or (y == 0 and x in (0, INFINITY)) or (x == 1 and is_infinite(y))
    return NAN if invalid else abs(x) ** y


def _rootn(x: Real, n: Real) -> Real:
    if n == 0 or (x < 0 and n % 2 == 0):
        return NAN
    root = abs(x) ** (1 / n)
    return _signed(root, x) if n % 2 else root


def _fmax(x: Real, y: Real) -> Real:
    return x if x == y else gmpy2.maxnum(x, y)


def _fmin(x: Real, y: Real) -> Real:
    return x if x == y else gmpy2.minnum(x, y)


def _quotient_bits(x: Real, y: Real) -> int:
    if not is_finite(x) or not is_finite(y) or y == 0:
        return 0
    quotient = int(gmpy2.rint(x / y))
    return abs(quotient) % 128 * (-1 if quotient < 0 else 1)


def _fract(t: Scalar, x: Real) -> Real:
    if is_nan(x):
        return x
    return _signed(0, x) if x == 0 or is_infinite(x) else min(x - gmpy2.rint_floor(x), 1 - mpfr(2) ** -t.precision)


def _exponent(x: Real) -> int:
    return math.frexp(x)[1]


def _ilogb(zero: int, nan: int, x: Real) -> int:
    return zero if x == 0 else nan if is_nan(x) else INT.high if is_infinite(x) else _exponent(x) - 1


def _nextafter(t: Scalar, x: Real, y: Real) -> Real:
    if is_nan(x) or is_nan(y) or x == y:
        return y if x == y else NAN
    if x == 0:
        return _signed(t.value(1), y)
    return mpfr(t.value(t.encode(float(x)) + (1 if (x < y) == (x > 0) else -1)))


def _multiply_then_add(t: Scalar, x: Real, y: Real, z: Real) -> Real:
    return round_to("rte", t, x * y) + z


def _smoothstep(low: Real, high: Real, x: Real) -> Real:
    part = min(max((x - low) / (high - low), 0), 1)
    return mpfr(part * part * (3 - 2 * part))


def _length(*components: Real) -> Real:
    return gmpy2.sqrt(sum(component**2 for component in components))


def _normalize(*components: Real) -> Real:
    if any(map(is_nan, components)):
        return NAN
    if any(map(is_infinite, components)):
        components = tuple(_signed(is_infinite(component), component) for component in components)
    return components[0] / (_length(*components) or 1)


def _sign(nan: float, x: Real) -> Real:
    return mpfr(nan) if is_nan(x) else _signed(x != 0, x)


_SAME_NAME = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp"),
    *("exp2", "exp10", "expm1", "fma", "fmod", "hypot", "log", "log2", "log10", "log1p", "remainder", "rint"),
    *("sin", "sinh", "sqrt", "tan", "tanh"),
)

_TYPELESS: dict[str, ExactFunction] = {name: getattr(gmpy2, name) for name in _SAME_NAME} | {
    "fabs": abs,
    "ceil": gmpy2.rint_ceil,
    "floor": gmpy2.rint_floor,
    "trunc": gmpy2.rint_trunc,
    "round": gmpy2.round_away,
    "tgamma": gmpy2.gamma,
    "lgamma": lambda x: gmpy2.lgamma(x)[0],
    "gamma_sign": lambda x: 0 if x <= 0 and gmpy2.is_integer(x) else gmpy2.lgamma(x)[1],
    "rsqrt": lambda x: 1 / gmpy2.sqrt(x),
    "rsqrt_unsigned_zero": gmpy2.rec_sqrt,
    "recip": lambda x: 1 / x,
    "divide": lambda x, y: x / y,
    "nan": lambda _: NAN,
    "acospi": lambda x: gmpy2.acos(x) / gmpy2.const_pi(),
    "asinpi": lambda x: gmpy2.asin(x) / gmpy2.const_pi(),
    "atanpi": lambda x: gmpy2.atan(x) / gmpy2.const_pi(),
    "atan2pi": lambda y, x: gmpy2.atan2(y, x) / gmpy2.const_pi(),
    "sinpi": _sinpi,
    "cospi": _cospi,
    "tanpi": lambda x: _sinpi(x) / _cospi(x),
    "pow": lambda x, y: x**y,
    "powr": _powr,
    "rootn": _rootn,
    "copysign": gmpy2.copy_sign,
    "fdim": lambda x, y: mpfr(0) if x <= y else x - y,
    "fmax": _fmax,
    "fmin": _fmin,
    "maxmag": lambda x, y: max(x, y, key=abs) if abs(x) < abs(y) or abs(x) > abs(y) else _fmax(x, y),
    "minmag": lambda x, y: min(x, y, key=abs) if abs(x) < abs(y) or abs(x) > abs(y) else _fmin(x, y),
    "quotient_bits": _quotient_bits,
    "modf": lambda x: mpfr(math.modf(x)[0]),
    "significand": lambda x: mpfr(math.frexp(x)[0]),
    "exponent": _exponent,
    "logb": lambda x: -INFINITY if x == 0 else mpfr(_exponent(x) - 1) if is_finite(x) else abs(x),
    "ilogb": partial(_ilogb, INT.low, INT.high),
    "ilogb_other": partial(_ilogb, -INT.high, INT.low),
    "ldexp": lambda x, n: x * gmpy2.exp2(min(max(n, -5000), 5000)),
    "fma_through_float": lambda *operands: round_to("rte", FLOAT, gmpy2.fma(*operands)),
    "clamp": lambda x, low, high: _fmin(_fmax(x, low), high),
    "clamp_tie_to_upper": lambda x, low, high: _fmin(high, _fmax(x, low)),
    "degrees": lambda x: x * 180 / gmpy2.const_pi(),
    "radians": lambda x: x / 180 * gmpy2.const_pi(),
    "mix": lambda x, y, part: x + (y - x) * part,
    "sign": partial(_sign, 0.0),
    "sign_other": partial(_sign, -0.0),
    "step": lambda edge, x: mpfr(not x < edge),
    "smoothstep": _smoothstep,
    "islessgreater": gmpy2.is_lessgreater,
    "isordered": lambda x, y: not gmpy2.is_unordered(x, y),
    "isunordered": gmpy2.is_unordered,
    "isfinite": is_finite,
    "isinf": is_infinite,
    "isnan": is_nan,
    "signbit": gmpy2.is_signed,
    "length": _length,
    "distance": lambda *both: _length(*(x - y for x, y in zip(both[:4], both[4:], strict=True))),
    "dot": lambda *both: sum(x * y for x, y in zip(both[:4], both[4:], strict=True)),
    "determinant": lambda a, b, c, d: a * b - c * d,
    "normalize": _normalize,
}

REAL: dict[str, ExactFunction] = {
    **SHARED,
    **{name: typeless(function) for name, function in _TYPELESS.items()},
    **{f"round_{mode}": partial(round_to, mode) for mode in _MODES},
    **{f"flush_or_round_{mode}": partial(_flush_or_round, mode) for mode in _MODES},
    **{f"to_integer_{mode}": partial(_to_integer, mode) for mode in _MODES},
    "fract": _fract,
    "nextafter": _nextafter,
    "nextafter_flushing": lambda t, x, y: _signed(2.0**t.min_exponent, y) if x == 0 < abs(y) else _nextafter(t, x, y),
    "multiply_then_add": _multiply_then_add,
    "flush_then_add": lambda t, x, y, z: z if abs(x * y) < 2.0**t.min_exponent else _multiply_then_add(t, x, y, z),
    "isnormal": lambda t, x: 2.0**t.min_exponent <= abs(x) < INFINITY,
}
