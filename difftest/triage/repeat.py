"""Brings out a failure that one trial does not show: a rare one, or one that builds up within a process."""

import time

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.selftest import self_test_case
from difftest.engine.hit_rate import HitRate
from difftest.model.case import Case
from difftest.model.finding import ANY_SUITE, Signature, Suspect, Verdict
from difftest.store.records import Confirmed

LAUNCH_SECONDS = 3.0  # for repeating launches
BUILD_SECONDS, LEAST_BUILDS = 8.0, 10  # for repeating builds


def by_repeating(suspect: Suspect, worker: DeviceWorker) -> Confirmed | None:
    """Repeats the launches, and then the build. The result has the trials that it needs, and no recipe."""
    kind = suspect.signature.kind
    if kind == "hang":  # it is more often a slow machine, and each trial could cost the timeout
        return None
    for rebuild in (False,) if kind in ("wrong-result", "difference") else (False, True):
        seconds, least = (BUILD_SECONDS, LEAST_BUILDS) if rebuild else (LAUNCH_SECONDS, 2)
        seen = _repeated(suspect.case, worker, seconds, least, rebuild=rebuild)
        if not seen.failure:
            continue
        case, repeats = suspect.case, "builds" if rebuild else "launches"
        if not rebuild or seen.failure.phase == "build":  # otherwise a replay builds afresh for a Case of one trial
            case = replace(case, trials=max(HitRate(1, seen.trials).trials_to_reproduce, 2 * seen.trials))
        fact = ("Repetition", f"It failed in trial {seen.trials:,} of a process that repeated its {repeats}.")
        found = replace(suspect, case=case, recipe=b"", facts=(*suspect.facts, fact), fallback=None)
        # If the self-test's kernel fails like this too, the bug is not about the suspect's target.
        control = _repeated(self_test_case(worker.device), worker, 0, 2 * seen.trials, rebuild=rebuild)
        if seen.failure.same_way(control.failure):
            signature = Signature(ANY_SUITE, "", seen.failure.kind, f"after many {repeats}")
            found = replace(found, signature=signature, title=f"any kernel fails after many {repeats}")
        return Confirmed(found, seen.failure, 1, seen.trials)
    return None


def _repeated(case: Case, worker: DeviceWorker, seconds: float, least: int, *, rebuild: bool) -> Verdict:
    """Runs trials in a fresh process until one fails, for this long and at least this often."""
    with worker.fresh() as fresh:
        last = fresh.run(replace(case, trials=1), rebuild=rebuild)  # the clock starts after the first build
        trials, end = 1, time.monotonic() + seconds
        while not last.failure and (trials < least or time.monotonic() < end):
            last = fresh.run(replace(case, trials=1 if rebuild else trials // 8 + 1), rebuild=rebuild)
            trials += last.trials
    return Verdict(trials, last.hits, last.failure)
