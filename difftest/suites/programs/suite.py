"""Draws programs, runs them, and reduces each failure: at once far enough to tell whether it is new, later in full."""

import math
import random
import time

import msgspec
from msgspec.structs import replace

from difftest.engine import routes
from difftest.engine.context import Context, MinimizeContext
from difftest.model.finding import Failure, Suspect
from difftest.model.work import Job, Notes
from difftest.suites.programs.batches import Batch, Learnt, Planner
from difftest.suites.programs.emit import opencl
from difftest.suites.programs.passes import order, rewrites
from difftest.suites.programs.recipe import RECIPE, Recipe, Sample
from difftest.suites.programs.reference import TOO_LONG
from difftest.suites.programs.run import reducer_for, results, simplest_route
from difftest.suites.programs.signature import final, operation_of, signature_of, suspect_of
from difftest.suites.programs.steering import Steering
from difftest.suites.programs.targets import target_of
from difftest.suites.programs.worker import UNTRANSLATED, RunOptions, draw

RECIPES = (RECIPE,)
INPUTS = 6  # for each program
GRACE_SECONDS = 4  # past the end of a job, to launch what has been built
# A new failure may keep a job this long, or thrice its own length, since its signature needs a rough reduction.
ROUGH_SECONDS = 12


def explore(job: Job, context: Context) -> None:
    first, rng = job.targets[0].name, random.Random(job.seed)
    learnt = msgspec.convert(job.notes.get(first, Notes()).memory, Learnt)
    for batch in Planner(job, context, learnt, rng).batches():
        started = time.monotonic()
        learnt.note(batch, _run(batch, rng, learnt, job, context), time.monotonic() - started)
    context.report.notes[first] = Notes(memory=msgspec.to_builtins(learnt))


def minimize(recipe: Recipe, context: MinimizeContext) -> Suspect:
    """If the result does not fail alone, the suspect stays as it was, and is final."""
    original, failure, started = context.original, context.failure, time.monotonic()
    if not failure.same_way(context.worker.run(original.case).failure):
        return replace(original, recipe=b"")
    reducer = reducer_for(context, original.target, recipe.sample, failure, context.deadline)
    reducer.tried |= recipe.tried
    reducer.reduce(order.thorough(recipe.sample))
    best, tried = reducer.reduce(order.LAST), frozenset(key for key in reducer.tried if isinstance(key, int))
    best = simplest_route(context, original.target, best, failure, context.deadline)
    reached = Recipe(best, recipe.first_lines, recipe.seconds + time.monotonic() - started, tried)
    worker = context.worker
    for candidate in (reached, recipe):
        found = suspect_of(candidate, failure, original.target, worker)
        with worker.fresh() as fresh:
            if failure.same_way(fresh.run(found.case).failure):
                if candidate is reached and reducer.out_of_time:
                    return found
                return final(found, candidate.sample, failure, fresh)
    return replace(original, recipe=b"")


def _run(batch: Batch, rng: random.Random, learnt: Learnt, job: Job, context: Context) -> list[bool]:
    """Reports what fails, and says of each program that ran whether it did."""
    steering = _steering(batch.route, learnt, context)
    drawn = context.worker.call(draw, batch.styles, batch.route, steering, rng.getrandbits(63))
    deadline = math.inf if batch.must_finish or not job.seconds else context.deadline + GRACE_SECONDS
    options, failed = RunOptions(INPUTS, rng.getrandbits(63), deadline=deadline), []
    done = list(results(context, job.targets[0].name, [sample for _, sample in drawn], options))
    corrupted = False  # a miscompiled kernel may have written over the driver's memory
    for (style, sample), result in zip(drawn, done, strict=False):
        target = _target(style, sample)
        steering.count_tried(sample)
        failed.append(not isinstance(result, str) and result.failure is not None)
        if not isinstance(result, str):
            context.report.count(target, result.checked)
            if result.failure:
                _triage(style, result.recipe, result.failure, learnt, job, context, corrupted=corrupted)
                corrupted |= result.failure.kind == "wrong-result"
        elif result not in (TOO_LONG, UNTRANSLATED):
            context.problem(target, f"a generated program has {result}:\n{opencl.source([sample])}")
    if corrupted:
        context.worker.restart()
    return failed


def _target(style: str, sample: Sample) -> str:
    return target_of(sample.route) if sample.route else style


def _steering(route: str, learnt: Learnt, context: Context) -> Steering:
    """What fails from plain source fails on every route, but a route's own failures explain none elsewhere."""
    operations = {operation_of(one) for one in (*routes.simpler(route), route)}
    return Steering(learnt.records, (one.signature for one in context.known if one.signature.operation in operations))


def _triage(
    style: str, sample: Sample, failure: Failure, learnt: Learnt, job: Job, context: Context, *, corrupted: bool
) -> None:
    started, is_wrong, worker = time.monotonic(), failure.kind == "wrong-result", context.worker
    deadline = min(started + max(ROUGH_SECONDS, 3 * job.seconds), context.run_end + ROUGH_SECONDS)
    deadline = deadline if job.seconds else math.inf  # or a busy machine would give a check other signatures
    sample = simplest_route(context, style, sample, failure, deadline)
    target = _target(style, sample)
    reducer, steering = (
        reducer_for(context, target, sample, failure, deadline),
        _steering(sample.route, learnt, context),
    )
    if is_wrong:  # keep only what feeds the first wrong result
        narrowed = replace(sample, program=rewrites.keeping_output(sample.program, failure.mismatches[0].buffer))
        reducer.take_first(order.without_dead_code(narrowed))
    key = steering.explanation(reducer) if is_wrong else signature_of(sample, failure).id
    if is_wrong and key not in steering.met:  # any other failure is named by what the driver does
        key = signature_of(reducer.reduce(order.rough(reducer.best)), failure).id
    if key in steering.met:
        steering.count_failed(key)
        context.dismiss_failures()
        return
    lines, seconds = opencl.source([sample]).count("\n"), time.monotonic() - started
    for candidate in (reducer.best, sample)[: 1 + (reducer.best is not sample)]:
        found = suspect_of(Recipe(candidate, lines, seconds), failure, target, worker)
        with worker.fresh() as fresh:  # in which no earlier kernel can have corrupted anything
            if failure.same_way(fresh.run(found.case).failure):
                steering.meet(found.signature, candidate)
                break
    else:
        if corrupted and not failure.named:
            context.problem(target, f"after a miscompiled program, and not without it, {failure.summary}")
            return
    context.suspect(found)
