"""The common and relational functions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from difftest.model.types import FLOAT, FLOATS, INT, INTEGERS, Scalar
from difftest.spec.builtins.overload import ANY_ACCURACY, VECTOR_WIDTHS, Overload, Reference, Result, result

_RELATIONS = {
    "isequal": "equal",
    "isnotequal": "not_equal",
    "isgreater": "greater",
    "isgreaterequal": "greater_equal",
    "isless": "less",
    "islessequal": "less_equal",
    **{name: name for name in ("islessgreater", "isordered", "isunordered")},
}
_PREDICATES = ("isfinite", "isinf", "isnan", "isnormal", "signbit")
_FLOAT = np.finfo(np.float32)


def truth(name: str, function: str, operands: tuple[Scalar, ...], call: str = "") -> Iterator[Overload]:
    """True is an int 1 for scalars, and all bits of the operands' size for vectors."""
    scalar = operands[0]
    yield Overload(name, scalar, operands, (result(INT, function),), call, widths=(1,))
    yield Overload(name, scalar, operands, (result(scalar.signed, function, negated=True),), call, VECTOR_WIDTHS)


def selection(name: str, scalar: Scalar, condition: Scalar, call: str = "") -> Iterator[Overload]:
    for widths, function in (((1,), "select_nonzero"), (VECTOR_WIDTHS, "select_top_bit")):
        yield Overload(name, scalar, (scalar, scalar, condition), (result(scalar, function),), call, widths)


def _clamp_domain(scalar: Scalar, *operands: Any) -> Any:
    # A signalling NaN may or may not act as a quiet one, and in between the two steps that changes the result.
    quiet = [~np.isnan(x) | (x.view(scalar.unsigned.code) & scalar.quiet_nan == scalar.quiet_nan) for x in operands]
    return ~(operands[1] > operands[2]) & np.logical_and.reduce(quiet)


def _without_overflow(*operands: Any) -> Any:
    return np.logical_and.reduce([np.abs(x) < _FLOAT.max / 2 for x in operands])


def _mix_allowance(x: Any, y: Any, _: Any) -> Any:
    # `mix` is defined by a formula, whose own roundings exceed 1e-3 once the operands are large.
    return np.maximum(1e-3, 2 * float(_FLOAT.eps) * (np.abs(x.astype(float)) + np.abs(y)))


def _smoothstep_allowance(low: Any, high: Any, _: Any) -> Any:
    return np.full(len(low), 1e-5)


def common() -> Iterator[Overload]:
    for scalar in FLOATS:
        one, two, three = ((scalar,) * count for count in (1, 2, 3))
        for name in ("degrees", "radians"):
            yield Overload(name, scalar, one, (result(scalar, name),), ulps=2, loose=True)
        for name in ("max", "min"):
            overload = Overload(name, scalar, two, (result(scalar, f"f{name}"),), loose=True, scalar_forms=((1,),))
            yield replace(overload, domain=lambda x, y: np.isfinite(x) & np.isfinite(y))
        overload = Overload("clamp", scalar, three, (result(scalar, "clamp"),), loose=True, scalar_forms=((1, 2),))
        yield replace(overload, domain=partial(_clamp_domain, scalar))
        yield Overload("sign", scalar, one, (result(scalar, "sign", "sign_other"),))
        yield Overload("step", scalar, two, (result(scalar, "step"),), scalar_forms=((0,),))
        for name, scalars, allowance, domain in (
            ("mix", (2,), _mix_allowance, lambda x, y, a: (a >= 0) & (a <= 1) & _without_overflow(x, y)),
            ("smoothstep", (0, 1), _smoothstep_allowance, lambda a, b, x: (a < b) & _without_overflow(a, b, x)),
        ):
            overload = Overload(name, scalar, three, (result(scalar),), scalar_forms=(scalars,))
            if scalar == FLOAT:  # the accuracy of the others is the implementation's choice
                overload = replace(overload, results=(Result(scalar, (Reference(name),)),), ulps=1, loose=True)
                overload = replace(overload, embedded_ulps=ANY_ACCURACY, domain=domain, allowance=allowance)
            yield replace(overload, composite=True)


def relational() -> Iterator[Overload]:
    for scalar in FLOATS:
        for name, function in _RELATIONS.items():
            yield from truth(name, function, (scalar, scalar))
        for name in _PREDICATES:
            yield from truth(name, name, (scalar,))
    for scalar in INTEGERS + FLOATS:
        for condition in (scalar.signed, scalar.unsigned):
            yield from selection("select", scalar, condition)
        bits, call = scalar, ""
        if scalar.is_float:
            bits = scalar.unsigned
            operands = ", ".join(f"as_{scalar.name}{{n}}({{{index}}})" for index in range(3))
            call = f"as_{bits.name}{{n}}(bitselect({operands}))"
        yield Overload("bitselect", scalar, (bits,) * 3, (result(bits, "bitselect"),), call)
