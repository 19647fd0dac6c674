"""The syntax tree of a generated program.

| op | args | text, value |
|---|---|---|
| program | helper functions, then the kernel | |
| function | a block of names (the parameters), a block | its name; 1 if the kernel's buffers are `restrict` |
| block | statements | |
| declare | the initial value | the variable |
| assign | place, value | |
| if | condition, block, block | |
| for | declare, condition, assign, block | |
| while, do | condition, block | |
| switch | selector, cases | |
| case | block | its label |
| break, continue, return | a returned value, if any | |
| labelled | block | the label that follows it |
| goto | | the label of a `labelled` that holds it |
| barrier, fence | | the address spaces that it fences |
| collective | its operands | a key of `COLLECTIVES` |
| async | target, source, count, and the stride in global memory if any | |
| atomic | place, an operand if any | the operation |
| literal | | the bits of every lane |
| name, query | | the variable; the work-item function |
| resource | | its name; the index of its role in `ROLES` |
| index, member, deref, address | a place or pointer, then any index | the member's number |
| offset | pointer, a number of elements | |
| recast | pointer | `to_global` or its kin, or nothing for a cast |
| precedes | two pointers into one array | the operator, `<` or `!=` |
| vload | pointer, offset; as a place it is stored to with `vstore` | |
| texel | image, x, y | |
| swizzle | vector | the suffix |
| compose, init | the parts of a vector; of an aggregate, where an array's last elements may be left zero | |
| convert, reinterpret | value | "cast", or the suffix of `convert_` |
| apply | operands | a key of `OPERATIONS` |
| shuffle, any, all, choose, &&, \\|\\| | operands | |
| call | arguments | the function |

Recipes store nodes as they are, so the forms of `text` never change. `Node`'s properties decode them.
A conversion between integer types wraps unless it saturates, whatever the target's sign.
Names are unique in a program. Resources are not declared, so one that is no longer used disappears.
Expressions have no side effects, except a call that is a whole statement or the whole value of an assignment.
A node's `hints` are keys of `HINTS`. They change how it is written, and never what it means.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain

import msgspec

from difftest.model.types import SCALARS, Scalar, Vector

Path = tuple[int, ...]

# The roles of arrays. One with no count has an element for each work-item of the launch, or of the group.
SPACES = {
    "output": "global",  # each work-item writes its own element
    "exchange": "global",  # each group shares its own slice
    "tally": "global",  # each group applies one atomic operation to its own slice
    "input": "global",
    "tile": "local",
    "scratch": "local",  # passed as an argument, where a tile is declared in the kernel
    "constant": "constant",
    "table": "constant",  # at program scope, with the sample's data as its initializer
    "preset": "global",  # likewise
    "static": "global",  # at program scope, and shared like an exchange once the launch has written it
    "image": "image",
}
READ_ONLY = ("input", "constant", "table", "preset", "image")
INITIALIZED = ("table", "preset")
PROGRAM_SCOPE = (*INITIALIZED, "static")
# The roles of other arguments are promises that the compiler cannot see: any value, at most `FEW`, at most the
# group's size, above the number of work-items, and 0. The kernel also assigns to one that is "changed".
# Recipes store a role's position here, so a new one goes at the end.
ROLES = (
    *("output", "exchange", "tally", "input", "tile", "scratch", "any", "few", "some", "many", "zero"),
    *("changed", "constant", "table", "preset", "static", "image"),
)
GENERIC = "generic"  # the role of a pointer into any address space
IMAGE_SHAPE = (4, 2)
PACKED = 1
FEW = 4
LOOPS = ("for", "while", "do")
JUMPS = ("break", "continue", "return", "goto")
PLACES = ("name", "resource", "index", "member", "deref", "vload")


class Type(msgspec.Struct, frozen=True, cache_hash=True, array_like=True, omit_defaults=True):
    kind: str  # a scalar's name, or void, array, struct, union or pointer
    count: int = 1  # lanes, or the elements of an array
    parts: tuple[Type, ...] = ()
    role: str = ""  # a pointer has that of the array that it points into
    alignment: int = 0  # of a struct: `PACKED`, or the bytes of its `aligned` attribute
    scope: str = ""  # of an array of C11 atomics: the memory scope of every access

    @property
    def is_value(self) -> bool:
        return self.kind in SCALARS

    @property
    def is_scalar(self) -> bool:
        return self.is_value and self.count == 1

    @property
    def is_record(self) -> bool:
        return self.kind in ("struct", "union")

    @property
    def is_copyable(self) -> bool:
        return self.is_value or self.is_record

    @property
    def hides_parts(self) -> bool:
        """No pointer may go to one: it could be misaligned, or break the aliasing rules."""
        return self.kind == "union" or self.alignment == PACKED

    @property
    def scalar(self) -> Scalar:
        return SCALARS[self.kind]

    @property
    def vector(self) -> Vector:
        return Vector(self.scalar, self.count)

    @property
    def space(self) -> str:
        return SPACES.get(self.role, "")

    def walk(self) -> Iterator[Type]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def of(self, scalar: Scalar) -> Type:
        return Type(scalar.name, self.count)


VOID, INT, UINT = Type("void"), Type("int"), Type("uint")


class Node(msgspec.Struct, frozen=True, cache_hash=True, array_like=True, omit_defaults=True):
    op: str
    type: Type = VOID
    args: tuple[Node, ...] = ()
    text: str = ""
    value: int = 0
    hints: tuple[str, ...] = ()

    @property
    def saturates(self) -> bool:
        """For a conversion."""
        return "_sat" in self.text

    @property
    def rounds(self) -> bool:
        """Whether a conversion names its rounding mode."""
        return "_rt" in self.text

    @property
    def wraps(self) -> bool:
        """Whether it is a conversion between integer types that does not saturate."""
        return self.op == "convert" and not (
            self.saturates or self.type.scalar.is_float or self.args[0].type.scalar.is_float
        )

    @property
    def fences(self) -> list[str]:
        """The address spaces that a barrier fences."""
        return self.text.split()

    @property
    def role(self) -> str:
        """Of a resource, or "" for any other node."""
        return ROLES[self.value] if self.op == "resource" else ""

    def having(self, *args: Node) -> Node:
        return Node(self.op, self.type, args, self.text, self.value, self.hints)

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += node.args[::-1]

    def paths(self, path: Path = ()) -> Iterator[tuple[Path, Node]]:
        yield path, self
        for position, arg in enumerate(self.args):
            yield from arg.paths((*path, position))

    def at(self, path: Path) -> Node:
        return self.args[path[0]].at(path[1:]) if path else self

    def holds(self, *ops: str) -> bool:
        return any(node.op in ops for node in self.walk())

    def mapped(self, change: Callable[[Node], Node]) -> Node:
        """Applies `change` to every node, children first."""
        return change(self.having(*(arg.mapped(change) for arg in self.args)) if self.args else self)

    def edited(self, edits: Mapping[Path, Node]) -> Node:
        """Of two edits that overlap, the outer one is made."""
        if () in edits:
            return edits[()]
        args = list(self.args)
        for position in {path[0] for path in edits}:
            args[position] = args[position].edited({p[1:]: new for p, new in edits.items() if p[0] == position})
        return block(*args) if self.op == "block" else self.having(*args)


class Resource(msgspec.Struct, frozen=True):
    """An argument, a local array or a program-scope variable. `type` is that of one element."""

    name: str
    type: Type
    role: str
    count: int = 0  # of its elements, unless the launch decides that
    scope: str = ""

    @property
    def space(self) -> str:
        return SPACES.get(self.role, "")


def block(*statements: Node) -> Node:
    """Statements that are blocks themselves are spliced in."""
    groups = (statement.args if statement.op == "block" else [statement] for statement in statements)
    return Node("block", VOID, tuple(chain.from_iterable(groups)))


def literal(type_: Type, value: int | float) -> Node:
    return Node("literal", type_, value=type_.scalar.encode(value))


def ones(type_: Type) -> Node:
    """The plainest value of any type but a pointer."""
    parts = type_.parts if type_.kind == "struct" else type_.parts[:1]
    return literal(type_, 1) if type_.is_value else Node("init", type_, tuple(map(ones, parts)))


def name(type_: Type, text: str) -> Node:
    return Node("name", type_, text=text)


def query(text: str) -> Node:
    return Node("query", UINT, text=text)


def assign(place: Node, value: Node) -> Node:
    return Node("assign", VOID, (place, value))


def declare(variable: Node, value: Node) -> Node:
    return Node("declare", variable.type, (value,), variable.text)


def when(condition: Node, *statements: Node) -> Node:
    return Node("if", VOID, (condition, block(*statements), block()))


def index(array: Node, position: Node) -> Node:
    return Node("index", array.type.parts[0], (array, position))


def member(record: Node, number: int) -> Node:
    return Node("member", record.type.parts[number], (record,), value=number)


def cast(type_: Type, value: Node) -> Node:
    return value if value.type == type_ else Node("convert", type_, (value,), "cast" if type_.count == 1 else "")


def pointer_to(element: Type, role: str = "") -> Type:
    return Type("pointer", 1, (element,), role)


def address(place: Node) -> Node:
    return (
        place.args[0]
        if place.op == "deref"
        else Node("address", pointer_to(place.type, base(place).type.role), (place,))
    )


def offset(pointer: Node, amount: Node) -> Node:
    return pointer if amount == literal(amount.type, 0) else Node("offset", pointer.type, (pointer, amount))


def pointee(pointer: Node, position: Node | None = None) -> Node:
    """`*pointer` or `pointer[position]`, without the pointer where that cancels out."""
    if pointer.op == "address":
        place = pointer.args[0]
        if position is None:
            return place
        if place.op == "index" and place.args[1] == literal(UINT, 0):
            return index(place.args[0], position)
    return Node("deref", pointer.type.parts[0], (offset(pointer, position) if position else pointer,))


def base(place: Node) -> Node:
    """The variable that a place is part of, or the pointer that leads to it."""
    if place.op in ("deref", "vload"):
        return place.args[0]
    return base(place.args[0]) if place.op in ("index", "member", "swizzle") else place


def is_place(node: Node) -> bool:
    return node.op in PLACES and (node.op not in ("index", "member") or is_place(node.args[0]))


def root(place: Node) -> Node:
    """Like `base`, but it follows a pointer to where it comes from."""
    found = base(place)
    return root(found.args[0]) if found.op in ("offset", "recast", "address") else found


def resource(element: Type, text: str, role: str, count: int = 0, scope: str = "") -> Node:
    type_ = Type("array", count, (element,), role, scope=scope) if role in SPACES else element
    return Node("resource", type_, text=text, value=ROLES.index(role))


def resources(*trees: Node) -> list[Resource]:
    """The resources that the trees use, in the order of a kernel's arguments."""
    found = dict.fromkeys(node for tree in trees for node in tree.walk() if node.op == "resource")
    return [
        Resource(node.text, node.type.parts[0], node.role, node.type.count, node.type.scope)
        if node.type.role
        else Resource(node.text, node.type, node.role)
        for node in sorted(found, key=lambda node: (node.value, node.text))
    ]


def types_in(tree: Node) -> list[Type]:
    """With their parts, in order of appearance."""
    return list(
        dict.fromkeys(part for type_ in dict.fromkeys(node.type for node in tree.walk()) for part in type_.walk())
    )


def is_counter(variable: str) -> bool:
    """Whether the generator made this variable to count a loop."""
    return variable[:1] == "i" and variable[1:].isdigit()


def lanes(suffix: str, count: int) -> list[int]:
    """The lanes that a swizzle picks from a vector of `count`."""
    every = list(range(count))
    halves = {"lo": every[: count // 2], "hi": every[count // 2 :], "even": every[::2], "odd": every[1::2]}
    if suffix in halves:
        return halves[suffix]
    return [int(digit, 16) for digit in suffix[1:]] if suffix[0] == "s" else ["xyzw".index(axis) for axis in suffix]
