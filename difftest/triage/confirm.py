"""Nothing is a finding until it has failed again, the same way, in a fresh process."""

import shutil
import time

import msgspec

from difftest import paths
from difftest.device.device_worker import DeviceWorker
from difftest.errors import HarnessError
from difftest.model.case import Case
from difftest.model.finding import Failure, Suspect, Verdict
from difftest.model.work import Problem
from difftest.reference import clang
from difftest.store.records import Confirmed

# A Case of one trial is run again to learn its hit rate, within these limits.
RATE_TRIALS = 20
RATE_SECONDS = 0.15
MIN_FREE_BYTES = 16 << 20  # drivers that compile through files report a full disk as a failed build
_OUTSIDE_THE_CASE = ("discovery", "setup")


def confirm(suspect: Suspect, worker: DeviceWorker) -> Confirmed | Problem:
    """Tries the suspect and then its fallbacks, each in a process of its own."""
    candidate: Suspect | None = suspect
    while candidate is not None:
        with worker.fresh() as fresh:
            result = confirm_here(candidate, fresh)
        if isinstance(result, Confirmed):
            break
        candidate = candidate.fallback
    return result


def confirm_several(suspects: tuple[Suspect, ...], worker: DeviceWorker) -> list[Confirmed | Problem]:
    """Shares one fresh process, for further forms of failures that are known to be real."""
    with worker.fresh() as fresh:
        results = [confirm_here(suspect, fresh) for suspect in suspects]
    return [
        confirm(suspect.fallback, worker) if isinstance(result, Problem) and suspect.fallback else result
        for suspect, result in zip(suspects, results, strict=True)
    ]


def confirm_here(suspect: Suspect, worker: DeviceWorker) -> Confirmed | Problem:
    try:
        verdict = measure(suspect.case, worker)
        doubt = _doubt(suspect, verdict.failure, worker)
    except HarnessError as error:
        return Problem(suspect.target, f"could not be confirmed: {suspect.title}: {error}")
    if doubt or verdict.failure is None:
        return Problem(suspect.target, doubt)
    return Confirmed(msgspec.structs.replace(suspect, fallback=None), verdict.failure, verdict.hits, verdict.trials)


def measure(case: Case, worker: DeviceWorker) -> Verdict:
    """Runs all of the Case's trials, and a few more if that is cheap."""
    total = worker.run(case, all_trials=True)
    enough = time.monotonic() + RATE_SECONDS
    while total.trials < RATE_TRIALS and time.monotonic() < enough and not _ends_the_worker(total.failure):
        more = worker.run(case, all_trials=True)
        total = Verdict(total.trials + more.trials, total.hits + more.hits, total.failure or more.failure)
    return total


def _ends_the_worker(failure: Failure | None) -> bool:
    return failure is not None and failure.kind != "wrong-result"


def _doubt(suspect: Suspect, failure: Failure | None, worker: DeviceWorker) -> str:
    """Why this is no finding, or "" if it is one."""
    kind = suspect.signature.kind
    if failure is None:
        return f"did not happen again in a fresh process: {suspect.title}"
    if failure.phase in _OUTSIDE_THE_CASE:
        return f"could not be confirmed: {suspect.title}: {failure.summary}"
    if failure.kind != ("wrong-result" if kind == "difference" else kind):
        return f"failed another way in a fresh process: {suspect.title}; then {failure.summary}"
    if failure.kind != "wrong-result" and shutil.disk_usage(paths.cache("")).free < MIN_FREE_BYTES:
        return f"the disk that holds the driver's cache is full, which may be why: {suspect.title}"
    if kind == "build-error" and (
        why := clang.rejects(suspect.case.source, suspect.case.options, worker.device.capabilities)
    ):
        return f"clang rejects this program too, so the driver is not to blame: {why}"
    return ""
