"""The one reduction loop. A suite supplies passes that propose smaller recipes, and an oracle that runs them."""

import itertools
import math
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from difftest.model.finding import Failure

type Pass[R] = Callable[[R], Iterable[R]]  # smaller candidates, the most promising first


@dataclass(frozen=True)
class Sweep[R]:
    """A pass that works through places in order. After a success it goes on from that place, and not from the start."""

    candidates: Pass[R]

    def __call__(self, best: R) -> Iterable[R]:
        return self.candidates(best)


class Oracle[R](NamedTuple):
    """`run` gives each candidate back in order, as it ran, with its failure. It is read only up to the first match."""

    run: Callable[[Sequence[R]], Iterable[tuple[R, Failure | None]]]
    batch_size: int = 1  # candidates that can share a build or a launch


def one_at_a_time[R](run: Callable[[R], Failure | None]) -> Oracle[R]:
    return Oracle(lambda batch: ((candidate, run(candidate)) for candidate in batch))


@dataclass
class Reducer[R]:
    """`best` always fails the same way as `failure`. No candidate runs twice, and none starts after the deadline."""

    best: R
    failure: Failure
    oracle: Oracle[R]
    deadline: float
    key: Callable[[R], Hashable] = lambda candidate: candidate
    admit: Callable[[R, R], R | None] = lambda candidate, best: candidate  # tidies a candidate, or rules it out
    tried: set[Hashable] = field(default_factory=set)  # keys; with those of an earlier reducer, it resumes
    history: list[R] = field(default_factory=list)  # each earlier `best`
    keeps_history: bool = True  # off where each step would hold a copy of large buffers

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    def reduce(self, passes: Sequence[Pass[R]]) -> R:
        """Applies the passes in turn, until none of them achieves anything."""
        while sum(map(self.apply, passes)):
            pass
        return self.best

    def apply(self, smaller: Pass[R], most_steps: float = math.inf) -> int:
        """Applies one pass for as long as it succeeds, and returns how often that was."""
        steps = start = 0
        while steps < most_steps:
            position = self.take_first(itertools.islice(smaller(self.best), start, None))
            if position is None:
                break
            steps += 1
            start = start + position if isinstance(smaller, Sweep) else 0
        return steps

    def take_first(self, candidates: Iterable[R]) -> int | None:
        """Makes the first candidate that fails the same way the best, and returns its position."""
        untried = self._untried(candidates)
        while not self.out_of_time and (batch := list(itertools.islice(untried, self.oracle.batch_size))):
            results = self.oracle.run([candidate for _, _, candidate in batch])
            for (position, key, _), (candidate, failure) in zip(batch, results, strict=False):
                self.tried.add(key)
                if failure and self.failure.same_way(failure):
                    if self.keeps_history:
                        self.history.append(self.best)
                    self.best, self.failure = candidate, failure
                    return position
        return None

    def _untried(self, candidates: Iterable[R]) -> Iterator[tuple[int, Hashable, R]]:
        self.tried.add(self.key(self.best))
        seen = set()
        for position, proposed in enumerate(candidates):
            candidate = self.admit(proposed, self.best)
            if candidate is not None and (key := self.key(candidate)) not in self.tried and key not in seen:
                seen.add(key)
                yield position, key, candidate


def runs_of[T](items: Sequence[T], length: int) -> Iterator[tuple[Sequence[T], tuple[T, ...]]]:
    """Each consecutive run of this many items, with all the other items."""
    for start in range(0, len(items), length):
        yield items[start : start + length], (*items[:start], *items[start + length :])


def in_shorter_runs[R](count: int, smaller: Callable[[R, int], Iterable[R]]) -> list[Pass[R]]:
    """Delta debugging: passes that call `smaller` with a run length, from all `count` items down to one."""

    def sweep(length: int) -> Pass[R]:
        return Sweep(lambda best: smaller(best, length))

    return [sweep(count >> halvings) for halvings in range(count.bit_length())]
