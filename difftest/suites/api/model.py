"""What the host knows while it makes a Sequence's calls: the objects, what each must answer, and what must follow."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difftest.model.calls import Call, Ref, Text, Value, call_of
from difftest.model.case import POISON, Buffer
from difftest.model.expectations import Compare, Expectation, Relation, Returns, Term
from difftest.model.holdings import Holdings
from difftest.model.types import SCALARS, ScalarName
from difftest.spec.api.constants import LACK_OF_RESOURCES
from difftest.spec.api.functions import FUNCTIONS
from difftest.spec.api.queries import QUERIES
from difftest.suites.api.recipe import Sequence

Answer = Term | Text | tuple[Term, ...] | None  # a tuple is a whole list, and None is any answer

DEVICE, PLATFORM = Ref("device"), Ref("platform")  # which every Case is given
ACTUAL = "{actual}"  # stands in a title for what the driver gave
_LARGEST = (1 << 63) - 1


class Label(NamedTuple):
    """What a call or an expectation is about. A `part` can be left out: an action, a query or a fault."""

    operation: str
    part: str
    invalid: bool = False
    title: str = ""  # of the finding if this expectation fails, unless `signature` can word it


@dataclass(eq=False)
class Thing:
    """An OpenCL object, or an SVM allocation."""

    name: str
    kind: str  # as in `OBJECTS`, but "buffer" or "image" for a memory object
    context: str = "ctx"
    thread: int = 0  # that made it
    answers: dict[str, Answer] = field(default_factory=dict)  # by query
    words: NDArray[np.uint32] = field(default_factory=lambda: np.zeros(0, np.uint32))  # that it holds by now
    parent: Thing | None = None
    written: Label | None = None  # by what, since the host last read it
    notes: dict[str, Any] = field(default_factory=dict)  # for the actions and faults of its kind

    @property
    def ref(self) -> Ref:
        return Ref(self.name)

    @property
    def size(self) -> int:
        return int(self.words.nbytes)


class Pending(NamedTuple):
    """A callback that must have been called once by the end."""

    log: Ref
    label: Label
    subject: Thing
    status: Term | None = None


class Model:
    def __init__(self, sequence: Sequence, before_call: Callable[[Model, Call], None]) -> None:
        self.facts, self.numbers, self.without = sequence.facts, dict(sequence.facts.numbers), sequence.without
        self.faults, self.before_call = set(sequence.faults), before_call  # the faults that are still to be made
        # The Case so far.
        self.sources: dict[str, None] = {}
        self.options: dict[str, None] = {}
        self.requires: set[str] = set()
        self.arrays: list[Buffer] = []
        self.calls: list[tuple[Call, Label]] = []
        self.expectations: list[tuple[Expectation, Label]] = []
        # The state after its calls.
        self.holdings, self.things = Holdings(), {"device": Thing("device", "device"), "ctx": Thing("ctx", "context")}
        self.things["ctx"].notes["devices"] = (DEVICE,)
        self.context, self.thread = self.things["ctx"], 0
        self.last_queue: Thing | None = None  # of the last command, until the host has waited for that
        self.last_event: Thing | None = None  # of that command, if it has one
        self.callbacks: list[Pending] = []
        self.may_fail = False  # the calls from here on may run out of resources
        # The current step.
        self.label, self.choices = Label("", ""), iter(b"")
        self.wants_events = False  # each of its commands has an event
        self._names: Counter[str] = Counter()

    def begin(self, label: Label, choices: bytes) -> None:
        self.label, self.choices, self.wants_events = label, iter(choices), False

    def number(self, low: int, high: int) -> int:
        return low + next(self.choices, 0) % (high - low + 1)

    def pick[T](self, *options: T) -> T:
        return options[self.number(0, len(options) - 1)]

    def flip(self) -> bool:
        return self.pick(False, True)

    def has(self, *capabilities: str) -> bool:
        return self.facts.capabilities.issuperset(capabilities)

    def uses(self, capability: str) -> bool:
        """Whether the device has it, in which case the Case now requires it."""
        self.requires.update([capability] * self.has(capability))
        return self.has(capability)

    def pick_function(self, *functions: str) -> str:
        return self.pick(*(name for name in functions if self.has(FUNCTIONS[name].needs)))

    @contextmanager
    def plainly(self) -> Iterator[None]:
        """Takes no choice from the step, whose others so keep their meaning whether or not the block runs."""
        choices, self.choices = self.choices, iter(b"")
        yield
        self.choices = choices

    @contextmanager
    def about(self, label: Label) -> Iterator[None]:
        outer, self.label = self.label, label
        yield
        self.label = outer

    def name(self, stem: str) -> str:
        self._names[stem] += 1
        return f"{stem}{self._names[stem]}"

    def array(self, stem: str, type_name: ScalarName, count: int, data: bytes = POISON) -> Ref:
        self.arrays.append(Buffer(self.name(stem), type_name, count * SCALARS[type_name].size, data, memory="host"))
        return Ref(self.arrays[-1].name)

    def log(self) -> Ref:
        return self.array("notice", "int", 3, b"\0")

    def call(self, function: str, result: str | None = None, /, **given: Value) -> None:
        """A valid call."""
        call = call_of(function, result, self.thread, **given)
        self.before_call(self, call)
        self.add(call)
        if self.may_fail and call.row.result != "void":
            self.expect(Returns(len(self.calls) - 1, ("CL_SUCCESS", *LACK_OF_RESOURCES)))

    def add(self, call: Call, allowed: tuple[str, ...] = (), rule: str = "", title: str = "") -> None:
        """With `allowed`, the call must give one of these statuses."""
        self.calls.append((call, self.label))
        self.holdings.apply(call, succeeded=not allowed or "CL_SUCCESS" in allowed)
        if allowed:
            self.expect(Returns(len(self.calls) - 1, allowed, rule), title)

    def make(self, kind: str, function: str, answers: dict[str, Answer], /, **given: Value) -> Thing:
        name = self.name(kind)
        self.call(function, name, **given)
        return self.adopt(name, kind, answers)

    def adopt(self, name: str, kind: str, answers: dict[str, Answer]) -> Thing:
        self.things[name] = Thing(name, kind, self.context.name, self.thread, answers)
        return self.things[name]

    def held(self, *kinds: str) -> list[Thing]:
        """The objects that this thread may use in the current context. Threads share only queues and programs."""
        return [
            thing
            for thing in self.things.values()
            if thing.kind in kinds and thing.context == self.context.name and self.references(thing, shared=True)
            if thing.thread == self.thread or thing.kind in ("queue", "program", "context")
        ]

    def references(self, thing: Thing, *, shared: bool = False) -> int:
        """That this thread holds, and with `shared` those of the main thread too."""
        return sum(self.holdings.counts[thing.name, one] for one in {self.thread, 0 if shared else self.thread})

    def get(self, kind: str, make: Callable[[Model], Thing], suits: Callable[[Thing], object] = bool) -> Thing:
        """One that it holds, the newest being the plainest choice, or else a new one."""
        found, choice = [thing for thing in reversed(self.held(kind)) if suits(thing)], next(self.choices, 0)
        if found:
            return found[choice % len(found)]
        with self.plainly():
            return make(self)

    def expect(self, expectation: Expectation, title: str = "") -> None:
        self.expectations.append((expectation, self.label._replace(title=title)))

    def compare(self, left: Term | None, relation: Relation, right: Term | None, rule: str, title: str) -> None:
        """Checks it after the last call, unless a term comes from a part that is left out."""
        if left is not None and right is not None:
            self.expect(Compare(len(self.calls) - 1, left, relation, right, rule), title)

    def assume(self, query: str, least: int, most: int = _LARGEST, /, **others: Value) -> None:
        """Keeps the Case from failing on a device that answers otherwise."""
        function, value = QUERIES[query].function, self.array("limit", "ulong", 1, b"\0")
        subject = {"platform": PLATFORM} if function == "clGetPlatformInfo" else {"device": DEVICE}
        self.add(call_of(function, name=query, size=8, value=value, **subject, **others))
        self.add(call_of("assume_within", value=value, least=least, most=most))

    def limit(self, query: str) -> int:
        """A limit that the Case is to rely on."""
        self.assume(query, self.numbers[query])
        return self.numbers[query]


@functools.cache
def _template(name: str) -> Template:
    return Template((Path(__file__).parent / "kernels" / f"{name}.cl").read_text())


def source(file: str, /, **fields: object) -> str:
    return _template(file).substitute(fields)
