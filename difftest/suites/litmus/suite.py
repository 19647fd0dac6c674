"""Runs litmus tests as a campaign's jobs, and minimizes the Cases that show a forbidden outcome."""

import dataclasses

from msgspec.structs import replace

from difftest.engine.context import Context, MinimizeContext
from difftest.engine.recipes import StaleRecipeError
from difftest.errors import UsageError
from difftest.model.case import Case
from difftest.model.finding import Suspect
from difftest.model.work import Job, Notes
from difftest.suites.litmus import features
from difftest.suites.litmus.emit.harness import Harness
from difftest.suites.litmus.passes import HarnessSize, passes
from difftest.suites.litmus.recipe import RECIPE, Origin, Recipe, Subject
from difftest.suites.litmus.run import LitmusResult, remembered, run_test, run_together
from difftest.suites.litmus.signature import LEAST_TRIALS
from difftest.suites.litmus.stress import Settings

RECIPES = (RECIPE,)
SEARCH_SECONDS = 0.07  # for a test; with less, compiling a twin to steer the search does not pay


def explore(job: Job, context: Context) -> None:
    report, best, seconds = context.report, None, job.seconds / len(job.targets)
    subjects = [Subject.load(Origin(target.name, target.spec.decode())) for target in job.targets]
    with_twin, are_built_in = seconds >= SEARCH_SECONDS, not any(target.spec for target in job.targets)

    def start(subject: Subject) -> Settings | None:
        return remembered(job.notes.get(subject.origin.target, Notes())) or best

    together = run_together(
        subjects if are_built_in and not with_twin else (), context.worker, seconds, job.seed, start
    )
    unexplained: Suspect | None = None  # a failure of the shared program that no test has shown alone
    for target, subject in zip(job.targets, subjects, strict=True):
        context.stop_if_over()
        notes = job.notes.get(target.name, Notes())
        result = next(together, None)
        if not isinstance(result, LitmusResult):
            unexplained = result or unexplained
            result = run_test(subject, context.worker, seconds, job.seed, start(subject), with_twin=with_twin)
            unexplained = None if result.suspects and not result.instances else unexplained
        for suspect in result.suspects:
            context.suspect(suspect)
        if result.excuse:  # a driver may well fail on what it does not advertise, or on an undefined test
            context.dismiss_failures()
        if result.instances:
            report.count(target.name, result.instances)
            report.notes[target.name] = result.notes(notes)
            best = result.seen.best
            if result.seen.twin_hits and not result.forbidden:
                report.promise = 0.5  # a device that reorders the twin is one slip away from failing the test
        elif not result.suspects:
            report.skipped[target.name] = result.skipped
    if unexplained:
        context.suspect(unexplained)


def minimize(recipe: Recipe, context: MinimizeContext) -> Suspect:
    try:
        subject = Subject.load(recipe.origin)
    except (UsageError, KeyError) as error:
        raise StaleRecipeError from error
    whole = Harness(features.adapted(subject.test, context.device), context.device, widest=recipe.widest)

    def case_of(size: HarnessSize) -> Case:
        harness = dataclasses.replace(whole, switches=size.switches, halvings=size.halvings)
        return harness.case(recipe.settings, recipe.seed, subject.model.tolerated)

    reducer = context.flaky_reducer(HarnessSize(whole.switches), context.failure, case_of)
    if not reducer.start(context.original.case.trials):
        return context.original
    case = case_of(reducer.reduce(passes(recipe.settings, whole.instances)))
    return replace(context.original, case=replace(case, trials=max(reducer.hit_rate.trials_to_reproduce, LEAST_TRIALS)))
