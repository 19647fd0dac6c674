"""The traits that one node of a program has by itself: its kind of statement, of data or of idiom."""

from collections.abc import Iterator

from difftest.suites.programs import layout
from difftest.suites.programs.hints import HINTS
from difftest.suites.programs.operations import OPERATIONS
from difftest.suites.programs.tree import GENERIC, LOOPS, PACKED, Node, Type, is_counter, root, types_in

_LARGE_BYTES = 512  # a private array of more bytes is large
LARGE_PRIVATE = "a large private array"
LARGE_LAUNCH, MANY_ARGUMENTS, LONG = "a large work-group", "many arguments", "many statements"
PLAINEST = "plain stores"
# Most telling first. Findings are named by these texts, so they never change.
DATA = (
    LARGE_PRIVATE,
    LARGE_LAUNCH,
    "a long name",
    "a kernel attribute",
    "a kernel that another calls",
    "a memory fence",
    "a C11 atomic operation",
    "an atomic operation",
    "an image read",
    "a program-scope variable",
    "constant memory",
    "a generic pointer",
    "an argument that the kernel changes",
    "a packed struct",
    "an over-aligned struct",
    "an over-aligned variable",
    "a struct or union argument",
    "a struct or union in a buffer",
    "a vload or vstore",
    "a pointer cast",
    "a restrict pointer",
    "an inlining hint",
    "an unroll hint",
    "a goto",
    MANY_ARGUMENTS,
    LONG,
    "a union",
    "half arithmetic",
    "double arithmetic",
    "float arithmetic",
    "a struct",
    "a loop that fills or copies an array",
    "pointer arithmetic",
    "a private array",
    "a pointer",
    "a shuffle",
    "a vector",
    "a switch",
    "a volatile object",
    "a static function",
    "a helper function",
    "a loop",
    "a rotation or byte swap",
    "an overflow check",
    "a minimum, maximum or saturation",
    "a division",
    "a shift",
    "local memory",
    "a branch",
    "arithmetic",
    PLAINEST,
)
_CONVERSIONS = _SATURATING, _FLOATING = ("a saturating conversion", "a floating-point conversion")
NAMED = (*(f"the built-in {name}" for name in OPERATIONS), *_CONVERSIONS)

_SYNTAX = {
    "atomic": "an atomic operation",
    "shuffle": "a shuffle",
    "switch": "a switch",
    "if": "a branch",
    "call": "a helper function",
    "barrier": "a barrier",
    "fence": "a memory fence",
    "goto": "a goto",
    "vload": "a vload or vstore",
    "offset": "pointer arithmetic",
    **dict.fromkeys(LOOPS, "a loop"),
}
_KINDS = {"union": "a union", "struct": "a struct", "array": "a private array", "pointer": "a pointer"}
_ROLES = {
    **dict.fromkeys(("tile", "scratch"), "local memory"),
    **dict.fromkeys(("constant", "table"), "constant memory"),
    **dict.fromkeys(("preset", "static"), "a program-scope variable"),
    "image": "an image read",
    "changed": "an argument that the kernel changes",
    GENERIC: "a generic pointer",
}
_OPERATORS = {"division": "a division", "shifts": "a shift"}


def of_node(node: Node) -> list[str]:
    found = [_SYNTAX.get(node.op), *(HINTS[hint].trait for hint in node.hints), *_of_type(node.type), _idiom(node)]
    if node.op == "resource":
        found.append(_ROLES.get(node.role))
        if any(part.is_record for part in node.type.walk()):
            found.append("a struct or union in a buffer" if node.type.role else "a struct or union argument")
    elif node.op == "recast" and node.type.parts != node.args[0].type.parts:
        found.append("a pointer cast")
    elif node.op == "apply":
        operation, operand = OPERATIONS[node.text], node.args[0].type
        if not operation.symbol:
            found.append(f"the built-in {node.text}")
        is_real = operand.scalar.is_float
        found.append(f"{operand.kind} arithmetic" if is_real else _OPERATORS.get(operation.feature, "arithmetic"))
    elif node.op == "convert" and not node.wraps:
        found.append(_SATURATING if node.saturates else _FLOATING)
    return [trait for trait in found if trait]


def has_large_array(program: Node) -> bool:
    """A device may refuse it, take long to compile it, or overrun a stack."""
    return any(map(_is_large, types_in(program)))


def _is_large(type_: Type) -> bool:
    return type_.kind == "array" and not type_.role and layout.size_of(type_) > _LARGE_BYTES


def _of_type(type_: Type) -> Iterator[str | None]:
    if type_.is_value:
        yield "a vector" if type_.count > 1 else None
        return
    yield _ROLES.get(type_.role) if type_.role else _KINDS.get(type_.kind)
    if type_.scope:
        yield "a C11 atomic operation"
    if _is_large(type_):
        yield LARGE_PRIVATE
    for part in type_.walk():
        if part.alignment:
            yield "a packed struct" if part.alignment == PACKED else "an over-aligned struct"


def _idiom(node: Node) -> str | None:
    """Judged loosely, as a reducer leaves only what the optimiser needed to see."""
    match node.op, node.args:
        case "apply", _ if node.text == "|":
            left, right = ({root(part.args[0]) for part in node.walk() if part.text == key} for key in ("<<", ">>"))
            shifted = {inner for value in left for inner in value.walk() if inner.op != "literal"}
            return "a rotation or byte swap" if shifted & right else None
        case "apply", (left, right) if node.type.kind == "int" and OPERATIONS[node.text].result == "truth":
            return (
                "an overflow check"
                if left.text in ("+", "/") and right in left.walk() and right.op != "literal"
                else None
            )
        case "choose", (test, *arms) if test.op == "apply" and OPERATIONS[test.text].result == "truth":
            return "a minimum, maximum or saturation" if set(test.args) & {*arms, *arms[1].args} else None
        case "for", (start, _, _, body) if is_counter(start.text) and [inner.op for inner in body.args] == ["assign"]:
            place = body.args[0].args[0]
            position = place.args[0].args[-1:] if place.op == "deref" else place.args[1:]
            return "a loop that fills or copies an array" if [at.text for at in position] == [start.text] else None
    return None
