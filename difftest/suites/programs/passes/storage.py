"""Makes a struct, a union or an array plainer throughout a program, or moves it to plainer memory."""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from difftest.suites.programs.tree import GENERIC, ROLES, UINT, Node, Type, literal, ones, root, types_in

type Fix = Callable[[Node], Node]  # of an initializer of the type, or of an access to one of its parts

_PLAINER_ROLES = {"preset": "table", "table": "constant", "constant": "input", "static": "exchange", "changed": "any"}


def plainer_memory(program: Node) -> Iterator[Node]:
    """Drops a layout attribute or C11 atomics, or gives a resource or a generic pointer a plainer role."""
    for type_ in types_in(program):
        if type_.alignment or type_.scope:
            yield _retyped(program, type_, replace(type_, alignment=0, scope=""))
    nodes = list(program.walk())
    written = {root(node.args[0]).role for node in nodes if node.op in ("assign", "address")} & {"changed"}
    moves = [(node.role, _PLAINER_ROLES[node.role]) for node in nodes if node.role in _PLAINER_ROLES.keys() - written]
    moves += [(GENERIC, node.args[0].type.role) for node in nodes if node.op == "recast" and node.type.role == GENERIC]
    for old, new in dict.fromkeys(moves):
        yield program.mapped(partial(_moved, old, new))


def _moved(old: str, new: str, node: Node) -> Node:
    type_ = replace(node.type, role=new) if node.type.role == old else node.type
    return replace(node, type=type_, value=ROLES.index(new) if node.role == old else node.value)


def shorter_arrays(program: Node) -> Iterator[Node]:
    for array in types_in(program):
        if array.kind == "array" and array.role != "image" and not _is_in_union(array, program):
            for count in sorted({1, 2, array.count // 2} & set(range(1, array.count))):
                yield _retyped(program, array, replace(array, count=count), partial(_shortened, array.count, count))


def _is_in_union(type_: Type, program: Node) -> bool:
    """The members of a union must keep one size."""
    return any(other.kind == "union" and type_ in other.parts for other in types_in(program))


def _shortened(old: int, new: int, node: Node) -> Node:
    if node.op == "init":
        return node.having(*node.args[:new])
    array, position = node.args
    if position.op == "literal":
        return node.having(array, literal(position.type, position.value % new))
    return node.having(array, position.mapped(lambda part: literal(UINT, new) if part == literal(UINT, old) else part))


def fewer_members(program: Node) -> Iterator[Node]:
    """Drops a member that nothing names, or replaces an aggregate by its only part."""
    named = {(node.args[0].type, node.value) for node in program.walk() if node.op == "member"}
    for type_ in types_in(program):
        if type_.is_record and len(type_.parts) > 1:
            for at in range(len(type_.parts)):
                if (type_, at) not in named:
                    rest = replace(type_, parts=type_.parts[:at] + type_.parts[at + 1 :])
                    yield _retyped(program, type_, rest, partial(_without_member, at))
        elif _is_wrapper(type_):
            yield _retyped(program, type_, type_.parts[0], lambda node: node.args[0])


def _is_wrapper(type_: Type) -> bool:
    """A record of one array is none, as the array could not be copied."""
    if type_.is_record:
        return type_.parts[0].kind != "array"
    return type_.kind == "array" and type_.count == 1 and not type_.role


def _without_member(at: int, node: Node) -> Node:
    if node.op == "member":
        return replace(node, value=node.value - (node.value > at))
    kept = node.args[:at] + node.args[at + 1 :]
    return node.having(*kept) if kept else ones(node.type)


def _retyped(node: Node, old: Type, new: Type, fix: Fix = lambda node: node) -> Node:
    changed = replace(
        node, type=_swapped(node.type, old, new), args=tuple(_retyped(arg, old, new, fix) for arg in node.args)
    )
    aggregate = node.type if node.op == "init" else node.args[0].type if node.op in ("index", "member") else None
    return fix(changed) if aggregate == old else changed


def _swapped(type_: Type, old: Type, new: Type) -> Type:
    if type_ == old or not type_.parts:
        return new if type_ == old else type_
    return replace(type_, parts=tuple(_swapped(part, old, new) for part in type_.parts))
