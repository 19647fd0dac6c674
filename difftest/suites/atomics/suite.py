"""Finds atomic calls that fail, and minimizes them."""

from typing import cast

from msgspec.structs import replace

from difftest.engine.context import Context, MinimizeContext
from difftest.engine.fuse import Culprit, Interaction, Passed, TooBig, run_fused
from difftest.model.finding import Failure, Suspect
from difftest.model.types import ScalarName
from difftest.model.work import Job
from difftest.suites.atomics import passes
from difftest.suites.atomics.emit import case_of
from difftest.suites.atomics.generate import Generator
from difftest.suites.atomics.recipe import RECIPE, AtomicTest, Call, plainest
from difftest.suites.atomics.signature import suspect_of
from difftest.suites.atomics.worker import run_calls

RECIPES = (RECIPE,)
FORMS = 3  # of each function in a kernel, after the first visit


def explore(job: Job, context: Context) -> None:
    generator, named = Generator(context.device, job.seed), [target.name.split("/")[1:] for target in job.targets]
    for local, deadline in ((False, context.deadline - job.seconds / 2), (True, context.deadline)):
        plain = (
            plainest(function, cast(ScalarName, scalar), context.device, local=local) for function, scalar in named
        )
        possible = (call for call in plain if not context.device.lacks(call.requires))
        calls = [form for call in possible for form in generator.forms(call, FORMS if job.visit else 1)]
        context.stop_if_over()
        _test(calls, job, deadline, context)
    if not (context.report.checked or context.report.problems):
        context.report.skipped = {target.name: "the device fails to build or run it" for target in job.targets}


def minimize(test: AtomicTest, context: MinimizeContext) -> Suspect:
    reducer = context.flaky_reducer(test, context.failure, case_of)
    if not reducer.start(max(context.original.case.trials, 4)):
        return context.original
    reducer.amplify(passes.more_work_items)
    test = reducer.reduce(passes.SOURCE if context.failure.phase == "build" else passes.ALL)
    found = suspect_of(test, context.failure)
    if not test.contended and reducer.hit_rate.rate == 1:
        return found
    return replace(found, case=replace(found.case, trials=max(reducer.hit_rate.trials_to_reproduce, found.case.trials)))


def _test(calls: list[Call], job: Job, deadline: float, context: Context) -> None:
    def untested(call: Call) -> list[Call]:
        return [] if (call.target, call.space) in context.fatal_forms() else [call]

    for event in run_fused(
        calls,
        lambda fused: context.worker.call(run_calls, fused, job.seed, job.visit, deadline),
        context.limits("atomics"),
        one_launch=True,
        untested=untested,
    ):
        match event:
            case Passed(call, tested):
                context.report.count(call.target, tested.checked if tested else 0)
                if tested and tested.failure:
                    context.suspect(_narrowed(tested.recipe, tested.failure))
            case Culprit(_, error) | Interaction(_, error):
                if (test := error.last(AtomicTest)) is None:
                    raise error
                context.suspect(suspect_of(test, error.failure))
            case TooBig(call, reason):
                context.problem(call.target, reason, "out-of-memory")


def _narrowed(test: AtomicTest, failure: Failure) -> Suspect:
    """The call in a kernel of its own, and if no work-items contend, on only the cell that is wrong."""
    cell = failure.mismatches[0].element % test.cell_count
    alone = replace(test, fused=()) if test.contended else passes.one_cell(test, cell)
    return replace(suspect_of(alone, failure), fallback=suspect_of(test, failure))
