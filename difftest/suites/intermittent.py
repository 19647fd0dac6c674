"""Shrinks failures that come and go. A candidate is kept only if it fails nearly as often as the original."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.model.case import Case
from difftest.model.finding import Failure, Kind

if TYPE_CHECKING:
    from difftest.device.worker.session import Session

R = TypeVar("R", bound=Hashable)
Pass = Callable[[R], Iterable[R]]

KEPT_SHARE = 0.7  # of the original hit rate
HITS_TO_ACCEPT, HITS_TO_MEASURE = 4, 8
MISS_CHANCE = 1e-3  # that all of a Case's trials pass, at half the measured hit rate
MAX_TRIALS = 2000
MAX_DESCENTS = 4
CONFIRM_SECONDS = 1.5
TRIALS_PER_CALL = 8  # between looks at the clock


class Outcome(NamedTuple, Generic[R]):
    """What a worker's search came to: the results that it checked, and its first failure."""

    checked: int
    recipe: R | None = None
    failure: Failure | None = None
    seconds: float = 0.0  # that the failing trial took

    @property
    def trials_to_confirm(self) -> int:
        """As many as are cheap, since the hit rate is not known yet."""
        return min(max(int(CONFIRM_SECONDS / max(self.seconds, 0.01)), 8), 100)


class Tally(NamedTuple):
    hits: int
    trials: int

    @property
    def rate(self) -> float:
        return self.hits / max(self.trials, 1)

    @property
    def trials_to_reproduce(self) -> int:
        return min(MAX_TRIALS, math.ceil(math.log(MISS_CHANCE) / math.log1p(-max(self.rate, 1e-9) / 2)))


class Shrinker(Generic[R]):
    """Works on recipes, which `build` turns into Cases. Once `start` succeeds, `best` fails at the rate in `tally`."""

    def __init__(
        self, worker: DeviceWorker, build: Callable[[R], Case], recipe: R, kind: Kind, deadline: float
    ) -> None:
        self.worker, self.build, self.best, self.kind, self.deadline = worker, build, recipe, kind, deadline
        self.tally = Tally(0, 0)
        self.failure: Failure | None = None  # of the last hit

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    def start(self, trials: int) -> bool:
        """Measures the original, which should fail within `trials`."""
        self.tally = self._measure(self.best, HITS_TO_ACCEPT, 1 / trials)
        return self.tally.hits > 0

    def amplify(self, stronger: Pass[R]) -> None:
        """Grows a test that seldom fails, as a high hit rate makes every later step quicker and surer."""
        for candidate in stronger(self.best):
            if self.tally.rate >= KEPT_SHARE:
                return
            tally = self._measure(candidate, HITS_TO_ACCEPT, self.tally.rate)
            if tally.hits == HITS_TO_ACCEPT and tally.rate > self.tally.rate:
                self.best, self.tally = candidate, tally

    def shrink(self, passes: Sequence[Pass[R]]) -> None:
        """Among so many candidates some pass by luck. So this steps back to one whose rate holds up, and goes on."""
        floor = KEPT_SHARE * self.tally.rate
        history, tried = [(self.best, self.tally)], {self.best}
        for _ in range(MAX_DESCENTS):
            while sum(self._apply(smaller, history, tried, floor) for smaller in passes):
                pass
            reached = len(history)
            while True:
                self.best, self.tally = history[-1]
                tally = self._measure(self.best, HITS_TO_MEASURE, floor)
                if self.out_of_time:
                    return
                if tally.hits == self._hits_needed(HITS_TO_MEASURE) or len(history) == 1:
                    self.tally = tally if tally.hits else self.tally
                    break
                history.pop()
            if len(history) == reached:
                return

    def fails(self, recipe: R) -> bool:
        """Whether it fails in as many trials as the best one needs. False, too, if time ran out first."""
        return self._measure(recipe, 1, 1.5 / self.tally.trials_to_reproduce).hits > 0

    def _apply(self, smaller: Pass[R], history: list[tuple[R, Tally]], tried: set[R], floor: float) -> bool:
        """Extends the history with what one pass achieves, and says whether that is anything."""
        before, skipped = len(history), 0
        while not self.out_of_time:
            candidate = next(itertools.islice(smaller(history[-1][0]), skipped, None), None)
            if candidate is None:
                break
            tally = Tally(0, 0) if candidate in tried else self._measure(candidate, HITS_TO_ACCEPT, floor)
            tried.add(candidate)
            if tally.hits == self._hits_needed(HITS_TO_ACCEPT):
                history.append((candidate, tally))
            else:
                skipped += 1
        return len(history) > before

    def _hits_needed(self, wanted: int) -> int:
        return wanted if self.kind == "wrong-result" else 1  # any other hit costs a process, or a timeout

    def _measure(self, recipe: R, hits: int, floor: float) -> Tally:
        """Runs trials until `hits` have failed, or the rate has fallen behind `floor`."""
        tally = Tally(0, 0)
        if self.out_of_time:
            return tally
        case = self.build(recipe)
        with contextlib.suppress(DriverError):  # an earlier trial damaged the worker, and a new one has no kernels
            self.worker.call(forget_kernels)
        while tally.hits < self._hits_needed(hits) and not self.out_of_time:
            left = math.ceil((tally.hits + 1.5) / floor) - tally.trials
            if left <= 0:
                break
            verdict = self.worker.run(replace(case, trials=min(left, TRIALS_PER_CALL)))
            failure = verdict.failure
            if failure and not (failure.same_way(self.failure or failure) and failure.kind == self.kind):
                break
            self.failure = failure or self.failure
            tally = Tally(tally.hits + verdict.hits, tally.trials + verdict.trials)
        return tally


def forget_kernels(session: "Session") -> None:
    """A kernel object remembers the last Case's arguments, and a failure that needs those would not replay."""
    session.kernel.cache_clear()
