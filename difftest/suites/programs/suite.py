"""Draws programs, runs them, and reduces each failure: at once far enough to tell whether it is new, later in full."""

import math
import random
import time

import msgspec
from msgspec.structs import replace

from difftest.engine.context import Context, MinimizeContext
from difftest.model.finding import Failure, Suspect
from difftest.model.work import Job, Notes
from difftest.suites.programs.emit import opencl
from difftest.suites.programs.passes import order, rewrites
from difftest.suites.programs.recipe import RECIPE, Recipe, Sample
from difftest.suites.programs.reference import TOO_LONG
from difftest.suites.programs.run import reducer_for, results
from difftest.suites.programs.signature import signature_of, suspect_of, with_effect_of_optimising
from difftest.suites.programs.steering import ShapeCounts, Steering
from difftest.suites.programs.targets import SHARES
from difftest.suites.programs.worker import RunOptions, draw

RECIPES = (RECIPE,)
INPUTS = 6  # for each program
MIN_BATCH, MAX_BATCH = 8, 24  # programs that share a build
GRACE_SECONDS = 4  # past the end of a job, to launch what has been built
# A new failure may keep a job this long, or thrice its own length, since its signature needs a rough reduction.
ROUGH_SECONDS = 12


class _Learnt(msgspec.Struct):
    """Kept in the notes of the job's first target."""

    seconds_each: float = 0.25
    records: dict[str, ShapeCounts] = {}


def explore(job: Job, context: Context) -> None:
    names, rng = [target.name for target in job.targets], random.Random(job.seed)
    learnt = msgspec.convert(job.notes.get(names[0], Notes()).memory, _Learnt)
    steering, untried = Steering(learnt.records, (known.signature for known in job.known)), names
    while untried or context.seconds_left > learnt.seconds_each:
        count = max(min(MAX_BATCH, int(context.seconds_left / learnt.seconds_each)), MIN_BATCH if job.visit else 0)
        wanted = untried + rng.choices(names, [SHARES[name] for name in names], k=max(0, count - len(untried)))
        drawn = context.worker.call(draw, wanted, steering, rng.getrandbits(63))
        deadline, started = math.inf if wanted == untried else context.deadline + GRACE_SECONDS, time.monotonic()
        options = RunOptions(INPUTS, rng.getrandbits(63), deadline=deadline)
        done, untried = list(results(context, names[0], [sample for _, sample in drawn], options)), []
        learnt.seconds_each += ((time.monotonic() - started) / len(done) - learnt.seconds_each) / 3
        corrupted = False  # a miscompiled kernel may have written over the driver's memory
        for (target, sample), result in zip(drawn, done, strict=False):
            steering.count_tried(sample.program)
            if not isinstance(result, str):
                context.report.count(target, result.checked)
                if result.failure:
                    _triage(target, result.recipe, result.failure, steering, job, context, corrupted=corrupted)
                    corrupted |= result.failure.kind == "wrong-result"
            elif result != TOO_LONG:
                context.problem(target, f"a generated program has {result}:\n{opencl.source([sample])}")
        if corrupted:
            context.worker.restart()
    context.report.notes[names[0]] = Notes(memory=msgspec.to_builtins(learnt))


def minimize(recipe: Recipe, context: MinimizeContext) -> Suspect:
    """If the result does not fail alone, the suspect stays as it was, and is final."""
    original, failure, started = context.original, context.failure, time.monotonic()
    if not failure.same_way(context.worker.run(original.case).failure):
        return replace(original, recipe=b"")
    reducer = reducer_for(context, original.target, recipe.sample, failure, context.deadline)
    reducer.tried |= recipe.tried
    reducer.reduce(order.thorough(recipe.sample))
    best, tried = reducer.reduce(order.LAST), frozenset(key for key in reducer.tried if isinstance(key, int))
    reached = Recipe(best, recipe.first_lines, recipe.seconds + time.monotonic() - started, tried)
    worker = context.worker
    for candidate in (reached, recipe):
        found = suspect_of(candidate, failure, original.target, worker)
        with worker.fresh() as fresh:
            if failure.same_way(fresh.run(found.case).failure):
                if candidate is reached and reducer.out_of_time:
                    return found
                return replace(with_effect_of_optimising(found, failure, fresh), recipe=b"")
    return replace(original, recipe=b"")


def _triage(
    target: str, sample: Sample, failure: Failure, steering: Steering, job: Job, context: Context, *, corrupted: bool
) -> None:
    started, is_wrong, worker = time.monotonic(), failure.kind == "wrong-result", context.worker
    deadline = min(started + max(ROUGH_SECONDS, 3 * job.seconds), context.run_end + ROUGH_SECONDS)
    reducer = reducer_for(context, target, sample, failure, deadline)
    if is_wrong:  # keep only what feeds the first wrong result
        narrowed = replace(sample, program=rewrites.keeping_output(sample.program, failure.mismatches[0].buffer))
        reducer.take_first(order.without_dead_code(narrowed))
    key = steering.explanation(reducer) if is_wrong else signature_of(sample, failure).id
    if key not in steering.met:
        key = signature_of(reducer.reduce(order.rough(reducer.best)), failure).id
    if key in steering.met:
        steering.count_failed(key)
        context.dismiss_failures()
        return
    lines, seconds = opencl.source([sample]).count("\n"), time.monotonic() - started
    for candidate in (reducer.best, sample):
        found = suspect_of(Recipe(candidate, lines, seconds), failure, target, worker)
        with worker.fresh() as fresh:  # in which no earlier kernel can have corrupted anything
            if failure.same_way(fresh.run(found.case).failure):
                steering.meet(found.signature, candidate.program)
                break
    else:
        if corrupted and not failure.named:
            context.problem(target, f"after a miscompiled program, and not without it, {failure.summary}")
            return
    context.suspect(found)
