"""A litmus test, whatever format it came in. Values are 32-bit integers, and registers start at zero."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from difftest.spec import atomics

GLOBAL, LOCAL = 1, 2  # address spaces, as bits so that a fence can name both

OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "min": min,
    "max": max,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SIGNS = {"add": "+", "sub": "-", "and": "&", "or": "|", "xor": "^"}
FETCHES: dict[str, str] = {name: _SIGNS.get(name, name) for name in atomics.FETCHES}  # each one's key in OPERATORS


class Binary(NamedTuple):
    operator: str
    left: Expression
    right: Expression


class Register(NamedTuple):
    """A register as the condition names it, from outside its thread."""

    thread: int
    name: str

    def __str__(self) -> str:
        return f"{self.thread}:{self.name}"


Variable = str | Register  # a string names a location in a condition, and a register in a thread's code
Expression = int | Variable | Binary
Outcome = tuple[int, ...]  # the final value of each of `Test.observed`


def wrap(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


def evaluate(expression: Expression, values: Mapping[Variable, int]) -> int:
    if isinstance(expression, Binary):
        left, right = evaluate(expression.left, values), evaluate(expression.right, values)
        return wrap(OPERATORS[expression.operator](left, right))
    return expression if isinstance(expression, int) else values[expression]


def leaves(expression: Expression) -> list[int | Variable]:
    return leaves(expression.left) + leaves(expression.right) if isinstance(expression, Binary) else [expression]


@dataclass(frozen=True)
class Assign:
    target: str
    value: Expression


@dataclass(frozen=True)
class Access:
    """`operation` is load, store, exchange, compare_exchange_strong or _weak, or a key of `FETCHES`."""

    operation: str
    location: str
    target: str = ""  # receives the value read
    value: Expression = 0
    order: str = ""  # empty if it is not atomic
    scope: str = "device"
    form: str = "explicit"  # or "plain" for `atomic_load(p)`, or "bare" for a column's LD and ST
    expected: Expression = 0
    failure_order: str = "relaxed"
    succeeded: str = ""  # the register that a compare-exchange sets to 0 or 1
    beside: tuple[str, ...] = ()  # the targets of earlier accesses that it is not sequenced after

    @property
    def compares(self) -> bool:
        return self.operation.startswith("compare")

    @property
    def is_update(self) -> bool:
        return self.operation not in ("load", "store")


@dataclass(frozen=True)
class Fence:
    spaces: int
    order: str
    scope: str


@dataclass(frozen=True)
class Barrier:
    spaces: int
    label: str = ""


@dataclass(frozen=True)
class If:
    condition: Expression
    then: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class Overrun:
    """Takes the place of an access outside its array, and keeps the registers that the access would set."""

    target: str
    succeeded: str


Statement = Assign | Access | Fence | Barrier | If | Overrun
Block = tuple[Statement, ...]


def walk(block: Iterable[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield statement
        if isinstance(statement, If):
            yield from walk(statement.then + statement.otherwise)


def element(array: str, index: int) -> str:
    return f"{array}[{index}]" if index else array


def indexed(access: Access, index: Expression, length: int) -> Statement:
    """The access on element `index` of its location, as a branch for each element."""
    choices = [replace(access, location=element(access.location, at)) for at in range(length)]
    rest: Statement = Overrun(access.target, access.succeeded)
    if isinstance(index, int):
        return choices[index] if 0 <= index < length else rest
    for at in reversed(range(length)):
        rest = If(Binary("==", index, at), (choices[at],), (rest,))
    return rest


@dataclass(frozen=True)
class Location:
    space: int = GLOBAL
    initial: int = 0
    volatile: bool = False
    unqualified: bool = False  # declared with no address space, so a racing read may see any write
    element: tuple[str, int] | None = None  # the array and the index, for every element but the first


@dataclass(frozen=True)
class Thread:
    """Threads with equal `warp` are neighbours in their work-group. `launch` tells kernels and devices apart."""

    body: Block
    warp: int
    group: int
    launch: int = 0

    @property
    def home(self) -> tuple[int, int]:
        return self.launch, self.group

    @property
    def accesses(self) -> list[Access]:
        return [step for step in walk(self.body) if isinstance(step, Access)]

    @property
    def registers(self) -> list[str]:
        names = (getattr(step, field, "") for step in walk(self.body) for field in ("target", "succeeded"))
        return list(dict.fromkeys(filter(None, names)))


@dataclass(frozen=True)
class Condition:
    quantifier: str  # exists, ~exists or forall
    proposition: Expression
    text: str
    labels: dict[Variable, str]  # each variable as the file spells it


@dataclass(frozen=True)
class Test:
    name: str
    locations: dict[str, Location]
    threads: tuple[Thread, ...]
    condition: Condition
    observed: tuple[Variable, ...]  # the condition's variables, and then whatever else could show a forbidden outcome
    obstacle: str = ""  # why no device can run it

    def statements(self) -> Iterator[Statement]:
        return walk(statement for thread in self.threads for statement in thread.body)

    def accesses(self) -> list[Access]:
        return [access for thread in self.threads for access in thread.accesses]

    def satisfies(self, outcome: Outcome) -> bool:
        return bool(evaluate(self.condition.proposition, dict(zip(self.observed, outcome, strict=True))))

    def seeks(self, outcome: Outcome) -> bool:
        """Whether this is what the test looks for: a witness, or a counter-example to a `forall`."""
        return self.satisfies(outcome) != (self.condition.quantifier == "forall")

    def describe(self, outcome: Outcome) -> str:
        """The outcome as a log prints it. A shorter tuple holds only the first variables."""
        pairs = zip(self.observed, outcome, strict=False)
        return " ".join(f"{self.condition.labels.get(name, name)}={value};" for name, value in pairs)

    def rewritten(self, change: Callable[[Statement], Iterable[Statement]]) -> Test:
        """The test with each statement but `If` replaced by what `change` makes of it."""

        def block(statements: Block) -> Block:
            result: list[Statement] = []
            for step in statements:
                if isinstance(step, If):
                    result.append(If(step.condition, block(step.then), block(step.otherwise)))
                else:
                    result += change(step)
            return tuple(result)

        return replace(self, threads=tuple(replace(thread, body=block(thread.body)) for thread in self.threads))
