"""A run's budget, and how it is cut up."""

import time

from difftest.device.worker.watchdog import stretched

REPLAY_SHARE = 0.1
FIRST_VISIT_SECONDS, FIRST_VISITS_SECONDS = 1.0, 50.0  # for each group, and for all together, beyond their edge values
LONGEST_JOB_SECONDS = 20.0
MINIMIZE_SECONDS = (10.0, 120.0)  # the shortest and longest turn
OVERTIME_SECONDS = 30.0  # past the budget, to finish the calls that are out and to confirm what they show
CONFIRM_SECONDS = 2.0  # about what a fresh process needs to build and run a Case


class Clock:
    """`spent` seconds of the budget went before a resume. The budget may be infinite."""

    def __init__(self, budget: float, spent: float = 0.0, started: float | None = None) -> None:
        self.budget = budget
        self._started = started or time.monotonic()
        self._spent = spent
        self._overtime_from = budget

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
    def overtime_left(self) -> float:
        return self._overtime_from - self.elapsed + stretched(OVERTIME_SECONDS)

    def extend(self) -> None:
        """For a job that is owed whatever the time, and so gets all of the overtime."""
        self._overtime_from = max(self.budget, self.elapsed)

    @property
    def closing(self) -> bool:
        """Near the end, minimizing comes before exploring."""
        return self.left < min(self.budget * 0.15, 600)

    @property
    def replay_seconds(self) -> float:
        return (self.budget - self._spent) * REPLAY_SHARE

    def job_seconds(self, *, first_of: int = 0) -> float:
        """Stops short of the end, so that the last suspects can still be confirmed.

        For a first visit, `first_of` is the number of groups.
        """
        wanted = min(max(self.budget / 100, 1.0), LONGEST_JOB_SECONDS)
        wanted = min(FIRST_VISIT_SECONDS, FIRST_VISITS_SECONDS / first_of) if first_of else wanted
        return min(wanted, self.left - min(self.budget / 50, CONFIRM_SECONDS))

    def minimize_seconds(self, *, brief: bool = False) -> float:
        shortest, longest = MINIMIZE_SECONDS
        return min(max(self.budget / 10, shortest), shortest if brief else longest, self.left - CONFIRM_SECONDS)
