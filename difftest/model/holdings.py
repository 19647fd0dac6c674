"""Follows which references a list of calls holds, for its generator, its validation and its clean-up."""

from collections import Counter
from collections.abc import Iterable

from difftest.model.calls import GIVEN, Call, Ref, call_of, refs_in
from difftest.spec.api.constants import value_of
from difftest.spec.api.functions import OBJECTS

# Function: its parameter that loses a reference.
_DROPS = {f"clRelease{one.noun}": kind for kind, one in OBJECTS.items() if one.noun} | {
    "clSVMFree": "svm",
    "clEnqueueSVMFree": "allocations",
    "clEnqueueUnmapMemObject": "mapping",
}


def dropped_by(call: Call) -> list[Ref]:
    return refs_in(call.named[_DROPS[call.function]]) if call.function in _DROPS else []


class Holdings:
    """While threads run, each has the references that it took itself, and may use those of thread 0."""

    def __init__(self, calls: Iterable[Call] = ()) -> None:
        self.kinds = dict(GIVEN)  # of every object, in order of making
        self.makers: dict[str, Call] = {}
        self.counts: Counter[tuple[str, int]] = Counter()  # by name and thread
        self.pending: set[str] = set()  # user events with no status yet
        self.busy: set[str] = set()  # queues that may have unfinished commands
        self.terminated = False  # a user event has failed, after which no queue need work
        self._threaded = False
        for call in calls:
            self.apply(call)

    def has(self, name: str, thread: int = 0) -> bool:
        return name in GIVEN or self.counts[name, 0] > 0 or self.counts[name, thread] > 0

    def enter(self, thread: int) -> None:
        """Hands every reference to thread 0 when that goes on."""
        if self._threaded and not thread:
            for name, owner in [key for key in self.counts if key[1]]:
                self.counts[name, 0] += self.counts.pop((name, owner))
        self._threaded = bool(thread)

    def apply(self, call: Call, *, succeeded: bool = True) -> None:
        """A call that fails has no effect, except that it may return an object, as a failed link does."""
        self.enter(call.thread)
        for name, kind in call.made():
            self.kinds[name], self.makers[name] = kind, call
            self.counts[name, call.thread] += succeeded or name == call.result
        if not succeeded:
            return
        first = [ref.name for ref in refs_in(call.args[0] if call.args else None)]
        self.counts.subtract((ref.name, call.thread) for ref in dropped_by(call))
        if call.function.startswith("clRetain"):
            self.counts.update((name, call.thread) for name in first)
        elif call.function == "clCreateUserEvent" and call.result:
            self.pending.add(call.result)
        elif call.function == "clSetUserEventStatus":
            self.pending -= set(first)
            self.terminated |= isinstance(status := call.args[1], int | str) and value_of(status) < 0
        elif call.function == "clEnqueueCommandBufferKHR":
            lists = [call, *(self.makers[ref.name] for ref in refs_in(call.named["command_buffer"]))]
            self.busy.update(ref.name for one in lists for ref in refs_in(one.named["queues"]))
        elif call.function.startswith("clEnqueue"):
            self.busy.update(first)
        elif call.function == "clFinish" and not call.thread:
            self.busy -= set(first)

    def closing(self) -> list[Call]:
        """The calls that finish every command and give back every reference. They are applied."""
        calls: list[Call] = []

        def add(function: str, **given: Ref | str) -> None:
            calls.append(call_of(function, **given))
            self.apply(calls[-1])

        self.enter(0)
        for name in filter(self.has, sorted(self.pending)):
            add("clSetUserEventStatus", event=Ref(name), status="CL_COMPLETE")
        queues = [] if self.terminated else [name for name in sorted(self.busy) if self.has(name)]
        for function in ("clFlush", "clFinish") if queues[1:] else ("clFinish",):
            for name in queues:
                add(function, queue=Ref(name))
        for name, kind in reversed(self.kinds.items()):
            for _ in range(self.counts[name, 0]):
                if OBJECTS[kind].noun:
                    add(f"clRelease{OBJECTS[kind].noun}", **{kind: Ref(name)})
                elif kind == "svm" and not self.busy:
                    (context,) = refs_in(self.makers[name].args[0]) or [Ref("ctx")]
                    if self.has(context.name):
                        add("clSVMFree", context=context, svm=Ref(name))
        return calls
