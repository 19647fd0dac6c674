"""What a suite works with: a device, a deadline, and somewhere to put its results."""

import functools
import math
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.engine.flaky import FlakyReducer
from difftest.engine.fuse import DriverLimits
from difftest.errors import OutOfTimeError
from difftest.model.case import Case
from difftest.model.finding import Failure, Suspect
from difftest.model.reasons import Reason
from difftest.model.work import Known, Problem, Report

_FATAL_COST = {"wrong-result": 0, "difference": 0, "hang": 1000}


class _Limits(dict[str, DriverLimits]):
    pass


class Context:
    """All that is put in `report` reaches the campaign, even if the suite then raises an error."""

    def __init__(
        self, worker: DeviceWorker, deadline: float, known: Iterable[Known] = (), run_end: float = math.inf
    ) -> None:
        self.run_end = run_end
        self.worker, self.device, self.deadline = worker, worker.device, deadline
        self.known = set(known)  # the failures that this run has met, this job's included
        self.report = Report()
        self._fatal = Counter[tuple[str, str]]()
        for one in self.known:
            self._count_if_fatal(one)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def limits(self, kind: str, members: int = DriverLimits.members) -> DriverLimits:
        """For this kind of fused program. They start at `members`, and later jobs get what this one learns."""
        return self.worker.state[_Limits].setdefault(kind, DriverLimits(members))

    def suspect(self, suspect: Suspect) -> None:
        """Reports it, unless this run has met it already."""
        self.dismiss_failures()
        self._count_if_fatal(Known.of(suspect))
        if Known.of(suspect) not in self.known:
            self.known.add(Known.of(suspect))
            self.report.suspects.append(suspect)

    def fatal_forms(self, tolerated: int = 0) -> frozenset[tuple[str, str]]:
        """Each target and variant that has stopped the driver more often than this, or has hung it.

        Leave those out: each further test would cost a process, and take the others of its kernel with it.
        """
        return frozenset(form for form, count in self._fatal.items() if count > tolerated)

    def _count_if_fatal(self, one: Known) -> None:
        self._fatal[one.target, one.variant] += _FATAL_COST.get(one.signature.kind, 1)

    def problem(self, target: str, message: str, reason: Reason | None = None) -> None:
        """With a reason, it makes the run inconclusive."""
        self.dismiss_failures()
        self.report.problems.append(Problem(target, message, reason))

    def dismiss_failures(self) -> None:
        """Says that the driver's failures so far are accounted for. Any that are not make the run inconclusive."""
        self.worker.failures.clear()

    def stop_if_over(self) -> None:
        """Ends the job if the run's time is up, unless a failure is still being looked into."""
        if time.monotonic() > self.run_end and not self.worker.failures:
            raise OutOfTimeError

    def flaky_reducer[R: Hashable](self, recipe: R, failure: Failure, case_of: Callable[[R], Case]) -> FlakyReducer[R]:
        case_of = functools.lru_cache(1)(case_of)
        return FlakyReducer(
            recipe, failure, lambda one, trials: self.worker.run(replace(case_of(one), trials=trials)), self.deadline
        )


class MinimizeContext(Context):
    """`original` is the stored suspect, whose Case was seen to fail with `failure`."""

    def __init__(self, worker: DeviceWorker, deadline: float, original: Suspect, failure: Failure) -> None:
        super().__init__(worker, deadline)
        self.original, self.failure = original, failure
