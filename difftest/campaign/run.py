"""Runs a campaign from its settings."""

import functools
import importlib.util
import secrets
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future

import msgspec

from difftest.campaign import scope, summary
from difftest.campaign.clock import Clock
from difftest.campaign.gaps import gaps
from difftest.campaign.loop import Loop
from difftest.campaign.nodes import LocalPool, Pool
from difftest.campaign.result import Log, Observer, RunResult
from difftest.campaign.settings import Settings
from difftest.device import discovery
from difftest.errors import DifftestError, SetupError, UsageError
from difftest.model.device import Device
from difftest.model.reasons import AT_THE_END
from difftest.model.work import Problem, Report, Request, Target
from difftest.reference import build
from difftest.store import resume
from difftest.store.database import StoreError
from difftest.store.finding_writer import FindingWriter
from difftest.store.reader import Store
lazy from difftest.campaign.cluster import ClusterPool


def run_campaign(
    settings: Settings,
    observer: Observer | None = None,
    stop: threading.Event | None = None,
    discovering: Future[list[discovery.Discovery]] | None = None,
    *,
    only_triage: Mapping[str, Report] | None = None,
) -> RunResult:
    """Returns when the time is up, the work is done or `stop` is set. Bad settings raise `UsageError`.

    With `only_triage`, it explores nothing, and confirms, stores and minimizes the suspects of these reports by suite.
    """
    started, log, stop = time.monotonic(), Log(observer or Observer(), settings.known), stop or threading.Event()
    scope.check_files(settings.files, settings.reference)
    if settings.options and not (settings.files or settings.resume):
        raise UsageError("-D and -I need the kernel that they are for: difftest run my.cl -D N=4")
    # The drivers load while the database opens.
    discovering = None if settings.scheduler else discovering or discovery.begin(settings.configurations)
    with Store(settings.db, create=True) as store:
        resumed = resume.latest_unfinished(store) if settings.resume else None
        spent = 0.0
        if resumed:
            asked = settings.configurations
            settings, spent = _continued(settings, resumed), resumed.run.seconds
            if discovering and settings.configurations != asked:
                discovering = discovery.begin(settings.configurations)
            log.issues, devices = (
                settings.known,
                {one.build.device.label: one.build.device for one in resumed.run.devices},
            )
            for problem in resumed.run.problems:
                if problem.reason not in AT_THE_END:
                    log.problem(problem, devices.get(problem.device))
            log.observer.notice(f"resuming run {resumed.run.id} after {spent:.0f} s")
        elif settings.resume:
            log.observer.notice("no run is unfinished, so a new one begins")

        @functools.cache
        def begin() -> FindingWriter:
            if resumed:
                writer = FindingWriter(store, resumed.run.id)
                writer.resume(settings.stored())
                return writer
            seed = secrets.randbits(32) if settings.seed is None else settings.seed
            return FindingWriter.begin(store, seed=seed, label=settings.label, settings=settings.stored())

        pool, against = _local(settings, discovering.result(), log) if discovering else (_cluster(settings), None)
        request = Request(settings.files, settings.reference, against, settings.exhaustive, settings.options)

        @functools.cache
        def targets_for(device: Device) -> dict[str, list[Target]]:
            if only_triage is None:
                targets = scope.targets_for(device, request, settings.only)
                return scope.in_check(targets, *settings.shard) if settings.shard else targets
            return {name: [Target(one.target, "", visits=0) for one in it.suspects] for name, it in only_triage.items()}

        clock = Clock(settings.budget, spent, started)
        loop = Loop(settings, pool, clock, log, targets_for, begin, only_triage or {})
        error = ""
        try:
            loop.run(stop)
            for scheduler in loop.schedulers.values():
                scheduler.close()
            if only_triage is None:
                _note_gaps(loop, pool, settings, log, interrupted=stop.is_set())
            loop.save()
            undone = {one.problem.reason for one in log.entries} & {"interrupted", "incomplete"}
            begin().end("interrupted" if undone or any(one.results for one in loop.lost) else "finished")
        except StoreError as trouble:
            error = str(trouble)
            log.problem(Problem("", error, "error"))
        except DifftestError:
            if loop.schedulers:
                begin().end("finished")
            raise
        return _result(begin(), loop, settings, log, error)


