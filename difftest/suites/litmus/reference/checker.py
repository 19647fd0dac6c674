"""Enumerates every execution of a test, to find the outcomes that the memory model allows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product

from difftest.errors import UsageError
from difftest.suites.litmus.program import Expression, Outcome, Register, Test, Variable, evaluate, leaves
from difftest.suites.litmus.reference.axioms import EventGraph, Ranks, Sources
from difftest.suites.litmus.reference.paths import ThreadPath, thread_paths

MAX_STATEMENTS = 400
MAX_EVENTS = 64
MAX_PATHS = 512  # through all the threads together
MAX_CANDIDATES = 50_000  # they are counted before any is checked, so a refusal is quick

_SearchSpace = tuple[Sequence[ThreadPath], EventGraph, list[list[Ranks]]]
_Definitions = dict[Variable, Expression]
_Values = dict[Variable, int]


class TooLargeError(UsageError):
    def __str__(self) -> str:
        return f"the test is too large to enumerate: it has more than {self.args[0]}"


@dataclass(frozen=True)
class Model:
    allowed: frozenset[Outcome]
    tolerated: frozenset[Outcome]  # also holds what only the letter of the specification allows
    racy: bool
    undefined: str  # why any outcome at all may happen, or ""


def check(test: Test) -> Model:
    spaces = _search_spaces(test)
    # The specification's text and the formal model differ only on seq_cst and on unsequenced accesses.
    text_differs = any(getattr(s, "order", "") == "seq_cst" or getattr(s, "beside", ()) for s in test.statements())
    # A value that justifies itself could be anything, so only those that the test mentions are tried.
    guesses = sorted({0, 1, *(leaf for leaf in leaves(test.condition.proposition) if isinstance(leaf, int))})
    outcomes: tuple[set[Outcome], set[Outcome]] = (set(), set())
    racy, undefined, solutions = False, "", 0
    for chosen, formal, choices in spaces:
        graphs = [formal, EventGraph(test, formal.events, by_spec_text=True)] if text_differs else [formal]
        flaw = "it has barrier divergence" if formal.diverges() else ""
        flaw = "it indexes outside an array" if any(path.overruns for path in chosen) else flaw
        for parts in product(*choices):
            ranks = {at: rank for part in parts for at, rank in part.items()}
            sources, definitions = _data_flow(formal, chosen, ranks)
            found = set()
            for values in _solve(definitions, {}, guesses):
                if (solutions := solutions + 1) > 4 * MAX_CANDIDATES:
                    raise TooLargeError(f"{4 * MAX_CANDIDATES:,} ways for values to justify themselves")
                if values is not None and all(evaluate(guard, values) for path in chosen for guard in path.guards):
                    found.add(tuple(values[name] for name in test.observed))
            for graph, known in zip(graphs, outcomes, strict=False):
                if found and (graph.conflicts or flaw or not found <= known):
                    consistent, race = graph.judge(ranks, sources)
                    if consistent:
                        known |= found
                        racy |= bool(race) and not graph.by_spec_text
                        undefined = undefined or (f"it has a data race on {race}" if race else flaw)
    return Model(frozenset(outcomes[0]), frozenset(outcomes[0] | outcomes[1]), racy, undefined)


def _search_spaces(test: Test) -> list[_SearchSpace]:
    """For each choice of a path in every thread: the paths, their events, and each location's coherent ranks."""
    if sum(1 for _ in test.statements()) > MAX_STATEMENTS:
        raise TooLargeError(f"{MAX_STATEMENTS} statements")
    paths: list[list[ThreadPath]] = []
    for thread in range(len(test.threads)):
        paths.append(list(islice(thread_paths(test, thread), MAX_PATHS + 1)))
        if math.prod(map(len, paths)) > MAX_PATHS:
            raise TooLargeError(f"{MAX_PATHS} combinations of branches")
    if max(len(paths), sum(max(len(path.events) for path in options) for options in paths)) > MAX_EVENTS:
        raise TooLargeError(f"{MAX_EVENTS} threads, accesses or fences")
    spaces: list[_SearchSpace] = []
    left = MAX_CANDIDATES
    for chosen in product(*paths):
        graph = EventGraph(test, [event for path in chosen for event in path.events])
        choices, count = [], 1
        for location in test.locations:
            choices.append(list(islice(_coherent_ranks(graph, location), left // count + 1)))
            count *= len(choices[-1])
            if count > left:
                raise TooLargeError(f"{MAX_CANDIDATES:,} candidate executions")
        left -= count
        spaces.append((chosen, graph, choices))
    return spaces


def _coherent_ranks(graph: EventGraph, location: str) -> Iterator[Ranks]:
    """Each modification order of the location, with each choice of what its loads see, that respects program order."""
    accesses = [at for at, event in enumerate(graph.events) if event.location == location]
    earlier = {b: [a for a in accesses if graph.sequenced[b] >> a & 1] for b in accesses}
    writes = [at for at in accesses if graph.events[at].writes]
    loads = [at for at in accesses if at not in writes]

    def extend(ranks: dict[int, int]) -> Iterator[Ranks]:
        if len(ranks) < len(writes):
            for write in writes:
                if write not in ranks and all(at in ranks for at in earlier[write] if at in writes):
                    yield from extend(ranks | {write: 2 * len(ranks) + 2})
        elif len(ranks) < len(accesses):
            load = loads[len(ranks) - len(writes)]
            low = max((ranks[at] for at in earlier[load]), default=0) | 1
            high = min((ranks[at] for at in writes if load in earlier[at]), default=2 * len(writes) + 2)
            for rank in range(low, high, 2):
                yield from extend(ranks | {load: rank})
        else:
            yield ranks

    return extend({})


def _data_flow(graph: EventGraph, chosen: Sequence[ThreadPath], ranks: Ranks) -> tuple[Sources, _Definitions]:
    """The write that each read sees, and an expression for every symbol and variable."""
    events, test = graph.events, graph.test
    writes = {(events[at].location, rank): at for at, rank in ranks.items() if events[at].writes}

    def stored(location: str, write: int | None) -> Expression:
        return test.locations[location].initial if write is None else events[write].written or 0

    sources = {at: writes.get((events[at].location, (ranks[at] - 1) & ~1)) for at in ranks if events[at].read}
    definitions: _Definitions = {events[at].read: stored(events[at].location, write) for at, write in sources.items()}
    for path in chosen:
        definitions.update(path.definitions.items())
    last = {location: at for (location, _), at in sorted(writes.items())}
    for name in test.observed:
        if isinstance(name, Register):
            definitions[name] = chosen[name.thread].symbolic(name.name)
        else:
            definitions[name] = stored(name, last.get(name))
    return sources, definitions


def _solve(definitions: _Definitions, known: _Values, guesses: Sequence[int]) -> Iterator[_Values | None]:
    """Each assignment that satisfies the definitions, and None for each guess that fails, so that work is counted."""
    while True:
        waiting, before = {}, len(known)
        for name, expression in definitions.items():
            if name not in known:
                try:
                    known[name] = evaluate(expression, known)
                except KeyError as missing:
                    waiting[name] = missing.args[0]
        if not waiting:
            yield known
            return
        if len(known) == before:
            break
    name = next(iter(waiting))
    for _ in waiting:  # this many steps must end on a cycle
        name = waiting[name]
    for guess in guesses:
        for values in _solve(definitions, known | {name: guess}, guesses):
            yield values if values is not None and evaluate(definitions[name], values) == guess else None
