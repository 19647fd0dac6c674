"""Enumerates every execution of a test, to find the outcomes that the memory model allows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product

from difftest.errors import UsageError
from difftest.suites.litmus.program import Expression, Outcome, Test, evaluate, leaves
from difftest.suites.litmus.reference.axioms import Graph, Ranks
from difftest.suites.litmus.reference.events import Route, routes

MAX_STATEMENTS = 400
MAX_EVENTS = 64
MAX_ROUTES = 512  # through all the threads together
MAX_CANDIDATES = 50_000  # they are counted before any is checked, so a refusal is quick


class TooLargeError(UsageError):
    def __init__(self, excess: str) -> None:
        super().__init__(excess)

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
    two_readings = any(
        getattr(step, "order", "") == "seq_cst" or getattr(step, "beside", ()) for step in test.statements()
    )
    # A value that justifies itself could be anything, so only those that the test mentions are tried.
    guesses = sorted({0, 1, *(leaf for leaf in leaves(test.condition.proposition) if isinstance(leaf, int))})
    outcomes: tuple[set[Outcome], set[Outcome]] = (set(), set())
    racy, undefined, solutions = False, "", 0
    for chosen, formal, choices in spaces:
        graphs = [formal, Graph(test, formal.events, literal=True)] if two_readings else [formal]
        flaw = "it has barrier divergence" if formal.diverges() else ""
        flaw = "it indexes outside an array" if any(route.overruns for route in chosen) else flaw
        for parts in product(*choices):
            ranks = {at: rank for part in parts for at, rank in part.items()}
            sources, definitions = _data_flow(formal, chosen, ranks)
            found = set()
            for values in _solve(definitions, {}, guesses):
                if (solutions := solutions + 1) > 4 * MAX_CANDIDATES:
                    raise TooLargeError(f"{4 * MAX_CANDIDATES:,} ways for values to justify themselves")
                if values is not None and all(evaluate(guard, values) for route in chosen for guard in route.guards):
                    found.add(tuple(values[name] for name in test.observed))
            for graph, known in zip(graphs, outcomes, strict=False):
                if found and (graph.conflicts or flaw or not found <= known):
                    consistent, race = graph.judge(ranks, sources)
                    if consistent:
                        known |= found
                        racy |= bool(race) and not graph.literal
                        undefined = undefined or (f"it has a data race on {race}" if race else flaw)
    return Model(frozenset(outcomes[0]), frozenset(outcomes[0] | outcomes[1]), racy, undefined)


def _search_spaces(test: Test) -> list[tuple[Sequence[Route], Graph, list[list[Ranks]]]]:
    """For each way through the threads, the coherent choices for each location."""
    if sum(1 for _ in test.statements()) > MAX_STATEMENTS:
        raise TooLargeError(f"{MAX_STATEMENTS} statements")
    ways: list[list[Route]] = []
    for thread in range(len(test.threads)):
        ways.append(list(islice(routes(test, thread), MAX_ROUTES + 1)))
        if math.prod(map(len, ways)) > MAX_ROUTES:
            raise TooLargeError(f"{MAX_ROUTES} combinations of branches")
    if max(len(ways), sum(max(len(route.events) for route in way) for way in ways)) > MAX_EVENTS:
        raise TooLargeError(f"{MAX_EVENTS} threads, accesses or fences")
    spaces: list[tuple[Sequence[Route], Graph, list[list[Ranks]]]] = []
    left = MAX_CANDIDATES
    for chosen in product(*ways):
        graph = Graph(test, [event for route in chosen for event in route.events])
        choices, count = [], 1
        for location in test.locations:
            choices.append(list(islice(_coherent_ranks(graph, location), left // count + 1)))
            count *= len(choices[-1])
            if count > left:
                raise TooLargeError(f"{MAX_CANDIDATES:,} candidate executions")
        left -= count
        spaces.append((chosen, graph, choices))
    return spaces


def _coherent_ranks(graph: Graph, location: str) -> Iterator[Ranks]:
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


def _data_flow(
    graph: Graph, chosen: Sequence[Route], ranks: Ranks
) -> tuple[dict[int, int | None], dict[str, Expression]]:
    """The write that each read sees (None for the initial value), and an expression for every symbol and variable."""
    events, test = graph.events, graph.test
    writes = {(events[at].location, rank): at for at, rank in ranks.items() if events[at].writes}

    def stored(location: str, write: int | None) -> Expression:
        return test.locations[location].initial if write is None else events[write].written or 0

    sources = {at: writes.get((events[at].location, (ranks[at] - 1) & ~1)) for at in ranks if events[at].read}
    definitions = {events[at].read: stored(events[at].location, write) for at, write in sources.items()}
    for route in chosen:
        definitions |= route.definitions
    last = {location: at for (location, _), at in sorted(writes.items())}
    for name in test.observed:
        thread, _, register = name.rpartition(":")
        definitions[name] = chosen[int(thread)].symbolic(register) if thread else stored(name, last.get(name))
    return sources, definitions


def _solve(
    definitions: Mapping[str, Expression], known: dict[str, int], guesses: Sequence[int]
) -> Iterator[dict[str, int] | None]:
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
