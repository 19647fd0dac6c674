"""Runs chosen calls of one width, to simplify a failing one or to find the one that ends the worker."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import leave_checkpoint
from difftest.model.finding import Failure
from difftest.suites.builtins import passes
from difftest.suites.builtins.emit import printer
from difftest.suites.builtins.generate.operands import Batch, Given
from difftest.suites.builtins.recipe import FailingCall, Probe, Vectors
from difftest.suites.builtins.worker.batch_runner import BatchRunner

STALL_SECONDS = 1.0  # for a work-group's worth of calls, already compiled
_LITERAL_CANDIDATES = 32


class Calling(NamedTuple):
    """The checkpoint of `try_each`."""

    call: Vectors


def loaded(runner: BatchRunner, failing: FailingCall, calls: Sequence[Vectors]) -> Iterator[Failure | None]:
    judged = runner.run(runner.given(calls))
    for index in range(len(calls)):
        lane = index * failing.width + failing.lane
        fault = runner.fault(judged, failing.result, 0, lane)
        too_slight = fault == failing.fault and -judged.results[failing.result].errors[lane] < failing.least_error
        yield Failure("wrong-result", "", fault) if fault and not too_slight else None


def compiled(session: Session, failing: FailingCall, calls: Sequence[Vectors]) -> Iterator[Failure | None]:
    probes = [failing.with_call(call).probe for call in calls]
    program = printer.fused(list(dict.fromkeys(probes)))
    for probe, call in zip(probes, calls, strict=True):
        yield from loaded(BatchRunner(session, program, probe), failing, [call])


def minimize_literal(session: Session, failing: FailingCall, deadline: float) -> FailingCall:
    rule, tester = failing.probe.rule(session.device), partial(compiled, session, failing)
    failing = passes.generalise(failing, rule, tester)
    return passes.simplest_call(failing, rule, tester, steps=4, most=_LITERAL_CANDIDATES, deadline=deadline)


def try_each(session: Session, probe: Probe, calls: Sequence[Vectors]) -> None:
    for call in calls:
        own = FailingCall(probe, call).with_call(call).probe
        runner = BatchRunner(session, printer.fused([own]), own)
        leave_checkpoint(Calling(call))
        runner.run(runner.given([call]), STALL_SECONDS)


def try_groups(session: Session, probe: Probe, batch: Batch) -> None:
    """Runs a batch a work-group at a time, leaving the operands of each as the checkpoint."""
    runner = BatchRunner(session, printer.fused([probe]), probe)
    operands, size = batch.expand(probe, runner.rule), printer.GROUP * probe.widths[0]
    for start in range(0, batch.count - size + 1, size):
        group = Given([lanes[start : start + size] for lanes in operands])
        leave_checkpoint(group)
        runner.run(group, STALL_SECONDS)
