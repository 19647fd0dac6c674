"""One test on one device, from its text to its verdict."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.errors import GroupTooLargeError
from difftest.model.finding import Suspect
from difftest.model.work import Notes, Problem
from difftest.suites.litmus import features, twins
from difftest.suites.litmus.emit.harness import WIDEST, Harness, in_one_program
from difftest.suites.litmus.emit.printer import Dialect
from difftest.suites.litmus.program import Outcome, Test
from difftest.suites.litmus.recipe import Subject
from difftest.suites.litmus.signature import driver_suspect, outcome_suspect
from difftest.suites.litmus.stress import Settings
from difftest.suites.litmus.worker import Experiment, Launching, Observations, observe


@dataclass
class LitmusResult:
    subject: Subject
    skipped: str = ""  # why it did not run
    excuse: str = ""  # why nothing that it shows can be a finding
    dialect: Dialect = "atomic"
    twin_change: str = ""
    seen: Observations = field(default_factory=lambda: Observations(Settings()))
    problem: Problem | None = None  # why it is inconclusive
    suspects: list[Suspect] = field(default_factory=list)

    @property
    def instances(self) -> int:
        return self.seen.histogram.total()

    @property
    def positive(self) -> int:
        return sum(count for outcome, count in self.seen.histogram.items() if self.subject.test.satisfies(outcome))

    @property
    def forbidden(self) -> dict[Outcome, int]:
        return {
            each: count for each, count in self.seen.histogram.most_common() if each not in self.subject.model.tolerated
        }

    def states(self) -> dict[Outcome, int]:
        """The histogram of just the variables that the test names. Each state is one whole outcome that has it."""
        named, counts = len(self.subject.test.condition.labels), Counter[Outcome]()
        wholes: dict[Outcome, Outcome] = {}
        for outcome, count in self.seen.histogram.items():
            counts[wholes.setdefault(outcome[:named], outcome)] += count
        return dict(sorted(counts.items(), key=lambda pair: pair[0][:named][::-1]))

    def state_text(self, state: Outcome) -> str:
        return self.subject.test.describe(state[: len(self.subject.test.condition.labels)])

    def notes(self, before: Notes) -> Notes:
        histogram = Counter(before.histogram) + Counter({self.state_text(at): n for at, n in self.states().items()})
        memory = {"settings": msgspec.to_builtins(self.seen.best), "twin_hits": self.seen.twin_hits}
        memory["twin_hits"] += before.memory.get("twin_hits", 0)
        return Notes(histogram=dict(histogram.most_common(100)), memory=memory)


def remembered(notes: Notes) -> Settings | None:
    return msgspec.convert(notes.memory["settings"], Settings) if "settings" in notes.memory else None


def run_test(
    subject: Subject,
    worker: DeviceWorker,
    seconds: float,
    seed: int,
    start: Settings | None = None,
    pinned: Mapping[str, bool] | None = None,
    widest: int = WIDEST,
    *,
    with_twin: bool = True,
) -> LitmusResult:
    device, test = worker.device, features.adapted(subject.test, worker.device)
    if obstacle := features.obstacle(test):
        return LitmusResult(subject, skipped=obstacle)
    lacking = device.lacks(features.required(test.statements(), device))
    result = LitmusResult(subject, excuse=subject.model.undefined or features.misuse(test) or lacking)
    twin, result.twin_change = (with_twin and subject.expects_none and twins.twin_of(test)) or (None, "")
    result.skipped = lacking
    for dialect in _dialects(test, worker):
        harness = Harness(test, device, dialect, widest=widest)
        if harness.items_per_instance > harness.group_limit:
            return LitmusResult(
                subject, skipped=f"the device cannot run {harness.items_per_instance} work-items in a group"
            )
        experiment = Experiment(harness, subject.model.tolerated, twin, seconds, seed, start, pinned or {})
        try:
            result.seen, result.dialect, result.skipped = _observe(worker, experiment), dialect, ""
        except GroupTooLargeError as error:
            return run_test(subject, worker, seconds, seed, start, pinned, error.limit, with_twin=with_twin)
        except DriverError as error:
            result.skipped = f"{lacking}, and {error}" if lacking else str(error)
            if not result.excuse:
                result.suspects = [
                    driver_suspect(subject, harness, error.failure, error.last(Launching) or Launching())
                ]
            continue
        if result.seen.worst and not result.excuse:
            result.suspects = [outcome_suspect(subject, harness, result.seen.worst, next(iter(result.forbidden)))]
        break
    return result


def run_together(
    subjects: Sequence[Subject],
    worker: DeviceWorker,
    seconds: float,
    seed: int,
    start: Callable[[Subject], Settings | None],
) -> Iterator[LitmusResult | Suspect]:
    """Built-in tests without twins, from one build. A failure of the driver ends it, as the program's suspect."""
    device = worker.device
    harnesses = [Harness(features.adapted(subject.test, device), device) for subject in subjects]
    for subject, alone, shared in zip(subjects, harnesses, in_one_program(harnesses), strict=True):
        if alone.items_per_instance > alone.group_limit or subject.model.undefined:
            return
        try:
            seen = worker.call(
                observe, Experiment(shared, subject.model.tolerated, None, seconds, seed, start(subject))
            )
        except GroupTooLargeError:
            return
        except DriverError as error:
            yield driver_suspect(subject, shared, error.failure, error.last(Launching) or Launching())
            return
        result = LitmusResult(subject, seen=seen)
        if seen.worst:
            result.suspects = [outcome_suspect(subject, alone, seen.worst, next(iter(result.forbidden)))]
        yield result


def _observe(worker: DeviceWorker, experiment: Experiment) -> Observations:
    try:
        return worker.call(observe, experiment)
    except DriverError as error:
        if error.last(Launching) or not experiment.twin:
            raise
    return worker.call(observe, replace(experiment, twin=None))  # the twin may race, so its crash proves nothing


def _dialects(test: Test, worker: DeviceWorker) -> list[Dialect]:
    """The ways to write the test for the device, best first. It may well compile what it does not advertise."""
    device, accesses = worker.device, test.accesses()
    if not device.lacks(features.required(test.statements(), device)):
        return ["atomic"]
    bare = [access for access in accesses if access.form == "bare"]
    modern: Dialect = "volatile" if device.lacks(features.required(bare, device)) else "atomic"
    dialects = [modern] if features.language(device) in device.capabilities else []
    return [*dialects, "legacy"] if all(access.order in ("", "relaxed") for access in accesses) else dialects
