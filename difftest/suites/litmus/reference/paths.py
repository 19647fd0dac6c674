"""The paths through one thread's branches. Values stay symbolic until the checker decides what each read sees."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from difftest.suites.litmus import program
from difftest.suites.litmus.program import Access, Assign, Barrier, Binary, Block, Expression, Fence, If, Test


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
    target: str = ""  # this and `beside` are those of its `Access`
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
class ThreadPath:
    events: tuple[Event, ...] = ()
    registers: dict[str, Expression] = field(default_factory=dict)  # each a constant or a symbol
    definitions: dict[str, Expression] = field(default_factory=dict)  # of the symbols that are not read
    guards: tuple[Expression, ...] = ()  # all are non-zero when the thread goes this way
    overruns: bool = False

    def then(self, *events: Event) -> ThreadPath:
        return replace(self, events=self.events + events)

    def symbolic(self, expression: Expression) -> Expression:
        if isinstance(expression, Binary):
            return Binary(expression.operator, self.symbolic(expression.left), self.symbolic(expression.right))
        return self.registers.get(expression, 0) if isinstance(expression, str) else expression


def thread_paths(test: Test, thread: int) -> Iterator[ThreadPath]:
    pending: list[tuple[ThreadPath, Block]] = [(ThreadPath(), test.threads[thread].body)]
    while pending:
        path, rest = pending.pop()
        if not rest:
            yield path
            continue
        match step := rest[0]:
            case If():
                condition = path.symbolic(step.condition)
                for guard, block in ((condition, step.then), (Binary("==", condition, 0), step.otherwise)):
                    if _may_hold(guard):
                        pending.append((replace(path, guards=(*path.guards, guard)), block + rest[1:]))
                continue
            case Access():
                following = _access(path, step, thread, test.locations[step.location].space)
            case Assign():
                following = [_assign(path, step, thread)]
            case Fence():
                following = [path.then(Event(thread, step.spaces, step.order, step.scope))]
            case Barrier():
                key = (step.label, sum(event.barrier is not None for event in path.events))
                entry = Event(thread, step.spaces, "release", "work_group", barrier=key)
                following = [path.then(entry, replace(entry, order="acquire"))]
            case _:
                following = [replace(path, overruns=True)]
        pending += [(each, rest[1:]) for each in following]


def _may_hold(guard: Expression) -> bool:
    return any(isinstance(leaf, str) for leaf in program.leaves(guard)) or bool(program.evaluate(guard, {}))


def _assign(path: ThreadPath, step: Assign, thread: int) -> ThreadPath:
    value = path.symbolic(step.value)
    if isinstance(value, Binary):
        symbol = f"{thread}={len(path.definitions)}"
        path, value = replace(path, definitions=path.definitions | {symbol: value}), symbol
    return replace(path, registers=path.registers | {step.target: value})


def _access(path: ThreadPath, step: Access, thread: int, space: int) -> list[ThreadPath]:
    old, value = f"{thread}@{len(path.events)}", path.symbolic(step.value)
    event = Event(thread, space, step.order, step.scope, step.location, old, target=step.target, beside=step.beside)

    def after(event: Event, *guards: Expression, succeeded: int = 0) -> ThreadPath:
        registers: dict[str, Expression] = {**path.registers, step.target: old, step.succeeded: succeeded}
        return replace(path.then(event), registers=registers, guards=path.guards + guards)

    if step.compares:
        expected = path.symbolic(step.expected)
        differs = 1 if step.operation.endswith("weak") else Binary("!=", old, expected)
        success = after(replace(event, written=value), Binary("==", old, expected), succeeded=1)
        return [success, after(replace(event, order=step.failure_order), differs)]
    if step.operation in program.FETCHES:
        value = Binary(program.FETCHES[step.operation], old, value)
    if step.operation != "load":
        event = replace(event, written=value, read=old if step.is_update else "")
    return [after(event)]
