"""The units of work that a campaign hands to suites, and what comes back. All of it may cross a network."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from difftest.model.data import Record
from difftest.model.device import Device
from difftest.model.finding import Signature, Suspect
from difftest.model.reasons import Reason

LEAST_RESULTS = 64  # with fewer, a user's kernel does not count as tested
INFINITE_ULP = 1e300  # is stored for any larger error or bound, as JSON has no infinity


class Request(Record, frozen=True):
    """What the user asked for. With `files`, a suite offers only the targets of those that it reads."""

    files: tuple[Path, ...] = ()
    reference: Path | None = None
    against: Device | None = None
    exhaustive: bool = False
    options: str = ""  # build options for the files


class Target(Record, frozen=True):
    name: str
    group: str  # targets of one group are tested by one job
    cost: float = 1.0  # the first visit of each group comes in this order, lowest first
    skip: str = ""  # why the device cannot run it
    unsupported: bool = False  # the skip is for a limit of difftest's, and not of the device's
    visits: int | None = None  # the jobs that finish its group, or None if there is always more to try
    spec: bytes = b""  # the suite's own, such as the text of a user's file
    listed: bool = False  # it is a user's kernel, and has a line in the summary
    survey: str = ""  # the survey that tries it briefly, before any group's first visit


def operation_of(target: str) -> str:
    """`builtins/sin` for `builtins/sin/float4`."""
    return "/".join(target.split("/")[:2])


class Accuracy(Record, frozen=True):
    worst_ulp: float
    bound_ulp: float
    worst_input: str
    by_exponent: dict[int, float] = msgspec.field(default_factory=dict)  # worst ULP by binade of the first operand


class Notes(Record, frozen=True):
    """What is kept of a target on a device from job to job, and from night to night."""

    accuracy: Accuracy | None = None
    histogram: dict[str, int] = msgspec.field(default_factory=dict)
    memory: dict[str, Any] = msgspec.field(default_factory=dict)  # the suite's own, as JSON


class Known(Record, frozen=True):
    """A failure that this run has met already, and need not be reported or searched for again."""

    signature: Signature
    target: str
    variant: str = ""

    @classmethod
    def of(cls, suspect: Suspect) -> Known:
        return cls(suspect.signature, suspect.target, suspect.variant)


class Job(Record, frozen=True):
    targets: tuple[Target, ...]
    seed: int
    visit: int = 0  # earlier jobs of this group in this run
    seconds: float = 1.0  # about, once it has tried every target; with 0 it does just that, whatever the clock
    threads: int = 1  # host cores that are this job's
    exhaustive: bool = False
    notes: dict[str, Notes] = msgspec.field(default_factory=dict)
    known: tuple[Known, ...] = ()
    run_seconds: float = math.inf  # until the run ends, when it must stop even if it has not tried every target
    is_survey: bool = False  # it tries only the likeliest inputs, as later jobs test the same targets in full


class Problem(Record, frozen=True):
    """What is no finding, but must be reported. With a `reason` it makes the run inconclusive.

    Without one it is understood, and leaves no doubt about the device: a fault of a user's kernel or reference, say.
    """

    target: str
    message: str
    reason: Reason | None = None
    device: str = ""  # its label


class Report(msgspec.Struct):
    """The result of a job. The dictionaries are keyed by target name."""

    checked: dict[str, int] = msgspec.field(default_factory=dict)
    suspects: list[Suspect] = msgspec.field(default_factory=list)
    problems: list[Problem] = msgspec.field(default_factory=list)
    skipped: dict[str, str] = msgspec.field(default_factory=dict)
    notes: dict[str, Notes] = msgspec.field(default_factory=dict)
    never_ran: dict[str, frozenset[tuple[str, int]]] = msgspec.field(default_factory=dict)  # files and lines
    promise: float = 0.0  # from 0 to 1: how close the job came to a failure that is not yet known
    cut_short: bool = False  # by the end of the run

    def note_lines(self, target: str, never_ran: Iterable[tuple[str, int]]) -> None:
        """Keeps those of a user's source lines that no launch has reached."""
        lines = frozenset((file, line) for file, line in never_ran)
        self.never_ran[target] = self.never_ran.get(target, lines) & lines

    def count(self, target: str, results: int) -> None:
        self.checked[target] = self.checked.get(target, 0) + results
