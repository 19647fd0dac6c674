"""The common and relational functions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from difftest.model.types import FLOAT, FLOATS, INT, INTEGERS, Scalar
from difftest.spec.builtins.lanes import clear_of_underflow, every, highest, largest
from difftest.spec.builtins.overload import (
    ANY_ACCURACY,
    VECTOR_WIDTHS,
    Overload,
    Precondition,
    Reference,
    Result,
    result,
)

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


def _smoothstep_domain(scalar: Scalar, low: Any, high: Any, x: Any) -> Any:
    """Its formula divides by the distance between the edges, which must not overflow."""
    return (largest((low, high)) < highest(scalar) / 2) & ~np.isnan(x)


def _mix_allowance(x: Any, y: Any, _: Any) -> Any:
    # `mix` is defined by a formula, whose own roundings exceed 1e-3 once the operands are large.
    return np.maximum(1e-3, 2 * float(_FLOAT.eps) * (np.abs(x.astype(float)) + np.abs(y)))


def _mix(scalar: Scalar) -> Overload:
    return Overload(
        "mix",
        scalar,
        (scalar,) * 3,
        (result(scalar, "mix"),),
        precondition=_UNIT_WEIGHT,
        domain=lambda x, y, _: abs(y.astype(float) - x) <= highest(scalar),
        allowance=_mix_allowance,
        scalar_forms=((2,),),
    )


def _smoothstep(scalar: Scalar) -> Overload:
    return Overload(
        "smoothstep",
        scalar,
        (scalar,) * 3,
        (replace(result(scalar, "smoothstep"), pinned=lambda low, high, x: (x <= low) | (x >= high)),),
        precondition=_ORDERED_EDGES,
        domain=partial(_smoothstep_domain, scalar),
        flushing_domain=partial(clear_of_underflow, scalar),
        allowance=lambda *_: 1e-5,
        either_zero=True,
        scalar_forms=((0, 1),),
    )


def common() -> Iterator[Overload]:
    for scalar in FLOATS:
        one, two, three = ((scalar,) * count for count in (1, 2, 3))
        for name in ("degrees", "radians"):
            yield Overload(name, scalar, one, (result(scalar, name),), ulps=2, loose=True)
        selecting = partial(Overload, loose=True, embedded_plus_zero=True)
        # These return one of their operands. Between zeros of both signs, either will do.
        for name in ("max", "min"):
            either = Result(scalar, (Reference(f"f{name}"), Reference(f"f{name}", (1, 0))))
            overload = selecting(name, scalar, two, (either,), scalar_forms=((1,),))
            yield replace(overload, domain=lambda x, y: np.isfinite(x) & np.isfinite(y))
        either = Result(scalar, (Reference("clamp"), Reference("clamp", (1, 0, 2)), Reference("clamp_tie_to_upper")))
        overload = selecting("clamp", scalar, three, (either,), scalar_forms=((1, 2),))
        yield replace(overload, precondition=ORDERED_LIMITS, domain=partial(_no_signalling_nan, scalar))
        yield Overload("sign", scalar, one, (result(scalar, "sign", "sign_other"),), embedded_plus_zero=True)
        yield Overload("step", scalar, two, (result(scalar, "step"),), scalar_forms=((0,),))
        for overload in (_mix(scalar), _smoothstep(scalar)):
            overload = replace(overload, embedded_ulps=ANY_ACCURACY, loose=True, composite=True)
            # Only float has a tolerance. The accuracy of the others is the implementation's choice.
            yield replace(overload, ulps=1) if scalar == FLOAT else replace(overload, ulps=ANY_ACCURACY, allowance=None)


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