def _note_gaps(loop: Loop, pool: Pool, settings: Settings, log: Log, *, interrupted: bool) -> None:
    if interrupted:
        log.problem(Problem("", "the run was stopped by a signal", "interrupted"))
        return
    for text in pool.unmatched:
        log.problem(Problem("", f"no worker of the cluster has a device that matches {text!r}", "device-lost"))
    for scheduler in loop.schedulers.values():
        if scheduler.set_aside:
            continue
        if scheduler in loop.lost:
            log.problem(Problem("", "no worker with this device was left", "device-lost"), scheduler.build.device)
        for gap in gaps(scheduler, settings):
            log.problem(gap, scheduler.build.device)
    if not any(
        scheduler.results or scheduler.triage.failing.stubs or scheduler.expected
        for scheduler in loop.schedulers.values()
    ):
        log.problem(Problem("", "nothing was checked", "not-tested"))


def _continued(settings: Settings, resumed: resume.Unfinished) -> Settings:
    """A `seconds` other than the run's own is how much longer it goes on. So is its own, once that is spent."""
    merged = settings.over(resumed.settings)
    if settings.seconds in (None, resumed.settings.get("seconds")) and resumed.run.seconds < merged.budget - 1:
        return merged
    return msgspec.structs.replace(merged, seconds=resumed.run.seconds + merged.budget)


def _cluster(settings: Settings) -> Pool:
    if settings.against:
        raise UsageError("--against needs both devices on this machine, and cannot be used with --scheduler")
    if not importlib.util.find_spec("distributed"):
        raise SetupError("--scheduler needs difftest's `dask` extra: pip install '.[dask]'")
    return ClusterPool(settings)


def _local(settings: Settings, found: list[discovery.Discovery], log: Log) -> tuple[Pool, Device | None]:
    """The devices to test in each configuration, and the one to compare them with."""
    build.compiler()  # without one most suites could check nothing, and the run would look clean
    for library, why in (pair for one in found for pair in one.broken.items()):
        log.observer.notice(message := f"the driver {library} offers no device: {why}")
        if not settings.devices:  # every device was asked for
            log.problem(Problem("", message, "device-lost"))
    working = [one.devices for one in found if one.devices]
    if not working:
        raise SetupError(discovery.NO_DEVICE)
    for name, one in zip(settings.configurations, found, strict=True):
        if not one.devices:
            log.observer.notice(message := f"the environment {name} has no device")
            log.problem(Problem("", message, "device-lost"))
    against = discovery.select(working[0], settings.against) if settings.against else None
    chosen = dict.fromkeys(device for devices in working for device in _chosen(devices, settings.devices))
    devices = [device for device in chosen if device != against]
    if not devices:
        raise UsageError("--against names the only device under test; it takes a second one")
    return LocalPool(devices, settings), against


def _chosen(devices: Sequence[Device], wanted: Sequence[str]) -> Sequence[Device]:
    return list(dict.fromkeys(discovery.select(devices, text) for text in wanted)) or devices


def _result(writer: FindingWriter, loop: Loop, settings: Settings, log: Log, error: str) -> RunResult:
    store, schedulers = writer.store, list(loop.schedulers.values())
    seen = store.occurrences(run=writer.run)
    findings = summary.reported(store, [one for one in seen if one.failed], settings, schedulers)
    return RunResult(
        run=store.run(writer.run),
        findings=findings,
        fixed=summary.reported(
            store, [one for one in seen if one.changed and one.state == "fixed"], settings, schedulers
        ),
        tested=[summary.tested(one, findings, log) for one in schedulers if one.checked or not one.set_aside],
        left_out=loop.left_out,
        stale=list(summary.stale(store, schedulers, settings)),
        unreplayed=sum(len(scheduler.triage.unreplayed) for scheduler in schedulers if not scheduler.set_aside),
        inconclusive=[one for one in log.entries if one.problem.reason],
        expected=[issue for issue in settings.known if any(issue in one.expected for one in schedulers)],
        error=error,
    )
