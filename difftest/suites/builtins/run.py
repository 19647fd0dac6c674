"""Runs probes in fused programs, and turns what fails into suspects."""

import math
import time
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.engine import routes
from difftest.engine.context import Context
from difftest.engine.fuse import Culprit, Interaction, Passed, TooBig, run_fused
from difftest.model.finding import Failure, Suspect
from difftest.model.types import HALF, WIDTHS
from difftest.spec.builtins.operators import copy
from difftest.suites.builtins.emit import printer
from difftest.suites.builtins.generate.operands import Batch, Given
from difftest.suites.builtins.recipe import FailingCall, FusedCall, Probe, Vectors
from difftest.suites.builtins.signature import fused_suspect_of, suspect_of
from difftest.suites.builtins.worker.batch_runner import Launching
from difftest.suites.builtins.worker.fuzz import Task, fuzz
from difftest.suites.builtins.worker.single_calls import Calling, try_each, try_groups


class _Controls(dict[Probe, list[Suspect]]):
    """How the plain copy of each type fails on this device. Nearly always, it does not."""


class ProbeRunner:
    """With `apart`, each width gets a kernel of its own. No probe starts after the deadline."""

    def __init__(
        self, context: Context, task_for: Callable[[Probe], Task], deadline: float = math.inf, *, apart: bool = False
    ) -> None:
        self.context, self.task_for, self.deadline, self.apart = context, task_for, deadline, apart
        self._controls = context.worker.state[_Controls]
        self._build_failed = False

    def run(self, probes: list[Probe]) -> None:
        limits = self.context.limits("element-wise")
        for options, route in sorted({(probe.options, probe.route) for probe in probes}):
            alike = [probe for probe in probes if (probe.options, probe.route) == (options, route)]
            alike = routes.translatable(route, alike, lambda some: printer.fused(some).source(self.context.device))
            # Wrong results are reported last, as the probes that pass may spare them a control.
            wrong = []
            try:
                for event in run_fused(alike, self._fuzz, limits, parts=Probe.at_each_width, untested=self._untested):
                    match event:
                        case Passed(probe, suspects):
                            wrong.append((probe, suspects))
                        case Culprit(probe, error) if error.failure.phase != "build":
                            self.run(self._blame_launch(probe, error))
                        case Culprit(probe, error):
                            self._blame_build([probe], error)
                        case Interaction(members, error):
                            self._blame_build(members, error)
                        case TooBig(probe, reason):
                            self.context.problem(probe.targets[0], reason, "out-of-memory")
            finally:
                for probe, suspects in wrong:
                    self._report(probe, suspects)

    def _untested(self, probe: Probe) -> list[Probe]:
        """Once a build has failed, trying each type alone is quicker than bisecting."""
        return probe.without(self._uncopyable(probe)) if self._build_failed else [probe]

    def _fuzz(self, probes: list[Probe]) -> Iterator[list[Suspect]]:
        worker, report, program = self.context.worker, self.context.report, printer.fused(probes, apart=self.apart)
        self.context.stop_if_over()
        worker.recycle()
        for probe in probes:
            if time.monotonic() > self.deadline:
                return
            self.context.stop_if_over()
            task = self.task_for(probe)
            try:
                found = worker.call(fuzz, program, probe, task)
            except DriverError as error:
                self._build_failed |= error.failure.phase == "build" and error.failure.kind != "hang"
                raise
            for target, count in found.checked.items():
                report.count(target, count)
            report.notes |= found.notes
            report.promise = max(report.promise, found.promise)
            judged = probe.rule(worker.device).choices(0) and not probe.literals and not probe.scalars
            if judged and probe.widths == WIDTHS and not (found.suspects or task.known):
                for control in _controls_of(probe):
                    self._controls.setdefault(control, [])
            yield found.suspects

    def _report(self, probe: Probe, suspects: list[Suspect]) -> None:
        """A type that cannot even be copied is one bug, not one in every built-in."""
        # For a hang, trying the copies would cost a timeout each.
        excused = self._uncopyable(probe) if any(one.signature.kind != "hang" for one in suspects) else set()
        for suspect in suspects:
            if suspect.target not in excused:
                self.context.suspect(suspect)

    def _uncopyable(self, probe: Probe) -> set[str]:
        """Its targets that load or store a type on which a plain copy fails. That failure is reported instead."""
        overload, broken = probe.overload, set()
        for control in _controls_of(probe):
            if control not in self._controls:
                own = Context(self.context.worker, math.inf)
                ProbeRunner(own, lambda _: Task()).run([control])
                self._controls[control] = own.report.suspects
                self.context.report.problems += own.report.problems
            for suspect in self._controls[control]:
                self.context.suspect(suspect)
                widths = (
                    w for w in probe.widths if control.overload.target(overload.components or w) == suspect.target
                )
                broken |= set(map(overload.target, widths))
        return broken

    def _blame_build(self, probes: list[Probe], error: DriverError) -> None:
        failing = _on_ones(probes[0].at_each_width()[0], error.failure)
        found = self._as_launched(failing, probes, error)
        if probes == [failing.probe]:
            found = replace(suspect_of(failing, self.context.device), recipe=b"", fallback=found)
        self._report(failing.probe, [found])

    def _blame_launch(self, probe: Probe, error: DriverError) -> list[Probe]:
        """Looks for a call that ends the worker at each width, and returns what is left of the probe to run."""
        launching = error.last(Launching)
        found = (_fatal_call(self.context.worker, one, launching.batch) for one in probe.at_each_width() if launching)
        if suspects := [suspect_of(failing, self.context.device) for failing in found if failing]:
            self._report(probe, suspects)
            return probe.without({suspect.target for suspect in suspects})
        # No single call does it, so it may take a launch of that size, at one of the widths.
        whole = None
        for one in reversed(probe.at_each_width()):
            whole = replace(self._as_launched(_on_ones(one, error.failure), [probe], error), fallback=whole)
        self._report(probe, [whole] if whole else [])
        return []

    def _as_launched(self, failing: FailingCall, probes: list[Probe], error: DriverError) -> Suspect:
        """The call in its fused kernel, on as many work-items as the launch had in which the driver failed."""
        launching, members = error.last(Launching), printer.fused(probes, apart=self.apart).beside(failing.probe)
        group, items = (launching.group, launching.batch.count // failing.width) if launching else (1, 1)
        operands = tuple(lanes * group for lanes in failing.call)
        return fused_suspect_of(FusedCall(failing, members, operands, items - 1), self.context.device)


def _on_ones(probe: Probe, failure: Failure) -> FailingCall:
    """For a failure that is not known to depend on the operands."""
    ones = ((kind.encode(1),) * probe.widths[0] for kind in probe.overload.operands)
    return FailingCall(probe, tuple(dict(probe.literals).get(at, one) for at, one in enumerate(ones)), failure=failure)


def until_fatal(worker: DeviceWorker, probe: Probe, calls: Sequence[Vectors]) -> list[Failure | None]:
    """Runs the calls one by one, up to the first that the driver fails on."""
    try:
        worker.call(try_each, probe, calls)
    except DriverError as error:
        return [*[None] * calls.index(calling.call), error.failure] if (calling := error.last(Calling)) else []
    return [None] * len(calls)


def _fatal_call(worker: DeviceWorker, probe: Probe, batch: Batch) -> FailingCall | None:
    try:
        worker.call(try_groups, probe, batch)
    except DriverError as error:
        operands = group.operands if (group := error.last(Given)) else []
        rows = (map(tuple, lanes.reshape(-1, probe.widths[0]).tolist()) for lanes in operands)
        calls = list(dict.fromkeys(zip(*rows, strict=True)))
        for call, failure in zip(calls, until_fatal(worker, probe, calls), strict=False):
            if failure:
                return FailingCall(probe, call, failure=replace(failure, output=""))
    return None


def _controls_of(probe: Probe) -> list[Probe]:
    """Plain copies of each type that the probe loads or stores."""
    overload = probe.overload
    scalars = dict.fromkeys(scalar for scalar in overload.scalars if not (overload.half_memory and scalar == HALF))
    return [
        Probe(copy(scalar).key, WIDTHS, probe.options, route=probe.route)
        for scalar in scalars
        if overload.name != "copy"
    ]
