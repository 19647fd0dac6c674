"""Finds Scripts that fail, and minimizes them."""

import time

from msgspec.structs import replace

from difftest.device.failures import DriverError
from difftest.engine.context import Context, MinimizeContext
from difftest.engine.worker import Tested
from difftest.model.finding import Failure, Suspect
from difftest.model.work import Job
from difftest.suites.queue import passes
from difftest.suites.queue.emit import case_of
from difftest.suites.queue.recipe import RECIPE, Script
from difftest.suites.queue.signature import FINISH, broken_operations, cures, finishing, name, suspect_of
from difftest.suites.queue.worker import run_scripts

RECIPES = (RECIPE,)
CONFIRM_SECONDS = 1.5  # of trials for a suspect whose hit rate is not known yet
# A failure is cut to its outline at once, as that decides whether it is a known one. Chains take too long for that.
OUTLINE_SECONDS = 2.0
OUTLINE_LENGTH = 1000


def explore(job: Job, context: Context) -> None:
    avoid = broken_operations(job.known)
    # Which command is behind a crash shows only when it is minimized, but it is none of those left out.
    unnamed = " without ".join(("commands", *sorted(avoid)))
    for target in job.targets:
        met = {(one.signature.operation, one.signature.kind) for one in job.known if one.target == target.name}
        if (unnamed, "hang") in met:
            continue  # each further hang would cost the timeout
        context.stop_if_over()
        try:
            last = context.worker.call(run_scripts, target.name, job.seed, job.seconds / len(job.targets), avoid)
        except DriverError as error:
            if (script := error.last(Script)) is None:
                raise
            last = Tested(script, error.failure)
        context.report.count(target.name, last.checked)
        trials = min(max(int(CONFIRM_SECONDS / max(last.seconds, 0.01)), 8), 100)
        if last.failure and last.failure.kind == "wrong-result":
            context.suspect(_outline(target.name, last.recipe, last.failure, trials, context))
        elif last.failure:
            whole = suspect_of(target.name, last.recipe, last.failure, trials)
            signature = replace(whole.signature, operation=unnamed)
            context.suspect(replace(whole, signature=signature, title=last.failure.summary))


def minimize(script: Script, context: MinimizeContext) -> Suspect:
    original, reducer = context.original, context.flaky_reducer(script, context.failure, case_of)
    if not reducer.start(original.case.trials):
        return original
    reducer.amplify(passes.longer)
    script, trials = reducer.reduce(passes.ALL), reducer.hit_rate.trials_to_reproduce
    cured = {change: not reducer.fails(changed) for change, changed in cures(script)}
    by_finish = any(cured.get(change) for change in FINISH.values())
    found = suspect_of(original.target, script, context.failure, trials, cured_by_finish=by_finish)
    if context.seconds_left <= 0:  # the cures were not all tried
        return replace(original, case=found.case, recipe=found.recipe)
    facts = [("Cured by" if works else "Not cured by", f"{change.capitalize()}.") for change, works in cured.items()]
    return replace(found, facts=tuple(facts))


def _outline(target: str, script: Script, failure: Failure, trials: int, context: Context) -> Suspect:
    """Reduces only the steps and queues, which is enough for the signature."""
    whole = suspect_of(target, script, failure, trials)
    if script.length > OUTLINE_LENGTH:  # it is named for its length until it is shown to need its queues
        signature, title = name(passes.on_one_queue(script), failure, cured_by_finish=True)
        return replace(whole, signature=signature, title=title)
    reducer = Context(context.worker, time.monotonic() + OUTLINE_SECONDS).flaky_reducer(script, failure, case_of)
    if not reducer.start(trials):
        return whole
    script = reducer.reduce(passes.STRUCTURE)
    cured = not reducer.fails(finishing(script))
    return replace(suspect_of(target, script, failure, trials, cured_by_finish=cured), fallback=whole)
