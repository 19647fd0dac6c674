"""Judges a Case of one launch by its own source on the host, whatever made it."""

import math
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.errors import DifftestError, GroupTooLargeError, HarnessError, InternalError
from difftest.model.case import Case
from difftest.model.expectations import Expectation
from difftest.model.finding import Failure
from difftest.reference.emulator import launch, source
from difftest.reference.emulator.launch import Fault, Policy
from difftest.reference.emulator.runtime import Place
from difftest.reference.judge import judge
from difftest.suites.kernels import emit
from difftest.suites.kernels.case_example import (
    NotJudgedError,
    as_stored,
    example_of,
    launch_of,
    subject_of,
    with_guards,
)
from difftest.suites.kernels.example import Example
from difftest.suites.kernels.layout import Bytes
from difftest.suites.kernels.oracle import noise
from difftest.suites.kernels.oracle.bounds import Bounds
from difftest.suites.kernels.oracle.checker import EARNED
from difftest.suites.kernels.oracle.diagnosis import diagnose
from difftest.suites.kernels.oracle.host_oracle import HostOracle
from difftest.suites.kernels.read.typemap import UnknownTypeError
from difftest.suites.kernels.runner import HostRun, Runner
from difftest.suites.kernels.signature import RULE
from difftest.suites.kernels.worker import outputs_of

# With `Options.sample`, the host starts no work-group after the first time. A disagreement earns it the second.
SAMPLE_SECONDS, WHOLE_SECONDS = 1.0, 30.0


@dataclass(frozen=True)
class Options:
    file: str = "kernel.cl"  # what messages call the source
    sample: int = 0  # if not 0, the seed of the work-groups that the host runs of a large launch
    guarded: bool = False  # add guard bytes to the outputs
    despite_races: bool = False  # run a racy kernel all the same, to see whether the device agrees
    strict: bool = False  # refuse even a race in which all store the same value; see ref_c/emulator/memory.c
    quick: bool = False  # raise `DisagreementError`, and do not find out who is to blame
    results: dict[str, Bytes] | None = None  # those of that error, to be judged in the place of a new launch's


class DisagreementError(DifftestError):
    """The device's results differ from the host's by more than the usual rounding."""

    def __init__(self, results: dict[str, Bytes]) -> None:
        super().__init__()
        self.results = results


@dataclass
class Judgement:
    """The device is right unless there is a `failure`, or a `reason` why that cannot be told."""

    case: Case
    failure: Failure | None = None
    reason: str = ""
    fault: Fault | None = None  # of the kernel's own
    results: int = 0  # that were compared
    is_whole: bool = True  # the host ran every work-group
    uses: dict[str, int] = field(default_factory=dict)  # the emulator's `dt_use` of each buffer
    example: Example | None = None
    never_ran: frozenset[Place] | None = None


def checked(case: Case, worker: DeviceWorker, *, strict: bool = False) -> tuple[Case, Failure | None] | str:
    """The Case with fresh expectations and the device's failure on it, or else why it cannot be judged.

    Sound expectations take many runs on the host, so a Case that passes gets them only if its results are exact.
    """
    found = judged(case, worker, Options(strict=strict))
    return found.reason or (found.case, found.failure)


def judged(case: Case, worker: DeviceWorker, options: Options) -> Judgement:
    """The device does not run a kernel that fails on the host."""
    found = Judgement(replace(case, expectations=()))
    try:
        if missing := source.missing():
            raise NotJudgedError(f"running it on the host {missing}")
        _Judge(found, worker, options).run()
    except (NotJudgedError, UnknownTypeError, GroupTooLargeError, source.InvalidSourceError) as error:
        found.reason = str(error)
    return found


