"""Prints the built-ins' domains and tolerances as C, by calling their NumPy functions on symbolic operands."""

from typing import Any

import numpy as np

from difftest.model.types import SCALARS, Scalar
from difftest.spec.builtins.catalog import c_value
from difftest.spec.builtins.lanes import LaneFunction

_UFUNCS: dict[Any, str] = {
    np.add: "({} + {})",
    np.subtract: "({} - {})",
    np.multiply: "({} * {})",
    np.square: "pow({}, 2)",
    np.less: "({} < {})",
    np.less_equal: "({} <= {})",
    np.greater: "({} > {})",
    np.greater_equal: "({} >= {})",
    np.equal: "({} == {})",
    np.bitwise_and: "({} & {})",
    np.bitwise_or: "({} | {})",
    np.invert: "!{}",  # only masks are inverted
    np.absolute: "fabs({})",
    np.ceil: "ceil({})",
    np.maximum: "maximum({}, {})",
    np.isnan: "!!isnan({})",
    np.isinf: "!!isinf({})",
    np.isfinite: "!!isfinite({})",
}
_TYPES = {np.dtype(scalar.code): f"cl_{name}" for name, scalar in SCALARS.items()} | {np.dtype("g"): "long double"}


class _Expression(np.lib.mixins.NDArrayOperatorsMixin):
    """C text that stands in for an array. `variable` holds its bits, if it is an operand."""

    def __init__(self, text: str, variable: str = "") -> None:
        self.text, self.variable = text, variable

    def __array_ufunc__(self, ufunc: np.ufunc, _: str, /, *inputs: Any, **__: Any) -> _Expression:
        return _Expression(_UFUNCS[ufunc].format(*map(_text, inputs)))

    def astype(self, kind: Any) -> _Expression:
        return _Expression(f"({_TYPES[np.dtype(kind)]}){self.text}")

    def view(self, kind: Any) -> _Expression:
        return _Expression(f"*({_TYPES[np.dtype(kind)]} *)&{self.variable}")


def as_c(function: LaneFunction, kinds: tuple[Scalar, ...], variables: list[str]) -> str:
    """The C expression that computes `function` for one lane, whose operands are in `variables`."""
    return _text(function(*map(_Expression, map(c_value, kinds, variables, strict=False), variables, strict=False)))


def _text(term: _Expression | int | float) -> str:
    if isinstance(term, _Expression):
        return term.text
    # With 128 bits, an integer compares by its value with a signed or unsigned operand of any size.
    return term.hex() if isinstance(term, float) else f"(((ref_wide){term >> 32} * {1 << 32}) + {term % (1 << 32)})"
