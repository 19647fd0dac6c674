"""Stores suspects that were met outside a campaign."""

import time
from collections.abc import Sequence
from pathlib import Path

from difftest.campaign import summary
from difftest.campaign.outcome import Outcome
from difftest.campaign.units import Minimize, Survey
from difftest.device.bench import Bench
from difftest.errors import HarnessError
from difftest.model.device import Device
from difftest.model.finding import Suspect
from difftest.model.work import Problem
from difftest.store import journal
from difftest.store.ledger import Ledger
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
) -> Outcome:
    """Confirms, stores and minimizes each suspect, as a run of its own. One that does not recur is a problem."""
    started = time.monotonic()
    problems: list[Problem] = []
    with Store(db, create=True) as store, Bench(device) as bench:
        health = Survey().perform(bench)
        build, outcome = Build(device, health.driver, label), health.self_test.outcome
        ledger = Ledger.begin(store, label=label)
        journal.Journal(ledger, build).record_totals(RunDevice(build, checked, self_test=outcome))
        try:
            for suspect in suspects:
                result = confirm(suspect, bench)
                if isinstance(result, Problem):
                    problems.append(result)
                    continue
                stored = store.case(ledger.keep(result, build, self_test_failed=outcome != "works").case)
                if stored and stored.recipe and minimize_seconds:
                    try:
                        smaller, problem = Minimize(stored, minimize_seconds).perform(bench)
                        ledger.replace(stored, smaller, build)
                    except HarnessError as error:
                        problem = Problem(stored.target, f"minimizing {stored.finding} failed: {error}")
                    problems += [problem] if problem else []
        finally:
            journal.record_time(ledger, time.monotonic() - started, problems)
            ledger.end("finished")
        findings = summary.reported(store, store.occurrences(run=ledger.run), ())
        return Outcome(store.run(ledger.run), findings, fixed=[], tested=[], left_out=[], stale=[], unreplayed=0)
