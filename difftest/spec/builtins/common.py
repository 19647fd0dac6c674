"""The common and relational functions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from difftest.model.types import FLOAT, FLOATS, INT, INTEGERS, Scalar
from difftest.spec.builtins.lanes import every, largest
from difftest.spec.builtins.overload import ANY_ACCURACY, VECTOR_WIDTHS, Overload, Precondition, result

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

ORDERED_LIMITS = Precondition(lambda _, low, high: ~(low > high), "with a lower limit above the upper")
_ORDERED_EDGES = Precondition(lambda low, high, _: low < high, "with edges that are out of order")
_UNIT_WEIGHT = Precondition(lambda _x, _y, weight: (weight >= 0) & (weight <= 1), "with a weight outside 0 to 1")


def truth(name: str, function: str, operands: tuple[Scalar, ...], call: str = "") -> Iterator[Overload]:
    """True is an int 1 for scalars, and all bits of the operands' size for vectors."""
    scalar = operands[0]
    yield Overload(name, scalar, operands, (result(INT, function),), call, widths=(1,))
    yield Overload(name, scalar, operands, (result(scalar.signed, function, negated=True),), call, VECTOR_WIDTHS)


def selection(name: str, scalar: Scalar, condition: Scalar, call: str = "") -> Iterator[Overload]:
    for widths, function in (((1,), "select_nonzero"), (VECTOR_WIDTHS, "select_top_bit")):
        yield Overload(name, scalar, (scalar, scalar, condition), (result(scalar, function),), call, widths)


def _no_signalling_nan(scalar: Scalar, *operands: Any) -> Any:
    # A signalling NaN may or may not act as a quiet one, and between the two steps of `clamp` that changes the result.
    return every(~np.isnan(x) | (x.view(scalar.unsigned.code) & scalar.quiet_nan == scalar.quiet_nan) for x in operands)


def _without_overflow(*operands: Any) -> Any:
    return largest(operands) < float(_FLOAT.max) / 2


def _mix_allowance(x: Any, y: Any, _: Any) -> Any:
    # `mix` is defined by a formula, whose own roundings exceed 1e-3 once the operands are large.
    return np.maximum(1e-3, 2 * float(_FLOAT.eps) * (np.abs(x.astype(float)) + np.abs(y)))


def common() -> Iterator[Overload]:
    for scalar in FLOATS:
        one, two, three = ((scalar,) * count for count in (1, 2, 3))
        for name in ("degrees", "radians"):
            yield Overload(name, scalar, one, (result(scalar, name),), ulps=2, loose=True)
        for name in ("max", "min"):
            overload = Overload(name, scalar, two, (result(scalar, f"f{name}"),), loose=True, scalar_forms=((1,),))
            yield replace(overload, domain=lambda x, y: np.isfinite(x) & np.isfinite(y))
        overload = Overload("clamp", scalar, three, (result(scalar, "clamp"),), loose=True, scalar_forms=((1, 2),))
        yield replace(overload, precondition=ORDERED_LIMITS, domain=partial(_no_signalling_nan, scalar))
        yield Overload("sign", scalar, one, (result(scalar, "sign", "sign_other"),))
        yield Overload("step", scalar, two, (result(scalar, "step"),), scalar_forms=((0,),))
        for name, scalars, precondition, allowance in (
            ("mix", (2,), _UNIT_WEIGHT, _mix_allowance),
            ("smoothstep", (0, 1), _ORDERED_EDGES, lambda *_: 1e-5),
        ):
            overload = Overload(name, scalar, three, (result(scalar, name),), ulps=ANY_ACCURACY, loose=True)
            if scalar == FLOAT:  # the accuracy of the others is the implementation's choice
                overload = replace(overload, ulps=1, embedded_ulps=ANY_ACCURACY, allowance=allowance)
                overload = replace(overload, domain=_without_overflow)
            yield replace(overload, precondition=precondition, composite=True, scalar_forms=(scalars,))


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
