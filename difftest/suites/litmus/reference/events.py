"""The ways through one thread. Values stay symbolic until the checker decides which write each read sees."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from difftest.suites.litmus.program import (
    FETCHES,
    Access,
    Assign,
    Barrier,
    Binary,
    Block,
    Expression,
    Fence,
    If,
    Test,
    evaluate,
    leaves,
)


@dataclass(frozen=True)
class Event:
    """An access, or a fence if it has no location."""

    thread: int
    spaces: int
    order: str  # empty if it is not atomic
    scope: str
    location: str = ""
    read: str = ""  # the symbol for the value that it reads
    written: Expression | None = None
    barrier: tuple[str, int] | None = None  # for an entry or exit fence: the label, and how many came before
    target: str = ""
    beside: tuple[str, ...] = ()

    @property
    def writes(self) -> bool:
        return self.written is not None

    @property
    def releases(self) -> bool:
        return self.order in ("release", "acq_rel", "seq_cst") and (self.writes or not self.location)

    @property
    def acquires(self) -> bool:
        return self.order in ("acquire", "acq_rel", "seq_cst") and bool(self.read or not self.location)


@dataclass(frozen=True)
class Route:
    events: tuple[Event, ...] = ()
    registers: dict[str, Expression] = field(default_factory=dict)  # each a constant or a symbol
    definitions: dict[str, Expression] = field(default_factory=dict)  # of the symbols that are not read
    guards: tuple[Expression, ...] = ()  # all are non-zero when the thread goes this way
    overruns: bool = False

    def symbolic(self, expression: Expression) -> Expression:
        if isinstance(expression, Binary):
            return Binary(expression.operator, self.symbolic(expression.left), self.symbolic(expression.right))
        return self.registers.get(expression, 0) if isinstance(expression, str) else expression


def routes(test: Test, thread: int) -> Iterator[Route]:
    pending: list[tuple[Route, Block]] = [(Route(), test.threads[thread].body)]
    while pending:
        route, rest = pending.pop()
        if not rest:
            yield route
            continue
        match step := rest[0]:
            case If():
                condition = route.symbolic(step.condition)
                for guard, block in ((condition, step.then), (Binary("==", condition, 0), step.otherwise)):
                    if _may_hold(guard):
                        pending.append((replace(route, guards=(*route.guards, guard)), block + rest[1:]))
                continue
            case Access():
                following = _access(route, step, thread, test.locations[step.location].space)
            case Assign():
                following = [_assign(route, step, thread)]
            case Fence():
                following = [replace(route, events=(*route.events, Event(thread, step.spaces, step.order, step.scope)))]
            case Barrier():
                key = (step.label, sum(event.barrier is not None for event in route.events))
                fences = (
                    Event(thread, step.spaces, side, "work_group", barrier=key) for side in ("release", "acquire")
                )
                following = [replace(route, events=(*route.events, *fences))]
            case _:
                following = [replace(route, overruns=True)]
        pending += [(each, rest[1:]) for each in following]


def _may_hold(guard: Expression) -> bool:
    return any(isinstance(leaf, str) for leaf in leaves(guard)) or bool(evaluate(guard, {}))


def _assign(route: Route, step: Assign, thread: int) -> Route:
    value = route.symbolic(step.value)
    if isinstance(value, Binary):
        symbol = f"{thread}={len(route.definitions)}"
        route, value = replace(route, definitions=route.definitions | {symbol: value}), symbol
    return replace(route, registers=route.registers | {step.target: value})


def _access(route: Route, step: Access, thread: int, space: int) -> list[Route]:
    old, value = f"{thread}@{len(route.events)}", route.symbolic(step.value)
    event = Event(thread, space, step.order, step.scope, step.location, old, target=step.target, beside=step.beside)

    def after(event: Event, *guards: Expression, succeeded: int = 0) -> Route:
        registers: dict[str, Expression] = {**route.registers, step.target: old, step.succeeded: succeeded}
        return replace(route, events=(*route.events, event), registers=registers, guards=route.guards + guards)

    if step.compares:
        expected = route.symbolic(step.expected)
        differs = 1 if step.operation.endswith("weak") else Binary("!=", old, expected)
        success = after(replace(event, written=value), Binary("==", old, expected), succeeded=1)
        return [success, after(replace(event, order=step.failure_order), differs)]
    if step.operation in FETCHES:
        value = Binary(FETCHES[step.operation], old, value)
    if step.operation != "load":
        event = replace(event, written=value, read=old if step.is_update else "")
    return [after(event)]
