"""The ways to try many variations of a call on the device, for the shrinker. For workers only."""

import time
from collections.abc import Iterator
from functools import partial

from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import leave_breadcrumb
from difftest.suites.builtins import passes
from difftest.suites.builtins.emit import printer
from difftest.suites.builtins.emit.cases import FailingCall, fault_name
from difftest.suites.builtins.generate.operands import Batch, Given
from difftest.suites.builtins.recipe import Vectors
from difftest.suites.builtins.reference import exact
from difftest.suites.builtins.worker.batch_runner import BatchRunner, Judged

STALL_SECONDS = 1.0  # for a work-group's worth of calls, already compiled
_LITERAL_CANDIDATES = 32


def confirmed_fault(runner: BatchRunner, judged: Judged, result: int, column: int, lane: int) -> str:
    """How the screen says that the lane fails, if the exact judge agrees that it does."""
    found = judged.results[result].columns[column]
    if not found.classes[lane]:
        return ""
    allowed = exact.allowed(runner.rule, result, [int(lanes[lane]) for lanes in judged.operands])
    scalar = runner.probe.overload.results[result].scalar
    return fault_name(found.classes[lane]) if allowed and not allowed.admits(scalar, int(found.actual[lane])) else ""


def loaded(runner: BatchRunner, failing: FailingCall, calls: list[Vectors]) -> Iterator[str]:
    judged = runner.run(runner.given(calls))
    for index in range(len(calls)):
        lane = index * failing.width + failing.lane
        fault = confirmed_fault(runner, judged, failing.result, 0, lane)
        too_slight = fault == failing.fault and -judged.results[failing.result].errors[lane] < failing.least_error
        yield "" if too_slight else fault


def compiled(session: Session, failing: FailingCall, calls: list[Vectors]) -> Iterator[str]:
    probes = [failing.with_call(call).probe for call in calls]
    program = printer.fused(list(dict.fromkeys(probes)))
    for probe, call in zip(probes, calls, strict=True):
        yield from loaded(BatchRunner(session, program, probe), failing, [call])


def minimize_literal(session: Session, failing: FailingCall, seconds: float) -> FailingCall:
    rule, tester = failing.probe.rule(session.device), partial(compiled, session, failing)
    failing = passes.generalise(failing, rule, tester)
    return passes.shrink(failing, rule, tester, rounds=4, most=_LITERAL_CANDIDATES, deadline=time.monotonic() + seconds)


def try_each(session: Session, failing: FailingCall, calls: list[Vectors]) -> None:
    """Leaves each call as the breadcrumb, so that the one which ends the worker is known."""
    for call in calls:
        probe = failing.with_call(call).probe
        runner = BatchRunner(session, printer.fused([probe]), probe)
        leave_breadcrumb(call)
        runner.run(runner.given([call]), STALL_SECONDS)


def try_groups(session: Session, failing: FailingCall, batch: Batch) -> None:
    """Runs a batch a work-group at a time, leaving the calls of each as the breadcrumb."""
    runner = BatchRunner(session, printer.fused([failing.probe]), failing.probe)
    operands, size = batch.expand(failing.probe, runner.rule), printer.GROUP * failing.width
    for start in range(0, batch.count - size + 1, size):
        group = Given([lanes[start : start + size] for lanes in operands])
        leave_breadcrumb(group)
        runner.run(group, STALL_SECONDS)
