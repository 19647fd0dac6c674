"""Strips a failing litmus Case of the switches and instances that it does not need."""

import time
from collections.abc import Iterator
from dataclasses import replace

import msgspec

from difftest.device.device_worker import DeviceWorker
from difftest.model.finding import Suspect
from difftest.suites.litmus import features
from difftest.suites.litmus.emit.harness import Harness
from difftest.suites.litmus.run import Recipe, Subject, trials_for
from difftest.suites.litmus.stress import SWITCHES

PROBES = 24  # trials of each candidate
MIN_HITS = 8  # a smaller Case that fails less often than this is a worse reproducer
FEWEST_INSTANCES = 1024  # with fewer, work-groups seldom overlap on another machine


def minimize(suspect: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    recipe = msgspec.json.decode(suspect.recipe, type=Recipe)
    subject = Subject.load(recipe.origin)
    test, case = features.adapted(subject.test, worker.device), suspect.case
    harness = Harness(test, worker.device, widest=recipe.widest)

    def candidates() -> Iterator[Harness]:
        needed = tuple(name for name in SWITCHES if getattr(recipe.settings, name))
        yield replace(harness, switches=())
        if harness.switches and needed != harness.switches:
            yield replace(harness, switches=needed)
        for name in SWITCHES:
            if name in harness.switches and len(harness.switches) > 1:
                yield replace(harness, switches=tuple(each for each in harness.switches if each != name))
        for halvings in (4, 2, 2, 1):
            if harness.instances >> halvings >= FEWEST_INSTANCES:
                yield replace(harness, halvings=harness.halvings + halvings)

    for candidate in candidates():
        if time.monotonic() > deadline:
            return msgspec.structs.replace(suspect, case=case)
        probe = candidate.case(recipe.settings, recipe.seed, subject.model.tolerated, PROBES)
        verdict = worker.run(probe, all_trials=True)
        if verdict.failure and verdict.failure.kind == "wrong-result" and verdict.hits >= MIN_HITS:
            harness, case = candidate, msgspec.structs.replace(probe, trials=trials_for(verdict.hits / PROBES))
    return msgspec.structs.replace(suspect, case=case, recipe=b"")
