"""The exact judge: everything that the specification allows as one lane's result. It has the last word."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import gmpy2
import numpy as np
from gmpy2 import is_finite, is_nan, mpfr

from difftest.model.types import Scalar
from difftest.reference.exact_integer import INTEGER
from difftest.reference.exact_real import REAL, Real, round_to
from difftest.reference.judge import within
from difftest.spec.builtins.lanes import highest
from difftest.spec.builtins.overload import ANY_ACCURACY, Reference
from difftest.spec.builtins.rules import Rule

Bounds = tuple[int, int]

# Enough to add any two products of doubles exactly, and far more than a bound in ULP needs.
_EXACT_PRECISION, _PRECISION = 4400, 300
_FAR = 6000  # an exponent beyond every type's range; more extreme results are clamped to it

# Zeros, infinities and NaNs have prescribed results, but for these operands the specification lists none.
_UNPRESCRIBED: dict[str, Callable[..., bool]] = {
    "acospi": lambda x: x == 0,
    "erfc": lambda x: x == 0,
    "exp10": lambda x: x == 0,
    "rootn": lambda x, _: math.isinf(x),
    "powr": lambda x, y: x != 0 and (math.isinf(x) or math.isinf(y)),
}


class Allowed(NamedTuple):
    bounds: tuple[Bounds, ...]
    exact: str = ""  # the infinitely precise result, in decimal
    prescribed: bool = False
    mask: int = 0  # if not 0, only these bits are compared, with those of the one bound
    rule: str = ""  # what the specification demands, if that is not a bound or an edge case

    def admits(self, scalar: Scalar, bits: int) -> bool:
        if self.mask:
            return bits & self.mask == self.bounds[0][0]
        low, high = np.array(self.bounds, scalar.unsigned.code).T
        return bool(within(scalar, np.full_like(low, bits), low, high).any())


def allowed(rule: Rule, result: int, operands: Sequence[int]) -> Allowed | None:
    """The values that one result may have for these operands, or None if it may be anything."""
    kinds, scalar = rule.overload.operands, rule.overload.results[result].scalar
    lanes = [np.array([bits], kind.unsigned.code) for kind, bits in zip(kinds, operands, strict=True)]
    defined, allowances, pinned = rule.defined(lanes, result), rule.allowances(lanes), rule.pinned(lanes, result)
    floats = [(kind, bits) for kind, bits in zip(kinds, operands, strict=True) if kind.is_float]
    if not rule.choices(result) or (defined is not None and not defined[0]):
        return None
    if rule.relaxed and not all(math.isfinite(kind.value(bits)) for kind, bits in floats):
        return None
    if rule.overload.results[result].quiet_nan and not rule.relaxed:
        text = f'{rule.overload.name} must return a quiet NaN (OpenCL C, "Math Functions").'
        return Allowed(((scalar.quiet_nan, scalar.quiet_nan),), mask=scalar.quiet_nan, rule=text)
    allowance = 0.0 if allowances is None else float(allowances[0])
    outcomes = [
        _outcome(rule, scalar, reference, flushed, allowance, pinned is not None and bool(pinned[0]))
        for flushed in itertools.product(*(_flushed(rule, *pair) for pair in zip(kinds, operands, strict=True)))
        for reference in rule.choices(result).values()
    ]
    known = [outcome for outcome in outcomes if outcome]
    if len(known) < len(outcomes):
        return None
    bounds = [bounds for outcome in known for bounds in outcome.bounds]
    if scalar.is_float and any(kind.is_nan(bits) and bits & kind.quiet_nan != kind.quiet_nan for kind, bits in floats):
        bounds.append((scalar.quiet_nan, scalar.quiet_nan))  # a signalling NaN need not act as a quiet one
    return known[0]._replace(bounds=tuple(dict.fromkeys(bounds)))


def evaluate(rule: Rule, scalar: Scalar, reference: Reference, operands: Sequence[int]) -> Real | int:
    """The infinitely precise result. It never overflows to infinity or underflows to zero."""
    overload = rule.overload
    values = [kind.value(bits) for kind, bits in zip(overload.operands, operands, strict=True)]
    arguments = [0 if index is None else values[index] for index in overload.arguments(reference)]
    described = overload.computes_in or overload.subject
    if not any(kind.is_float for kind in (scalar, *overload.operands)):
        return int(INTEGER[reference.function](described, *arguments))
    exact_operation = overload.ulps == 0 or overload.composite
    with gmpy2.context(precision=_EXACT_PRECISION if exact_operation else _PRECISION):
        reals = [gmpy2.set_sign(mpfr(number), math.copysign(1, number) < 0) for number in arguments]
        value, flags = REAL[reference.function](described, *reals), gmpy2.get_context()
        if not scalar.is_float:
            return int(value)
        value = mpfr(value)
        exponent = gmpy2.get_exp(value) if gmpy2.is_regular(value) else 0
        if exponent > _FAR or (flags.overflow and gmpy2.is_infinite(value)):
            return gmpy2.copy_sign(gmpy2.exp2(_FAR), value)
        if exponent < -_FAR or (flags.underflow and value == 0):
            return gmpy2.copy_sign(gmpy2.exp2(-_FAR), value)
        # An inexact result that looks like a power of two may lie above it, where an ulp is twice as large.
        return gmpy2.next_toward(value, 2 * value) if flags.inexact and gmpy2.is_regular(value) else value


def _flushed(rule: Rule, kind: Scalar, bits: int) -> tuple[int, ...]:
    """The operand, and the zeros that the device may use in its place."""
    size = abs(kind.value(bits))
    flushable = kind in rule.flushes and size < 2.0**kind.min_exponent and (size > 0 or rule.relaxed)
    return (bits, 0, kind.sign_bit) if flushable else (bits,)


def _outcome(
    rule: Rule, scalar: Scalar, reference: Reference, operands: Sequence[int], allowance: float, pinned: bool
) -> Allowed | None:
    value = evaluate(rule, scalar, reference, operands)
    if not scalar.is_float:
        bits = scalar.encode(-value if any(result.negated for result in rule.overload.results) else value)
        return Allowed(((bits, bits),))
    if not is_finite(value):
        bits = scalar.quiet_nan if is_nan(value) else scalar.encode(float(value))
        return None if rule.relaxed else Allowed(((bits, bits),), prescribed=True)
    with gmpy2.context(precision=_EXACT_PRECISION):
        nearest = round_to("rte", scalar, value)
        prescribed = pinned or _is_prescribed(rule, operands, value, nearest)
        if rule.ulps == ANY_ACCURACY and not prescribed:
            must_be_finite = rule.overload.stays_finite and abs(value) < highest(scalar) / 2
            return _any_finite(rule, scalar) if must_be_finite else None
        tolerance = 0 if prescribed else max(rule.ulps * ulp(scalar, value), allowance)
        beyond = gmpy2.exp2(scalar.max_exponent + 1)  # where the next value after the largest would be
        if rule.relaxed and abs(value) + tolerance > highest(scalar):
            return None
        low = high = nearest
        if tolerance:
            low = -math.inf if value - tolerance <= -beyond else min(low, round_to("rtp", scalar, value - tolerance))
            high = math.inf if value + tolerance >= beyond else max(high, round_to("rtn", scalar, value + tolerance))
        if tolerance or rule.either_zero:
            low, high = low or -0.0, high or 0.0
        elif rule.plus_zero:
            high = high or 0.0
        bounds = [(scalar.encode(float(low)), scalar.encode(float(high)))]
        if scalar in rule.flushes and (value or tolerance) and abs(value) - tolerance < 2.0**scalar.min_exponent:
            bounds.append((scalar.sign_bit, 0))
        decimal = f"{value:.25g}" if 0 < abs(value) < 4 * beyond else ""
        text = f"OpenCL C defines this result of {rule.overload.name} exactly." if pinned else ""
        return Allowed(tuple(bounds), decimal, prescribed, rule=text)


def _any_finite(rule: Rule, scalar: Scalar) -> Allowed:
    text = f'{rule.overload.name} may have any accuracy here, but must not overflow (OpenCL C, "Edge Case Behavior").'
    return Allowed(((scalar.encode(-highest(scalar)), scalar.encode(highest(scalar))),), rule=text)


def ulp(scalar: Scalar, value: Real) -> Real:
    exponent, fraction = gmpy2.frexp(abs(value))
    exponent = exponent - 1 - (fraction == 0.5) if value else scalar.min_exponent
    return gmpy2.exp2(min(max(exponent, scalar.min_exponent), scalar.max_exponent) + 1 - scalar.precision)


def _is_prescribed(rule: Rule, operands: Sequence[int], value: Real, nearest: Real) -> bool:
    """Whether "Edge Case Behavior", or Annex F of C99 through it, demands exactly this result."""
    numbers = [kind.value(bits) for kind, bits in zip(rule.overload.operands, operands, strict=True)]
    unprescribed = _UNPRESCRIBED.get(rule.overload.name.removeprefix("half_"))
    if rule.loose or (unprescribed and unprescribed(*numbers)):
        return False
    special = any(number == 0 or not math.isfinite(number) for number in numbers)
    special |= rule.one_is_edge and numbers[0] == 1
    return bool(value == 0 or (special and abs(value - nearest) < abs(value) * 2.0**-200))
