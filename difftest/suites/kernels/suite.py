"""Fuzzes each kernel for the length of a job, and minimizes the examples that fail."""

import itertools
import math
import time
from dataclasses import dataclass, field

import msgspec
import numpy as np

from difftest.engine.context import Context, MinimizeContext
from difftest.engine.recipes import StaleRecipeError
from difftest.model.finding import Suspect
from difftest.model.work import LEAST_RESULTS, Job, Known, Target
from difftest.reference.emulator import launch, source
from difftest.suites.kernels import passes, piglit_tests
from difftest.suites.kernels.captured import run as captured
from difftest.suites.kernels.generate.inputs import ExampleGenerator, Style, reshaped
from difftest.suites.kernels.generate.shape import GROUP, GROUPS, LANES
from difftest.suites.kernels.generate.space import Space
from difftest.suites.kernels.oracle.checker import Checker, CheckResult
from difftest.suites.kernels.oracle.diagnosis import Diagnosis
from difftest.suites.kernels.read.config import Choice
from difftest.suites.kernels.recipe import CAPTURED, RECIPE, CapturedRecipe, Recipe
from difftest.suites.kernels.setup import SkipError, setup_for
from difftest.suites.kernels.signature import signature_of, suspect_of
from difftest.suites.kernels.subject import Subject

RECIPES = (RECIPE, CAPTURED)
# Each size makes some drivers compile the kernel again, so there are few. The odd one leaves a vectorizer a tail.
BATCH_LANES = (1024, 16384, 1 << 18)
ODD_LANES = 1001
BATCH_SECONDS = 0.1
PATIENCE_SECONDS = 2.0
# Where hangs are expected, they must not use up the time. Confirming a finding always waits in full.
SHORT_TIMEOUT = 2.0
_LAUNCH_STYLES: tuple[Style, ...] = ("moderate", "mixed", "small", "mixed")


@dataclass
class _Progress:
    """What one job on a target leaves for the next."""

    space: Space
    level: int = 0  # of batch size
    reported: set[str] = field(default_factory=set)  # problems


class _ProgressBySpec(dict[bytes, _Progress]):
    pass


def explore(job: Job, context: Context) -> None:
    for target in job.targets:
        context.stop_if_over()
        subject = Subject.decode(target.spec)
        try:
            if subject.recorded:
                captured.explore(target.name, subject, subject.recorded, job, context)
            elif subject.section:
                piglit_tests.run(target.name, subject, subject.section, context)
            else:
                _fuzz(target, job, context)
        except SkipError as reason:
            context.report.skipped[target.name] = str(reason)
            context.dismiss_failures()
        if any(one.target == target.name and one.signature.kind == "build-error" for one in context.known):
            break  # the sections of a file share its program


def minimize(recipe: Recipe | CapturedRecipe, context: MinimizeContext) -> Suspect:
    if isinstance(recipe, CapturedRecipe):
        return captured.minimize(recipe, context)
    try:
        setup, wanted = setup_for(recipe.spec, context.device), context.original.signature
        checker = Checker(setup.subject, setup.twin, context.worker, guessed=setup.space.is_guessed)
        example, _ = reshaped(setup.space, [np.frombuffer(data, np.uint8) for data in recipe.arrays], recipe.sizes)
        if wanted.kind == "wrong-result" and not example.independent:
            passes.clear_local_memory(setup.space, checker, example)
        found = [one for one in checker.check(example).diagnoses if signature_of(setup.subject, one) == wanted]
        if not found:
            return context.original
        checker.program = checker.program._replace(timeout=SHORT_TIMEOUT)
        reducer = passes.reducer_for(setup.space, checker, found[0], context.deadline)
        best = reducer.reduce(passes.sizes(setup.space))
        if best.kind not in ("hang", "build-error"):
            best = reducer.reduce(passes.values(best) + passes.sizes(setup.space))
    except (SkipError, msgspec.DecodeError) as error:
        raise StaleRecipeError from error
    return _suspect(recipe.spec, recipe.target, best, recipe.cover)


