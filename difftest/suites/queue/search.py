"""Finds failing Scripts through a worker, and minimizes them."""

import time
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.model.finding import Failure, Suspect
from difftest.model.work import Job, Known, Report
from difftest.suites.intermittent import Outcome, Shrinker
from difftest.suites.queue import passes
from difftest.suites.queue import signature as diagnose
from difftest.suites.queue.emit import case_of
from difftest.suites.queue.recipe import Script

if TYPE_CHECKING:
    from difftest.device.worker.session import Session

# A failure is cut to its outline at once, as that decides whether it is a known one. Chains take too long for that.
OUTLINE_SECONDS = 2.0
OUTLINE_LENGTH = 1000


def explore(job: Job, worker: DeviceWorker) -> Report:
    report = Report()
    avoid = diagnose.broken_operations(job.known)
    # Which command is behind a crash shows only when it is minimized, but it is none of those left out.
    unnamed = " without ".join(("commands", *sorted(avoid)))
    for target in job.targets:
        met = {(one.signature.operation, one.signature.kind) for one in job.known if one.target == target.name}
        if (unnamed, "hang") in met:
            continue  # each further hang would cost the timeout
        try:
            outcome = worker.call(_probe, target.name.split("/")[1], job.seed, job.seconds / len(job.targets), avoid)
        except DriverError as error:
            if error.breadcrumb is None:
                raise
            outcome = Outcome(0, error.breadcrumb, error.failure)
        report.count(target.name, outcome.checked)
        if outcome.recipe and outcome.failure:
            suspect = _outline(target.name, outcome.recipe, outcome.failure, outcome.trials_to_confirm, worker)
            if outcome.failure.kind != "wrong-result":
                signature = replace(suspect.signature, operation=unnamed)
                suspect = replace(suspect, signature=signature, title=outcome.failure.summary)
            if Known(suspect.signature, target.name) not in job.known:
                report.suspects.append(suspect)
    return report


def minimize(suspect: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    script = msgspec.json.decode(suspect.recipe, type=Script)
    shrinker = Shrinker(worker, case_of, script, suspect.signature.kind, deadline)
    if not shrinker.start(suspect.case.trials) or shrinker.failure is None:
        return suspect if shrinker.out_of_time else replace(suspect, recipe=b"")
    shrinker.amplify(passes.longer)
    shrinker.shrink(passes.ALL)
    script, tally = shrinker.best, shrinker.tally
    cured = {change: not shrinker.fails(changed) for change, changed in diagnose.cures(script)}
    if shrinker.out_of_time:
        case = replace(case_of(script), trials=tally.trials_to_reproduce)
        return replace(suspect, case=case, recipe=msgspec.json.encode(script))
    by_finish = any(cured[change] for change in cured if change.startswith(diagnose.FINISH))
    found = _suspect(suspect.target, script, shrinker.failure, tally.trials_to_reproduce, cured_by_finish=by_finish)
    facts = [("Cured by" if works else "Not cured by", f"{change.capitalize()}.") for change, works in cured.items()]
    return replace(found, recipe=b"", facts=tuple(facts))


def _outline(target: str, script: Script, failure: Failure, trials: int, worker: DeviceWorker) -> Suspect:
    whole = _suspect(target, script, failure, trials, cured_by_finish=True)
    if failure.kind != "wrong-result":
        return whole
    if script.length > OUTLINE_LENGTH:  # it is named for its length until it is shown to need its queues
        signature, title = diagnose.name(passes.on_one_queue(script), failure, cured_by_finish=True)
        return replace(whole, signature=signature, title=title)
    shrinker = Shrinker(worker, case_of, script, failure.kind, time.monotonic() + OUTLINE_SECONDS)
    if not shrinker.start(trials):
        return whole
    shrinker.shrink(passes.STRUCTURE)
    cured = not shrinker.fails(diagnose.finishing(shrinker.best))
    return replace(_suspect(target, shrinker.best, failure, trials, cured_by_finish=cured), fallback=whole)


def _suspect(target: str, script: Script, failure: Failure, trials: int, *, cured_by_finish: bool) -> Suspect:
    signature, title = diagnose.name(script, failure, cured_by_finish=cured_by_finish)
    return Suspect(
        signature, title, target, replace(case_of(script), trials=trials), recipe=msgspec.json.encode(script)
    )


def _probe(session: "Session", shape: str, seed: int, seconds: float, avoid: frozenset[str]) -> Outcome[Script]:
    from difftest.suites.queue.worker import probe

    return probe(session, shape, seed, seconds, avoid)
