"""A run's budget, and how it is cut up."""

import time

REPLAY_SHARE = 0.1
FIRST_VISIT_SECONDS = 1.0
LONGEST_JOB_SECONDS = 20.0
MINIMIZE_SECONDS = (10.0, 120.0)  # the shortest and longest turn
CONFIRM_SECONDS = 2.0  # about what a fresh process needs to build and run a Case


class Clock:
    """`spent` seconds of the budget went before a resume. The budget may be infinite."""

    def __init__(self, budget: float, spent: float = 0.0, started: float | None = None) -> None:
        self.budget = budget
        self._started = started or time.monotonic()
        self._spent = spent

    @property
    def since_start(self) -> float:
        return time.monotonic() - self._started

    @property
    def elapsed(self) -> float:
        return self._spent + self.since_start

    @property
    def left(self) -> float:
        return self.budget - self.elapsed

    @property
    def overtime(self) -> float:
        """How long past the budget a run may go to confirm what it has just seen, or to get its first result."""
        return min(max(3.0, self.budget / 50), 15.0)

    @property
    def closing(self) -> bool:
        """Near the end, minimizing comes before exploring."""
        return self.left < min(self.budget * 0.15, 600)

    @property
    def replay_seconds(self) -> float:
        return (self.budget - self._spent) * REPLAY_SHARE

    def job_seconds(self, *, first: bool) -> float:
        """Stops short of the end, so that the last suspects can still be confirmed."""
        wanted = FIRST_VISIT_SECONDS if first else min(max(self.budget / 100, 1.0), LONGEST_JOB_SECONDS)
        return min(wanted, self.left - min(self.budget / 50, CONFIRM_SECONDS))

    def minimize_seconds(self) -> float:
        shortest, longest = MINIMIZE_SECONDS
        return min(max(self.budget / 10, shortest), longest, self.left - CONFIRM_SECONDS)