def _fuzz(target: Target, job: Job, context: Context) -> None:
    setup, report = setup_for(target.spec, context.device), context.report
    by_spec = context.worker.state[_ProgressBySpec]
    checker = Checker(setup.subject, setup.twin, context.worker, guessed=setup.space.is_guessed)
    progress = by_spec[target.spec] = by_spec.get(target.spec) or _Progress(_calibrated(setup.space, checker))
    generator, deadline = ExampleGenerator(progress.space, job.seed), math.inf
    if any(one.target == target.name and one.signature.kind == "hang" for one in job.known):
        checker.program = checker.program._replace(timeout=SHORT_TIMEOUT)
    bad_guess = ""
    for number in itertools.count():
        style, fixed = _LAUNCH_STYLES[number % 4], {}
        if setup.space.independent:
            style = "mixed" if not number else "moderate" if number % 32 == 3 else "segments"
            fixed = {LANES: ODD_LANES if job.visit and not number else BATCH_LANES[progress.level]}
        example, shape = generator.example(style, fixed)
        started = time.monotonic()
        if not shape.misfit(example.parameters, context.device):
            result = checker.check(example)
            report.count(target.name, result.checked)
            if result.misfit and number > 8 and not report.checked[target.name]:
                report.skipped[target.name] = result.misfit
            bad_guess = result.bad_guess or bad_guess
            if checker.oracle.never_ran is not None and not setup.subject.trusted:
                report.note_lines(target.name, checker.oracle.never_ran)
            _report(result, target, setup.space, checker, progress, context)
            if result.unexplained or any(diagnosis.failure for diagnosis in result.diagnoses):
                return
            spent = time.monotonic() - started
            if result.slow or (number and spent > 20 * BATCH_SECONDS):
                progress.level = max(progress.level - 1, 0)
            elif spent < BATCH_SECONDS:
                progress.level = min(progress.level + 1, len(BATCH_LANES) - 1)
        deadline = min(deadline, time.monotonic() + job.seconds)  # the first launch is mostly compiling
        # The first visit goes on for a while if it must, so that the kernel counts as tested.
        results, overrun = report.checked.get(target.name, 0), time.monotonic() - deadline
        enough = results >= LEAST_RESULTS or (number > 8 and (job.visit > 0 or overrun > PATIENCE_SECONDS))
        if bad_guess and overrun > 0 and enough and not (results or job.visit or report.suspects):
            advice = f"describe it in {setup.subject.config_file}"
            report.skipped[target.name] = (
                f"under every launch that was guessed it {bad_guess}; if the launch is at fault, {advice}"
            )
        if report.suspects or target.name in report.skipped or (overrun > 0 and enough):
            return


def _report(
    result: CheckResult, target: Target, space: Space, checker: Checker, progress: _Progress, context: Context
) -> None:
    if result.unexplained:
        context.problem(target.name, result.unexplained, "not-tested")
    for key in [key for key in result.problems if key not in progress.reported]:
        progress.reported.add(key)
        context.problem(target.name, result.problems[key])
    for diagnosis in result.diagnoses:
        if Known(signature_of(checker.subject, diagnosis), target.name) not in context.known:
            reducer = passes.reducer_for(space, checker, diagnosis, math.inf)
            reducer.apply(passes.around_the_lane, 1)
            context.suspect(_suspect(target.spec, target.name, reducer.best, result.covers.get(diagnosis.cause, "")))
    context.dismiss_failures()  # the checker has made a problem or a diagnosis of each


def _suspect(spec: bytes, target: str, diagnosis: Diagnosis, cover: str) -> Suspect:
    arrays = tuple(array.tobytes() for array in diagnosis.example.arrays)
    recipe = RECIPE.encode(Recipe(spec, target, diagnosis.example.sizes, arrays, cover))
    return suspect_of(Subject.decode(spec), target, diagnosis, recipe, cover)


def _calibrated(space: Space, checker: Checker) -> Space:
    """Keeps those guesses at the work-group size that the kernel seems to be written for."""
    if GROUP not in space.variables or source.missing():
        return space
    generator, oracle, sound = ExampleGenerator(space, 0), checker.oracle, []
    for size in space.variables[GROUP].values or ():
        examples = (generator.example("small", {GROUP: int(size), GROUPS: 1})[0] for _ in range(3))
        flaws = (oracle.order_flaw(example, oracle.run(example), 0) for example in examples)
        if any(not flaw or flaw.fault.kind == launch.ORDER for flaw in flaws):
            sound.append(size)
    # A kernel that is sound only for a single work-item is racy, and must not pass for that.
    sizes = sound if sound not in ([], [1]) else (space.variables[GROUP].values or ())[1:]
    return space.with_variable(GROUP, Choice(values=tuple(sizes))) if sizes else space
