"""Decides what a job does with a group of element-wise built-ins, and minimizes what is too slow to do on the spot."""

import math
import time
import zlib
from collections.abc import Iterable
from functools import partial

import msgspec

from difftest.device.failures import DriverError
from difftest.engine.context import Context, MinimizeContext
from difftest.engine.reduce import Oracle, Pass, Reducer, Sweep, in_shorter_runs, one_at_a_time
from difftest.model.finding import Suspect
from difftest.model.work import Job
from difftest.spec.builtins import catalog
from difftest.suites.builtins import passes
from difftest.suites.builtins.emit.cases import fused_case
from difftest.suites.builtins.generate import forms
from difftest.suites.builtins.recipe import CALL, FUSED_CALL, FailingCall, FusedCall, Probe
from difftest.suites.builtins.run import ProbeRunner, until_fatal
from difftest.suites.builtins.signature import fused_suspect_of, suspect_of
from difftest.suites.builtins.targets import EXHAUSTIVE_SLICE, input_count
from difftest.suites.builtins.worker.fuzz import Task, in_form
from difftest.suites.builtins.worker.single_calls import minimize_literal

RECIPES = (CALL, FUSED_CALL)
BULK_SECONDS = 1.0  # the least that repays compiling one overload on its own
BLAME_SECONDS = 30.0  # how far a driver that keeps breaking may stretch a job; the next visit takes up the rest
FEW_PROBES = 3
EAGER_VISITS = 18  # after which a few probes meet a new form only at every third visit
_CLIMBING_ROUNDS = 5


def explore(job: Job, context: Context) -> None:
    wanted = {target.name for target in job.targets}
    probes = [
        probe
        for overload in dict.fromkeys(one for target in job.targets for one in catalog.by_target()[target.name])
        if (widths := tuple(width for width in overload.widths if overload.target(width) in wanted))
        for probe in forms.plain(overload, widths, context.device)
    ]
    if job.exhaustive:
        probes = _unbroken(context, probes)
        ProbeRunner(context, partial(_exhaustive_task, job, context), apart=len(probes) == 1).run(probes)
        return
    few = len(probes) <= FEW_PROBES and not job.is_survey
    turn = _form_turn(job.visit, few=few)
    if turn is not None:
        varied = context.worker.call(in_form, probes, job.seed, turn) if turn else probes
        runner = ProbeRunner(
            context, partial(_task, job, context), context.deadline + BLAME_SECONDS if job.seconds else math.inf
        )
        runner.run(_unbroken(context, varied))
    left = context.seconds_left
    if few and turn is not None:  # the user asked for these alone, and compiling must not crowd out checking
        _run_in_bulk(job, context, probes, max(left, min(job.seconds, 2 * (job.seconds - left))))
    elif turn is None or (job.visit >= len(forms.CYCLE) and left > BULK_SECONDS / 2):  # every form has had its turn
        _run_in_bulk(job, context, probes, left)


def minimize(recipe: FailingCall | FusedCall, context: MinimizeContext) -> Suspect:
    worker, device = context.worker, context.device
    if isinstance(recipe, FusedCall):
        oracle: Oracle[FusedCall] = one_at_a_time(lambda fused: worker.run(fused_case(fused, device)).failure)
        smaller: list[Pass[FusedCall]] = [
            Sweep(passes.fewer_groups),
            *in_shorter_runs(len(recipe.members), passes.fewer_members),
        ]
        return fused_suspect_of(Reducer(recipe, context.failure, oracle, context.deadline).reduce(smaller), device)
    if recipe.failure:
        rule, tester = recipe.probe.rule(device), partial(until_fatal, worker, recipe.probe)
        most = 8 if recipe.probe.literals else 300
        return suspect_of(
            passes.simplest_call(recipe, rule, tester, steps=4, most=most, deadline=context.deadline), device
        )
    try:
        return suspect_of(worker.call(minimize_literal, recipe, context.deadline), device)
    except DriverError:  # a candidate crashes, which is another bug
        return context.original


def _form_turn(visit: int, *, few: bool) -> int | None:
    """The visit's place in the cycle of forms, or None if all of it goes to bulk."""
    turn, skipped = visit, 0
    if few and visit > EAGER_VISITS:
        later, skipped = divmod(visit - EAGER_VISITS, 3)
        turn = EAGER_VISITS + later
    return None if skipped or (turn and forms.CYCLE[(turn - 1) % len(forms.CYCLE)] == "bulk") else turn


def _run_in_bulk(job: Job, context: Context, probes: list[Probe], seconds: float) -> None:
    """One overload at a time, with each width in a kernel of its own. Those near their bound get a second turn."""
    end = time.monotonic() + seconds
    errors = {name: notes.accuracy for name, notes in job.notes.items() if notes.accuracy}
    near = {name for name, accuracy in errors.items() if accuracy.worst_ulp > 0.7 * accuracy.bound_ulp}
    waiting = [probe for probe in _unbroken(context, probes) if probe.rule(context.device).choices(0)]
    waiting += [probe for probe in waiting if near.intersection(probe.targets)]
    turns = min(len(waiting), max(1, int(seconds / BULK_SECONDS)))
    for index in range(turns):
        task_for = partial(_bulk_task, job, context, (end - time.monotonic()) / (turns - index))
        runner = ProbeRunner(context, task_for, context.deadline + BLAME_SECONDS, apart=True)
        runner.run([waiting[(job.visit * turns + index) % len(waiting)]])


def _task(job: Job, context: Context, probe: Probe) -> Task:
    overload, targets, notes = probe.overload, set(probe.targets), job.notes | context.report.notes
    climbs = 0 < overload.ulps < math.inf and not overload.components
    few_values = sum(kind.bits for kind in overload.operands) <= 8 or (bool(overload.family) and job.visit == 0)
    return Task(
        seed=job.seed,
        stream=zlib.crc32(msgspec.json.encode(probe)),
        rounds=0 if few_values or probe.literals or job.is_survey else _CLIMBING_ROUNDS if climbs else 1,
        grid=climbs and job.visit == 0 and not job.is_survey and overload.operands == (overload.subject,),
        is_fixed=not job.seconds,
        seconds=context.seconds_left,
        known=frozenset(one for one in context.known if one.target in targets),
        notes={target: notes[target] for target in targets & notes.keys()},
    )


def _bulk_task(job: Job, context: Context, seconds: float, probe: Probe) -> Task:
    task = _task(job, context, probe)
    return task._replace(stream=task.stream + 1, rounds=1 << 30, seconds=seconds, bulk=True, threads=job.threads)


def _exhaustive_task(job: Job, context: Context, probe: Probe) -> Task:
    size = EXHAUSTIVE_SLICE[context.device.type]
    inputs = range(input_count(probe.overload))[job.visit * size :][:size]
    return _task(job, context, probe)._replace(bulk=True, threads=job.threads, inputs=inputs)


def _unbroken(context: Context, probes: Iterable[Probe]) -> list[Probe]:
    """Without what is known to end the worker, in this form or the plain one."""
    fatal = context.fatal_forms()
    return [
        rest
        for probe in probes
        for rest in probe.without({target for target, form in fatal if form in ("", probe.form())})
    ]
