"""Runs a test and its twin beside the driver, while searching for the settings that show the most."""

import contextlib
import random
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from difftest.device.failures import DriverError
from difftest.device.worker.executor import Relauncher
from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import leave_checkpoint
from difftest.suites.litmus.emit.harness import Harness
from difftest.suites.litmus.histogram import OutcomeCounter
from difftest.suites.litmus.program import Outcome, Test
from difftest.suites.litmus.stress import Settings, SettingsTuner

MAX_STATES = 1000  # a device that returns more distinct outcomes is returning garbage, and the run ends
CONVINCING_HITS = 50  # a launch with fewer forbidden outcomes may have been a lucky one


class Launching(NamedTuple):
    """The checkpoint of the test's own launch."""

    settings: Settings = Settings()
    seed: int = 0


@dataclass(frozen=True)
class Experiment:
    harness: Harness
    tolerated: frozenset[Outcome]
    twin: Test | None
    seconds: float
    seed: int
    start: Settings | None = None
    pinned: Mapping[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class WorstLaunch:
    """The launch with the most outcomes that the model forbids, and the share of launches like it that had any."""

    settings: Settings
    seed: int
    rate: float
    seconds: float  # that it took


@dataclass
class Observations:
    best: Settings
    histogram: Counter[Outcome] = field(default_factory=Counter)
    seconds: float = 0.0  # of the test's own launches, with their counting
    launches: int = 0
    twin_hits: int = 0
    twin_instances: int = 0
    worst: WorstLaunch | None = None


class _Sampler:
    def __init__(self, session: Session, harness: Harness, settings: Settings) -> None:
        self._harness, self._counter = harness, OutcomeCounter()
        case = harness.case(settings, 0)
        self._relauncher = Relauncher(session, case, (column.buffer for column in harness.columns))
        # Some drivers finish compiling in the first launch, which must not be timed.
        self._relauncher.run(harness.launch(Settings(), 0))

    def sample(self, settings: Settings, seed: int) -> tuple[Counter[Outcome], float]:
        start = time.perf_counter()
        results = self._relauncher.run(self._harness.launch(settings, seed))
        counts = self._counter.count([results[column.buffer].view(np.int32) for column in self._harness.columns])
        return counts, time.perf_counter() - start


def observe(session: Session, experiment: Experiment) -> Observations:
    """The twin gets the same settings and seeds as the test, and its hits steer the search.

    While the twin runs there is no checkpoint.
    """
    harness, test, chance = experiment.harness, experiment.harness.test, random.Random(experiment.seed)
    search = SettingsTuner(harness.kind, experiment.pinned, experiment.start, chance)
    seen, twin = Observations(search.best), None
    leave_checkpoint(None)
    if experiment.twin:
        with contextlib.suppress(DriverError):
            twin = _Sampler(session, replace(harness, test=experiment.twin), search.best)
    leave_checkpoint(Launching())
    sampler = _Sampler(session, harness, search.best)
    launches, failures, worst = Counter[Settings](), Counter[Settings](), (0, search.best, 0, 0.0)
    deadline = time.monotonic() + experiment.seconds
    while not launches or (time.monotonic() < deadline and len(seen.histogram) < MAX_STATES):
        settings, seed = search.next(), chance.getrandbits(31)
        leave_checkpoint(Launching(settings, seed))
        counts, seconds = sampler.sample(settings, seed)
        seen.histogram += counts
        seen.seconds += seconds
        launches[settings] += 1
        if forbidden := sum(count for outcome, count in counts.items() if outcome not in experiment.tolerated):
            failures[settings] += 1
            worst = max(worst, (forbidden, settings, seed, seconds), key=lambda launch: launch[0])
        if twin:
            leave_checkpoint(None)
            counts, seconds = twin.sample(settings, seed)
        hits = sum(count for outcome, count in counts.items() if test.seeks(outcome))
        search.record(settings, hits, seconds)
        if twin:
            seen.twin_hits += hits
            seen.twin_instances += counts.total()
    forbidden, settings, seed, seconds = worst
    seen.best, seen.launches = search.best, launches.total()
    if forbidden:
        rate = min(failures[settings] / (launches[settings] + 1), forbidden / CONVINCING_HITS)
        seen.worst = WorstLaunch(settings, seed, rate, seconds)
    return seen
