"""The ways to try many variations of a call on the device, for the shrinker. For workers only."""

import time
from collections.abc import Iterator
from functools import partial

from difftest.device.child import leave_breadcrumb
from difftest.device.session import Session
from difftest.suites.builtins import exact, printer, shrink
from difftest.suites.builtins.operands import Batch, Given
from difftest.suites.builtins.probe import Vectors
from difftest.suites.builtins.rig import Judged, Rig
from difftest.suites.builtins.sighting import Sighting, fault_name

STALL_SECONDS = 1.0  # for a work-group's worth of calls, already compiled
_LITERAL_CANDIDATES = 32


def confirmed_fault(rig: Rig, judged: Judged, result: int, column: int, lane: int) -> str:
    """How the screen says that the lane fails, if the exact judge agrees that it does."""
    found = judged.results[result].columns[column]
    if not found.classes[lane]:
        return ""
    allowed = exact.allowed(rig.rule, result, [int(lanes[lane]) for lanes in judged.operands])
    scalar = rig.probe.overload.results[result].scalar
    return fault_name(found.classes[lane]) if allowed and not allowed.admits(scalar, int(found.actual[lane])) else ""


def loaded(rig: Rig, sighting: Sighting, calls: list[Vectors]) -> Iterator[str]:
    judged = rig.run(rig.given(calls))
    for index in range(len(calls)):
        lane = index * sighting.width + sighting.lane
        fault = confirmed_fault(rig, judged, sighting.result, 0, lane)
        too_slight = fault == sighting.fault and -judged.results[sighting.result].errors[lane] < sighting.least_error
        yield "" if too_slight else fault


def compiled(session: Session, sighting: Sighting, calls: list[Vectors]) -> Iterator[str]:
    probes = [sighting.with_call(call).probe for call in calls]
    program = printer.fused(list(dict.fromkeys(probes)))
    for probe, call in zip(probes, calls, strict=True):
        yield from loaded(Rig(session, program, probe), sighting, [call])


def minimize_literal(session: Session, sighting: Sighting, seconds: float) -> Sighting:
    rule, tester = sighting.probe.rule(session.device), partial(compiled, session, sighting)
    sighting = shrink.generalise(sighting, rule, tester)
    return shrink.shrink(
        sighting, rule, tester, rounds=4, most=_LITERAL_CANDIDATES, deadline=time.monotonic() + seconds
    )


def try_each(session: Session, sighting: Sighting, calls: list[Vectors]) -> None:
    """Leaves each call as the breadcrumb, so that the one which ends the worker is known."""
    for call in calls:
        probe = sighting.with_call(call).probe
        rig = Rig(session, printer.fused([probe]), probe)
        leave_breadcrumb(call)
        rig.run(rig.given([call]), STALL_SECONDS)


def try_groups(session: Session, sighting: Sighting, batch: Batch) -> None:
    """Runs a batch a work-group at a time, leaving the calls of each as the breadcrumb."""
    rig = Rig(session, printer.fused([sighting.probe]), sighting.probe)
    operands, size = batch.expand(sighting.probe, rig.rule), printer.GROUP * sighting.width
    for start in range(0, batch.count - size + 1, size):
        group = Given([lanes[start : start + size] for lanes in operands])
        leave_breadcrumb(group)
        rig.run(group, STALL_SECONDS)
