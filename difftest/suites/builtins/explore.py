"""One job on a group of element-wise built-ins, and the minimizing that is too slow to do on the spot."""

import math
import time
import zlib
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from difftest.device.device_worker import DeviceWorker, InWorker
from difftest.device.failures import DriverError
from difftest.model.finding import Suspect
from difftest.model.work import Job, Report
from difftest.spec.builtins import catalog
from difftest.suites.builtins import blame, company, passes
from difftest.suites.builtins.emit.cases import FailingCall, standalone_case, suspect
from difftest.suites.builtins.generate import forms
from difftest.suites.builtins.recipe import Probe
from difftest.suites.builtins.targets import EXHAUSTIVE_SLICE, input_count
from difftest.suites.builtins.task import Task

if TYPE_CHECKING:
    from difftest.device.worker.session import Session

MINIMIZE_LITERAL = InWorker("difftest.suites.builtins.worker.single_calls:minimize_literal")
BULK_SECONDS = 1.0  # the least that repays compiling one overload on its own
BLAME_SECONDS = 30.0  # how far a driver that keeps breaking may stretch a job; the next visit takes up the rest
FEW_PROBES = 3
EAGER_VISITS = 15  # after which a few probes meet a new form only at every third visit
_CLIMBING_ROUNDS = 5


def explore(job: Job, worker: DeviceWorker) -> Report:
    end, wanted = time.monotonic() + job.seconds, {target.name for target in job.targets}
    probes = [
        probe
        for overload in catalog.groups()[job.targets[0].group.split(":")[0]].overloads
        if (widths := tuple(width for width in overload.widths if overload.target(width) in wanted))
        for probe in forms.plain(overload, widths, worker.device)
    ]
    if job.exhaustive:
        return _exhaust(job, worker, _unbroken(job, probes))
    runner, few = blame.Runner(worker, partial(_task, job, end), end + BLAME_SECONDS), len(probes) <= FEW_PROBES
    turn = _form_turn(job.visit, few=few)
    if turn is not None:
        _run_by_options(runner, _unbroken(job, worker.call(_in_form, probes, job.seed, turn) if turn else probes))
    left = end - time.monotonic()
    if turn is None:
        _run_in_bulk(job, runner, probes, left)
    elif few:  # the user asked for these alone, and compiling must not crowd out checking
        _run_in_bulk(job, runner, probes, max(left, min(job.seconds, 2 * (job.seconds - left))))
    elif job.visit >= len(forms.CYCLE) and left > BULK_SECONDS / 2:  # only once every form has had its turn
        _run_in_bulk(job, runner, probes, left)
    return runner.report


def _form_turn(visit: int, *, few: bool) -> int | None:
    """The visit's place in the cycle of forms, or None if all of it goes to bulk."""
    turn, skipped = visit, 0
    if few and visit > EAGER_VISITS:
        later, skipped = divmod(visit - EAGER_VISITS, 3)
        turn = EAGER_VISITS + later
    return None if skipped or (turn and forms.CYCLE[(turn - 1) % len(forms.CYCLE)] == "bulk") else turn


def _run_by_options(runner: blame.Runner, probes: list[Probe], *, apart: bool = False) -> None:
    for options in sorted({probe.options for probe in probes}):
        runner.run([probe for probe in probes if probe.options == options], apart=apart)


def _run_in_bulk(job: Job, runner: blame.Runner, probes: list[Probe], seconds: float) -> None:
    """One overload at a time, with each width in a kernel of its own."""
    end = time.monotonic() + seconds
    broken = {item.target for item in runner.report.suspects if item.signature.kind != "wrong-result"}
    judged = [probe for probe in _unbroken(job, probes) if probe.rule(runner.worker.device).choices(0)]
    waiting = _by_promise(job, [part for probe in judged for part in _dropping(probe, broken)])
    turns = min(len(waiting), max(1, int(seconds / BULK_SECONDS)))
    for index in range(turns):
        runner.task_for = partial(_bulk_task, job, runner.report, (end - time.monotonic()) / (turns - index))
        runner.run([waiting[(job.visit * turns + index) % len(waiting)]], apart=True)


