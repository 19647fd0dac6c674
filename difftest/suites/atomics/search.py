"""Finds failing atomic calls through a worker, and minimizes them."""

import itertools
import re
import time
from typing import TYPE_CHECKING, cast

import msgspec
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.model.finding import Failure, Signature, Suspect
from difftest.model.types import ScalarName
from difftest.model.work import Job, Known, Report
from difftest.suites.atomics import passes
from difftest.suites.atomics.emit import Plan, case_of
from difftest.suites.atomics.recipe import Call, plainest
from difftest.suites.intermittent import Outcome, Shrinker

if TYPE_CHECKING:
    from difftest.device.worker.session import Session

# A race that is common on an idle machine is rare on a busy one, so it gets this many trials, or this many operations.
RACE_TRIALS, RACE_OPERATIONS = 100, 1 << 25


def explore(job: Job, worker: DeviceWorker) -> Report:
    report = Report()
    named = [target.name.split("/")[1:] for target in job.targets]
    calls = [
        plainest(function, cast(ScalarName, scalar), worker.device, local=local)
        for local in (False, True)
        for function, scalar in named
    ]
    # One of these would take every other call in its kernel down with it.
    fatal = {(one.target, one.variant) for one in job.known if one.signature.kind != "wrong-result"}
    deadline = time.monotonic() + job.seconds
    for attempt in itertools.count():
        calls = [one for one in calls if (one.target, one.space) not in fatal and not worker.device.lacks(one.requires)]
        if not calls or (attempt > 1 and time.monotonic() > deadline):
            break
        try:
            outcomes = worker.call(_probe, calls, job)
        except DriverError as error:
            if error.breadcrumb is None:
                raise
            suspect = _suspect(*_blame(error.breadcrumb, error.failure, worker))
            report.suspects.append(suspect)
            fatal.add((suspect.target, suspect.variant))
            continue
        for call, (checked, plan, failure, _) in outcomes.items():
            report.count(call.target, checked)
            report.suspects += [_narrowed(plan, failure)] if plan and failure else []
        break
    if not calls:
        report.skipped = {target.name: "the device fails to build or run it" for target in job.targets}
    report.suspects = [one for one in report.suspects if Known(one.signature, one.target, one.variant) not in job.known]
    return report


def minimize(suspect: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    shrinker = Shrinker(
        worker, case_of, msgspec.json.decode(suspect.recipe, type=Plan), suspect.signature.kind, deadline
    )
    if not shrinker.start(max(suspect.case.trials, 4)) or shrinker.failure is None:
        return suspect if shrinker.out_of_time else replace(suspect, recipe=b"")
    shrinker.amplify(passes.more_work_items)
    shrinker.shrink(passes.SOURCE if shrinker.failure.phase == "build" else passes.ALL)
    plan, tally = shrinker.best, shrinker.tally
    found = _suspect(plan, shrinker.failure)
    if plan.contended or tally.rate < 1:
        case = replace(found.case, trials=max(tally.trials_to_reproduce, found.case.trials))
        found = replace(found, case=case)
    return found if shrinker.out_of_time else replace(found, recipe=b"")


def _blame(plan: Plan, failure: Failure, worker: DeviceWorker) -> tuple[Plan, Failure]:
    """A call that fails in a kernel of its own. The compiler may have stumbled over any in the company."""
    others = (replace(plan, call=call, groups=1, shared_cells=0, laps=1) for call in plan.company if call != plan.call)
    for candidate in (plan, *others) if plan.company else ():
        alone = replace(candidate, company=())
        if (again := worker.run(case_of(alone)).failure) and again.kind == failure.kind:
            return alone, again
    return plan, failure


def _narrowed(plan: Plan, failure: Failure) -> Suspect:
    whole = _suspect(plan, failure)
    if plan.contended:
        return replace(_suspect(replace(plan, company=()), failure), fallback=whole)
    cell = int(re.findall(r"\d+", failure.mismatches[0].where)[-1]) % plan.cell_count
    return replace(_suspect(passes.one_cell(plan, cell), failure), fallback=whole)


def _suspect(plan: Plan, failure: Failure) -> Suspect:
    call, case = plan.call, case_of(plan)
    facts = [("Memory", "local" if call.local else f"global ({plan.memory})")]
    if failure.kind != "wrong-result":
        failure_class, title = failure.cause, f"{call.function}: {failure.summary}"
    elif plan.contended:
        failure_class, title = "contended", f"{call.function} is not atomic under contention"
        case = replace(case, trials=min(RACE_TRIALS, max(RACE_OPERATIONS // plan.count, 16)))
        spread = "of one work-group" if call.confined or plan.groups == 1 else "of different work-groups"
        facts.append(("Contention", f"Work-items {spread} share a cell."))
    else:
        failure_class, title = "uncontended", f"{call.function} gives a wrong result with no contention"
    # A compiler's complaint tells one bug from another, and one bug there seldom spares the other functions.
    operation = "compiler" if failure.phase == "build" and " " in failure.cause else call.function
    signature = Signature("atomics", operation, failure.kind, failure_class)
    return Suspect(signature, title, call.target, case, call.space, msgspec.json.encode(plan), tuple(facts))


def _probe(session: "Session", calls: list[Call], job: Job) -> dict[Call, Outcome[Plan]]:
    from difftest.suites.atomics.worker import probe

    return probe(session, calls, job)
