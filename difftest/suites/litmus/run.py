"""One test on one device, from its text to its verdict."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.errors import UsageError
from difftest.model.data import Record
from difftest.model.finding import Failure, Signature, Suspect
from difftest.model.work import Notes
from difftest.suites.litmus import features, generate, twins
from difftest.suites.litmus.emit.harness import UNWRITTEN, WIDEST, Harness
from difftest.suites.litmus.emit.printer import Dialect
from difftest.suites.litmus.program import Outcome, Test
from difftest.suites.litmus.read import formats
from difftest.suites.litmus.reference.checker import Model, check
from difftest.suites.litmus.stress import DEPENDABLE, Settings
from difftest.suites.litmus.worker import Experiment, Observations, Sighting, TooWideError, observe

REPLAY_SECONDS = 5  # about the longest that the trials of a rare outcome may take
TITLES = {
    "completion": "a work-item of a litmus test never writes its results",
    "coherence": "atomic accesses to one location are not coherent",
    "atomicity": "an atomic read-modify-write is not indivisible",
    "barrier": "a work-group barrier does not order memory",
    "release-acquire": "release and acquire do not order memory",
    "seq_cst": "seq_cst operations are not sequentially consistent",
}


class Origin(Record, frozen=True):
    """A target, and the text of its file unless it is built in."""

    target: str
    text: str = ""

    def test(self) -> Test:
        return (
            formats.parse(self.text) if self.text else generate.variants()[self.target.removeprefix("litmus/")].test()
        )


class Recipe(Record, frozen=True):
    origin: Origin
    settings: Settings
    seed: int
    widest: int = WIDEST


@dataclass(frozen=True)
class Subject:
    origin: Origin
    test: Test
    model: Model

    @classmethod
    def load(cls, origin: Origin, label: object = "") -> "Subject":
        """`label` starts any error."""
        try:
            test = origin.test()
            return cls(origin, test, check(test))
        except UsageError as error:
            raise UsageError(f"{label or origin.target}: {error}") from None

    @property
    def allowed(self) -> bool:
        return any(map(self.test.satisfies, self.model.allowed))

    @property
    def expects_none(self) -> bool:
        """Whether the model forbids what the test seeks, so that seeing none only counts if a twin sees some."""
        return not any(map(self.test.seeks, self.model.tolerated))


@dataclass
class LitmusResult:
    subject: Subject
    skipped: str = ""  # why it did not run
    excuse: str = ""  # why nothing that it shows can be a finding
    dialect: Dialect = "atomic"
    twin_change: str = ""
    seen: Observations = field(default_factory=lambda: Observations(Settings()))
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


def load_files(paths: Sequence[Path]) -> list[Subject]:
    """Each target is named after its file. Namesakes, and a file named like a built-in test, get a number."""
    subjects, taken = [], Counter(generate.variants().keys())
    for path in paths:
        name, text = "".join(filter(str.isprintable, path.stem)), formats.text_of(path)
        taken[name] += 1
        target = f"litmus/{name}" + f"~{taken[name]}" * (taken[name] > 1)
        subjects.append(Subject.load(Origin(target, text or "\n"), path))
    return subjects


def remembered(notes: Notes) -> Settings | None:
    return msgspec.convert(notes.memory["settings"], Settings) if "settings" in notes.memory else None


def conduct(
    subject: Subject,
    worker: DeviceWorker,
    seconds: float,
    seed: int,
    start: Settings | None = None,
    pinned: Mapping[str, bool] | None = None,
    widest: int = WIDEST,
) -> LitmusResult:
    device, test = worker.device, features.adapted(subject.test, worker.device)
    if obstacle := features.obstacle(test):
        return LitmusResult(subject, skipped=obstacle)
    lacking = device.lacks(features.required(test.statements(), device))
    study = LitmusResult(subject, excuse=subject.model.undefined or features.misuse(test) or lacking)
    twin, study.twin_change = (subject.expects_none and twins.twin_of(test)) or (None, "")
    study.skipped = lacking
    for dialect in _dialects(test, worker):
        harness = Harness(test, device, dialect, widest=widest)
        if harness.items_per_instance > harness.group_limit:
            return LitmusResult(
                subject, skipped=f"the device cannot run {harness.items_per_instance} work-items in a group"
            )
        experiment = Experiment(harness, subject.model.tolerated, twin, seconds, seed, start, pinned or {})
        try:
            study.seen, study.dialect, study.skipped = _observe(worker, experiment), dialect, ""
        except TooWideError as error:
            return conduct(subject, worker, seconds, seed, start, pinned, error.limit)
        except DriverError as error:
            study.skipped = f"{lacking}, and {error}" if lacking else str(error)
            if not study.excuse:
                study.suspects = [_driver_suspect(subject, harness, error.failure, *error.breadcrumb)]
            continue
        if study.seen.sighting and not study.excuse:
            study.suspects = [_outcome_suspect(subject, harness, study.seen.sighting, next(iter(study.forbidden)))]
        break
    return study


def _observe(worker: DeviceWorker, experiment: Experiment) -> Observations:
    try:
        return worker.call(observe, experiment)
    except DriverError as error:
        if error.breadcrumb or not experiment.twin:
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


def trials_for(rate: float, launch_seconds: float = 0.0) -> int:
    """Enough to miss once in millions of replays if time allows, with a floor for when the device gets busier."""
    return max(math.ceil(min(16 / rate, REPLAY_SECONDS / max(launch_seconds, 0.002))), 100)


def _outcome_suspect(subject: Subject, harness: Harness, sighting: Sighting, outcome: Outcome) -> Suspect:
    promise, test = "completion" if UNWRITTEN in outcome else twins.broken_promise(harness.test, outcome), subject.test
    trials = trials_for(sighting.rate, sighting.seconds)

    def under(settings: Settings, fallback: Suspect | None = None) -> Suspect:
        return Suspect(
            Signature("litmus", promise, "wrong-result", "forbidden-outcome"),
            TITLES[promise],
            subject.origin.target,
            harness.case(settings, sighting.seed, subject.model.tolerated, trials),
            recipe=msgspec.json.encode(Recipe(subject.origin, settings, sighting.seed, harness.widest)),
            facts=(("Litmus test", test.name), ("Forbidden outcome", test.describe(outcome))),
            fallback=fallback,
        )

    return under(sighting.settings, under(DEPENDABLE[harness.kind]))


def _driver_suspect(subject: Subject, harness: Harness, failure: Failure, settings: Settings, seed: int) -> Suspect:
    return Suspect(
        Signature("litmus", "kernel", failure.kind, failure.cause),
        f"a litmus kernel fails: {failure.summary}",
        subject.origin.target,
        harness.case(settings, seed, trials=1 if failure.phase == "build" else 20),
        facts=(("Litmus test", subject.test.name),),
    )
