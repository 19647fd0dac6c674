"""Runs one example on the reference and on the device, and compares the results."""

import re
from dataclasses import dataclass, field

import numpy as np

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.errors import GroupTooLargeError
from difftest.model.finding import Failure
from difftest.reference import clang
from difftest.reference.emulator import launch, source
from difftest.reference.emulator.launch import Fault, Policy
from difftest.reference.emulator.runtime import Compiled
from difftest.suites.kernels.example import Arrays, Example
from difftest.suites.kernels.oracle import noise, prefilter
from difftest.suites.kernels.oracle.bounds import Bounds, Mask
from difftest.suites.kernels.oracle.diagnosis import Diagnosis, diagnose, reference_name
from difftest.suites.kernels.oracle.host_oracle import HostOracle, differ, unequal_lanes
from difftest.suites.kernels.runner import NOT_RUN, HostRun, Runner
from difftest.suites.kernels.setup import SkipError
from difftest.suites.kernels.subject import Subject

DIAGNOSED_LANES = 3  # of each class, in each batch
# A launch is run in a second order this often at first, and then once in so many times.
REORDERED = 8
ENUMERATED_LANES = 16  # with more work-items, the roundings are too many to try them all
_BAD_GUESS = re.compile(
    r"out of bounds|outside an image|\brace\b|only some work-items|order of work-items|uninitialized|runs of"
)
_UNEXPLAINED = "it differs from its source on the host. "
# Errors that the user's launch or options may have earned.
EARNED = re.compile(r"INVALID_(?:BUILD_OPTIONS|WORK_|GLOBAL_|KERNEL_ARGS|ARG_|MEM_OBJECT)")


@dataclass
class CheckResult:
    checked: int = 0
    diagnoses: list[Diagnosis] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # each message, by the part that holds no input
    covers: dict[str, str] = field(default_factory=dict)  # for each cause, the tolerance for the whole batch
    unexplained: str = ""  # a failure that may be the kernel's or the driver's
    misfit: str = ""  # why the device cannot take this launch
    bad_guess: str = ""  # what the kernel did wrong under a launch that was only a guess
    slow: bool = False  # the reference did not get through the batch


