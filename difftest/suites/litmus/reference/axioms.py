"""The rules of the OpenCL memory model, applied to one candidate execution.

A relation is a list that holds, for each event, the bit set of the events that come before it. An execution is a rank
for each access: the p-th write in its location's modification order has 2p, and a load of that write has 2p + 1, where
p is 0 for the initial value. Coherence then only says that ranks never fall along happens-before.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations, product

from difftest.spec.atomics import SCOPES
from difftest.suites.litmus.program import GLOBAL, LOCAL, Test
from difftest.suites.litmus.reference.paths import Event

Relation = list[int]
Ranks = Mapping[int, int]
Sources = Mapping[int, int | None]  # the write that each read sees, or None for the initial value


class EventGraph:
    """The events of one path through each thread. `by_spec_text` follows the text where the formal model differs."""

    def __init__(self, test: Test, events: Sequence[Event], *, by_spec_text: bool = False) -> None:
        self.test, self.events, self.by_spec_text = test, events, by_spec_text
        self.one_launch = len({thread.launch for thread in test.threads}) == 1
        self.sequenced = [0] * len(events)
        for (a, earlier), (b, later) in combinations(enumerate(events), 2):
            if earlier.thread == later.thread and (by_spec_text or earlier.target not in later.beside):
                self.sequenced[b] |= 1 << a
        accesses = [at for at, event in enumerate(events) if event.location]
        self.same_location = [(a, b) for a, b in permutations(accesses, 2) if events[a].location == events[b].location]
        self.conflicts = [(a, b) for a, b in self.same_location if a < b and self._conflict(events[a], events[b])]
        fences = [at for at, event in enumerate(events) if not event.location]
        near = {at: [fence for fence in fences if events[fence].spaces & events[at].spaces] for at in accesses}
        # Each access, with the fences for its address space that are sequenced before it, or after it.
        self.with_fences_before = {a: [a, *(f for f in near[a] if self.sequenced[a] >> f & 1)] for a in accesses}
        self.with_fences_after = {a: [a, *(f for f in near[a] if self.sequenced[f] >> a & 1)] for a in accesses}
        self.seq_cst = [at for at, event in enumerate(events) if event.order == "seq_cst"]
        self.barriers = [
            (a, b)
            for a, b in permutations(fences, 2)
            if events[a].barrier and events[a].barrier == events[b].barrier
            if events[a].releases and events[b].acquires and self.inclusive(events[a], events[b])
        ]

    def inclusive(self, a: Event, b: Event) -> bool:
        """Whether the scopes are inclusive. They must be equal, as before OpenCL 3.1, which is safe for all."""
        first, second = self.test.threads[a.thread], self.test.threads[b.thread]
        together = first.home == second.home
        widest = "device" if self.one_launch else "all_svm_devices"
        if together and a.spaces & b.spaces == LOCAL:
            widest = "work_group"
        scope, other = (min(event.scope, widest, key=list(SCOPES).index) for event in (a, b))
        covered = {"work_group": together, "device": first.launch == second.launch, "all_svm_devices": True}
        return scope == other and covered.get(scope, a.thread == b.thread)

    def _conflict(self, a: Event, b: Event) -> bool:
        return a.thread != b.thread and (a.writes or b.writes) and not (a.order and b.order and self.inclusive(a, b))

    def judge(self, ranks: Ranks, sources: Sources) -> tuple[bool, str]:
        """Whether the execution is consistent, and if so, a location with a data race or "" for none."""
        edges = [*self.barriers, *self._synchronizations(ranks, sources)]
        relations = [self._happens_before(space, edges) for space in (GLOBAL, LOCAL)]
        before = [one | other for one, other in zip(*relations, strict=True)]
        consistent = (
            not _has_loop(before)
            and not any(before[b] >> a & 1 and ranks[a] > ranks[b] for a, b in self.same_location)
            and all(self._is_visible(write, read, before) for read, write in sources.items())
            and self._has_total_order(ranks, sources, before)
        )
        races = (a for a, b in self.conflicts if not (before[a] >> b & 1 or before[b] >> a & 1))
        return consistent, next((self.events[a].location for a in races), "") if consistent else ""

    def _synchronizations(self, ranks: Ranks, sources: Sources) -> Iterator[tuple[int, int]]:
        events = self.events
        for read, source in sources.items():
            acquirers = [at for at in self.with_fences_after[read] if events[at].acquires]
            if source is None or not events[read].order or not acquirers:
                continue
            writes = [at for at in ranks if events[at].writes and events[at].location == events[read].location]
            storing_threads: set[int] = set()  # a release sequence goes on through updates and its own thread's stores
            for head in sorted((at for at in writes if ranks[at] <= ranks[source]), key=lambda at: -ranks[at]):
                if events[head].order and storing_threads <= {events[head].thread}:
                    for a, b in product(self.with_fences_before[head], acquirers):
                        first, second = events[a], events[b]
                        if first.releases and first.thread != second.thread and self.inclusive(first, second):
                            yield a, b
                if not events[head].read:
                    storing_threads.add(events[head].thread)

    def _happens_before(self, space: int, edges: list[tuple[int, int]]) -> Relation:
        members = sum(1 << at for at, event in enumerate(self.events) if event.spaces & space)
        before = list(self.sequenced)
        for a, b in edges:
            before[b] |= 1 << a
        return _closure([earlier & members if members >> at & 1 else 0 for at, earlier in enumerate(before)])

    def _is_visible(self, write: int | None, read: int, before: Relation) -> bool:
        event = self.events[read]
        if write is None or event.order or self.test.locations[event.location].unqualified:
            return True
        return bool(before[read] >> write & 1)

    def _has_total_order(self, ranks: Ranks, sources: Sources, before: Relation) -> bool:
        """Whether the seq_cst operations with inclusive scopes can be put in one order."""
        if len(self.seq_cst) < 2:
            return True
        events = self.events
        pairs = [(a, b) for a, b in permutations(self.seq_cst, 2) if before[b] >> a & 1]
        for early, late in self.same_location:
            if events[late].writes and ranks[early] < ranks[late] and events[early].order and events[late].order:
                source = sources.get(early)
                saw_weak_write = source is not None and events[source].order != "seq_cst"
                for a, b in product(self.with_fences_before[early], self.with_fences_after[late]):
                    fences = (a != early) + (b != late)
                    # The text orders less: it lets a load see a stale weak write, and has no rule for a store and
                    # a single fence.
                    text_omits = fences == 1 if events[early].writes else saw_weak_write and not fences
                    if not (self.by_spec_text and text_omits):
                        pairs.append((a, b))
        order = [0] * len(events)
        for a, b in pairs:
            if events[a].order == events[b].order == "seq_cst" and self.inclusive(events[a], events[b]):
                order[b] |= 1 << a
        return not _has_loop(_closure(order))

    def diverges(self) -> bool:
        """Whether two threads of a work-group meet different barriers."""
        met: list[list[object]] = [[] for _ in self.test.threads]
        for event in self.events:
            if event.barrier:
                met[event.thread].append((event.barrier, event.spaces))
        pairs = combinations(enumerate(self.test.threads), 2)
        return any(first.home == second.home and met[a] != met[b] for (a, first), (b, second) in pairs)


def _closure(before: Relation) -> Relation:
    for middle in range(len(before)):
        if earlier := before[middle]:
            before = [each | earlier if each >> middle & 1 else each for each in before]
    return before


def _has_loop(before: Relation) -> bool:
    return any(earlier >> at & 1 for at, earlier in enumerate(before))
