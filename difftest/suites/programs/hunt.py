"""One job: draws programs, runs them, and reduces each failure far enough to tell whether it is new."""

import math
import random
import time
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec

from difftest.device.device_worker import DeviceWorker
from difftest.model.finding import Failure, Suspect
from difftest.model.work import Job, Notes, Problem, Report
from difftest.suites.programs.emit import opencl
from difftest.suites.programs.passes.search import Search
from difftest.suites.programs.recipe import Sample
from difftest.suites.programs.reference import TOO_LONG
from difftest.suites.programs.signature import Recipe, signature_of, suspect_of
from difftest.suites.programs.steering import Record, Steering
from difftest.suites.programs.worker import Outcome, Plan, outcomes

if TYPE_CHECKING:
    from difftest.device.worker.session import Session

INPUTS = 6  # for each program
MIN_BATCH, MAX_BATCH = 8, 24  # programs that share a build
GRACE_SECONDS = 4  # past the end of a job, to launch what has been built
# Hypothesis starts a seed with two nearly fixed examples, and after a few more it mostly mutates the earlier ones.
DRAWS_A_SEED = 5
# A new failure may keep a job this long, or thrice its own length, since its signature needs a rough reduction.
ROUGH_SECONDS = 12


class Memory(msgspec.Struct):
    """Kept in the notes of the job's first target."""

    seconds_each: float = 0.25
    records: dict[str, Record] = {}


class Hunt:
    def __init__(self, job: Job, worker: DeviceWorker, shares: Mapping[str, int]) -> None:
        self.job, self.worker, self.report = job, worker, Report()
        self.shares = {target.name: shares[target.name.split("/")[1]] for target in job.targets}
        self.rng = random.Random(job.seed)
        self.memory = msgspec.convert(job.notes.get(job.targets[0].name, Notes()).memory, Memory)
        self.steering = Steering(self.memory.records, (known.signature for known in job.known))

    def run(self) -> Report:
        deadline = time.monotonic() + self.job.seconds
        untried = [*self.shares]
        while untried or time.monotonic() + self.memory.seconds_each < deadline:
            count = min(MAX_BATCH, int((deadline - time.monotonic()) / self.memory.seconds_each))
            count = max(count, MIN_BATCH if self.job.visit else 0)
            wanted = untried + self.rng.choices([*self.shares], [*self.shares.values()], k=max(0, count - len(untried)))
            self._batch(wanted, math.inf if wanted == untried else deadline + GRACE_SECONDS)
            untried = []
        self.report.notes[self.job.targets[0].name] = Notes(memory=msgspec.to_builtins(self.memory))
        return self.report

    def _batch(self, wanted: list[str], deadline: float) -> None:
        drawn = self.worker.call(_draw, wanted, self.steering, self.rng.getrandbits(63))
        plan, started = Plan(INPUTS, self.rng.getrandbits(63), deadline=deadline), time.monotonic()
        results = outcomes(self.worker, [sample for _, sample in drawn], plan)
        self.memory.seconds_each += ((time.monotonic() - started) / len(results) - self.memory.seconds_each) / 3
        for (target, _), outcome in zip(drawn, results, strict=False):
            self.report.count(target, outcome.checked)
            self.steering.count_tried(outcome.sample.program)
            if outcome.undefined not in ("", TOO_LONG):
                message = f"a generated program has {outcome.undefined}:\n{opencl.source([outcome.sample])}"
                self.report.problems.append(Problem(target, message))
            # One new failure is enough for a job, and the next job knows of it.
            elif outcome.failure and not self.report.suspects:
                self._triage(target, outcome, outcome.failure)
        self.worker.recycle()

    def _triage(self, target: str, outcome: Outcome, failure: Failure) -> None:
        steering = self.steering
        started = time.monotonic()
        deadline = started + max(ROUGH_SECONDS, 3 * self.job.seconds)
        search = Search(self.worker, outcome.sample, failure, deadline)
        wrong = failure.kind == "wrong-result"
        if wrong:
            search.narrow()
        key = steering.explanation(search) if wrong else signature_of(outcome.sample, failure).id
        if key not in steering.met:
            search.roughly()
            key = signature_of(search.best, failure).id
        if key in steering.met:
            return steering.count_failed(key)
        for sample in [search.best] + [outcome.sample] * (not wrong):
            recipe = Recipe(sample, opencl.source([outcome.sample]).count("\n"), time.monotonic() - started)
            if suspect := suspect_of(recipe, failure, target, self.worker):
                steering.meet(suspect.signature, sample.program)
                return self.report.suspects.append(suspect)
        return self.report.problems.append(
            Problem(target, f"did not happen again in a fresh process: {failure.summary}")
        )


def _draw(session: "Session", wanted: list[str], steering: Steering, seed: int) -> list[tuple[str, Sample]]:
    """A program for each of the targets, with those that can share a build together."""
    from difftest.inputs.draw import examples
    from difftest.suites.programs.generate.programs import programs

    rng = random.Random(seed)
    drawn: list[tuple[str, Sample]] = []
    for target, count in Counter(wanted).items():
        strategy, kept = programs(session.device, target.split("/")[1]), list[Sample]()
        while len(kept) < count:
            offered = examples(strategy, rng.getrandbits(63), min(DRAWS_A_SEED, count + 1))[1:]
            kept += [sample for sample in offered if steering.admits(sample.program, rng)]
        drawn += [(target, sample) for sample in kept[:count]]
    return sorted(drawn, key=lambda pair: pair[1].options)


def finish(suspect: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    """Reduces thoroughly. If the result does not stand alone, the suspect stays as it was, and is final."""
    recipe, started = msgspec.json.decode(suspect.recipe, type=Recipe), time.monotonic()
    unchanged = msgspec.structs.replace(suspect, recipe=b"")
    failure = worker.run(suspect.case).failure
    if failure is None or failure.kind != suspect.signature.kind:
        return unchanged
    search = Search(worker, recipe.sample, failure, deadline)
    search.tried |= recipe.tried
    search.thoroughly()
    reached = Recipe(
        search.best, recipe.first_lines, recipe.seconds + time.monotonic() - started, frozenset(search.tried)
    )
    smaller = suspect_of(reached, failure, suspect.target, worker, final=time.monotonic() < deadline)
    return smaller or suspect_of(recipe, failure, suspect.target, worker, final=True) or unchanged
