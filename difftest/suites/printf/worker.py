"""Draws and runs tests inside a worker."""

import itertools
from typing import NamedTuple

from difftest.device.worker import info
from difftest.device.worker.batches import IDLE
from difftest.device.worker.executor import execute
from difftest.device.worker.session import Session
from difftest.device.worker.trial import Trial
from difftest.device.worker.watchdog import leave_checkpoint
from difftest.engine.fuse import FUSED_BUILD_SECONDS
from difftest.model.case import Case
from difftest.model.expectations import PRINTED, as_printed
from difftest.model.finding import Failure, Signature
from difftest.reference.judge import judge
from difftest.suites.printf import emit, generate
from difftest.suites.printf.recipe import Calls, Concurrent, Overflow, Recipe
from difftest.suites.printf.reference import libc
from difftest.suites.printf.signature import signature_of

OVERFLOW_GROUP = 16
LINE_BYTES = 64  # that a line of overflow.cl takes at least, if a driver stores only its argument
LARGEST_BUFFER = 16 << 20  # bytes; a larger printf buffer gets only this much, and is not filled


class Wrong(NamedTuple):
    test: Recipe
    failure: Failure
    printed: str


class Tried(NamedTuple):
    checked: int
    wrong: list[Wrong]  # one for each signature


def draw(session: Session, targets: list[str], seed: int, count: int, plain: bool) -> list[Calls]:
    drawn = (
        generate.draw_calls(session.device, name, seed + at, count, plain=plain) for at, name in enumerate(targets)
    )
    return list(dict.fromkeys(test for tests in drawn for test in tests))


def draw_concurrent(session: Session, seed: int) -> Concurrent:
    return generate.draw_concurrent(session.device, seed)


def overflow(session: Session) -> Overflow:
    with session.driver("setup", session.build_seconds):
        size = min(info.device_number(session.handle, info.PRINTF_BUFFER_SIZE), LARGEST_BUFFER)
    group = min(OVERFLOW_GROUP, session.device.max_work_group_size)
    return Overflow(group, size // (LINE_BYTES * group) + 2)


def run_case(session: Session, test: Recipe, case: Case) -> Tried:
    results = execute(session, case)
    failure, checked = judge(case, results)
    return Tried(checked, [Wrong(test, failure, results[PRINTED].tobytes().decode())] if failure else [])


def run_calls(session: Session, source: str, which: int | None, first: Calls, seed: int, rounds: int) -> Tried:
    """Launches a member of a fused kernel with up to `rounds` sets of values. Each is the checkpoint in its turn."""
    device, checked = session.device, 0
    wrong: dict[Signature, Wrong] = {}
    if which is not None:
        with session.building_within(FUSED_BUILD_SECONDS):
            idle = emit.launch_of(first, source, IDLE)
            kernels = session.kernels_of(idle)
            session.compile_by_launching(kernels[0, emit.KERNEL], None, lambda: Trial(session, idle, kernels).run())
    for test in itertools.islice(generate.with_other_values(first, device, seed), rounds):
        usual = libc.text_of(test)
        if len(usual) > emit.SMALL_TEXT and "full-profile" not in device.capabilities:
            continue
        leave_checkpoint(test)
        case = emit.launch_of(test, source, which)
        results = execute(session, case)
        printed = results[PRINTED].tobytes().decode()
        checked += sum(len(one.values) or 1 for one in test.directives)
        if printed == as_printed(usual) and not test.checks_result:
            continue
        if failure := judge(emit.expecting(case, emit.printed_by(test, device.capabilities)), results)[0]:
            wrong.setdefault(signature_of(test, failure, printed, device), Wrong(test, failure, printed))
    return Tried(checked, list(wrong.values()))
