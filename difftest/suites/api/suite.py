"""Finds Sequences that fail, and minimizes them."""

import itertools

from msgspec.structs import replace

from difftest.device.failures import DriverError
from difftest.engine.context import Context, MinimizeContext
from difftest.engine.reduce import Oracle, Reducer, one_at_a_time
from difftest.errors import MemoryLimitError
from difftest.model.finding import Suspect
from difftest.model.work import Job
from difftest.suites.api.emit import ACTIONS, case_of
from difftest.suites.api.passes import focused, passes
from difftest.suites.api.recipe import RECIPE, Sequence
from difftest.suites.api.signature import left_out, suspect_of
from difftest.suites.api.targets import ALLOCATION
from difftest.suites.api.worker import Attempt, attempt, run_sequences

RECIPES = (RECIPE,)
FIXED_SEQUENCES = 4  # for a job that has no time, and so does a fixed amount of work
FIRST_SECONDS = 0.8  # at least, for a target's first job: one Sequence makes few of its calls, and more cost little
FIRST_FAILURES = 12  # that a target's first job may meet past its deadline, since each hides the calls after it


def explore(job: Job, context: Context) -> None:
    (target,) = (one.name for one in job.targets)
    least = 1 if job.seconds else FIXED_SEQUENCES
    owed = min(FIRST_SECONDS, job.run_seconds) if job.seconds and not job.visit else 0
    for turn in itertools.count():
        context.stop_if_over()
        seed, without = job.seed + (turn << 32), left_out(target, context.known)
        seconds = max(context.seconds_left, owed / (turn + 1))
        try:
            last = context.worker.call(run_sequences, target, seed, seconds, without, least)
        except DriverError as error:
            last = _blamed(error)
        except MemoryLimitError as error:
            if target != ALLOCATION:
                raise
            context.report.skipped[target] = f"the largest buffer takes real memory: {error}"
            return
        if last is None:
            context.report.skipped[target] = "all that is left to call is known to fail"
            return
        context.report.count(target, last.checked)
        if not last.failure:
            return
        context.suspect(_focused(suspect_of(target, last.sequence, last.failure, last.call), last.sequence))
        if last.failure.kind == "api-error" and "Enqueue" in case_of(last.sequence).calls[last.call].function:
            context.worker.restart()  # an invalid command that was accepted may have corrupted the driver
        if context.seconds_left <= 0 and (
            job.visit or turn >= FIRST_FAILURES or last.failure.kind in ("crash", "hang")
        ):
            return


def minimize(sequence: Sequence, context: MinimizeContext) -> Suspect:
    original, trials = context.original, context.original.case.trials
    flaky = context.flaky_reducer(sequence, context.failure, case_of)
    if not flaky.start(trials):
        return original
    order = passes(sequence, original.variant)
    if flaky.hit_rate.rate < 1 or original.case.has_threads:
        sequence, trials = flaky.reduce(order), flaky.hit_rate.trials_to_reproduce
    else:
        oracle: Oracle[Sequence] = one_at_a_time(lambda one: context.worker.run(case_of(one)).failure)
        sequence = Reducer(sequence, context.failure, oracle, context.deadline).reduce(order)
    for _ in range(trials):
        if context.failure.same_way((last := _attempt(sequence, context)).failure) and last.failure:
            found = suspect_of(original.target, sequence, last.failure, last.call)
            return replace(found, case=replace(found.case, trials=trials))
    return replace(original, case=replace(case_of(sequence), trials=trials), recipe=RECIPE.encode(sequence))


def _focused(whole: Suspect, sequence: Sequence) -> Suspect:
    """A query or an invalid call nearly always fails alone, so its suspect is small from the start."""
    if whole.variant in ACTIONS or not whole.variant:
        return whole
    small = focused(sequence, whole.variant)[0]
    return replace(
        whole, case=replace(case_of(small), trials=whole.case.trials), recipe=RECIPE.encode(small), fallback=whole
    )


def _attempt(sequence: Sequence, context: Context) -> Attempt:
    try:
        return context.worker.call(attempt, sequence)
    except DriverError as error:
        return _blamed(error)


def _blamed(error: DriverError) -> Attempt:
    if (last := error.last(Attempt)) is None:
        raise error
    return last._replace(failure=error.failure)
