"""Runs probes in company, and splits them up to find the one that breaks the driver."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from difftest.device.device_worker import DeviceWorker, InWorker
from difftest.device.failures import DriverError
from difftest.errors import OvergrownError
from difftest.model.finding import Failure, Suspect
from difftest.model.types import HALF, WIDTHS
from difftest.model.work import Problem, Report
from difftest.spec.builtins.operators import copy
from difftest.suites.builtins.company import Company
from difftest.suites.builtins.emit import printer
from difftest.suites.builtins.emit.cases import FailingCall, at_width, standalone_case, suspect
from difftest.suites.builtins.experience import experience_of
from difftest.suites.builtins.generate.operands import Batch, Given
from difftest.suites.builtins.recipe import Probe, Vectors
from difftest.suites.builtins.task import Task

FUZZ = InWorker("difftest.suites.builtins.worker.fuzz:fuzz")
TRY_GROUPS = InWorker("difftest.suites.builtins.worker.single_calls:try_groups")
TRY_EACH = InWorker("difftest.suites.builtins.worker.single_calls:try_each")
ELEMENTWISE, MOST_MEMBERS = "element-wise", 1000


class Runner:
    def __init__(self, worker: DeviceWorker, task_for: Callable[[Probe], Task], deadline: float) -> None:
        self.worker, self.task_for, self.deadline = worker, task_for, deadline
        self.report = Report()
        self.experience = experience_of(worker)

    def run(self, probes: list[Probe], *, apart: bool = False) -> bool:
        """Whether the driver failed to build any of them. They share their build options."""
        suspected: list[tuple[Probe, list[Suspect]]] = []
        failed = self._run(probes, apart, suspected)
        for probe, suspects in suspected:  # last, as the probes that passed may spare them a control
            self._add(probe, suspects)
        return failed

    def _run(self, probes: list[Probe], apart: bool, suspected: list[tuple[Probe, list[Suspect]]]) -> bool:
        most = self.experience.kernel_sizes.get(ELEMENTWISE, MOST_MEMBERS)
        if len(probes) > 1 and sum(len(probe.widths) for probe in probes) > most:
            return self._run_parts(probes)
        self.worker.recycle()
        program = printer.fused(probes, apart=apart) if probes else None
        for index, probe in enumerate(probes):
            if program is None or time.monotonic() > self.deadline:
                break
            try:
                suspected.append((probe, self._fuzz(program, probe)))
            except OvergrownError as error:
                if len(program.members) > 1:
                    return self._run_smaller(probes[index:], program)
                self.report.problems.append(Problem(probe.overload.target(probe.widths[0]), str(error)))
            except DriverError as error:
                if error.failure.phase == "build":
                    self._blame_build(probes[index:], program, error.failure)
                    return True
                return self.run([*self._blame_launch(probe, error), *probes[index + 1 :]])
        return False

    def _fuzz(self, program: printer.Program, probe: Probe) -> list[Suspect]:
        task = self.task_for(probe)
        found: Report = self.worker.call(FUZZ, program, probe, task)
        for target, count in found.checked.items():
            self.report.count(target, count)
        self.report.notes |= found.notes
        self.report.promise = max(self.report.promise, found.promise)
        judged = probe.rule(self.worker.device).choices(0) and not probe.literals and not probe.scalars
        if judged and probe.widths == WIDTHS and not (found.suspects or task.known):
            for control in _controls(probe):
                self.experience.controls.setdefault(control, [])
        return found.suspects

    def _add(self, probe: Probe, suspects: list[Suspect]) -> None:
        """A type that cannot even be copied is one bug, not one in every built-in."""
        excused = {probe.overload.target(width) for width in self._broken_widths(probe)} if suspects else set()
        met = {(item.signature, item.target, item.variant) for item in self.report.suspects}
        self.report.suspects += [
            item
            for item in suspects
            if item.target not in excused and (item.signature, item.target, item.variant) not in met
        ]

    def _broken_widths(self, probe: Probe) -> set[int]:
        overload, controls, broken = probe.overload, self.experience.controls, set()
        for control in _controls(probe):
            if control not in controls:
                runner = Runner(self.worker, lambda _: Task(0, 0, 0, 0, frozenset(), {}), float("inf"))
                runner.run([control])
                controls[control] = runner.report.suspects
            self._add(control, controls[control])
            failing = {item.target for item in controls[control]}
            broken |= {
                width for width in probe.widths if control.overload.target(overload.components or width) in failing
            }
        return broken

    def _run_parts(self, probes: list[Probe]) -> bool:
        middle = len(probes) // 2
        parts = [probes[:middle], probes[middle:]] if middle else [[at_width(probes[0], w)] for w in probes[0].widths]
        failed = [self.run(part) for part in parts]
        return any(failed)

    def _run_smaller(self, probes: list[Probe], program: printer.Program) -> bool:
        self.experience.kernel_sizes[ELEMENTWISE] = len(program.members) // 3
        return self._run_parts(probes)

    def _blame_build(self, probes: list[Probe], program: printer.Program, failure: Failure) -> None:
        if failure.kind == "hang" and len(program.members) > 1:  # only slow, for all that is known yet
            self._run_smaller(probes, program)
            return
        sound = [part for probe in probes for part in without(probe, self._broken_widths(probe))]
        if sound != probes:
            self.run(sound)
            return
        is_alone = len(probes) == len(probes[0].widths) == 1
        if not is_alone and (self._run_parts(probes) or time.monotonic() > self.deadline):
            return
        probe, width = probes[0], probes[0].widths[0]
        call = tuple(
            dict(probe.literals).get(at, (kind.encode(1),) * width) for at, kind in enumerate(probe.overload.operands)
        )
        failing = FailingCall(at_width(probe, width), call, failure=failure)
        together = Company.of(failing, program, call, 0).suspect(self.worker.device)
        alone = suspect(failing, standalone_case(failing, self.worker.device), fallback=together)
        self._add(probe, [alone if is_alone else together])

    def _blame_launch(self, probe: Probe, error: DriverError) -> list[Probe]:
        """Looks for a call that ends the worker at each width, and returns what is left of the probe to run."""
        guilty = set()
        for width in probe.widths if isinstance(error.breadcrumb, Batch) else ():
            failing = FailingCall(at_width(probe, width), ())
            group, _ = last_words(self.worker, TRY_GROUPS, failing, error.breadcrumb)
            if not isinstance(group, Given):
                continue
            calls = list(dict.fromkeys(_calls(group, width)))
            call, failure = last_words(self.worker, TRY_EACH, failing, calls)
            if failure is not None and call in calls:
                guilty.add(width)
                failing = FailingCall(failing.probe, call, failure=msgspec.structs.replace(failure, output=""))
                self._add(probe, [suspect(failing, standalone_case(failing, self.worker.device), minimized=False)])
        if not guilty:
            message = f"{error.failure.summary}, but no single call does it again: the device may only be slow"
            self.report.problems.append(Problem(probe.overload.target(probe.widths[0]), message))
        return without(probe, guilty) if guilty else []


def _controls(probe: Probe) -> list[Probe]:
    """Plain copies of each type that the probe loads or stores."""
    overload = probe.overload
    scalars = dict.fromkeys(scalar for scalar in overload.scalars if not (overload.half_memory and scalar == HALF))
    return [Probe(copy(scalar).key, WIDTHS, probe.options) for scalar in scalars if overload.name != "copy"]


def last_words(worker: DeviceWorker, function: Callable[..., None], *args: object) -> tuple[Any, Failure | None]:
    """The breadcrumb and the failure, if the function ends its worker."""
    try:
        worker.call(function, *args)
    except DriverError as error:
        return error.breadcrumb, error.failure
    return None, None


def until_broken(worker: DeviceWorker, failing: FailingCall, calls: list[Vectors]) -> Iterator[str]:
    """A tester for the shrinker, which stops at the first call that ends the worker."""
    last, failure = last_words(worker, TRY_EACH, failing, calls)
    alike = failure is not None and failing.failure is not None and failure.same_way(failing.failure)
    return ("broken" if alike and call == last else "" for call in calls)


def without(probe: Probe, widths: set[int]) -> list[Probe]:
    left = tuple(width for width in probe.widths if width not in widths)
    return [msgspec.structs.replace(probe, widths=left)] if left else []


def _calls(group: Given, width: int) -> Iterator[Vectors]:
    return zip(*(map(tuple, lanes.reshape(-1, width).tolist()) for lanes in group.operands), strict=True)
