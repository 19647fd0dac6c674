"""Draws and runs Scripts inside a worker, until one fails."""

import functools
import itertools
import math
import time
from collections.abc import Iterator

from msgspec.structs import replace

from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import leave_checkpoint
from difftest.engine.pace import Pace
from difftest.engine.worker import Tested, run_recipe
from difftest.inputs.draw import examples
from difftest.suites.queue import generate
from difftest.suites.queue.emit import case_of, source_of
from difftest.suites.queue.recipe import KERNELS, Script, operation_of, uses
from difftest.suites.queue.targets import ACCUMULATE, SHAPES

# What a trial may spend on computing, and on the fixed cost of its commands.
ELEMENT_SECONDS, COMMAND_SECONDS = 0.2, 2.0
MAX_ELEMENTS = 1 << 26  # for a drawn Script, so that the host's model keeps up with a GPU
BATCH, CHAIN_BATCH = 20, 4


class _Speed:
    """What this worker has learnt of the device's speed."""

    def __init__(self) -> None:
        self.commands, self.elements = Pace(1 << 11), Pace(1 << 16)
        self.warm_up_counts = [1 << 8, 1 << 10, 1 << 14, 1 << 18]  # those still to run

    def record(self, script: Script, seconds: float) -> None:
        self.commands.record(script.length, seconds, COMMAND_SECONDS + ELEMENT_SECONDS)
        computing = max(seconds - script.length / self.commands.per_second, seconds / 4)
        self.elements.record(script.elements, computing, 4 * ELEMENT_SECONDS)


_recurring_case_of = functools.lru_cache(4)(case_of)


def run_scripts(session: Session, target: str, seed: int, seconds: float, avoid: frozenset[str]) -> Tested[Script]:
    """Gives the last Script, with the results checked in all. `avoid` names the operations that are known to fail."""
    shape, deadline, checked = target.removeprefix("queue/"), time.monotonic() + seconds, 0
    for script, is_warm_up in _scripts(session, shape, seed):
        steps = tuple(step for step in script.steps if operation_of(step.command, script) not in avoid)
        script = replace(script, steps=steps) if any(uses(step.command) for step in steps) else script
        session.kernel_in.cache_clear()  # as in a replay
        tested = run_recipe(session, script, (_recurring_case_of if shape == ACCUMULATE else case_of)(script))
        if not script.form:  # whose time goes on other things than commands
            session.state[_Speed].record(script, tested.seconds)
        checked += tested.checked
        if tested.failure or (time.monotonic() > deadline and not is_warm_up):
            break
    return tested._replace(checked=checked)


def _scripts(session: Session, shape: str, seed: int) -> Iterator[tuple[Script, bool]]:
    """Each comes with whether it only times the device."""
    device, speed = session.device, session.state[_Speed]
    leave_checkpoint(generate.additions(1, 1, 1))  # for a failure of the build
    largest = min(session.kernel(source_of(KERNELS), "", name).group_limit for name in KERNELS)
    widest = min(largest, device.max_work_item_sizes[0])
    fitting = [
        size
        for size in generate.GROUP_SIZES
        if math.prod(size) <= largest and all(map(int.__le__, size, device.max_work_item_sizes, strict=False))
    ]
    usual = min(widest, generate.MIN_WORDS)
    while speed.warm_up_counts and (count := speed.warm_up_counts.pop(0)) <= speed.elements.affordable(ELEMENT_SECONDS):
        yield generate.additions(count, count // usual, usual), True
    for batch in itertools.count():
        affordable = (speed.commands.affordable(COMMAND_SECONDS), speed.elements.affordable(ELEMENT_SECONDS))
        budget = generate.TrialBudget(*affordable, group_sizes=((usual,), fitting[seed % len(fitting)]))
        if shape == ACCUMULATE:
            yield generate.accumulate(device, budget, min(widest, 256), set_arguments_once=batch % 2 == 1), False
            continue
        strategy = generate.scripts(SHAPES[shape], device, budget._replace(elements=min(budget.elements, MAX_ELEMENTS)))
        for script in examples(strategy, seed << 20 | batch, CHAIN_BATCH if SHAPES[shape].chain else BATCH):
            yield script, False
