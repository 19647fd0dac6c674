"""What the store hands out: plain data, with no tie to the database. Times are seconds since the epoch."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import msgspec

from difftest.model.case import Case
from difftest.model.data import Record
from difftest.model.device import Device
from difftest.model.finding import Evidence, Failure, Kind, Signature, State, Suspect
from difftest.model.work import Known, Notes, Problem
from difftest.triage.severity import Severity, severity_of

Status = Literal["running", "interrupted", "finished"]  # a killed run stays "running"
MOST_URGENT_FIRST: tuple[State, ...] = ("regressed", "new", "failing", "flaky", "fixed", "retired")
CLOSED: tuple[State, ...] = ("fixed", "retired")


class Build(Record, frozen=True):
    """A device under one build of its driver."""

    device: Device
    driver: str  # a hash of the driver's libraries
    label: str = ""

    @property
    def id(self) -> str:
        parts = (self.device.key, self.device.driver_version, self.driver, self.label)
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


class Standing(Record, frozen=True):
    """A finding's state on one device, as `last_run` left it."""

    build: Build
    state: State
    first_run: int
    last_run: int
    targets: tuple[str, ...]

    @property
    def is_open(self) -> bool:
        return self.state not in CLOSED


class Finding(Record, frozen=True):
    id: str
    signature: Signature
    title: str
    standings: tuple[Standing, ...]
    aliases: tuple[str, ...] = ()
    evidence: Evidence = Evidence()

    @property
    def severity(self) -> Severity:
        return severity_of(self.signature)

    @property
    def cause(self) -> str:
        """An id that the findings with one cause share. It is its own id if nothing ties it to others."""
        if not self.evidence.likeness:
            return self.id
        ties = [self.evidence.likeness]
        if self.evidence.is_weak:
            # A random program's class names the constructs that its failure needs. Nothing names those of a kernel.
            if self.signature.suite != "programs":
                return self.id
            ties.append(self.signature.failure_class)
        devices = sorted(standing.build.device.key for standing in self.standings)
        return hashlib.sha256("\0".join((*ties, *devices)).encode()).hexdigest()[:10]

    @property
    def kind(self) -> Kind:
        return self.signature.kind

    @property
    def state(self) -> State:
        """The most urgent of its states."""
        return min((standing.state for standing in self.standings), key=MOST_URGENT_FIRST.index)

    def is_open_on(self, device_key: str) -> bool:
        return any(one.is_open and one.build.device.key == device_key for one in self.standings)

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(target for standing in self.standings for target in standing.targets))


def by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Keeps the order, so each cause stands where its first finding did."""
    causes = defaultdict(list)
    for finding in findings:
        causes[finding.cause].append(finding)
    return list(causes.values())


class StoredCase(Record, frozen=True):
    id: int
    finding: str
    signature: Signature  # as its suite gave it; the finding's may differ if there is a recipe or a named failure
    title: str
    target: str
    variant: str
    case: Case
    failure: Failure
    hits: int
    trials: int
    build: Build  # that it last failed on
    run: int  # that stored it
    facts: tuple[tuple[str, str], ...] = ()
    recipe: bytes = b""  # empty once it is minimized
    passes: int = 0  # trials since it last failed
    self_test_failed: bool = False  # the device failed the self-test, and the user chose to go on
    source_hash: str = ""  # a hash of the user's files that it was made from
    evidence: Evidence = Evidence()

    @property
    def device(self) -> Device:
        return self.build.device

    @property
    def suspect(self) -> Suspect:
        parts = (self.signature, self.title, self.target, self.case, self.variant, self.recipe, self.facts)
        return Suspect(*parts, evidence=self.evidence)


class Confirmed(Record, frozen=True):
    """A suspect that failed again in a fresh process, in `hits` of `trials`."""

    suspect: Suspect
    failure: Failure
    hits: int = 1
    trials: int = 1

    @property
    def signature(self) -> Signature:
        return self.suspect.signature.given(self.failure)

    @property
    def title(self) -> str:
        return self.failure.summary if self.failure.named else self.suspect.title


class CaseStub(Record, frozen=True):
    """What a campaign must know of a stored Case, without its bytes."""

    id: int
    finding: str
    signature: Signature
    target: str
    variant: str
    unminimized: bool
    stored_bytes: int
    replayed: float
    source_hash: str
    passes: int

    @property
    def key(self) -> Known:
        return Known(self.signature, self.target, self.variant)


class RunDevice(Record, frozen=True):
    build: Build
    checked: int = 0
    set_aside: str = ""  # why the run stopped using it, or never did
    self_test: str = "works"
    skipped: dict[str, int] = msgspec.field(default_factory=dict)  # targets, by reason
    suites: dict[str, int] = msgspec.field(default_factory=dict)  # results checked, by suite
    met: dict[str, list[str]] | None = None  # in a check, the targets of each wrong built-in, by signature


class Run(Record, frozen=True):
    id: int
    started: float
    seconds: float
    status: Status
    seed: int
    host: str
    label: str = ""
    devices: tuple[RunDevice, ...] = ()
    problems: tuple[Problem, ...] = ()
    is_check: bool = False

    @property
    def checked(self) -> int:
        return sum(device.checked for device in self.devices)


class Occurrence(Record, frozen=True):
    """What one run saw of a finding on a device. `before` is its state until then, or None if it had none."""

    run: int
    finding: str
    build: Build
    state: State
    before: State | None
    failed: bool

    @property
    def changed(self) -> bool:
        """Going from new or regressed to failing is no news."""
        return self.state != self.before and (self.state != "failing" or self.before == "flaky")


class Coverage(Record, frozen=True):
    """A target on a device, over all runs. `notes` are of the driver build that was tested last."""

    device: str  # `Device.key`
    target: str
    checked: int
    last_run: int
    skip: str = ""
    notes: Notes = Notes()


class Effort(Record, frozen=True):
    """What a group of targets has been given on a device, over all runs."""

    seconds: float = 0.0
    promise: float = 0.0
    visited: float = 0.0
