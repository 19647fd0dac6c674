"""Checks that a Case's calls give a driver only live handles, and pointers to as much memory as it may use.

A call may be invalid in any other way, since that is how error codes are tested.
"""

import math
from collections.abc import Callable

from difftest.errors import need
from difftest.model.calls import Call, Callback, Item, New, Ref, Text, Value, length_of, refs_in
from difftest.model.case import Case
from difftest.model.commands import ValueArg
from difftest.model.expectations import Compare, Element, OfCall, Returns, Says, Term
from difftest.model.holdings import Holdings, dropped_by
from difftest.model.types import SCALARS
from difftest.spec.api.constants import CONSTANTS, NUMERIC_PROPERTIES, STATUSES, UNKNOWN, names_in, value_of
from difftest.spec.api.functions import FUNCTIONS, MEMORY, OBJECTS, Parameter
from difftest.spec.api.queries import QUERIES

_LARGEST_TEXEL = 16  # bytes
_OF_MAPPINGS = ("memcpy", "clEnqueueUnmapMemObject")
_TAKES: dict[str, tuple[type, ...]] = {
    "number": (int, str),
    "object": (Ref,),
    "objects": (tuple,),
    "new": (New,),
    "words": (tuple,),
    "memory": (Ref,),
    "bytes": (Ref, tuple, ValueArg),
    "text": (Text, tuple),
    "callback": (Callback,),
    "null": (),
}