def minimize(found: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    try:
        if found.recipe.startswith(company.RECIPE_PREFIX):
            return company.minimize(found.recipe, worker, deadline)
        failing = msgspec.json.decode(found.recipe, type=FailingCall)
        rule = failing.probe.rule(worker.device)
        if failing.failure:
            tester = partial(blame.until_broken, worker, failing)
            failing = passes.shrink(
                failing, rule, tester, rounds=4, most=8 if failing.probe.literals else 300, deadline=deadline
            )
        else:
            failing = worker.call(MINIMIZE_LITERAL, failing, deadline - time.monotonic())
    except (msgspec.DecodeError, KeyError, DriverError):  # a recipe of another version, or a candidate that crashes
        return msgspec.structs.replace(found, recipe=b"")
    return suspect(failing, standalone_case(failing, worker.device), minimized=time.monotonic() < deadline)


def _in_form(session: "Session", probes: list[Probe], seed: int, visit: int) -> list[Probe]:
    """In the worker, because literals are drawn by Hypothesis and aimed through the references."""
    return forms.for_visit(session.device, probes, seed, visit)


def _exhaust(job: Job, worker: DeviceWorker, probes: list[Probe]) -> Report:
    def task(probe: Probe) -> Task:
        size = EXHAUSTIVE_SLICE[worker.device.type]
        inputs = range(input_count(probe.overload))[job.visit * size :][:size]
        return _task(job, math.inf, probe)._replace(bulk=True, threads=job.threads, inputs=inputs)

    runner = blame.Runner(worker, task, math.inf)
    _run_by_options(runner, probes, apart=len(probes) == 1)
    return runner.report


def _task(job: Job, end: float, probe: Probe) -> Task:
    overload = probe.overload
    targets = {overload.target(width) for width in probe.widths}
    climbs = 0 < overload.ulps < math.inf and not overload.components
    few_values = sum(kind.bits for kind in overload.operands) <= 8 or (bool(overload.family) and job.visit == 0)
    return Task(
        seed=job.seed,
        stream=zlib.crc32(msgspec.json.encode(probe)),
        rounds=0 if few_values or probe.literals else _CLIMBING_ROUNDS if climbs else 1,
        seconds=end - time.monotonic(),
        known=frozenset((item.signature.id, item.target, item.variant) for item in job.known if item.target in targets),
        notes={target: job.notes[target] for target in targets & job.notes.keys()},
    )


def _bulk_task(job: Job, so_far: Report, seconds: float, probe: Probe) -> Task:
    task = _task(job, math.inf, probe)
    met = {(item.signature.id, item.target, item.variant) for item in so_far.suspects}
    return task._replace(
        stream=task.stream + 1,
        rounds=1 << 30,
        seconds=seconds,
        known=task.known | met,
        notes=task.notes | so_far.notes,
        bulk=True,
        threads=job.threads,
    )


def _by_promise(job: Job, probes: list[Probe]) -> list[Probe]:
    """Those that came near their bound get a second turn."""
    near = {
        name
        for name, notes in job.notes.items()
        if notes.accuracy and notes.accuracy.worst_ulp > 0.7 * notes.accuracy.bound_ulp
    }
    return probes + [probe for probe in probes if near & {probe.overload.target(width) for width in probe.widths}]


def _unbroken(job: Job, probes: Iterable[Probe]) -> list[Probe]:
    """Without what is known to end the worker, in this form or the plain one."""
    broken = [item for item in job.known if item.signature.kind != "wrong-result"]
    return [
        part
        for probe in probes
        for part in _dropping(probe, {item.target for item in broken if item.variant in ("", probe.form())})
    ]


def _dropping(probe: Probe, targets: set[str]) -> list[Probe]:
    return blame.without(probe, {width for width in probe.widths if probe.overload.target(width) in targets})
