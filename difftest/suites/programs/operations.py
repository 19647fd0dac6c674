"""The operators and built-ins of generated programs. Each works lane by lane and has exactly one right result."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from difftest.model.types import Scalar, integer_type
from difftest.spec import atomics
from difftest.suites.programs.tree import INT, Node, Type

DOMAINS: dict[str, Callable[[Scalar], bool]] = {
    "all": lambda scalar: True,
    "integer": lambda scalar: not scalar.is_float,
    "unsigned": lambda scalar: not scalar.is_signed,
    "32-bit": lambda scalar: scalar.name in ("int", "uint"),
    "real": lambda scalar: scalar.is_float,
    "double": lambda scalar: scalar.name == "double",
}


class Operation(NamedTuple):
    """`operands` has a letter for each: what the generator must guarantee of it.

    x: nothing. h: if signed, it fits half the bits. d: a divisor, neither 0 nor -1. l, u: a lower and an upper
    bound. t: it fits 24 bits, and so does its square. m: a mask, of the signed type of the same size.
    """

    feature: str
    domain: str
    operands: str
    host: str  # C for one lane of a, b and c; see ref_c/programs/reference.h
    result: Literal["same", "truth", "unsigned"] = "same"
    symbol: str = ""  # empty for a function
    requires: str = ""


def _built_in(name: str, operands: str, domain: str = "integer") -> Operation:
    return Operation(
        "built-ins", domain, operands, f"INTEGER({name}, {', '.join([*'abc'[: len(operands)], '0', '0'][:3])})"
    )


OPERATIONS = {
    **{s: Operation("", "integer", "hh", f"ARITHMETIC(a, {s}, b)", symbol=s) for s in "+-*"},
    **{s: Operation("division", "integer", "xd", f"DIVISION(a, {s}, b)", symbol=s) for s in "/%"},
    **{s: Operation("", "integer", "xx", f"a {s} b", symbol=s) for s in "&|^"},
    **{s: Operation("", "all", "xx", f"SEEN(a) {s} SEEN(b)", "truth", s) for s in ("<", "<=", ">", ">=", "==", "!=")},
    "<<": Operation("shifts", "unsigned", "xx", "(ulong)a << (b & (BITS(a) - 1))", symbol="<<"),
    ">>": Operation("shifts", "integer", "xx", "a >> (b & (BITS(a) - 1))", symbol=">>"),
    "~": Operation("", "integer", "x", "~a", symbol="~"),
    "negate": Operation("", "integer", "h", "ARITHMETIC((typeof(a))0, -, a)", symbol="-"),
    **{f"real {s}": Operation("", "real", "xx", f"REAL(SEEN(a) {s} SEEN(b))", symbol=s) for s in "+-*"},
    "real /": Operation("division", "double", "xx", "REAL(SEEN(a) / SEEN(b))", symbol="/"),
    "real negate": Operation("", "real", "x", "-SEEN(a)", symbol="-"),
    **{
        name: _built_in(name, "xx")
        for name in ("min", "max", "add_sat", "sub_sat", "hadd", "rhadd", "mul_hi", "rotate")
    },
    "clz": _built_in("clz", "x"),
    "popcount": _built_in("popcount", "x")._replace(requires="opencl-c-1.2"),
    "abs": _built_in("abs", "x")._replace(result="unsigned"),
    "abs_diff": _built_in("abs_diff", "xx")._replace(result="unsigned"),
    "mad_sat": _built_in("mad_sat", "xxx"),
    "mad_hi": _built_in("mad_hi", "xxx", "unsigned"),
    "mul24": Operation("built-ins", "32-bit", "tt", "ARITHMETIC(NARROW(a), *, NARROW(b))"),
    "clamp": Operation("built-ins", "integer", "xlu", 'require(b <= c, "an empty range"), a < b ? b : a > c ? c : a'),
    "bitselect": Operation("built-ins", "integer", "xxx", "(a & ~c) | (b & c)"),
    "select": Operation("built-ins", "all", "xxm", "(LANES > 1 ? c < 0 : c != 0) ? SEEN(b) : SEEN(a)"),
    **{
        name: Operation("built-ins", "real", "x", f"__builtin_{name}(SEEN(a))")
        for name in ("fabs", "floor", "ceil", "trunc", "rint", "round")
    },
    "sqrt": Operation("built-ins", "double", "x", "__builtin_sqrt(SEEN(a))"),
    "fma": Operation("built-ins", "real", "xxx", "REAL(FMA(SEEN(a), SEEN(b), SEEN(c)))"),
    **{name: Operation("built-ins", "real", "x", f"__builtin_{name}(a) != 0", "truth") for name in ("isnan", "isinf")},
}

# The atomic operations on a uint, and those on an int, which get none that could overflow.
UNSIGNED_ATOMICS = atomics.COMMUTING
ATOMICS = tuple(operation for operation in atomics.COMMUTING if operation not in atomics.WRAPPING)


def may_alias(actual: Type, viewed: Type) -> bool:
    """Whether an object may be used through a pointer to another type, with every byte defined (C99 6.5).

    A vector counts as an array. The bytes of a floating-point value are left alone, as it may be a NaN.
    """
    if actual == viewed:
        return True
    if not (actual.is_value and viewed.is_scalar) or actual.count == 3:
        return False
    if actual.scalar.is_float or viewed.scalar.is_float:
        return actual.kind == viewed.kind
    return viewed.scalar.size in (1, actual.scalar.size)


def is_promoted(type_: Type) -> bool:
    """Whether C computes with it as an `int`."""
    return type_.is_scalar and type_.scalar.size < 4 and not type_.scalar.is_float


def result_type(operation: Operation, operand: Type) -> Type | None:
    """None if the operation does not apply. That includes operators on narrow scalars, which C would promote."""
    promoted = operation.symbol and operation.result != "truth" and is_promoted(operand)
    if promoted or not DOMAINS[operation.domain](operand.scalar):
        return None
    if operation.result == "same":
        return operand
    if operation.result == "truth" and operand.count == 1:
        return INT
    return operand.of(integer_type(operand.scalar.size, signed=operation.result == "truth"))


def apply(key: str, *operands: Node) -> Node:
    type_ = result_type(OPERATIONS[key], operands[0].type)
    assert type_, (key, operands[0].type)
    return Node("apply", type_, operands, key)
