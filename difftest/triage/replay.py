"""Runs a stored Case again, and says whether it fails as it did."""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import upgraded
from difftest.engine.hit_rate import HitRate
from difftest.errors import HarnessError
from difftest.model.case import Case
from difftest.model.finding import Failure, Verdict
lazy from difftest.export.exported_finding import ExportedFinding
lazy from difftest.store.records import StoredCase

Result = Literal["fails", "passes", "unsure", "fails differently", "cannot run"]


class Reproducer(NamedTuple):
    """`hits` of `trials` failed with `failure`; both are 0 if that was not measured."""

    target: str
    case: Case
    failure: Failure
    hits: int
    trials: int

    @classmethod
    def of(cls, kept: StoredCase | ExportedFinding) -> Reproducer:
        return cls(kept.target, kept.case, upgraded(kept.failure), kept.hits, kept.trials)


class Replay(NamedTuple):
    result: Result
    target: str
    detail: str = ""
    verdict: Verdict = Verdict(0)


def replay(reproducer: Reproducer, worker: DeviceWorker, seconds: float) -> Replay:
    """Runs it once, then for up to `seconds` until it has passed as often as its hit rate demands."""
    target, case = reproducer.target, reproducer.case
    if missing := worker.device.lacks(case.requires):
        return Replay("cannot run", target, missing)
    needed = HitRate(min(reproducer.hits, reproducer.trials) or 1, reproducer.trials or 1).passes_needed
    # Some drivers compile at the first launch, so a crash in any phase may be the compiler's.
    rebuild = reproducer.failure.phase == "build" or (reproducer.failure.kind != "wrong-result" and case.trials == 1)
    try:
        verdict = worker.run(case, rebuild=rebuild)
        trials, enough = verdict.trials, time.monotonic() + seconds
        while verdict.failure is None and trials < needed and time.monotonic() < enough:
            verdict = worker.run(case, rebuild=rebuild)
            trials += verdict.trials
    except HarnessError as error:
        return Replay("cannot run", target, str(error))
    verdict = Verdict(trials, verdict.hits, verdict.failure)
    if verdict.failure is None and trials < needed:
        return Replay("unsure", target, f"{trials} trials passed, but its hit rate demands {needed}", verdict)
    if verdict.failure is None:
        return Replay("passes", target, f"{trials} trials passed", verdict)
    result: Result = "fails" if verdict.failure.same_way(reproducer.failure) else "fails differently"
    return Replay(result, target, verdict.failure.summary, verdict)


def reproduce(reproducers: Iterable[Reproducer], worker: DeviceWorker, seconds: float) -> Replay:
    """The first replay that fails the same way; otherwise the first that does not pass, if any."""
    replays = []
    for reproducer in reproducers:
        replays.append(replay(reproducer, worker, seconds))
        if replays[-1].result == "fails":
            return replays[-1]
    return min(replays, key=lambda one: one.result == "passes")
