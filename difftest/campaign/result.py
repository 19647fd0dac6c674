"""What a campaign tells its caller, as it goes and at its end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from difftest.model.device import Device
from difftest.model.finding import State
from difftest.model.reasons import ADVICE
from difftest.model.work import Problem
from difftest.store.records import Finding, Run
from difftest.triage.known import KnownIssue

MAX_PROBLEMS = 200
MAX_ALIKE = 3  # problems with one target, or with one message
MAX_MESSAGE = 4000


class Progress(NamedTuple):
    elapsed: float
    budget: float
    checked: int
    visited: int  # of `groups`
    groups: int


class Observer:
    """Is called in the thread that runs the campaign. This one ignores everything."""

    def found(self, finding: Finding, state: State, device: Device, *, known: bool) -> None:
        """The finding is committed by now."""

    def renamed(self, old: str, new: str, title: str) -> None:
        """Minimizing has shown which bug a finding is. Its old id stays valid."""

    def notice(self, text: str) -> None: ...

    def progress(self, progress: Progress) -> None: ...


class Inconclusive(NamedTuple):
    problem: Problem
    known: KnownIssue | None = None

    @property
    def advice(self) -> str:
        return ADVICE[self.problem.reason or "error"]


@dataclass
class Log:
    """Keeps a few problems of each sort. Those that make the run inconclusive are never crowded out by others."""

    observer: Observer
    issues: Sequence[KnownIssue] = ()
    entries: list[Inconclusive] = field(default_factory=list)  # with those that have no reason

    def problem(self, problem: Problem, device: Device | None = None) -> None:
        problem = Problem(problem.target, problem.message[:MAX_MESSAGE], problem.reason, device.label if device else "")
        known = next((issue for issue in self.issues if issue.excuses(problem, device)), None)
        sort = (problem.reason, problem.device, known)
        peers = [one for one, excuse in self.entries if (one.reason, one.device, excuse) == sort]
        alike = [one for one in peers if one.target == problem.target or one.message == problem.message]
        if problem not in alike and len(alike) < MAX_ALIKE and len(peers) < MAX_PROBLEMS:
            self.entries.append(Inconclusive(problem, known))

    def explained(self, problem: Problem, device: Device) -> None:
        """Withdraws a problem that a finding has since explained."""
        logged = Problem(problem.target, problem.message[:MAX_MESSAGE], problem.reason, device.label)
        self.entries = [one for one in self.entries if one.problem != logged]


class Reported(NamedTuple):
    """A finding as this run saw it, on `devices`."""

    finding: Finding
    state: State
    devices: tuple[Device, ...]
    known: KnownIssue | None = None
    spread: tuple[str, ...] = ()  # the targets that no known issue covers, if one covers others
    is_tolerated: bool = False  # it is minor, and only major findings fail the run

    @property
    def fails_the_run(self) -> bool:
        return not (self.known or self.is_tolerated)


class KernelVerdict(NamedTuple):
    target: str
    verdict: Literal["right", "wrong", "not judged"]
    note: str  # its findings, or why it was not judged
    never_ran: tuple[tuple[str, int], ...]  # files and lines


class DeviceCoverage(NamedTuple):
    """A device's targets: the results checked of each, why each was skipped, and those that got no turn."""

    device: Device
    checked: dict[str, int]
    skipped: dict[str, str]
    unreached: int
    kernels: tuple[KernelVerdict, ...] = ()


@dataclass(frozen=True)
class RunResult:
    run: Run
    findings: list[Reported]  # those that failed in this run, known issues included
    fixed: list[Reported]  # those that this run saw to be fixed
    tested: list[DeviceCoverage]
    left_out: list[str]  # each device, driver or machine that was set aside, with the reason
    stale: list[KnownIssue]  # entries that no longer match
    unreplayed: int  # stored findings that got no turn
    inconclusive: list[Inconclusive]  # those that a known issue excuses included
    expected: list[KnownIssue] = field(default_factory=list)  # that a check met again, and spent no time on
    error: str = ""  # what ended the run early

    @property
    def checked(self) -> int:
        return self.run.checked

    @property
    def problems(self) -> tuple[Problem, ...]:
        return tuple(problem for problem in self.run.problems if not problem.reason)

    @property
    def is_inconclusive(self) -> bool:
        return any(not one.known for one in self.inconclusive)

    @property
    def exit_code(self) -> int:
        if any(reported.fails_the_run for reported in self.findings) and not self.error:
            return 1
        return 3 if self.error or self.is_inconclusive else 0
