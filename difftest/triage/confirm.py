"""Nothing is a finding until it has failed again in a fresh process. What does not is inconclusive."""

import shutil
import time

from msgspec.structs import replace

from difftest import paths
from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import NO_DEFINITION
from difftest.errors import HarnessError
from difftest.model.case import Case
from difftest.model.finding import WRONG_VALUE, Evidence, Failure, Suspect
from difftest.model.reasons import reason_for
from difftest.model.work import Problem
from difftest.reference import clang, spirv
from difftest.reference.judge import manner
from difftest.store.records import Confirmed
from difftest.triage.repeat import by_repeating

# A Case with a wrong result is run again to learn its hit rate, within these limits.
RATE_TRIALS = 20
RATE_SECONDS = 0.15
MIN_FREE_BYTES = 16 << 20  # drivers that compile through files report a full disk as a failed build
_OUTSIDE_THE_CASE = ("discovery", "setup")


def confirm(suspect: Suspect, worker: DeviceWorker) -> Confirmed | Problem:
    """Tries the suspect and then its fallbacks, each in a process of its own, and at last many trials of it."""
    try:
        candidate: Suspect | None = suspect
        while candidate is not None:
            with worker.fresh() as fresh:
                found = _measured(candidate, fresh)
            if found:
                return _vetted(found, worker)
            candidate = candidate.fallback
        if found := by_repeating(suspect, worker):
            return _vetted(found, worker)
    except HarnessError as error:
        return Problem(suspect.target, f"could not be confirmed: {suspect.title}: {error}", reason_for(error))
    return Problem(suspect.target, f"did not happen again in a fresh process: {suspect.title}", "not-reproduced")


def confirm_several(suspects: tuple[Suspect, ...], worker: DeviceWorker) -> list[Confirmed | Problem]:
    """Shares one fresh process. A suspect that does not fail there as expected gets one of its own."""
    with worker.fresh() as fresh:
        seen = [_measured(suspect, fresh) for suspect in suspects]
    return [
        _vetted(found, worker) if found and _is_as_suspected(found) else confirm(suspect, worker)
        for suspect, found in zip(suspects, seen, strict=True)
    ]


def as_seen(suspect: Suspect, failure: Failure) -> Suspect:
    """The same Case as the suspect of another bug, since it has failed in another way. It can still be minimized."""
    signature = replace(suspect.signature, kind=failure.kind, failure_class=failure.cause)
    return replace(
        suspect,
        signature=signature,
        title=f"{suspect.target}: {failure.summary}",
        facts=(),
        fallback=None,
        evidence=Evidence(suspect.evidence.likeness),
    )


def _measured(suspect: Suspect, worker: DeviceWorker) -> Confirmed | None:
    """Runs all of the Case's trials, and for a wrong result a few more if that is cheap."""
    total = worker.run(suspect.case, all_trials=True)
    if (failure := total.failure) is None:
        return None
    hits, trials, enough = total.hits, total.trials, time.monotonic() + RATE_SECONDS
    while failure.kind == "wrong-result" and trials < RATE_TRIALS and time.monotonic() < enough:
        more = worker.run(suspect.case, all_trials=True)
        hits, trials = hits + more.hits, trials + more.trials
    how = manner(suspect.case, failure.mismatches[0]) if WRONG_VALUE in suspect.title and failure.mismatches else ""
    title = suspect.title.replace(WRONG_VALUE, how) if how else suspect.title
    evidence = _of_missing_function(suspect.case) if NO_DEFINITION in failure.summary else suspect.evidence
    return Confirmed(replace(suspect, title=title, fallback=None, evidence=evidence), failure, hits, trials)


def _of_missing_function(case: Case) -> Evidence:
    """An extension that is advertised but incomplete is one cause. The longest name is the most specific."""
    extension = max(sorted(name for name in case.requires if name.startswith("cl_")), key=len, default="")
    is_relaxed = "-cl-fast-relaxed-math" in case.options  # which calls other functions
    return Evidence(f"lacks a function of {extension}{', relaxed' * is_relaxed}" if extension else "")


def _is_as_suspected(found: Confirmed) -> bool:
    kind = found.suspect.signature.kind
    return found.failure.kind == ("wrong-result" if kind == "difference" else kind)


def _vetted(found: Confirmed, worker: DeviceWorker) -> Confirmed | Problem:
    """The failure as a finding, unless the machine or the program may be its cause."""
    suspect, failure, case = found.suspect, found.failure, found.suspect.case
    if failure.phase in _OUTSIDE_THE_CASE or (suspect.signature.kind == "difference" and not _is_as_suspected(found)):
        return Problem(suspect.target, f"could not be confirmed: {suspect.title}: {failure.summary}", "not-reproduced")
    if failure.kind != "wrong-result" and shutil.disk_usage(paths.cache("")).free < MIN_FREE_BYTES:
        message = f"the disk that holds the driver's cache is full, which may be why: {suspect.title}"
        return Problem(suspect.target, message, "error")
    capabilities = worker.device.capabilities
    objections = (clang.rejects(one.source, one.options, capabilities, one.route) for one in case.all_programs.values())
    if failure.kind == "build-error" and (why := next(filter(None, objections), "")):
        return Problem(suspect.target, f"clang rejects this program too, so the driver may be right: {why}", "error")
    if case.route.spirv and failure.phase != "build" and (problem := _blames_translator(suspect, capabilities)):
        return problem
    if _is_as_suspected(found):
        return found
    with worker.fresh() as fresh:
        again = _measured(as_seen(suspect, failure), fresh)
    if again and failure.same_way(again.failure):
        return again
    message = f"failed another way in each process: {suspect.title}; then {failure.summary}"
    return Problem(suspect.target, message, "not-reproduced")


def _blames_translator(suspect: Suspect, capabilities: frozenset[str]) -> Problem | None:
    """A module that is valid may still not mean what its source does."""
    try:
        if spirv.means_the_source(suspect.case, capabilities):
            return None
    except HarnessError as error:
        message = f"this may be the SPIR-V translator's fault or the driver's: {suspect.title}: {error}"
        return Problem(suspect.target, message, "error")
    return Problem(suspect.target, f"the SPIR-V fails on the host too, so its translator is at fault: {suspect.title}")