class Checker:
    def __init__(self, subject: Subject, twin: Compiled | None, worker: DeviceWorker, *, guessed: bool = False) -> None:
        self.subject, self.twin, self.worker, self.guessed = subject, twin, worker, guessed
        self.runner = worker.state[Runner]
        capabilities = worker.device.capabilities & (subject.against or worker.device).capabilities
        self.oracle = HostOracle(subject, capabilities, self.runner, worker)
        self.launches = 0
        self.program = subject.program
        self.own = not (twin or subject.against or subject.section)

    def check(self, example: Example) -> CheckResult:
        result = CheckResult()
        (self._lanes if example.independent else self._launch)(example, result)
        return result

    def _launch(self, example: Example, result: CheckResult) -> None:
        first, flaw, own = self._reference(example), None, self.own
        if self.twin and (fault := self._twin_fault(self.twin, example, first)):
            self._report(fault, example, result)
            if source.missing():
                return
            first, own = self.oracle.run(example), True
            if self.oracle.order_flaw(example, first, 0):
                return
        elif first.faults or (own and (self.launches < REORDERED or not self.launches % REORDERED)):
            flaw = self.oracle.order_flaw(example, first, 0)
        self.launches += 1
        if flaw and flaw.fault.kind != launch.ORDER and self._report(flaw.fault, example, result):
            return
        runs = self._on_devices(example, first.arrays, result)
        if runs is None:
            return
        expected, actual = runs
        changes = zip(example.outputs(expected), example.outputs(example.arrays), strict=True)
        result.checked = max(sum(int(np.count_nonzero(after != before)) for after, before in changes), 1)
        got = Bounds.exactly(example, actual)
        for results in flaw.results if flaw and own else (expected,):
            bounds = Bounds.exactly(example, results).tolerating(self.subject.config.tolerance)
            if not bounds.meets(got):
                if (
                    own
                    and not flaw
                    and example.lanes > ENUMERATED_LANES
                    and noise.explains(self.oracle, example, results, got)
                ):
                    break
                found = diagnose(self.oracle, example, bounds, got, own=own)
                if found and found.cause != "device" and found.fault and self._is_bad_guess(found.fault, result):
                    result.checked = 0
                elif found and own and found.cause == "unchecked":
                    result.checked, result.unexplained = 0, _UNEXPLAINED + found.note
                elif found:
                    result.diagnoses.append(found)
                else:
                    result.checked = self.oracle.settled(example, result.checked)
                break

    def _twin_fault(self, twin: Compiled, example: Example, first: HostRun) -> Fault | None:
        other = self.runner.on_host(twin, example, Policy(order=1, local_fill=0xFF))
        if not (first.faults or other.faults) and differ(example, first.arrays, other.arrays):
            return Fault(launch.UNDEFINED, "depends on the order of work-items, or on earlier calls")
        return next(iter(first.faults + other.faults), None)

    def _lanes(self, example: Example, result: CheckResult) -> None:
        run = self._reference(example)
        for number, fault in enumerate(run.faults, 1):
            for first in np.flatnonzero(run.status == number)[:1]:
                self._report(fault, example.select(np.array([first])), result)
        result.slow = run.status[-1] == NOT_RUN
        sound = run.status == 0
        if self.twin and run.faults and not source.missing():
            sound[self._fill_from_source(example, run)] = True
        if not sound.any():
            return
        if not sound.all():
            _replace_unsound_lanes(example, sound)
        runs = self._on_devices(example, run.arrays, result)
        if runs is None:
            return
        expected, actual = runs
        lanes = np.flatnonzero(unequal_lanes(example, expected, actual) & sound)
        bounds, got = (Bounds.exactly(example, example.rows(arrays, lanes)) for arrays in runs)
        bounds = bounds.tolerating(self.subject.config.tolerance)
        missed = lanes[bounds.missed_lanes(got)]
        classes, unsettled = prefilter.select(self.oracle, example, expected, actual, missed, own=self.own)
        for members in classes:
            rows = np.searchsorted(lanes, members)
            for row in rows[:: -(-len(rows) // DIAGNOSED_LANES)]:
                one, lane = np.array([row]), int(lanes[row])
                own = self.own or bool(run.status[lane])
                found = diagnose(self.oracle, example.select(lanes[one]), bounds.rows(one), got.rows(one), own=own)
                if found and own and found.cause == "unchecked":
                    result.unexplained = _UNEXPLAINED + found.note
                elif found and found.cause not in result.covers:
                    result.diagnoses.append(found._replace(example=example, lane=lane))
                    if found.by_rounding and (worst := noise.worst_case(self.oracle, example.select(lanes[rows]))):
                        near = rows[~worst.missed_lanes(got.rows(rows)) & ~worst.missed_lanes(bounds.rows(rows))]
                        result.covers[found.cause] = bounds.rows(near).cover(got.rows(near))
                    result.covers.setdefault(found.cause, "")
                    unsettled -= 1
        each = sum(column.shape[1] for column in example.outputs(actual))
        result.checked = (int(np.count_nonzero(sound)) - max(unsettled, 0)) * each

    def _fill_from_source(self, example: Example, run: HostRun) -> prefilter.Indexes:
        """Where a twin fails, the kernel is often at its edge too. There the source fills in `run`, if it can."""
        lanes = np.flatnonzero((run.status != 0) & (run.status != NOT_RUN))
        if not len(lanes):
            return lanes
        own = self.oracle.run(example.select(lanes))
        for parameter, whole, part in zip(example.parameters, run.arrays, own.arrays, strict=True):
            if parameter.is_output:
                whole.view(f"V{parameter.layout.size}")[lanes] = part.view(f"V{parameter.layout.size}")
        return lanes[np.flatnonzero(own.status == 0)]

    def _reference(self, example: Example) -> HostRun:
        """Before a second device, the source only weeds out inputs that have no meaning."""
        if self.twin:
            return self.runner.on_host(self.twin, example, Policy())
        run = None if source.missing() else self.oracle.run(example)
        lacking = next((fault for fault in run.faults if fault.kind == launch.UNSUPPORTED), None) if run else None
        if lacking and self.own:
            raise SkipError(f"it {lacking.what}, which difftest cannot run on the host; give it a C twin")
        if run is None or lacking:
            return HostRun(example.arrays, [], np.zeros(example.lanes * example.independent, np.uint8), 1)
        return run

    def _report(self, fault: Fault, example: Example, result: CheckResult) -> bool:
        """Notes a fault of the reference. Gives whether the example must stay off the device."""
        if self._is_bad_guess(fault, result):
            return True
        who = (
            f"the reference {self.subject.twin.name}"
            if self.subject.twin
            else "the kernel, run on the host as its own reference,"
        )
        message = f"{who} {fault} for {example.describe()}"
        hint = f". The launch is a guess; describe it in {self.subject.config_file}" if self.guessed else ""
        result.problems[fault.what + fault.place] = message + hint
        return fault.kind not in launch.RACES

    def _is_bad_guess(self, fault: Fault, result: CheckResult) -> bool:
        """The kernel may be meant for other sizes, or for one work-group."""
        if self.guessed and _BAD_GUESS.search(fault.what):
            result.bad_guess = str(fault)
        return bool(result.bad_guess)

    def _on_devices(self, example: Example, expected: Arrays, result: CheckResult) -> tuple[Arrays, Arrays] | None:
        """The expected and the actual results, unless the launch fails."""
        if other := self.subject.against:
            try:
                run = self.runner.on_device(self.runner.other(other), self.program, example)
            except DriverError as error:
                result.problems[error.failure.cause] = f"on {reference_name(self.subject)}, {error}"
                return None
            except GroupTooLargeError:
                return None
            expected = run.arrays
        actual = self.on_device(example, result)
        return None if actual is None else (expected, actual)

    def on_device(self, example: Example, result: CheckResult) -> Arrays | None:
        try:
            run = self.runner.on_device(self.worker, self.program, example)
        except DriverError as error:
            self._failed(error.failure, example, result)
            return None
        except GroupTooLargeError as error:
            result.misfit = str(error)
            return None
        if run.overran and not self.subject.section:
            self.worker.restart()  # on a CPU, the driver's heap may be corrupt now
            if flaw := self._excuse(example):
                result.diagnoses.append(
                    Diagnosis("kernel" if not source.missing() else "unchecked", example, detail=flaw)
                )
            else:
                result.diagnoses.append(Diagnosis("overrun", example))
            return None
        return run.arrays

    def _failed(self, failure: Failure, example: Example, result: CheckResult) -> None:
        vouched = self.subject.trusted or clang.find()
        if EARNED.search(failure.cause):
            raise SkipError(f"the device refuses its launch or options: {failure.summary}")
        if failure.kind == "build-error" and not vouched:
            hint = f"to tell whether the kernel or the driver is wrong, {clang.INSTALL_HINT}"
            raise SkipError(f"the driver rejects it; {hint}\n{failure.output}")
        if failure.phase != "build" and (flaw := self._excuse(example)):
            message = f"{failure.summary}, but the kernel {flaw}, for {example.describe()}"
            if source.missing():
                result.unexplained = message
            else:
                result.problems[failure.cause] = message
        else:
            result.diagnoses.append(Diagnosis("failure", example, detail=failure.summary, failure=failure))

    def _excuse(self, example: Example) -> str:
        """What the kernel does that could explain a crash, a hang or a stray write."""
        if missing := source.missing():
            return "" if self.subject.trusted else f"may be at fault; checking that {missing}"
        if example.independent:
            parts = np.array_split(np.arange(example.lanes), -(-example.lanes // launch.MAX_CHECKED_LANES))
            runs = (self.oracle.run(example.select(lanes)) for lanes in parts)
            slow = Fault(launch.UNDEFINED, "runs for too long")
            fault = next((run.faults[0] if run.faults else slow for run in runs if run.status.any()), None)
        else:
            flaw = self.oracle.order_flaw(example, self.oracle.run(example), 1)
            fault = flaw.fault if flaw else None
        return str(fault) if fault and fault.kind not in (launch.UNSUPPORTED, launch.ORDER) else ""


def _replace_unsound_lanes(example: Example, sound: Mask) -> None:
    """Gives the other lanes the inputs of a sound one, since what traps on the host may hang or crash the device."""
    unsound = np.flatnonzero(~sound)
    for parameter, array in zip(example.parameters, example.arrays, strict=True):
        if parameter.is_buffer and parameter.is_input:
            elements = array.view(f"V{parameter.layout.size}")
            elements[unsound] = elements[sound.argmax()]
