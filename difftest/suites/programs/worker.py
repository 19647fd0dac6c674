"""Runs programs on a device, several to a build, and pins each failure on the one that was running."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.device.worker import watchdog
from difftest.model.case import Case
from difftest.model.finding import Failure
from difftest.reference.judge import judge
from difftest.suites.programs.emit import opencl
from difftest.suites.programs.recipe import Sample, with_inputs
from difftest.suites.programs.reference import LAUNCH_SECONDS, References, Run, UndefinedError, as_case

if TYPE_CHECKING:
    from difftest.device.worker.session import Session


class Plan(NamedTuple):
    inputs: int = 0  # random inputs for each program, or 0 to use its own
    seed: int = 0
    until: Failure | None = None  # stop at the first that fails this way
    deadline: float = math.inf  # start no launch after it, but for the first
    launch_seconds: float = LAUNCH_SECONDS

    def ends_at(self, outcome: "Outcome") -> bool:
        return bool(self.until and outcome.failure and self.until.same_way(outcome.failure))


class Outcome(NamedTuple):
    sample: Sample  # with the inputs that failed
    failure: Failure | None = None
    checked: int = 0
    undefined: str = ""  # why the reference refused it


def outcomes(worker: DeviceWorker, samples: Sequence[Sample], plan: Plan) -> list[Outcome]:
    """One for each sample, in order, until the plan says to stop."""
    done: list[Outcome] = []
    together = len(samples)
    while len(done) < len(samples) and not (done and (plan.ends_at(done[-1]) or time.monotonic() > plan.deadline)):
        rest = samples[len(done) :][:together]
        batch = next(list(alike) for _, alike in itertools.groupby(rest, lambda sample: sample.options))
        try:
            done += worker.call(_run_batch, batch, plan)
        except DriverError as error:
            if error.breadcrumb is None:
                raise
            finished, running = error.breadcrumb
            if running or len(batch) == 1:
                done += [*finished, Outcome(running or _launchable(batch[0], plan), error.failure)]
            else:
                together = 1
    return done


def _launchable(sample: Sample, plan: Plan) -> Sample:
    return with_inputs(sample, np.random.default_rng(plan.seed)) if plan.inputs else sample


def standalone(session: "Session", sample: Sample) -> Case:
    with References([sample.program], watchdog.scratch()) as references:
        return as_case(sample, references.run(sample))


def _run_batch(session: "Session", samples: list[Sample], plan: Plan) -> list[Outcome]:
    done: list[Outcome] = []
    watchdog.leave_breadcrumb((done, None))
    rng = np.random.default_rng(plan.seed)
    with References([sample.program for sample in samples], watchdog.scratch()) as references:
        runs = [_reference_runs(references, sample, plan, rng) for sample in samples]
    defined = [at for at, found in enumerate(runs) if not isinstance(found, str)]
    source = opencl.source([samples[at] for at in defined])
    if defined:
        session.program(source, samples[0].options)
    for at, (sample, found) in enumerate(zip(samples, runs, strict=True)):
        if done and (plan.ends_at(done[-1]) or time.monotonic() > plan.deadline):
            break
        if isinstance(found, str):
            done.append(Outcome(sample, undefined=found))
            continue
        outcome = Outcome(sample)
        for given, failure, compared in _launches(
            session, found, source, opencl.kernel_name(defined.index(at), len(defined)), plan, done
        ):
            outcome = Outcome(given, failure, outcome.checked + compared)
            if failure or time.monotonic() > plan.deadline:
                break
        done.append(outcome)
    return done


def _reference_runs(
    references: References, sample: Sample, plan: Plan, rng: np.random.Generator
) -> list[tuple[Sample, Run]] | str:
    try:
        return [
            (given, references.run(given))
            for given in [with_inputs(sample, rng) for _ in range(plan.inputs)] or [sample]
        ]
    except UndefinedError as error:
        return str(error)


def _launches(
    session: "Session", runs: list[tuple[Sample, Run]], source: str, kernel: str, plan: Plan, done: list[Outcome]
) -> Iterator[tuple[Sample, Failure | None, int]]:
    from difftest.device.worker.executor import execute

    for sample, run in runs:
        watchdog.leave_breadcrumb((done, sample))
        case = as_case(sample, run, source, kernel)
        if sample.geometry.size > session.work_group_limit(session.kernel(source, sample.options, kernel)):
            return
        if not session.device.lacks(case.requires):
            case = msgspec.structs.replace(case, timeout=case.timeout - LAUNCH_SECONDS + plan.launch_seconds)
            yield sample, *judge(case, execute(session, case))
