"""Changes a type throughout a program."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from difftest.suites.programs.collectives import COLLECTIVES
from difftest.suites.programs.operations import OPERATIONS, result_type
from difftest.suites.programs.tree import Node, Type, cast, lanes, literal, pointee


class _CannotRetypeError(Exception):
    pass


class _Change(NamedTuple):
    """Of one field of `Type`, in every scalar or vector that has the `old` value there."""

    field: str
    old: object
    new: object

    def apply(self, type_: Type) -> Type:
        if not type_.is_value:
            return replace(type_, parts=tuple(map(self.apply, type_.parts)))
        return replace(type_, **{self.field: self.new}) if getattr(type_, self.field) == self.old else type_


def retypings(program: Node) -> Iterator[Node]:
    """Makes one width narrower, or one scalar type `uint`, everywhere. A union's members must keep their sizes."""
    if any(type_.kind == "union" for node in program.walk() for type_ in node.type.walk()):
        return
    types = [node.type for node in program.walk() if node.type.is_value]
    changes = [_Change("count", type_.count, new) for type_ in types for new in (1, 2) if new < type_.count]
    changes += [_Change("kind", type_.kind, "uint") for type_ in types if type_.kind != "uint"]
    for change in dict.fromkeys(changes):
        with suppress(_CannotRetypeError):
            yield program.mapped(partial(_retyped, change=change))


def _retyped(node: Node, change: _Change) -> Node:
    """The node with its new type, given that its operands have theirs. Raises if it cannot take those."""
    type_, args = change.apply(node.type), node.args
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
        case "convert" if not (node.saturates or node.rounds) or type_ == args[0].type:
            return cast(type_, args[0])
        case "convert" if not node.rounds and not type_.scalar.is_float:
            return replace(node, type=type_)
        case "apply" if node.text != "select":
            key = node.text.removeprefix("real ") if not args[0].type.scalar.is_float else node.text
            if result := result_type(OPERATIONS[key], args[0].type):
                return cast(type_, Node("apply", result, args, key))
        case "&&" | "||" | "precedes":
            return cast(type_, node)
        case "any" | "all" if args[0].type.scalar.is_signed:
            return cast(type_, node)
        case "vload" if type_.count == 1:
            return pointee(*args)
        case "texel" if type_.count != node.type.count:
            pass
        case "collective" if args and type_.kind not in COLLECTIVES[node.text].kinds:
            pass
        case "swizzle" | "compose" | "convert" | "apply" | "any" | "all" | "reinterpret" | "shuffle":
            pass
        case _:
            return replace(node, type=type_)
    raise _CannotRetypeError
