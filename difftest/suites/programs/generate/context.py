"""What the generator knows at a point of the program, which is what lets it rule out races and divergence."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from difftest.suites.programs.layout import alignment_of, size_of
from difftest.suites.programs.tree import Node, Type

EXCLUSIVE = "exclusive"
# For inputs and values. With the outputs and the other arguments, it is within the 1024 bytes that a device takes.
ARGUMENT_BYTES = 540
_POINTER_BYTES = 8


class Claim(NamedTuple):
    """A way that the group uses a shared array. Between two barriers an array is used in one way only.

    The modes are `read` (anyone reads anything), a key of the `owner` choices (each work-item has one element to
    itself), an atomic operation, and `EXCLUSIVE`, which is for one execution of one statement.
    """

    array: Node
    mode: str

    def fits(self, others: set[Claim]) -> bool:
        return all(other.array != self.array or other.mode == self.mode != EXCLUSIVE for other in others)


class Variable(NamedTuple):
    """A name, a resource, or a pointer that has no name yet. The flags of a pointer are about what it points to."""

    node: Node
    uniform: bool = False  # the same in every work-item of a group
    writable: bool = True
    counter: bool = False  # it counts a loop, and so is at most the group's size or `FEW`
    volatile: bool = False  # no pointer is made from it, as that would lose the qualifier
    claims: tuple[Claim, ...] = ()  # how a pointer uses the shared arrays that it may point into
    reach: int = 1  # the elements from a pointer on that it may use
    origin: str | None = None  # of a generic pointer: the role that it had, unless it may be either of two


@dataclass(frozen=True)
class Context:
    variables: list[Variable]
    uniform: bool = True  # every work-item of a group is here, or none is
    barriers: bool = False  # implies `uniform`
    shares: bool = True  # may use shared and output memory
    jumps: tuple[str, ...] = ()  # those that any work-item may take from here, such as "break" or "goto done1"
    uniform_jumps: tuple[str, ...] = ()  # those that the group may take together
    dead_jumps: tuple[str, ...] = ()  # those that are valid syntax here, for code that never runs
    returns: Type | None = None
    exits: set[Claim] = field(default_factory=set)  # collects the claims that `break` carries out of the loop
    in_synchronised_loop: bool = False
    depth: int = 0
    trips: int = 1  # the most times that the enclosing loops run this code

    def inner(self, **changes: Any) -> Context:
        """For a nested block, whose declarations end with it."""
        return replace(replace(self, variables=[*self.variables], depth=self.depth + 1), **changes)

    def divergent(self) -> Context:
        """For code that only some work-items of a group may reach."""
        return replace(self, uniform=False, barriers=False, uniform_jumps=())


@dataclass
class ProgramState:
    """What the generator knows of the whole program so far, where a `Context` is for one place in it."""

    group_size: int
    least_size: int  # that of the last group
    statements_left: int
    most_trips: int
    room: int  # the bytes that each work-item may have in one buffer or local array
    argument_bytes: int = ARGUMENT_BYTES  # still free
    arguments: set[Node] = field(default_factory=set)
    records: list[Type] = field(default_factory=list)
    constants: list[Variable] = field(default_factory=list)  # read-only arrays, which every function can use
    shared: list[Node] = field(default_factory=list)
    tallies: dict[Node, str] = field(default_factory=dict)  # the one atomic operation of each
    claims: set[Claim] = field(default_factory=set)  # since the last barrier, on any path
    history: list[Claim] = field(default_factory=list)
    helpers: list[Node] = field(default_factory=list)
    names: Counter[str] = field(default_factory=Counter)

    def fresh(self, stem: str) -> str:
        self.names[stem] += 1
        return f"{stem}{self.names[stem]}"

    def take(self, *claims: Claim) -> None:
        self.claims.update(claims)
        self.history += claims

    def fits(self, variable: Variable) -> bool:
        return all(claim.fits(self.claims) for claim in variable.claims)

    def admits(self, argument: Node) -> bool:
        """Whether the kernel has this argument, or has room for it. It then does."""
        type_ = argument.type
        cost = _POINTER_BYTES if type_.role else max(size_of(type_) + alignment_of(type_), _POINTER_BYTES)
        too_large = type_.role and size_of(type_.parts[0]) > self.room
        if argument not in self.arguments and cost <= self.argument_bytes and not too_large:
            self.arguments.add(argument)
            self.argument_bytes -= cost
        return argument in self.arguments
