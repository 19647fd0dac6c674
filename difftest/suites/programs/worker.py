"""Draws programs inside a worker, and runs them there, several to a build."""

import math
import random
import time
from collections import Counter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import scratch
from difftest.engine.recipes import StaleRecipeError
from difftest.engine.worker import Tested, run_recipe
from difftest.errors import GroupTooLargeError
from difftest.inputs.draw import examples
from difftest.model.case import Case
from difftest.model.finding import Failure
from difftest.suites.programs.emit import opencl
from difftest.suites.programs.generate.programs import programs
from difftest.suites.programs.recipe import Sample, with_inputs
from difftest.suites.programs.reference import LAUNCH_SECONDS, References, Run, UndefinedError, as_case
from difftest.suites.programs.steering import Steering

# Hypothesis starts a seed with two nearly fixed examples, and after a few more it mostly mutates the earlier ones.
DRAWS_A_SEED = 5

Result = Tested[Sample] | str  # the sample has the inputs that failed; a text says why the reference refused it


class RunOptions(NamedTuple):
    inputs: int = 0  # random inputs for each program, or 0 to use its own
    seed: int = 0
    until: Failure | None = None  # stop at the first that fails this way
    deadline: float = math.inf  # start no launch after it, but for the first
    launch_seconds: float = LAUNCH_SECONDS


class Running(NamedTuple):
    """The checkpoint: the results so far, and the sample that is being launched."""

    done: list[Result]
    sample: Sample


def draw(session: Session, wanted: list[str], steering: Steering, seed: int) -> list[tuple[str, Sample]]:
    """A program for each of the targets, with those that can share a build together."""
    rng = random.Random(seed)
    drawn: list[tuple[str, Sample]] = []
    for target, count in Counter(wanted).items():
        strategy, kept = programs(session.device, target.removeprefix("programs/")), list[Sample]()
        while len(kept) < count:
            offered = examples(strategy, rng.getrandbits(63), min(DRAWS_A_SEED, count + 1))[1:]
            kept += [sample for sample in offered if steering.admits(sample.program, rng)]
        drawn += [(target, sample) for sample in kept[:count]]
    return sorted(drawn, key=lambda pair: pair[1].options)


def standalone(session: Session, sample: Sample) -> Case:
    with References([sample.program], scratch()) as references:
        try:
            return as_case(sample, references.run(sample))
        except UndefinedError as error:  # under rules that have become stricter since it was stored
            raise StaleRecipeError(f"the program has {error}") from None


def run_together(session: Session, samples: list[Sample], options: RunOptions) -> list[Result]:
    """The samples share their build options."""
    rng, done = np.random.default_rng(options.seed), list[Result]()
    with References([sample.program for sample in samples], scratch()) as references:
        runs = [_on_host(references, sample, options.inputs, rng) for sample in samples]
    defined = [at for at, found in enumerate(runs) if not isinstance(found, str)]
    source = opencl.source([samples[at] for at in defined])
    if defined:
        session.program(source, samples[0].options)
    for at, found in enumerate(runs):
        if isinstance(found, str):
            done.append(found)
            continue
        tested = _on_device(session, found, source, opencl.kernel_name(defined.index(at), len(defined)), options, done)
        done.append(tested)
        if time.monotonic() > options.deadline or (options.until and options.until.same_way(tested.failure)):
            break
    return done


def _on_host(
    references: References, sample: Sample, inputs: int, rng: np.random.Generator
) -> list[tuple[Sample, Run]] | str:
    try:
        return [(one, references.run(one)) for one in [with_inputs(sample, rng) for _ in range(inputs)] or [sample]]
    except UndefinedError as error:
        return str(error)


def _on_device(
    session: Session, runs: list[tuple[Sample, Run]], source: str, kernel: str, options: RunOptions, done: list[Result]
) -> Tested[Sample]:
    total = Tested(runs[0][0])
    for sample, run in runs:
        case = as_case(sample, run, source, kernel)
        if session.device.lacks(case.requires):
            continue
        case = replace(case, timeout=case.timeout - LAUNCH_SECONDS + options.launch_seconds)
        try:
            tested = run_recipe(session, Running(done, sample), case)
        except GroupTooLargeError:
            break
        total = Tested(sample, tested.failure, total.checked + tested.checked)
        if tested.failure or time.monotonic() > options.deadline:
            break
    return total
