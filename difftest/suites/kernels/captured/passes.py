"""Makes a failing launch smaller: fewer work-groups, shorter buffers, and less of the application's data."""

from collections.abc import Iterator

from msgspec.structs import replace

from difftest.engine.reduce import Pass, Sweep
from difftest.model.case import POISON, Case
from difftest.suites.kernels.captured.vary import with_data
from difftest.suites.kernels.case_example import launch_of

GRAIN = 128  # bytes, which is the size of the largest vector
PATTERNS = (b"\0", POISON, b"\1")


def _fewer_groups(best: Case) -> Iterator[Case]:
    launch = launch_of(best)
    group = (launch.local_size or (1, 1, 1))[: len(launch.global_size)]
    yield replace(best, commands=(replace(launch, global_size=group),))
    for axis, (size, step) in enumerate(zip(launch.global_size, group, strict=True)):
        count = size // step
        for fewer in (one for one in (1, count // 2, count * 3 // 4) if 0 < one < count):
            sizes = (*launch.global_size[:axis], fewer * step, *launch.global_size[axis + 1 :])
            yield replace(best, commands=(replace(launch, global_size=sizes),))


def _plain_data(best: Case) -> Iterator[Case]:
    for buffer in best.buffers:
        for pattern in (*PATTERNS, buffer.data[:4], buffer.data[:GRAIN]):
            if len(pattern) < len(buffer.data):
                yield with_data(best, {buffer.name: pattern})


def _shorter_buffers(best: Case) -> Iterator[Case]:
    """The shortest first. The host refuses those that are too short, before the device sees them."""
    parents = {buffer.parent for buffer in best.buffers}
    for buffer in (one for one in best.buffers if not one.image and one.name not in parents):
        for size in (GRAIN << power for power in range(((buffer.size - 1) // GRAIN).bit_length())):
            shorter = replace(buffer, size=size, data=buffer.data[:size])
            yield replace(best, buffers=tuple(shorter if one is buffer else one for one in best.buffers))


SIZES: tuple[Pass[Case], ...] = (_fewer_groups, Sweep(_shorter_buffers))
PASSES: tuple[Pass[Case], ...] = (*SIZES, Sweep(_plain_data))
