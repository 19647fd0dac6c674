"""Stores suspects that were met outside a campaign."""

import time
from collections.abc import Sequence
from pathlib import Path

from difftest.campaign import summary
from difftest.campaign.result import RunResult
from difftest.campaign.units import CheckHealth, Minimize
from difftest.device.device_worker import DeviceWorker
from difftest.errors import HarnessError
from difftest.model.device import Device
from difftest.model.finding import Suspect
from difftest.model.work import Problem
from difftest.store import coverage_writer
from difftest.store.finding_writer import FindingWriter
from difftest.store.reader import Store
from difftest.store.records import Build, RunDevice
from difftest.triage.confirm import confirm


def adopt(
    suspects: Sequence[Suspect],
    device: Device,
    db: str | Path = "difftest.db",
    *,
    checked: int = 0,
    minimize_seconds: float = 10.0,
    label: str = "",
) -> RunResult:
    """Confirms, stores and minimizes each suspect, as a run of its own. One that does not recur is a problem."""
    started = time.monotonic()
    problems: list[Problem] = []
    with Store(db, create=True) as store, DeviceWorker(device) as worker:
        health = CheckHealth().perform(worker)
        build, outcome = Build(device, health.driver, label), health.self_test.outcome
        writer = FindingWriter.begin(store, label=label)
        coverage_writer.CoverageWriter(writer, build).record_totals(RunDevice(build, checked, self_test=outcome))
        try:
            for suspect in suspects:
                result = confirm(suspect, worker)
                if isinstance(result, Problem):
                    problems.append(result)
                    continue
                stored = store.case(writer.keep(result, build, self_test_failed=outcome != "works").case)
                if stored and stored.recipe and minimize_seconds:
                    try:
                        smaller, problem = Minimize(stored, minimize_seconds).perform(worker)
                        writer.replace(stored, smaller, build)
                    except HarnessError as error:
                        problem = Problem(stored.target, f"minimizing {stored.finding} failed: {error}")
                    problems += [problem] if problem else []
        finally:
            coverage_writer.record_time(writer, time.monotonic() - started, problems)
            writer.end("finished")
        findings = summary.reported(store, store.occurrences(run=writer.run), ())
        return RunResult(store.run(writer.run), findings, fixed=[], tested=[], left_out=[], stale=[], unreplayed=0)
