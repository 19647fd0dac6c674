"""Expressions that optimisers recognise, and replace by one instruction or by a sequence of their own.

Each takes two scalars of one type, of 32 or 64 bits, and a number from 1 to one less than that.
"""

import functools
from collections.abc import Callable

from difftest.suites.programs.operations import apply
from difftest.suites.programs.tree import INT, UINT, Node, Type, cast, literal

type Idiom = Callable[[Node, Node, int], Node]

# Some have a short multiplier, some need a correction after it, and some are powers of two.
_DIVISORS = (3, 7, 10, 4, 6, 14, 19, 255, 256, 641, 1000, 65537, 2**31 - 1)


def _do(left: Node | int, key: str, right: Node | int) -> Node:
    type_ = next(side.type for side in (left, right) if isinstance(side, Node))
    return apply(key, *(side if isinstance(side, Node) else literal(type_, side) for side in (left, right)))


def _either(condition: Node, then: Node | int, otherwise: Node) -> Node:
    arm = then if isinstance(then, Node) else literal(otherwise.type, then)
    return Node("choose", otherwise.type, (condition, arm, otherwise))


def _funnel(high: Node, low: Node, count: Node | int) -> Node:
    bits = high.type.scalar.bits
    return _do(
        _do(high, "<<", count), "|", _do(low, ">>", bits - count if isinstance(count, int) else _do(bits, "-", count))
    )


def _narrow_rotate(x: Node, kind: str, count: int) -> Node:
    narrow = Type(kind)
    value, bits = cast(UINT, cast(narrow, x)), narrow.scalar.bits
    return cast(narrow, _do(_do(value, "<<", count % bits), "|", _do(value, ">>", bits - count % bits)))


def _byte_swap(x: Node) -> Node:
    top = x.type.scalar.bits - 8
    moved = (_do(_do(_do(x, ">>", low), "&", 255), "<<", top - low) for low in range(0, top + 1, 8))
    return functools.reduce(lambda done, byte: _do(done, "|", byte), moved)


def _least(x: Node, y: Node, comparison: str = "<") -> Node:
    return _either(_do(x, comparison, y), x, y)


def _narrow_saturated(x: Node, key: str, y: Node, kind: str) -> Node:
    narrow = Type(kind)
    exact = _do(cast(INT, cast(narrow, x)), key, cast(INT, cast(narrow, y)))
    return cast(narrow, _least(_least(exact, literal(INT, narrow.scalar.high)), literal(INT, narrow.scalar.low), ">"))


def _signed(x: Node) -> Node:
    return cast(x.type.of(x.type.scalar.signed), x)


def _product_overflows(x: Node, y: Node) -> Node:
    return Node("&&", INT, (_do(x, "!=", 0), _do(_do(_do(x, "*", y), "/", x), "!=", y)))


def _signed_sum_overflows(x: Node, y: Node) -> Node:
    total = _do(x, "+", y)
    return _do(_signed(_do(_do(x, "^", total), "&", _do(y, "^", total))), "<", 0)


def _divisor(number: int) -> int:
    return _DIVISORS[number % len(_DIVISORS)]


# The operands are unsigned. A result has any integer type.
IDIOMS: dict[str, Idiom] = {
    "rotate": lambda x, y, n: _funnel(x, x, n),
    "rotate by a variable": lambda x, y, n: _funnel(x, x, y),
    "rotate a narrow value": lambda x, y, n: _narrow_rotate(x, "ushort" if n > 16 else "uchar", n),
    "funnel shift": lambda x, y, n: _funnel(x, y, n),
    "byte swap": lambda x, y, n: _byte_swap(x),
    "saturating sum": lambda x, y, n: _either(_do(_do(x, "+", y), "<", x), -1, _do(x, "+", y)),
    "saturating difference": lambda x, y, n: _either(_do(x, "<", y), 0, _do(x, "-", y)),
    "narrow saturation": lambda x, y, n: _narrow_saturated(x, "+-"[n % 2], y, ("char", "uchar", "short")[n % 3]),
    "sum overflows": lambda x, y, n: _do(_do(x, "+", y), "<", x),
    "signed sum overflows": lambda x, y, n: _signed_sum_overflows(x, y),
    "product overflows": lambda x, y, n: _product_overflows(x, y),
    "minimum or maximum": lambda x, y, n: _least(x, y, "<>"[n % 2]),
    "signed minimum or maximum": lambda x, y, n: _least(_signed(x), _signed(y), "<>"[n % 2]),
    "absolute value": lambda x, y, n: _either(_do(_signed(x), "<", 0), _do(0, "-", x), x),
    "absolute difference": lambda x, y, n: _either(_do(x, ">", y), _do(x, "-", y), _do(y, "-", x)),
    "sign extension": lambda x, y, n: _do(_signed(_do(x, "<<", n)), ">>", n),
    "division": lambda x, y, n: _do(x, "/%"[n % 2], _divisor(n)),
    "signed division": lambda x, y, n: _do(_signed(x), "/%"[n % 2], _divisor(n) * (-1 if n % 3 == 0 else 1)),
    "divisibility": lambda x, y, n: _do(_do(x, "%", _divisor(n)), "==", 0),
}
