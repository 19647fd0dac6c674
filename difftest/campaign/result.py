"""What a campaign tells its caller, as it goes and at its end."""

from dataclasses import dataclass, field
from typing import NamedTuple

from difftest.model.device import Device
from difftest.model.finding import State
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


@dataclass
class Log:
    observer: Observer
    problems: list[Problem] = field(default_factory=list)

    def problem(self, problem: Problem) -> None:
        problem = Problem(problem.target, problem.message[:MAX_MESSAGE])
        alike = [one for one in self.problems if one.target == problem.target or one.message == problem.message]
        if problem not in alike and len(alike) < MAX_ALIKE and len(self.problems) < MAX_PROBLEMS:
            self.problems.append(problem)


class Reported(NamedTuple):
    """A finding as this run saw it, on `devices`."""

    finding: Finding
    state: State
    devices: tuple[Device, ...]
    known: KnownIssue | None = None


class Tested(NamedTuple):
    """A device's targets: the results checked of each, why each was skipped, and those that got no turn."""

    device: Device
    checked: dict[str, int]
    skipped: dict[str, str]
    unreached: int


@dataclass(frozen=True)
class RunResult:
    run: Run
    findings: list[Reported]  # those that failed in this run, known issues included
    fixed: list[Reported]  # those that this run saw to be fixed
    tested: list[Tested]
    left_out: list[str]  # each device, driver or machine that was set aside, with the reason
    stale: list[KnownIssue]  # entries that no longer match
    unreplayed: int  # stored findings that got no turn
    error: str = ""  # what ended the run early
    no_device_left: bool = False

    @property
    def checked(self) -> int:
        return self.run.checked

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self.run.problems

    @property
    def exit_code(self) -> int:
        if self.error:
            return 3
        if any(not reported.known for reported in self.findings):
            return 1
        return 0 if self.checked and not self.no_device_left else 3
