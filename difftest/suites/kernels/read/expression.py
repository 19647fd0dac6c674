"""Integer expressions, for sizes that depend on one another."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

MAX_LENGTH = 200
_NAME = re.compile(r"\b[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*")  # with the members of a struct
_OPERATORS: dict[type[Any], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: lambda value, count: value << min(count, 128),
    ast.RShift: operator.rshift,
}


def names_in(expression: object) -> list[str]:
    return re.findall(_NAME, expression) if isinstance(expression, str) else []


def evaluate(expression: str, lookup: Callable[[str], int]) -> int:
    """Raises `ValueError` with the cause."""
    if len(expression) > MAX_LENGTH:
        raise ValueError(f"an expression has at most {MAX_LENGTH} characters")
    names = names_in(expression)
    # Python's parser gets each name as a number, since a name of C may be a keyword to it, as `in` is.
    text = _NAME.sub(lambda name: f"_{names.index(name[0])}", " ".join(expression.split()))
    try:
        return _value(ast.parse(text, mode="eval").body, names, lookup)
    except SyntaxError:
        raise ValueError(f"{expression!r} is not made of integers, names, min, max and + - * / % << >>") from None
    except ZeroDivisionError:
        raise ValueError(f"{expression!r} divides by zero") from None


def _value(node: ast.expr, names: list[str], lookup: Callable[[str], int]) -> int:
    def value(node: ast.expr) -> int:
        return _value(node, names, lookup)

    named = {f"_{index}": name for index, name in enumerate(names)}
    match node:
        case ast.Constant(int() as number):
            return number
        case ast.Name(name) if name in named:
            return lookup(named[name])
        case ast.UnaryOp(ast.USub(), operand):
            return -value(operand)
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
            return _OPERATORS[type(operation)](value(left), value(right))
        case ast.Call(ast.Name(name), [_, *_] as operands, []) if named.get(name) in ("min", "max"):
            return (min if named[name] == "min" else max)(map(value, operands))
    raise SyntaxError
