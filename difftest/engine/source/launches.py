"""Passes that make a Case's launch and buffers smaller, and their values simpler."""

from collections.abc import Iterator

from msgspec.structs import replace

from difftest.model.case import Buffer, Case
from difftest.model.commands import Argument, BufferArg, Launch, LocalArg, ValueArg
from difftest.model.data import repeated
from difftest.model.types import SCALARS

ONE_BY_ONE = 16  # elements up to which each is simplified on its own


def launch_of(case: Case) -> Launch | None:
    return next((command for command in case.commands if isinstance(command, Launch)), None)


def with_launch(case: Case, launch: Launch) -> Case:
    """Buffers that it does not use go too."""
    used = {argument.buffer for argument in launch.args if isinstance(argument, BufferArg)}
    used |= {buffer.parent for buffer in case.buffers if buffer.name in used}
    return replace(case, commands=(launch,), buffers=tuple(one for one in case.buffers if one.name in used))


def first_group(case: Case) -> Iterator[Case]:
    """The launch cut to its first work-group, if it has others."""
    if (launch := launch_of(case)) and launch.local_size and launch.local_size != launch.global_size:
        yield with_launch(case, replace(launch, global_size=launch.local_size))


def fewer_work_items(case: Case) -> Iterator[Case]:
    if launch := launch_of(case):
        local = launch.local_size or launch.global_size
        groups = [-(-size // extent) for size, extent in zip(launch.global_size, local, strict=True)]
        shapes = [([1] * len(local), [1] * len(local)), (list(local), [1] * len(local))]
        for axis in reversed(range(len(local))):
            shapes += [(list(local), _with(groups, axis, count)) for count in _smaller(groups[axis])]
            shapes += [(_with(list(local), axis, size), groups) for size in _smaller(local[axis])]
        yield with_launch(case, replace(launch, offset=None, repeat=1))
        for sizes, counts in shapes:
            while len(sizes) > 1 and sizes[-1] == counts[-1] == 1 and not launch.offset:
                sizes, counts = sizes[:-1], counts[:-1]
            total = tuple(size * count for size, count in zip(sizes, counts, strict=True))
            yield with_launch(case, replace(launch, global_size=total, local_size=launch.local_size and tuple(sizes)))


def shorter_buffers(case: Case) -> Iterator[Case]:
    for at, buffer in enumerate(case.buffers):
        if not (buffer.image or buffer.parent or any(one.parent == buffer.name for one in case.buffers)):
            unit = SCALARS[buffer.type].size
            for count in _shorter(buffer.size // unit):
                yield _with_buffer(case, at, replace(buffer, size=count * unit, data=buffer.data[: count * unit]))
    if launch := launch_of(case):
        for at, argument in enumerate(launch.args):
            for size in _shorter(argument.size) if isinstance(argument, LocalArg) else ():
                yield _with_argument(case, launch, at, LocalArg(size))


def simpler_values(case: Case) -> Iterator[Case]:
    for at, buffer in enumerate(case.buffers):
        yield from (_with_buffer(case, at, replace(buffer, data=data)) for data in _simpler(buffer.type, buffer.data))
    if launch := launch_of(case):
        for at, argument in enumerate(launch.args):
            if isinstance(argument, ValueArg):
                whole = (repeated(data, len(argument.data)) for data in _simpler(argument.type, argument.data))
                yield from (_with_argument(case, launch, at, replace(argument, data=data)) for data in whole)


def _simpler(type_name: str, data: bytes) -> Iterator[bytes]:
    """Simpler contents. One that is shorter than its buffer or argument repeats to fill it."""
    scalar = SCALARS[type_name]
    if len(data) % scalar.size:
        return
    yield from (scalar.pack(scalar.encode(number)) for number in (0, 1))
    yield scalar.pack(*(scalar.encode(number) for number in range(1, min(len(data) // scalar.size, 64) + 1)))
    yield from (data[: count * scalar.size] for count in _shorter(len(data) // scalar.size))
    for start in range(0, len(data), scalar.size) if len(data) <= ONE_BY_ONE * scalar.size else ():
        yield data[:start] + bytes(scalar.size) + data[start + scalar.size :]


def _smaller(count: int) -> list[int]:
    return sorted({one for one in (1, 2, count // 2, count - 1) if 0 < one < count})


def _shorter(count: int) -> list[int]:
    """Few, as each costs a run."""
    return [length for length in (1, 4, 16, 64, 256, 4096, 1 << 16, 1 << 20, count // 2) if 0 < length < count]


def _with(items: list[int], at: int, item: int) -> list[int]:
    return [*items[:at], item, *items[at + 1 :]]


def _with_buffer(case: Case, at: int, buffer: Buffer) -> Case:
    return replace(case, buffers=(*case.buffers[:at], buffer, *case.buffers[at + 1 :]))


def _with_argument(case: Case, launch: Launch, at: int, argument: Argument) -> Case:
    return with_launch(case, replace(launch, args=(*launch.args[:at], argument, *launch.args[at + 1 :])))
