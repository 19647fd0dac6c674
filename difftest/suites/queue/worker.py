"""Draws and runs Scripts inside a worker, until one fails."""

import functools
import itertools
import math
import time
from collections.abc import Iterator

from msgspec.structs import replace

from difftest.device.worker.executor import execute
from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import leave_breadcrumb
from difftest.engine.pace import Pace
from difftest.inputs.draw import examples
from difftest.model.case import Case
from difftest.reference.judge import judge
from difftest.suites.intermittent import Outcome, forget_kernels
from difftest.suites.queue import generate
from difftest.suites.queue.emit import case_of, source_of
from difftest.suites.queue.recipe import KERNELS, Script, operation_of, uses
from difftest.suites.queue.targets import ACCUMULATE, SHAPES

# What a trial may spend on computing, and on the fixed cost of its commands.
ELEMENT_SECONDS, COMMAND_SECONDS = 0.2, 2.0
MAX_ELEMENTS = 1 << 26  # for a drawn Script, so that the host's model keeps up with a GPU
BATCH, CHAIN_BATCH = 20, 4

_commands, _elements = Pace(1 << 11), Pace(1 << 16)
_warm_up_counts = [1 << 8, 1 << 10, 1 << 14, 1 << 18]  # those still to run in this worker
_recurring_case_of = functools.lru_cache(4)(case_of)


def probe(session: Session, shape: str, seed: int, seconds: float, avoid: frozenset[str]) -> Outcome[Script]:
    """`avoid` names the operations that are known to fail. Each Script is left as the breadcrumb."""
    deadline, checked = time.monotonic() + seconds, 0
    for script, is_warm_up in _scripts(session, shape, seed):
        steps = tuple(step for step in script.steps if operation_of(step.command, script) not in avoid)
        script = replace(script, steps=steps) if any(uses(step.command) for step in steps) else script
        outcome = _run(session, script, (_recurring_case_of if shape == ACCUMULATE else case_of)(script))
        checked += outcome.checked
        if outcome.failure or (time.monotonic() > deadline and not is_warm_up):
            break
    return outcome._replace(checked=checked)


def _run(session: Session, script: Script, case: Case) -> Outcome[Script]:
    leave_breadcrumb(script)
    forget_kernels(session)
    start = time.monotonic()
    results = execute(session, case)
    took = time.monotonic() - start
    _commands.record(script.length, took, COMMAND_SECONDS + ELEMENT_SECONDS)
    computing = max(took - script.length / _commands.per_second, took / 4)
    _elements.record(script.elements, computing, 4 * ELEMENT_SECONDS)
    failure, compared = judge(case, results)
    return Outcome(compared, script if failure else None, failure, took)


def _scripts(session: Session, shape: str, seed: int) -> Iterator[tuple[Script, bool]]:
    """Each comes with whether it only times the device."""
    device = session.device
    leave_breadcrumb(generate.additions(1, 1, 1))  # for a failure of the build
    largest = min(session.work_group_limit(session.kernel(source_of(KERNELS), "", name)) for name in KERNELS)
    widest = min(largest, device.max_work_item_sizes[0])
    fitting = [
        size
        for size in generate.GROUP_SIZES
        if math.prod(size) <= largest and all(map(int.__le__, size, device.max_work_item_sizes))
    ]
    usual = min(widest, generate.MIN_WORDS)
    while _warm_up_counts and (count := _warm_up_counts.pop(0)) <= _elements.affordable(ELEMENT_SECONDS):
        yield generate.additions(count, count // usual, usual), True
    for batch in itertools.count():
        affordable = (_commands.affordable(COMMAND_SECONDS), _elements.affordable(ELEMENT_SECONDS))
        limits = generate.TrialBudget(*affordable, group_sizes=((usual,), fitting[seed % len(fitting)]))
        if shape == ACCUMULATE:
            yield generate.accumulate(device, limits, min(widest, 256), set_arguments_once=batch % 2 == 1), False
            continue
        strategy = generate.scripts(SHAPES[shape], device, limits._replace(elements=min(limits.elements, MAX_ELEMENTS)))
        for script in examples(strategy, seed << 20 | batch, CHAIN_BATCH if SHAPES[shape].chain else BATCH):
            yield script, False
