"""The syntax tree of a generated program.

| op | args | text, value |
|---|---|---|
| program | helper functions, then the kernel | |
| function | a block of names (the parameters), a block | its name |
| block | statements | |
| declare | the initial value | the variable |
| assign | place, value | |
| if | condition, block, block | |
| for | declare, condition, assign, block | |
| while, do | condition, block | |
| switch | selector, cases | |
| case | block | its label |
| break, continue, return | a returned value, if any | |
| barrier | | the address spaces that it fences |
| atomic | place, an operand if any | the operation |
| literal | | the bits of every lane |
| name, query | | the variable; the work-item function |
| resource | | the name of a buffer, local array or kernel argument; its index in `ROLES` |
| index, member, deref, address | a place or pointer, then any index | the member's number |
| swizzle | vector | the suffix |
| compose, init | the parts of a vector; of an aggregate | |
| convert, reinterpret | value | "cast", or the suffix of `convert_` |
| apply | operands | a key of `OPERATIONS` |
| shuffle, any, all, choose, &&, \\|\\| | operands | |
| call | arguments | the function |

Recipes store nodes as they are, so the forms of `text` never change. `Node`'s properties decode them.
A conversion between integer types wraps unless it saturates, whatever the target's sign.
Names are unique in a program. Resources are not declared, so one that is no longer used disappears.
Expressions have no side effects, except a call that is a whole statement or the whole value of an assignment.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain

import msgspec

from difftest.model.types import SCALARS, Scalar, Vector

Path = tuple[int, ...]

# The roles of arrays, which have one element for each work-item of the launch, or of the group.
SPACES = {
    "output": "global",  # each work-item writes its own element
    "exchange": "global",  # each group shares its own slice
    "tally": "global",  # each group applies one atomic operation to its own slice
    "input": "global",
    "tile": "local",
    "scratch": "local",  # passed as an argument, where a tile is declared in the kernel
}
# The roles of scalar arguments are promises that the compiler cannot see: any value, at most `FEW`, at most the
# group's size, above the number of work-items, and 0.
ROLES = (*SPACES, "any", "few", "some", "many", "zero")
FEW = 4
LOOPS = ("for", "while", "do")
JUMPS = ("break", "continue", "return")


class Type(msgspec.Struct, frozen=True, cache_hash=True, array_like=True, omit_defaults=True):
    kind: str  # a scalar's name, or void, array, struct, union or pointer
    count: int = 1  # lanes, or the elements of a private array
    parts: "tuple[Type, ...]" = ()
    role: str = ""  # a pointer has that of the array that it points into

    @property
    def is_value(self) -> bool:
        return self.kind in SCALARS

    @property
    def is_scalar(self) -> bool:
        return self.is_value and self.count == 1

    @property
    def scalar(self) -> Scalar:
        return SCALARS[self.kind]

    @property
    def vector(self) -> Vector:
        return Vector(self.scalar, self.count)

    @property
    def space(self) -> str:
        return SPACES.get(self.role, "")

    def walk(self) -> Iterator["Type"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def of(self, scalar: Scalar) -> "Type":
        return Type(scalar.name, self.count)


VOID, INT, UINT = Type("void"), Type("int"), Type("uint")


class Node(msgspec.Struct, frozen=True, cache_hash=True, array_like=True, omit_defaults=True):
    op: str
    type: Type = VOID
    args: "tuple[Node, ...]" = ()
    text: str = ""
    value: int = 0

    @property
    def saturates(self) -> bool:
        """For a conversion."""
        return "_sat" in self.text

    @property
    def rounds(self) -> bool:
        """Whether a conversion names its rounding mode."""
        return "_rt" in self.text

    @property
    def fences(self) -> list[str]:
        """The address spaces that a barrier fences."""
        return self.text.split()

    def having(self, *args: "Node") -> "Node":
        return Node(self.op, self.type, args, self.text, self.value)

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += node.args[::-1]

    def paths(self, path: Path = ()) -> Iterator[tuple[Path, "Node"]]:
        yield path, self
        for position, arg in enumerate(self.args):
            yield from arg.paths((*path, position))

    def at(self, path: Path) -> "Node":
        return self.args[path[0]].at(path[1:]) if path else self

    def holds(self, *ops: str) -> bool:
        return any(node.op in ops for node in self.walk())

    def mapped(self, change: Callable[["Node"], "Node"]) -> "Node":
        """Applies `change` to every node, children first."""
        return change(self.having(*(arg.mapped(change) for arg in self.args)) if self.args else self)

    def edited(self, edits: Mapping[Path, "Node"]) -> "Node":
        """Of two edits that overlap, the outer one is made."""
        if () in edits:
            return edits[()]
        args = list(self.args)
        for position in {path[0] for path in edits}:
            args[position] = args[position].edited({p[1:]: new for p, new in edits.items() if p[0] == position})
        return block(*args) if self.op == "block" else self.having(*args)


class Resource(msgspec.Struct, frozen=True):
    """A buffer, a local array or a scalar argument. `type` is that of one element."""

    name: str
    type: Type
    role: str

    @property
    def space(self) -> str:
        return SPACES.get(self.role, "")


def block(*statements: Node) -> Node:
    """Statements that are blocks themselves are spliced in."""
    groups = (statement.args if statement.op == "block" else [statement] for statement in statements)
    return Node("block", VOID, tuple(chain.from_iterable(groups)))


def literal(type_: Type, value: int | float) -> Node:
    return Node("literal", type_, value=type_.scalar.encode(value))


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


def cast(type_: Type, value: Node) -> Node:
    return value if value.type == type_ else Node("convert", type_, (value,), "cast" if type_.count == 1 else "")


def root(place: Node) -> Node:
    """The variable that a place is part of, or the pointer that leads to it."""
    return root(place.args[0]) if place.op in ("index", "member", "deref", "swizzle") else place


def resource(element: Type, text: str, role: str) -> Node:
    type_ = Type("array", 0, (element,), role) if role in SPACES else element
    return Node("resource", type_, text=text, value=ROLES.index(role))


def resources(*trees: Node) -> list[Resource]:
    """The resources that the trees use, in the order of a kernel's arguments."""
    found = dict.fromkeys(node for tree in trees for node in tree.walk() if node.op == "resource")
    return [
        Resource(node.text, node.type.parts[0] if node.type.parts else node.type, ROLES[node.value])
        for node in sorted(found, key=lambda node: (node.value, node.text))
    ]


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
