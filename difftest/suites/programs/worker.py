"""Draws programs inside a worker, and runs them there, several to a build."""

import math
import random
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import scratch
from difftest.engine import routes
from difftest.engine.recipes import StaleRecipeError
from difftest.engine.worker import Tested, run_recipe
from difftest.errors import GroupTooLargeError
from difftest.inputs.draw import examples
from difftest.model.case import Case
from difftest.model.finding import Failure
from difftest.reference.spirv import TranslationError
from difftest.suites.programs.emit import opencl
from difftest.suites.programs.generate.programs import programs
from difftest.suites.programs.recipe import Sample, with_inputs
from difftest.suites.programs.reference import LAUNCH_SECONDS, References, Run, UndefinedError, as_case
from difftest.suites.programs.steering import Steering

# Hypothesis starts a seed with two nearly fixed examples, and after a few more it mostly mutates the earlier ones.
DRAWS_A_SEED = 5

UNTRANSLATED = "no valid SPIR-V"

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


def draw(session: Session, wanted: list[str], route: str, steering: Steering, seed: int) -> list[tuple[str, Sample]]:
    """A program for each of the targets, with those that can share a build together."""
    rng = random.Random(seed)
    drawn: list[tuple[str, Sample]] = []
    for target, count in Counter(wanted).items():
        strategy, kept = programs(session.device, target.removeprefix("programs/")), list[Sample]()
        while len(kept) < count:
            offered = examples(strategy, rng.getrandbits(63), min(DRAWS_A_SEED, count + 1))[1:]
            kept += [sample for sample in offered if steering.admits(sample, rng)]
        drawn += [(target, replace(sample, route=route)) for sample in kept[:count]]
    # A deadline cuts off the last, which must not always be those in a newer language.
    return sorted(drawn, key=lambda pair: pair[1].options, reverse=rng.random() < 0.5)


def standalone(session: Session, sample: Sample) -> Case:
    with References([sample.program], scratch()) as references:
        try:
            return routes.routed(as_case(sample, references.run(sample)), sample.route, source_of(session, [sample]))
        except (UndefinedError, TranslationError) as error:  # rules or tools have changed since it was stored
            raise StaleRecipeError(f"the program has {error}") from None


def source_of(session: Session, samples: Sequence[Sample]) -> routes.Source:
    return routes.Source(opencl.definitions(samples), samples[0].options, session.device.capabilities)


def run_together(session: Session, samples: list[Sample], options: RunOptions) -> list[Result]:
    """The samples share their build options and their route."""
    rng, done, route = np.random.default_rng(options.seed), list[Result](), samples[0].route
    with References([sample.program for sample in samples], scratch()) as references:
        runs = [_on_host(references, sample, options.inputs, rng) for sample in samples]
    defined = [at for at, found in enumerate(runs) if not isinstance(found, str)]
    kept = routes.translatable(route, defined, lambda some: source_of(session, [samples[at] for at in some]))
    source = source_of(session, [samples[at] for at in kept]) if kept else None
    for program in routes.routed(Case("", (), ()), route, source).all_programs.values() if source else ():
        session.built(program)
    for at, found in enumerate(runs):
        if isinstance(found, str) or source is None or at not in kept:
            done.append(found if isinstance(found, str) else UNTRANSLATED)
            continue
        kernel = opencl.kernel_name(samples[at], kept.index(at), len(kept))
        tested = _on_device(session, found, source, kernel, options, done)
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
    session: Session,
    runs: list[tuple[Sample, Run]],
    source: routes.Source,
    kernel: str,
    options: RunOptions,
    done: list[Result],
) -> Tested[Sample]:
    total = Tested(runs[0][0])
    for sample, run in runs:
        case = routes.routed(as_case(sample, run, source.text, kernel), sample.route, source)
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
