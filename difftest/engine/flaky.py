"""Reduces failures that come and go. A candidate is kept only if it fails nearly as often as the original."""

import math
from collections.abc import Callable, Hashable, Sequence

from difftest.engine.hit_rate import HitRate
from difftest.engine.reduce import Pass, Reducer, one_at_a_time
from difftest.model.finding import Failure, Verdict

KEPT_SHARE = 0.7  # of the original hit rate
HITS_TO_ACCEPT, HITS_TO_MEASURE = 4, 8
MAX_DESCENTS = 4
TRIALS_PER_CALL = 8  # between looks at the clock


class FlakyReducer[R: Hashable]:
    """`run(recipe, trials)` stops at the first trial that fails. Once `start` succeeds, `best` fails at `hit_rate`."""

    def __init__(self, recipe: R, failure: Failure, run: Callable[[R, int], Verdict], deadline: float) -> None:
        self._run, self._reducer = run, Reducer(recipe, failure, one_at_a_time(self._fails_often_enough), deadline)
        self._rates: dict[R, HitRate] = {}
        self._floor = 0.0

    @property
    def best(self) -> R:
        return self._reducer.best

    @property
    def hit_rate(self) -> HitRate:
        return self._rates[self.best]

    def start(self, trials: int) -> bool:
        """Measures the original, and says whether it failed within about this many trials."""
        self._rates[self.best] = self._measure(self.best, HITS_TO_ACCEPT, 1 / trials)
        return self.hit_rate.hits > 0

    def amplify(self, stronger: Pass[R]) -> None:
        """Grows a test that seldom fails, as a high hit rate makes every later step quicker and surer."""
        for candidate in stronger(self.best):
            if self.hit_rate.rate >= KEPT_SHARE:
                return
            measured = self._measure(candidate, HITS_TO_ACCEPT, self.hit_rate.rate)
            if measured.hits == HITS_TO_ACCEPT and measured.rate > self.hit_rate.rate:
                self._reducer.best, self._rates[candidate] = candidate, measured

    def reduce(self, passes: Sequence[Pass[R]]) -> R:
        """Among so many candidates some fail by luck. So this steps back to one whose rate holds up, and goes on."""
        reducer, self._floor = self._reducer, KEPT_SHARE * self.hit_rate.rate
        for _ in range(MAX_DESCENTS):
            reached = reducer.reduce(passes)
            while not self._fails_often_enough(self.best, HITS_TO_MEASURE):
                if reducer.out_of_time or not reducer.history:
                    return self.best
                reducer.best = reducer.history.pop()
            if self.best == reached:
                break
        return self.best

    def fails(self, recipe: R) -> bool:
        """Whether it fails in as many trials as the best one needs. False, too, if time ran out first."""
        return self._measure(recipe, 1, 1.5 / self.hit_rate.trials_to_reproduce).hits > 0

    def _fails_often_enough(self, recipe: R, hits: int = HITS_TO_ACCEPT) -> Failure | None:
        measured = self._measure(recipe, hits, self._floor)
        if measured.hits < self._affordable(hits):
            return None
        self._rates[recipe] = measured
        return self._reducer.failure

    def _affordable(self, hits: int) -> int:
        return hits if self._reducer.failure.kind == "wrong-result" else 1  # any other costs a process, or a timeout

    def _measure(self, recipe: R, hits: int, floor: float) -> HitRate:
        """Runs trials until `hits` have failed, or the rate has fallen behind `floor`."""
        seen = HitRate()
        while seen.hits < self._affordable(hits) and not self._reducer.out_of_time:
            left = math.ceil((seen.hits + 1.5) / floor) - seen.trials
            if left <= 0:
                break
            verdict = self._run(recipe, min(left, TRIALS_PER_CALL))
            if verdict.failure and not self._reducer.failure.same_way(verdict.failure):
                break
            seen = HitRate(seen.hits + verdict.hits, seen.trials + verdict.trials)
        return seen
