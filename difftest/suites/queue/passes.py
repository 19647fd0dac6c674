"""Smaller Scripts, in order of payoff. Each is valid if the original is."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from difftest.engine.reduce import Pass, Sweep, runs_of
from difftest.model import commands
from difftest.model.case import GUARD_BYTES, Buffer, Queue
from difftest.model.commands import Command, Launch, ValueArg
from difftest.model.types import UINT
from difftest.suites.queue.recipe import Script, Step, noise, uses, value_of

MAX_LENGTH = 20_000  # commands that a chain may grow to


def _less(count: int, unit: int = 1) -> list[int]:
    """Smaller multiples of `unit`, the boldest first."""
    units = count // unit
    return [unit * fewer for fewer in sorted({1, 2, units // 16, units // 2, units * 3 // 4}) if 0 < fewer < units]


def _with_step(script: Script, index: int, *steps: Step) -> Script:
    return replace(script, steps=(*script.steps[:index], *steps, *script.steps[index + 1 :]))


def _each_command(variants: Callable[[Command], Iterator[dict[str, Any]]]) -> Pass[Script]:
    return Sweep(
        lambda script: (
            _with_step(script, index, replace(step, command=replace(step.command, **change)))
            for index, step in enumerate(script.steps)
            for change in variants(step.command)
        )
    )


def plain_form(script: Script) -> Iterator[Script]:
    yield replace(script, form="")


def without_chains(script: Script) -> Iterator[Script]:
    once = tuple(replace(step, command=replace(step.command, repeat=1)) for step in script.steps)
    yield replace(script, steps=once, rounds=1)
    if script.rounds > 1:
        yield replace(script, steps=once, rounds=2)
        looped = (replace(step.command, repeat=script.rounds) for step in script.steps)
        yield replace(script, steps=tuple(Step(each) for each in looped if isinstance(each, Launch)) or once, rounds=1)


def fewer_steps(script: Script) -> Iterator[Script]:
    steps = script.steps
    yield from (replace(script, steps=(step,)) for step in steps)
    for size in sorted({len(steps) // 2, len(steps) // 4, 1} - {0, len(steps)}, reverse=True):
        yield from (replace(script, steps=others) for _, others in runs_of(steps, size))


def on_one_queue(script: Script) -> Script:
    steps = tuple(replace(step, command=replace(step.command, queue=0), join="event") for step in script.steps)
    return replace(script, steps=steps, queues=(Queue(),))


def plainer_queues(script: Script) -> Iterator[Script]:
    yield on_one_queue(script)
    for gone in range(1, len(script.queues)):
        numbers = [*range(gone), 0, *range(gone, len(script.queues))]
        steps = (
            replace(step, command=replace(step.command, queue=numbers[step.command.queue])) for step in script.steps
        )
        yield replace(script, steps=tuple(steps), queues=script.queues[:gone] + script.queues[gone + 1 :])
    for index in range(len(script.queues)):
        yield replace(script, queues=(*script.queues[:index], Queue(), *script.queues[index + 1 :]))
    for index, step in enumerate(script.steps):
        yield _with_step(script, index, replace(step, hold=0))
        yield _with_step(script, index, replace(step, join="event"))


def fewer_rounds(script: Script) -> Iterator[Script]:
    return (replace(script, rounds=rounds) for rounds in _less(script.rounds))


def _fewer_repeats(command: Command) -> Iterator[dict[str, Any]]:
    return ({"repeat": repeat} for repeat in _less(command.repeat))


def _less_data(command: Command) -> Iterator[dict[str, Any]]:
    match command:
        case Launch():
            yield from _smaller_launch(command)
        case commands.Fill():
            yield from ({"size": size} for size in _less(command.size, len(command.pattern)))
            yield {"offset": 0}
        case commands.Copy() | commands.Map():
            yield from ({"size": size} for size in _less(command.size))
            for field in ("source_offset", "target_offset") if command.source != command.target else ():
                yield from ({field: offset} for offset in (0, *_less(getattr(command, field))))
            if command.source == command.target:
                yield {"source_offset": 0, "target_offset": command.size}
        case commands.FillImage() | commands.CopyImage() | commands.MapImage():
            yield from _smaller_regions(command.region)
        case commands.CopyRect():
            region = command.region
            yield from _smaller_regions(region)
            for field in ("source_rect", "target_rect") if command.source != command.target else ():
                yield {field: commands.Rectangle((0, 0, 0), region[0], region[0] * region[1])}
                yield {field: replace(getattr(command, field), origin=(0, 0, 0))}


def _smaller_regions(region: tuple[int, int, int]) -> Iterator[dict[str, Any]]:
    for axis, extent in enumerate(region):
        yield from ({"region": (*region[:axis], less, *region[axis + 1 :])} for less in _less(extent))


def _smaller_launch(launch: Launch) -> Iterator[dict[str, Any]]:
    yield {"global_size": (1,), "local_size": (1,), "offset": None}
    yield {"offset": None}
    size = launch.global_size
    for axis, (extent, unit) in enumerate(zip(size, launch.local_size or (1,), strict=True)):
        yield from ({"global_size": (*size[:axis], less, *size[axis + 1 :])} for less in _less(extent, unit))
    for value in _less(value_of(launch))[: None if launch.kernel == "add" else 2]:
        yield {"args": (ValueArg("uint", UINT.pack(value)), *launch.args[1:])}


def smaller_buffers(script: Script) -> Iterator[Script]:
    """All cut to what is used, with a guard."""
    ends: dict[str, int] = {}
    for use in (use for step in script.steps for use in uses(step.command)):
        ends[use.buffer] = max(ends.get(use.buffer, 0), use.end)
    kept: list[Buffer] = []
    for buffer in reversed(script.buffers):
        if buffer.name in ends:
            size = buffer.size if buffer.image else min(buffer.size, -(-ends[buffer.name] // 4) * 4 + GUARD_BYTES)
            kept.insert(0, replace(buffer, size=size, data=buffer.data[:size]))
            if buffer.parent:
                ends[buffer.parent] = max(ends.get(buffer.parent, 0), buffer.origin + size)
    yield replace(script, buffers=tuple(kept))


def least_data(script: Script) -> Iterator[Script]:
    """Everything at once, which makes each later trial quick."""
    while smaller := next((one for one in _each_command(_less_data)(script) if one != script), None):
        script = smaller
    return smaller_buffers(script)


def plainer_buffers(script: Script) -> Iterator[Script]:
    def changed(buffer: Buffer, **change: Any) -> Script:
        buffers = tuple(replace(other, **change) if other is buffer else other for other in script.buffers)
        return replace(script, buffers=buffers)

    yield replace(script, buffers=tuple(replace(buffer, access="read_write") for buffer in script.buffers))
    for index, buffer in enumerate(script.buffers):
        if buffer.parent:
            yield changed(buffer, parent=None, origin=0, data=noise(1000 + index))
        elif not buffer.on_host:
            yield changed(buffer, memory="device")
        if len(buffer.data) > 4:
            yield changed(buffer, data=UINT.pack(index + 1))


def fewer_kernels(script: Script) -> Iterator[Script]:
    yield replace(script, every_kernel=False)


def longer(script: Script) -> Iterator[Script]:
    for factor in (2, 4, 16):
        if factor * script.length <= MAX_LENGTH and script.launches:
            steps = tuple(
                replace(step, command=replace(step.command, repeat=factor * step.command.repeat))
                if isinstance(step.command, Launch)
                else step
                for step in script.steps
            )
            yield replace(script, rounds=factor * script.rounds) if script.rounds > 1 else replace(script, steps=steps)


# These need no new compilation, and are enough to tell one bug from another.
STRUCTURE: tuple[Pass[Script], ...] = (plain_form, without_chains, Sweep(fewer_steps), Sweep(plainer_queues))
ALL: tuple[Pass[Script], ...] = (
    *STRUCTURE,
    least_data,
    _each_command(_less_data),
    smaller_buffers,
    fewer_rounds,
    _each_command(_fewer_repeats),
    Sweep(plainer_buffers),
    fewer_kernels,
)
