"""Calls of the host API, as a Case makes them when it tests the API itself. `spec/api/functions.txt` has each."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec

from difftest.model.commands import ValueArg
from difftest.model.data import Identifier, Index, Record, Variant
from difftest.spec.api.functions import FUNCTIONS, Function, Parameter

MAX_THREADS = 16
# The objects that a Case has without making them, and their kinds. `program` is its source, built.
GIVEN = {"platform": "platform", "device": "device", "ctx": "context", "program": "program"}

Integer = Annotated[int, msgspec.Meta(ge=-(1 << 63), le=(1 << 63) - 1)]
Number = Integer | str  # the text names constants


class Ref(Variant, frozen=True):
    """The handle of an object, or a pointer `offset` bytes into a host array, an SVM allocation or a mapping."""

    name: Identifier
    offset: Index = 0


class New(Variant, frozen=True):
    """Where a call is to store the objects that it makes, which get these names."""

    names: tuple[Identifier, ...]


class Text(Variant, frozen=True):
    text: str


class Callback(Variant, frozen=True):
    """The one function for this parameter. Its user data is a log of three ints: calls, status and turn.

    `turn` counts all the callbacks of the process, and so tells their order.
    """


Item = Number | Ref | Text | None
Value = Item | tuple[Item, ...] | New | ValueArg | Callback  # None is NULL


class Call(Record, frozen=True):
    """Calls in a row whose `thread` is not 0 run on those threads at once. The next on thread 0 waits for them all."""

    function: str
    args: tuple[Value, ...] = ()  # without `errcode_ret`
    result: Identifier | None = None  # names the object that it returns
    thread: Annotated[int, msgspec.Meta(ge=0, le=MAX_THREADS)] = 0

    @property
    def row(self) -> Function:
        return FUNCTIONS[self.function]

    @property
    def named(self) -> dict[str, Value]:
        return dict(zip(self.row.parameters, self.args, strict=True))

    def made(self) -> Iterator[tuple[str, str]]:
        """The name and the kind of each object that it makes."""
        for parameter, value in zip(self.row.parameters.values(), self.args, strict=True):
            if isinstance(value, New):
                yield from ((name, parameter.kind.of[0]) for name in value.names)
        if self.result:
            yield self.result, self.row.result


def refs_in(value: Value) -> list[Ref]:
    return [item for item in (value if isinstance(value, tuple) else (value,)) if isinstance(item, Ref)]


def length_of(value: tuple[Item, ...] | New | ValueArg, parameter: Parameter) -> int:
    """In the unit of the parameter's extent. As bytes, each item of a list is a pointer or a size_t."""
    if isinstance(value, tuple):
        return len(value) * (8 if parameter.kind.takes == "bytes" else 1)
    return len(value.names if isinstance(value, New) else value.data)


def call_of(function: str, result: str | None = None, thread: int = 0, /, **given: Value) -> Call:
    """A parameter that is not given is 0 or NULL, or else the length of the list that it counts."""
    parameters = FUNCTIONS[function].parameters
    assert given.keys() <= parameters.keys(), (function, given)
    defaults: dict[str, Value] = {name: 0 for name, one in parameters.items() if one.kind.takes == "number"}
    for name, value in given.items():
        if isinstance(value, tuple | New | ValueArg) and (extent := parameters[name].extent) in parameters:
            defaults[extent] = length_of(value, parameters[name])
    return Call(function, tuple(map((defaults | given).get, parameters)), result, thread)


def requirements(calls: Iterable[Call], others: Iterable[str] = ()) -> tuple[str, ...]:
    """The capabilities for these calls and the others, with only the newest version of the API."""
    names = {call.row.needs for call in calls}.union(others) - {"host"}
    versions = sorted(name for name in names if re.fullmatch(r"opencl-[\d.]+", name))
    return tuple(sorted(names.difference(versions[:-1])))


def sections(calls: tuple[Call, ...]) -> Iterator[dict[int, list[int]]]:
    """The indexes of the calls by thread, for each run that is all on thread 0 or all on others."""
    section: dict[int, list[int]] = {}
    for index, call in enumerate(calls):
        if section and bool(call.thread) == (0 in section):
            yield section
            section = {}
        section.setdefault(call.thread, []).append(index)
    if section:
        yield section
