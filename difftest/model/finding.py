"""How a Case fails, and how failures are told apart."""

import hashlib
import re
from typing import Literal

from msgspec.structs import force_setattr

from difftest.model.case import Case
from difftest.model.data import Record

Kind = Literal["wrong-result", "crash", "hang", "build-error", "api-error", "difference"]
State = Literal["new", "failing", "fixed", "regressed", "flaky", "retired"]
ANY_SUITE = "driver"
PRIVATE_DATA = "Private data"  # labels the fact that a Case comes from a user's application
WRONG_VALUE = "gives a wrong value"  # in a title; confirming puts how it is wrong in its place
WITH_OPTIMISER = "leaving out -cl-opt-disable"  # the cure of a failure that needs this option
_ELEMENT = re.compile(r"(\w+)\[(\d+)\] (?:\S+ \(0x([0-9a-f]+)\)$)?")


class Mismatch(Record, frozen=True):
    expectation: int  # index in the Case
    where: str  # for people
    expected: str
    actual: str
    error_ulp: float | None = None
    buffer: str = ""
    element: int = 0
    bits: int | None = None  # that the element holds

    def __post_init__(self) -> None:
        """Database schema 0001 and JSON case version 1 have the last three only within the texts."""
        if not self.buffer and (found := _ELEMENT.search(f"{self.where} {self.actual}")):
            force_setattr(self, "buffer", found[1])
            force_setattr(self, "element", int(found[2]))
            force_setattr(self, "bits", int(found[3], 16) if found[3] else None)


class Failure(Record, frozen=True):
    kind: Kind
    summary: str
    cause: str = ""  # what stays the same whenever this crash or error happens: no addresses, paths or values
    output: str = ""  # what the driver printed, or its build log
    phase: str = "run"  # "build", "run", or "" outside any driver call
    mismatches: tuple[Mismatch, ...] = ()
    named: bool = False  # the cause is in the driver's own words, such as an assertion, and so tells the bug

    def same_way(self, other: Failure | None) -> bool:
        """The one test of whether a replay, or a smaller candidate, still shows this failure."""
        return other is not None and (self.kind, self.cause) == (other.kind, other.cause)


class Verdict(Record, frozen=True):
    """`hits` of `trials` failed, the first with `failure`. `checked` results were compared in all."""

    trials: int
    hits: int = 0
    failure: Failure | None = None
    checked: int = 0


class Signature(Record, frozen=True):
    """One bug. It holds no values, widths or driver versions, so its id is the same on every night and machine."""

    suite: str
    operation: str
    kind: Kind
    failure_class: str

    @property
    def id(self) -> str:
        text = "\0".join((self.suite, self.operation, self.kind, self.failure_class))
        return hashlib.sha256(text.encode()).hexdigest()[:10]

    def given(self, failure: Failure) -> Signature:
        """The finding's. All that a driver fails on with the same words is one bug, whatever suite met it."""
        return Signature(ANY_SUITE, "", failure.kind, failure.cause) if failure.named else self


class Evidence(Record, frozen=True):
    """Findings on the same devices that have the same `likeness`, if any, may have one cause: see `Finding.cause`."""

    likeness: str = ""
    cures: tuple[str, ...] | None = None  # options and settings of the driver; None until they have been tried
    guilty_pass: str = ""

    @property
    def is_weak(self) -> bool:
        """Whether it rests on switches alone. One that replaces a stage of the compiler cures every bug there."""
        return bool(self.cures) and not self.guilty_pass and WITH_OPTIMISER not in (self.cures or ())


class Suspect(Record, frozen=True):
    """A Case that seems to fail. It becomes part of a finding once it fails again in a fresh process."""

    signature: Signature
    title: str
    target: str
    case: Case
    variant: str = ""  # a finding keeps one Case for each target and variant
    recipe: bytes = b""  # what the suite needs to minimize it; empty when nothing is left to do
    facts: tuple[tuple[str, str], ...] = ()  # labelled sentences for the report, such as what cures it
    fallback: Suspect | None = None  # the same failure with more of its context, for when `case` passes
    evidence: Evidence = Evidence()
