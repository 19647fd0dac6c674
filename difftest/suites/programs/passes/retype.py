"""Changes a type throughout a program."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from difftest.model.types import WIDTHS
from difftest.suites.programs.operations import OPERATIONS, result_type
from difftest.suites.programs.tree import Node, Type, cast, lanes, literal, root


class _StuckError(Exception):
    pass


def retypings(program: Node) -> Iterator[Node]:
    """Makes one scalar type `uint` everywhere, or one width narrower. A union's members must keep their sizes."""
    if any(_holds_union(node.type) for node in program.walk()):
        return
    types = list(dict.fromkeys(node.type for node in program.walk() if node.type.is_value))
    changes: list[Callable[[Type], Type]] = [
        *(
            _changing("count", old, new)
            for old in dict.fromkeys(t.count for t in types)
            for new in WIDTHS[:2]
            if new < old
        ),
        *(_changing("kind", old, "uint") for old in dict.fromkeys(t.kind for t in types) if old != "uint"),
    ]
    for change in changes:
        try:
            yield program.mapped(lambda node: _retyped(node, change))  # noqa: B023
        except _StuckError:
            continue


def _holds_union(type_: Type) -> bool:
    return type_.kind == "union" or any(map(_holds_union, type_.parts))


def _changing(field: str, old: object, new: object) -> Callable[[Type], Type]:
    def change(type_: Type) -> Type:
        if type_.is_value:
            return replace(type_, **{field: new}) if getattr(type_, field) == old else type_
        return replace(type_, parts=tuple(map(change, type_.parts)))

    return change


def _retyped(node: Node, change: Callable[[Type], Type]) -> Node:
    """The node's operands have changed already. Raises `_StuckError` where it cannot follow them."""
    type_, args = change(node.type), node.args
    match node.op:
        case "literal":
            if type_.kind == node.type.kind:
                return replace(node, type=type_)
            return literal(type_, 1 if node.type.scalar.is_float else node.type.scalar.value(node.value))
        case "swizzle" if args[0].type.count == 1 == type_.count:
            return args[0]
        case "swizzle" if args[0].type.count > 1 and type_.count == node.type.count and node.text[0] in "sxyzw":
            if max(lanes(node.text, 16)) < args[0].type.count:
                return replace(node, type=type_)
            if type_.count == 1:
                return replace(node, type=type_, text="y")
        case "swizzle" if type_.count == node.type.count and args[0].type.count == 2 * type_.count:
            return replace(node, type=type_)
        case "compose" if type_ == args[0].type:
            return args[0]
        case "compose" if sum(arg.type.count for arg in args) in (1, type_.count):
            return replace(node, type=type_)
        case "convert" if "_" not in node.text or type_ == args[0].type:
            return cast(type_, args[0])
        case "convert" if "_rt" not in node.text and not type_.scalar.is_float:
            return replace(node, type=type_)
        case "apply" if node.text != "select":
            key = node.text.removeprefix("real ") if not args[0].type.scalar.is_float else node.text
            if result := result_type(OPERATIONS[key], args[0].type):
                return cast(type_, Node("apply", result, args, key))
        case "&&" | "||" | "any" | "all" if node.op in "&&||" or args[0].type.scalar.is_signed:
            return cast(type_, node)
        case "assign" if root(args[0]).op not in ("name", "resource", "address", "choose"):
            pass
        case "swizzle" | "compose" | "convert" | "apply" | "any" | "all" | "reinterpret" | "shuffle":
            pass
        case _:
            return replace(node, type=type_)
    raise _StuckError
