"""Runs a campaign from its settings."""

import functools
import secrets
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future

import msgspec

from difftest.campaign import scope, summary
from difftest.campaign.clock import Clock
from difftest.campaign.loop import Loop
from difftest.campaign.nodes import LocalPool, Pool
from difftest.campaign.result import Log, Observer, RunResult
from difftest.campaign.settings import Settings
from difftest.device import discovery
from difftest.errors import DifftestError, SetupError, UsageError
from difftest.model.device import Device
from difftest.model.work import Report, Request, Target
from difftest.reference import build
from difftest.store import resume
from difftest.store.database import StoreError
from difftest.store.finding_writer import FindingWriter
from difftest.store.reader import Store


def run_campaign(
    settings: Settings,
    observer: Observer | None = None,
    stop: threading.Event | None = None,
    discovering: Future[discovery.Discovery] | None = None,
    *,
    only_triage: Mapping[str, Report] | None = None,
) -> RunResult:
    """Returns when the time is up, the work is done or `stop` is set. Bad settings raise `UsageError`.

    With `only_triage`, it explores nothing, and confirms, stores and minimizes the suspects of these reports by suite.
    """
    started, log, stop = time.monotonic(), Log(observer or Observer()), stop or threading.Event()
    scope.check_files(settings.files, settings.reference)
    # The drivers load while the database opens.
    discovering = None if settings.scheduler else discovering or discovery.begin()
    with Store(settings.db, create=True) as store:
        resumed = resume.latest_unfinished(store) if settings.resume else None
        spent = 0.0
        if resumed:
            settings, spent = _continued(settings, resumed), resumed.run.seconds
            log.problems += resumed.run.problems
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
        request = Request(settings.files, settings.reference, against, settings.exhaustive)

        @functools.cache
        def targets_for(device: Device) -> dict[str, list[Target]]:
            if only_triage is None:
                return scope.targets_for(device, request, settings.only)
            return {name: [Target(one.target, "", visits=0) for one in it.suspects] for name, it in only_triage.items()}

        clock = Clock(settings.budget, spent, started)
        loop = Loop(settings, pool, clock, log, targets_for, begin, only_triage or {})
        error = ""
        try:
            loop.run(stop)
            for scheduler in loop.schedulers.values():
                scheduler.close()
            loop.save()
            undone = settings.exhaustive and not all(
                scheduler.is_done or scheduler.set_aside for scheduler in loop.schedulers.values()
            )
            undone |= loop.no_device_left and any(scheduler.results for scheduler in loop.schedulers.values())
            begin().end("interrupted" if stop.is_set() or undone else "finished")
        except StoreError as trouble:
            error = str(trouble)
        except DifftestError:
            if loop.schedulers:
                begin().end("finished")
            raise
        return _result(begin(), loop, settings, error)


def _continued(settings: Settings, resumed: resume.Unfinished) -> Settings:
    """A `seconds` other than the run's own is how much longer it goes on. So is its own, once that is spent."""
    merged = settings.over(resumed.settings)
    if settings.seconds in (None, resumed.settings.get("seconds")) and resumed.run.seconds < merged.budget - 1:
        return merged
    return msgspec.structs.replace(merged, seconds=resumed.run.seconds + merged.budget)


def _cluster(settings: Settings) -> Pool:
    if settings.against:
        raise UsageError("--against needs both devices on this machine, and cannot be used with --scheduler")
    try:
        from difftest.campaign.cluster import ClusterPool
    except ImportError:
        raise SetupError("--scheduler needs difftest's `dask` extra: pip install '.[dask]'") from None
    return ClusterPool(settings)


def _local(settings: Settings, found: discovery.Discovery, log: Log) -> tuple[Pool, Device | None]:
    """The devices to test, and the one to compare them with."""
    build.compiler()  # without one most suites could check nothing, and the run would look clean
    for library, why in found.broken.items():
        log.observer.notice(f"the driver {library} offers no device: {why}")
    against = discovery.select(found.devices, settings.against) if settings.against else None
    devices = [device for device in _chosen(found.devices, settings.devices) if device != against]
    if not devices:
        raise UsageError("--against names the only device under test; it takes a second one")
    return LocalPool(devices, settings), against


def _chosen(devices: Sequence[Device], wanted: Sequence[str]) -> Sequence[Device]:
    if not devices:
        raise SetupError(discovery.NO_DEVICE)
    return list(dict.fromkeys(discovery.select(devices, text) for text in wanted)) or devices


def _result(writer: FindingWriter, loop: Loop, settings: Settings, error: str) -> RunResult:
    store, schedulers = writer.store, list(loop.schedulers.values())
    seen = store.occurrences(run=writer.run)
    return RunResult(
        run=store.run(writer.run),
        findings=summary.reported(store, [one for one in seen if one.failed], settings.known),
        fixed=summary.reported(store, [one for one in seen if one.changed and one.state == "fixed"], settings.known),
        tested=[summary.tested(scheduler) for scheduler in schedulers if scheduler.checked or not scheduler.set_aside],
        left_out=loop.left_out,
        stale=list(summary.stale(store, schedulers, settings)),
        unreplayed=sum(len(scheduler.triage.unreplayed) for scheduler in schedulers if not scheduler.set_aside),
        error=error,
        no_device_left=loop.no_device_left,
    )