class CallChecker:
    """Give it each call in order, and then each expectation."""

    def __init__(self, case: Case, check_options: Callable[[str], None]) -> None:
        self.case, self.check_options, self.holdings = case, check_options, Holdings()
        self.sizes = {buffer.name: buffer.size for buffer in case.buffers}  # of all that can be pointed into
        self.made_at: dict[str, int] = {}
        returns = [one for one in case.expectations if isinstance(one, Returns)]
        self.refused = {one.call for one in returns if "CL_SUCCESS" not in one.allowed}
        need(len({one.call for one in returns}) == len(returns), "two expectations are about one call's status")
        if case.calls:
            need(not (case.commands or case.programs or case.prints), "it has calls, and commands, programs or output")
            need(all(one.memory == "host" and one.on_host for one in case.buffers), "calls use only host arrays")
            need(self.holdings.kinds.keys().isdisjoint(self.sizes), "a buffer has the name of a given object")

    def call(self, index: int) -> None:
        call, holdings = self.case.calls[index], self.holdings
        need(call.function in FUNCTIONS, f"{call.function[:80]!r} is not a function that a Case may call")
        need(len(call.args) == len(call.row.parameters), f"{call.function} has {len(call.row.parameters)} parameters")
        need(not call.result or call.row.result in OBJECTS, f"{call.function} returns no object")
        holdings.enter(call.thread)
        pairs = list(zip(call.row.parameters.values(), call.args, strict=True))
        for parameter, value in pairs:
            self._form(call, parameter, value)
        for parameter, value in pairs:
            self._extent(call, parameter, value)
        for name, kind in call.made():
            need(
                not (name in holdings.kinds or name in self.made_at or name in self.sizes), f"the name {name} is taken"
            )
            self.made_at[name] = index
            if kind in MEMORY:
                need(index not in self.refused, f"{name} points nowhere")
                self.sizes[name] = self._number(call.named["size"])
        self._drops(call)
        holdings.apply(call, succeeded=index not in self.refused)

    def expectation(self, expectation: OfCall) -> None:
        need(expectation.call < len(self.case.calls), f"there is no call {expectation.call}")
        call = self.case.calls[expectation.call]
        match expectation:
            case Returns(_, allowed):
                need(allowed and STATUSES.keys() >= set(allowed), "it needs statuses that OpenCL defines")
                need(not call.thread and call.row.result != "void", "its call is on a thread, or has no status")
            case Says(_, buffer, text):
                self._term(Element(buffer), expectation.call)
                need("\0" not in text, "its text holds a NUL character")
            case Compare(_, left, _, right):
                self._term(left, expectation.call)
                self._term(right, expectation.call)

    def _term(self, term: Term, call: int) -> None:
        if isinstance(term, Element):
            need(self._kind(term.buffer) == "array", f"there is no buffer {term.buffer}")
            scalar = SCALARS[self.case.buffer(term.buffer).type]
            need(not scalar.is_float and self.sizes[term.buffer] % scalar.size == 0, "it needs whole integers")
            need(term.index < self.sizes[term.buffer] // scalar.size, f"{term.buffer} has no element {term.index}")
        elif isinstance(term, Ref):
            need(self._kind(term.name) and self.made_at.get(term.name, 0) <= call, f"there is no {term.name} yet")
            need(term.offset <= self.sizes.get(term.name, 0), f"it points outside {term.name}")
        else:
            self._number(term)

    def _kind(self, name: str) -> str:
        if name == "program" and not self.case.source:
            return ""
        return self.holdings.kinds.get(name, "array" if name in self.sizes else "")

    def _number(self, value: Value) -> int:
        """As a size_t."""
        known = isinstance(value, int) or (isinstance(value, str) and CONSTANTS.keys() >= set(names_in(value)))
        need(known, f"{str(value)[:80]!r} is not a number")
        assert isinstance(value, int | str)
        return value_of(value) % (1 << 64)

    def _form(self, call: Call, parameter: Parameter, value: Value) -> None:
        takes, tag = parameter.kind.takes, parameter.tag
        may_be_null = takes != "number" and call.row.needs != "host"
        need(
            may_be_null if value is None else isinstance(value, _TAKES[takes]), f"`{parameter.name}` is of a wrong form"
        )
        if value is None or takes in ("new", "callback") or isinstance(value, ValueArg):
            need(not (tag == "logs" and value), "a native kernel takes a pointer to a log")
            return
        if takes == "number":
            need(self._number(value) == 0 or tag != "zero", f"`{parameter.name}` must be 0")
            query = QUERIES.get(str(value))
            need(tag != "query" or value == UNKNOWN or (query and query.function == call.function), "unknown query")
            return
        need(takes != "text" or isinstance(value, tuple) == (tag == "texts"), f"`{parameter.name}` is of a wrong form")
        for item in value if isinstance(value, tuple) else (value,):
            assert not isinstance(item, New | Callback)
            self._item(call, parameter, item, listed=isinstance(value, tuple))
        if isinstance(value, tuple):
            self._list(tag, value)
        else:
            need(tag != "logs", "a native kernel takes a pointer to a log")

    def _item(self, call: Call, parameter: Parameter, item: Item, *, listed: bool) -> None:
        takes, of = parameter.kind.takes, parameter.kind.of
        if isinstance(item, Ref):
            kind = self._kind(item.name)
            need(kind in (MEMORY if parameter.tag == "in" and not listed else of), f"{item.name} is of a wrong kind")
            need(kind == "array" or self.holdings.has(item.name, call.thread), f"{item.name} is not held")
            need(item.offset <= self.sizes.get(item.name, 0), f"it points outside {item.name}")
            need(kind != "mapping" or call.function in _OF_MAPPINGS, "a command could outlast the mapping")
            need(not item.offset or parameter.tag != "svm", f"it is not the start of {item.name}")
            for owner in refs_in(self.holdings.makers[item.name].named["buffer"]) if kind == "mapping" else ():
                need(self.holdings.has(owner.name, call.thread), f"the buffer behind {item.name} is not held")
        elif isinstance(item, Text):
            need(takes == "text" and "\0" not in item.text, "it takes no text, or no NUL character")
            if parameter.tag == "options":
                self.check_options(item.text)
        elif item is not None:
            need(takes == "words" or parameter.name == "input", f"`{parameter.name}` takes no numbers")
            self._number(item)
        else:
            need(takes != "words", f"`{parameter.name}` takes only numbers")

    def _list(self, tag: str, items: tuple[Item, ...]) -> None:
        need(items, "a list is empty")
        if tag.endswith("properties"):
            need(len(items) % 2 and items[-1] == 0, "a list of properties does not end in 0")
            for key, value in zip(items[::2], items[1::2], strict=False):
                need(
                    key == "CL_CONTEXT_PLATFORM" if isinstance(value, Ref) else key in NUMERIC_PROPERTIES, "unknown key"
                )
        elif tag == "partition":
            need(items[-2:] == (0, 0), "a partition does not end in two zeros")
        elif tag in ("window", "format", "description"):
            need(len(items) == (5 if tag == "description" else 2), f"a {tag} has a wrong number of fields")
        elif tag == "logs":
            log = items[0]
            need(isinstance(log, Ref) and self.sizes[log.name] - log.offset >= 12, "it needs a pointer to a log")

    def _extent(self, call: Call, parameter: Parameter, value: Value) -> None:
        if isinstance(value, Ref) and parameter.extent:
            room = self.sizes[value.name] - value.offset
        elif isinstance(value, tuple | New | ValueArg) and parameter.extent:
            room = length_of(value, parameter)
        else:
            return
        used = self._used(parameter.extent, call.named)
        need(used <= room and (room or isinstance(value, Ref)), f"`{parameter.name}` has room for {room} of {used}")
        need(parameter.tag != "logs" or used in (0, room), "a native kernel takes its whole pointer")

    def _used(self, extent: str, named: dict[str, Value]) -> int:
        if extent not in ("texels", "rectangle"):
            return math.prod(int(one) if one.isdecimal() else self._number(named[one]) for one in extent.split("*"))
        region, origin = (
            [*map(self._number, value), 1, 1][:3] if isinstance(value := named.get(name), tuple) else [0, 0, 0]
            for name in ("region", "host_origin")
        )
        if extent == "texels":
            return _LARGEST_TEXEL * math.prod(max(length, 1) for length in region)
        row = self._number(named["host_row_pitch"]) or region[0]
        pitches = (1, row, self._number(named["host_slice_pitch"]) or row * region[1])
        return 1 + sum(
            (start + max(length, 1) - 1) * pitch for start, length, pitch in zip(origin, region, pitches, strict=True)
        )

    def _drops(self, call: Call) -> None:
        dropped = [ref.name for ref in dropped_by(call)]
        for name in dropped:
            need(self.holdings.counts[name, call.thread] >= dropped.count(name), f"it has no reference to {name}")
        need(
            call.function != "clSVMFree" or not (self.holdings.busy or call.thread), "a queue may still use the memory"
        )
