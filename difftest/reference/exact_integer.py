"""The integer references again, in Python's unbounded integers. Results are wrapped into their type afterwards."""

import operator
from collections.abc import Callable
from typing import Any

from difftest.model.types import Scalar

type ExactFunction = Callable[..., Any]


def typeless(function: ExactFunction) -> ExactFunction:
    """Adapts a function that does not need the type, which every reference gets as its first argument."""
    return lambda _, *operands: function(*operands)


def saturate(t: Scalar, x: int) -> int:
    return min(max(x, t.low), t.high)


def _digits(t: Scalar, x: int) -> str:
    return format(x & t.all_ones, f"0{t.bits}b")


def _divide(x: int, y: int) -> int:
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def _field(t: Scalar, x: int, offset: int, count: int) -> int:
    return (x & t.all_ones) // (1 << offset) % (1 << count)


def _signed_field(t: Scalar, x: int, offset: int, count: int) -> int:
    field = _field(t, x, offset, count)
    return field - 2**count if 2 * field >= 2**count else field


# The operators that read the same for integers and for reals.
_TYPELESS: dict[str, ExactFunction] = {
    "identity": lambda x: x,
    "negate": operator.neg,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "logical_not": lambda x: x == 0,
    "logical_and": lambda x, y: x != 0 and y != 0,
    "logical_or": lambda x, y: x != 0 or y != 0,
    "select_nonzero": lambda x, y, condition: y if condition else x,
}
SHARED: dict[str, ExactFunction] = {name: typeless(function) for name, function in _TYPELESS.items()} | {
    "select_top_bit": lambda t, x, y, condition: y if int(condition) & t.sign_bit else x
}

INTEGER: dict[str, ExactFunction] = SHARED | {
    "saturate": saturate,
    "abs": typeless(abs),
    "clz": lambda t, x: t.bits - len(_digits(t, x).lstrip("0")),
    "ctz": lambda t, x: t.bits - len(_digits(t, x).rstrip("0")),
    "popcount": lambda t, x: _digits(t, x).count("1"),
    "bit_reverse": lambda t, x: int(_digits(t, x)[::-1], 2),
    "abs_diff": lambda _, x, y: abs(x - y),
    "add_sat": lambda t, x, y: saturate(t, x + y),
    "sub_sat": lambda t, x, y: saturate(t, x - y),
    "hadd": lambda _, x, y: (x + y) // 2,
    "rhadd": lambda _, x, y: (x + y + 1) // 2,
    "max": typeless(max),
    "min": typeless(min),
    "mul_hi": lambda t, x, y: x * y // 2**t.bits,
    "upsample": lambda t, x, y: x * 2**t.bits + y,
    "rotate": lambda t, x, y: int((_digits(t, x) * 2)[y % t.bits :][: t.bits], 2),
    "clamp": lambda _, *operands: sorted(operands)[1],
    "mad24": lambda _, x, y, z: x * y + z,
    "mad_hi": lambda t, x, y, z: x * y // 2**t.bits + z,
    "mad_sat": lambda t, x, y, z: saturate(t, x * y + z),
    "bitselect": lambda _, x, y, z: x ^ (x ^ y) & z,
    "bitfield_extract_unsigned": _field,
    "bitfield_extract_signed": _signed_field,
    "bitfield_insert": lambda t, x, y, at, count: x + (_field(t, y, 0, count) - _field(t, x, at, count)) * 2**at,
    "increment": lambda _, x: x + 1,
    "decrement": lambda _, x: x - 1,
    "bit_not": typeless(operator.invert),
    "divide": typeless(_divide),
    "modulo": lambda _, x, y: x - _divide(x, y) * y,
    "bit_and": typeless(operator.and_),
    "bit_or": typeless(operator.or_),
    "bit_xor": typeless(operator.xor),
    "shift_left": lambda t, x, y: x * 2 ** (y % t.bits),
    "shift_right": lambda t, x, y: x // 2 ** (y % t.bits),
}
