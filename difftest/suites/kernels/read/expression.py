"""Integer expressions, for sizes that depend on one another."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

MAX_LENGTH = 200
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
    return re.findall(r"\b[A-Za-z_]\w*", expression) if isinstance(expression, str) else []


def evaluate(expression: str, lookup: Callable[[str], int]) -> int:
    """Raises `ValueError` with the cause."""
    if len(expression) > MAX_LENGTH:
        raise ValueError(f"an expression has at most {MAX_LENGTH} characters")
    try:
        return _value(ast.parse(" ".join(expression.split()), mode="eval").body, lookup)
    except SyntaxError:
        raise ValueError(f"{expression!r} is not made of integers, names, min, max and + - * / % << >>") from None
    except ZeroDivisionError:
        raise ValueError(f"{expression!r} divides by zero") from None


def _value(node: ast.expr, lookup: Callable[[str], int]) -> int:
    match node:
        case ast.Constant(int() as number):
            return number
        case ast.Name(name):
            return lookup(name)
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, lookup)
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
            return _OPERATORS[type(operation)](_value(left, lookup), _value(right, lookup))
        case ast.Call(ast.Name("min" | "max" as name), [_, *_] as operands, []):
            return (min if name == "min" else max)(_value(operand, lookup) for operand in operands)
    raise SyntaxError
