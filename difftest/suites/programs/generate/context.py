"""What the generator knows at a point of the program, which is what lets it rule out races and divergence."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from difftest.suites.programs.tree import Node, Type

EXCLUSIVE = "exclusive"


class Claim(NamedTuple):
    """A way that the group uses a shared array. Between two barriers an array is used in one way only.

    The modes are `read` (anyone reads anything), a key of the `owner` choices (each work-item has one element to
    itself), an atomic operation, and `EXCLUSIVE`, which is for one execution of one statement.
    """

    array: Node
    mode: str

    def fits(self, others: "set[Claim]") -> bool:
        return all(other.array != self.array or other.mode == self.mode != EXCLUSIVE for other in others)


class Variable(NamedTuple):
    node: Node
    uniform: bool = False  # the same in every work-item of a group
    writable: bool = True
    counter: bool = False  # it counts a loop, and so is at most the group's size or `FEW`
    claim: Claim | None = None  # for a pointer into a shared array: how dereferencing it uses the array


@dataclass(frozen=True)
class Context:
    variables: list[Variable]
    uniform: bool = True  # every work-item of a group is here, or none is
    barriers: bool = False  # implies `uniform`
    shares: bool = True  # may use shared and output memory
    jumps: tuple[str, ...] = ()  # those that any work-item may take from here
    uniform_jumps: tuple[str, ...] = ()  # those that the group may take together
    dead_jumps: tuple[str, ...] = ()  # those that are valid syntax here, for code that never runs
    returns: Type | None = None
    exits: set[Claim] = field(default_factory=set)  # collects the claims that `break` carries out of the loop
    in_synchronised_loop: bool = False
    depth: int = 0
    trips: int = 1  # the most times that the enclosing loops run this code

    def inner(self, **changes: Any) -> "Context":
        """For a nested block, whose declarations end with it."""
        return replace(replace(self, variables=[*self.variables], depth=self.depth + 1), **changes)

    def divergent(self) -> "Context":
        """For code that only some work-items of a group may reach."""
        return replace(self, uniform=False, barriers=False, uniform_jumps=())


@dataclass
class ProgramState:
    """What the generator knows of the whole program so far, where a `Context` is for one place in it."""

    group_size: int
    statements_left: int
    shared: list[Node] = field(default_factory=list)
    tallies: dict[Node, str] = field(default_factory=dict)  # the one atomic operation of each
    claims: set[Claim] = field(default_factory=set)  # since the last barrier, on any path
    history: list[Claim] = field(default_factory=list)
    helpers: list[Node] = field(default_factory=list)
    names: Counter[str] = field(default_factory=Counter)

    def fresh(self, stem: str) -> str:
        self.names[stem] += 1
        return f"{stem}{self.names[stem]}"

    def take(self, claim: Claim) -> None:
        self.claims.add(claim)
        self.history.append(claim)