class _Judge:
    """Fills in a `Judgement`, or raises `NotJudgedError`."""

    def __init__(self, found: Judgement, worker: DeviceWorker, options: Options) -> None:
        self.found, self.worker, self.options = found, worker, options
        subject = subject_of(found.case, options.file)
        self.oracle = HostOracle(subject, worker.device.capabilities, worker.state[Runner], worker)
        found.case, self.example = example_of(found.case, self.oracle, worker.device)

    def run(self) -> None:
        found, oracle, seed = self.found, self.oracle, self.options.sample
        oracle.seconds, oracle.strict = WHOLE_SECONDS if seed else 0, self.options.strict
        first = self._on_host(Policy(sample=seed, sample_seconds=SAMPLE_SECONDS * bool(seed)))
        oracle.seconds = WHOLE_SECONDS
        guards: list[Expectation] = []
        if self.options.guarded:
            found.case, guards = with_guards(found.case, self.example)
        if (results := self.options.results or self._on_device()) is None:
            return
        overran = judge(replace(found.case, expectations=tuple(guards)), results)[0]
        if not found.is_whole:
            oracle.sample = seed, first.groups_done
            if not (overran or self.options.results) and self._agrees(first, results):
                return
            oracle.sample = 0, 0
            first = self._on_host(Policy())
            # The other work-groups may write to a buffer that seemed to be an input.
            if results.keys() != set(self._outputs()) and (results := self._on_device()) is None:
                return
        if overran:
            self.worker.restart()  # on a CPU, the driver's heap may be corrupt now
            self._excuse()
            found.case = replace(found.case, expectations=tuple(guards))
        elif not self._agrees(first, results):
            actual = self._actual(results)
            if wrong := self._disagreement(Bounds.exactly(self.example, first.arrays), actual):
                found.case = emit.expecting(found.case, self.example, wrong, actual, RULE)
        elif not (seed or oracle.floating or oracle.has_atomics):
            bounds = Bounds.exactly(self.example, first.arrays)
            found.case = emit.expecting(found.case, self.example, bounds, self._actual(results), RULE)
        found.failure = judge(found.case, results)[0]

    def _on_host(self, policy: Policy) -> HostRun:
        found, run = self.found, self.oracle.run(self.example, policy)
        stored = as_stored(self.example, run.uses)
        if [one.is_output for one in stored.parameters] != [one.is_output for one in self.example.parameters]:
            run = self.oracle.run(stored, policy)  # it writes through a pointer to const
        self.example = found.example = stored
        found.uses = {one.name: use for one, use in zip(stored.parameters, run.uses, strict=False) if one.is_buffer}
        found.never_ran, command = self.oracle.never_ran, launch_of(found.case)
        sizes = zip(command.global_size, command.local_size or (1, 1, 1), strict=False)
        found.is_whole = run.groups_done == math.prod(-(-size // group) for size, group in sizes)
        for fault in reversed(run.faults):
            if fault.kind == launch.UNSUPPORTED:
                raise NotJudgedError(f"it {fault}, which difftest cannot run on the host")
            self._note(fault)
            if not (fault.kind in launch.RACES and self.options.despite_races):
                raise NotJudgedError(f"it {fault}")
        return run

    def _note(self, fault: Fault) -> None:
        if fault.kind == launch.STEP_LIMIT:  # which need not be the kernel's fault
            raise NotJudgedError(f"it takes the host too long{fault.detail}, so it is too large or loops forever")
        self.found.fault = fault

    def _outputs(self) -> list[str]:
        return [one.name for one in self.example.parameters if one.is_output]

    def _actual(self, results: dict[str, Bytes]) -> Bounds:
        """The device's results without their guard bytes, in the types that the host has seen stored so far."""
        pairs = zip(self.example.parameters, self.example.arrays, strict=True)
        return Bounds.exactly(self.example, [results.get(one.name, array)[: len(array)] for one, array in pairs])

    def _on_device(self) -> dict[str, Bytes] | None:
        """None if the device fails."""
        try:
            return self.worker.call(outputs_of, self.found.case, self._outputs())
        except DriverError as error:
            failure = error.failure
        except InternalError:
            raise
        except HarnessError as error:  # the device lacks an image's format
            raise NotJudgedError(str(error)) from None
        if EARNED.search(failure.cause):
            raise NotJudgedError(f"the device refuses its launch or options: {failure.summary}")
        if failure.phase != "build":
            self._excuse()
        self.found.failure = failure
        return None

    def _excuse(self) -> None:
        """Looks for what the kernel does that could explain a crash, a hang or a stray write."""
        flaw = self.oracle.flaw(self.example)
        if flaw and flaw.fault.kind not in (launch.OPEN, launch.ORDER):
            raise NotJudgedError(f"the device fails on it, but it {flaw.fault}")
        if not noise.worst_case(self.oracle, self.example):
            raise NotJudgedError("the device fails on it, but some allowed rounding leads to undefined behaviour")

    def _agrees(self, first: HostRun, results: dict[str, Bytes]) -> bool:
        """Of a sample, only what it changed is compared."""
        example = self.example
        changes = [a != b for a, b in zip(example.outputs(first.arrays), example.outputs(example.arrays), strict=True)]
        self.found.results = max(sum(map(np.count_nonzero, changes)), 1)
        only = () if self.found.is_whole else changes
        quick = self.options.quick and not self.found.fault
        agrees = noise.explains(self.oracle, example, first.arrays, self._actual(results), only, quick=quick)
        if quick and not agrees:
            raise DisagreementError(results)
        return agrees

    def _disagreement(self, bounds: Bounds, actual: Bounds) -> Bounds | None:
        """Bounds that show the device to be wrong, or None if it is right after all."""
        found = diagnose(self.oracle, self.example, bounds, actual, own=True)
        if found and found.cause == "device":
            return found.bounds
        if found:
            if found.cause == "kernel" and (flaw := self.oracle.flaw(self.example)):
                self._note(flaw.fault)
            why = f"it {found.detail}" if found.detail else found.note[0].lower() + found.note[1:-1]
            raise NotJudgedError(f"the device's results differ from the host's, but {why}")
        self.found.results = self.oracle.settled(self.example, self.found.results)
        if not self.found.results and (flaw := self.oracle.flaw(self.example)):
            raise NotJudgedError(f"the device's results differ from the host's, but it {flaw.fault}")
        return None
