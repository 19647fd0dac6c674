"""The operators. A scalar narrower than int is promoted, and a vector's elements are not."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from difftest.model.types import DOUBLE, FLOAT, FLOATS, HALF, INT, INTEGERS, WIDTHS, Scalar
from difftest.spec.builtins.common import selection, truth
from difftest.spec.builtins.lanes import LaneFunction
from difftest.spec.builtins.math import MULTIPLY_ADD
from difftest.spec.builtins.overload import VECTOR_WIDTHS, Overload, Precondition, Result, result

_ARITHMETIC = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_INTEGRAL = {"modulo": "%", "bit_and": "&", "bit_or": "|", "bit_xor": "^", "shift_left": "<<", "shift_right": ">>"}
_TRUTH = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "logical_and": "&&",
    "logical_or": "||",
}
_EITHER_SCALAR = ((0,), (1,))
# Type: the ULP bound of division in the full and the embedded profile.
_DIVISION = {FLOAT: (2.5, 3), DOUBLE: (0, 3), HALF: (1, 1)}

# Signed overflow is undefined. These give the true result in a type that cannot overflow.
_UNBOUNDED: dict[str, LaneFunction] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "negate": np.negative,
    "increment": lambda x: x + 1,
    "decrement": lambda x: x - 1,
}


def _no_overflow(name: str, scalar: Scalar, *operands: Any) -> Any:
    exact = _UNBOUNDED[name](*(x.astype(np.longdouble if scalar.size == 8 else float) for x in operands))
    return (exact >= scalar.low) & (exact < scalar.high + 1)


def _divisible(scalar: Scalar, x: Any, y: Any) -> Any:
    return (y != 0) & ((x != scalar.low) | (y != -1))


def _integer_operator(name: str, call: str, scalar: Scalar, count: int) -> Iterator[Overload]:
    promoted = scalar.size < INT.size and not name.endswith("crement")
    for widths, computed in (((1,), INT), (VECTOR_WIDTHS, scalar)) if promoted else ((WIDTHS, scalar),):
        overload = Overload(name, scalar, (scalar,) * count, (result(computed, name),), call, widths, computed)
        if name in ("divide", "modulo"):
            overload = replace(overload, domain=partial(_divisible, computed))
        if name in _UNBOUNDED and computed.is_signed:
            fits = Precondition(partial(_no_overflow, name, computed), "with operands that overflow")
            overload = replace(overload, precondition=fits)
        scalar_forms = () if count == 1 else ((1,),) if name.startswith("shift") else _EITHER_SCALAR
        yield replace(overload, scalar_forms=scalar_forms)


def copy(scalar: Scalar) -> Overload:
    """A plain load and store. If it fails, every other overload of the type would fail for the same reason."""
    return Overload("copy", scalar, (scalar,), (result(scalar, "identity"),), "{0}")


def _floating_arithmetic(scalar: Scalar) -> Iterator[Overload]:
    for name, sign in _ARITHMETIC.items():
        ulps, embedded = _DIVISION[scalar] if name == "divide" else (0, 0)
        overload = Overload(name, scalar, (scalar,) * 2, (result(scalar, name),), f"{{0}} {sign} {{1}}")
        yield replace(overload, ulps=ulps, embedded_ulps=embedded, scalar_forms=_EITHER_SCALAR)
    yield Overload("negate", scalar, (scalar,), (result(scalar, "negate"),), "-({0})")
    if scalar != HALF:
        yield Overload("multiply_add", scalar, (scalar,) * 3, (Result(scalar, MULTIPLY_ADD),), "{0} * {1} + {2}")


def arithmetic() -> Iterator[Overload]:
    for scalar in FLOATS:
        yield from (replace(overload, embedded_plus_zero=True) for overload in _floating_arithmetic(scalar))
    for scalar in INTEGERS:
        for name, sign in (_ARITHMETIC | _INTEGRAL).items():
            yield from _integer_operator(name, f"{{0}} {sign} {{1}}", scalar, 2)
        for name, call in (("negate", "-({0})"), ("bit_not", "~{0}"), ("increment", "++{v}"), ("decrement", "--{v}")):
            yield from _integer_operator(name, call, scalar, 1)
    yield from map(copy, INTEGERS + FLOATS)


def logical() -> Iterator[Overload]:
    for scalar in INTEGERS + FLOATS:
        for name, sign in _TRUTH.items():
            for overload in truth(name, name, (scalar, scalar), f"{{0}} {sign} {{1}}"):
                yield replace(overload, scalar_forms=_EITHER_SCALAR, language="1.2" if "logical" in name else "1.0")
        for overload in truth("logical_not", "logical_not", (scalar,), "!{0}"):
            yield replace(overload, language="1.2")
        yield from selection("conditional", scalar, scalar.signed, "{2} ? {1} : {0}")
