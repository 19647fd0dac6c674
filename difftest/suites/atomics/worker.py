"""Runs atomic calls inside a worker."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import leave_checkpoint
from difftest.engine.pace import Pace
from difftest.engine.worker import Tested, run_recipe
from difftest.suites.atomics.emit import case_of, options_of, source_of
from difftest.suites.atomics.generate import Generator
from difftest.suites.atomics.recipe import AtomicTest, Call

GROUP_SIZES = (64, 256, 32, 96)  # by visit, since a driver may compile anew for each
LONG_SHARE = 0.2  # of the tests that a job has time for, once it has tried every call
ALONE_SHARE = 0.1  # of those, on every other visit, that get a kernel to themselves


class _Budget(NamedTuple):
    pace: Pace
    seconds: float
    most: int  # operations


class _Budgets:
    """For one launch, at the speed that this worker has measured."""

    def __init__(self) -> None:
        recording = Pace(1 << 16)
        self.short, self.long = _Budget(recording, 0.012, 1 << 18), _Budget(recording, 0.15, 1 << 20)
        self.looping = _Budget(Pace(1 << 16), 0.08, 1 << 23)


def run_calls(
    session: Session, calls: list[Call], seed: int, visit: int, deadline: float
) -> list[Tested[AtomicTest] | None]:
    """Tests each call once, and then any until the deadline. Gives each one's last test, with all that it checked."""
    generator, budgets = Generator(session.device, seed), session.state[_Budgets]
    last: dict[Call, Tested[AtomicTest]] = {}
    failed: set[str] = set()  # targets, whose other forms are left alone

    def launch(call: Call, draw: Callable[..., AtomicTest], budget: _Budget, fused: tuple[Call, ...]) -> None:
        if call.target in failed:
            return
        operations = min(budget.pace.affordable(budget.seconds), budget.most)
        test = replace(draw(call, _group_size(session, call, fused, visit), operations), fused=fused)
        tested = run_recipe(session, test, case_of(test))
        budget.pace.record(test.count * test.laps, tested.seconds, 0.1 + 2 * budget.seconds)
        budgets.looping.pace.record(test.count, tested.seconds, math.inf)  # looping is no slower than recording
        last[call] = tested._replace(checked=tested.checked + last.get(call, Tested(test)).checked)
        if tested.failure:
            failed.add(call.target)

    def try_call(call: Call, budget: _Budget, fused: tuple[Call, ...]) -> None:
        launch(call, generator.uncontended, budgets.short, fused)  # first, as it would fail under contention too
        if call.looped:
            launch(call, generator.looping, budgets.looping, fused)
        elif call.scope != "sub_group":  # which work-items share a sub-group is the driver's choice
            launch(call, generator.contended, budget, fused)

    together = tuple(calls) if len(calls) > 1 else ()
    for call in calls:
        try_call(call, budgets.short, together)
    while time.monotonic() < deadline and (sound := [call for call in calls if call.target not in failed]):
        call, (long, alone) = generator.pick(sound), generator.rng.random(2)
        budget = budgets.long if long < LONG_SHARE and not call.local else budgets.short
        try_call(call, budget, () if visit % 2 and alone < ALONE_SHARE else together)
    return [last.get(call) for call in calls]


def _group_size(session: Session, call: Call, fused: tuple[Call, ...], visit: int) -> int:
    device = session.device
    size = min(GROUP_SIZES[visit % len(GROUP_SIZES)], device.max_work_group_size, device.max_work_item_sizes[0])
    leave_checkpoint(AtomicTest(call, 1, size, 0, bytes(8), bytes(8), bytes(8), fused=fused))  # for a failed build
    return min(size, session.kernel(source_of(fused or (call,), size), options_of(call), "test").group_limit)
