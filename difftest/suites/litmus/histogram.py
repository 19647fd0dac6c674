"""Counts the outcomes of a launch on the host."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from difftest.suites.litmus.program import Outcome

CHUNK = 1 << 17  # rows at a time, so that the masks stay in the cache
MAX_MATCHED = 128  # distinct outcomes in a chunk; beyond them it is faster to sort


class OutcomeCounter:
    """Outcomes are few, so comparing every row with each of those seen before is far faster than sorting the rows."""

    def __init__(self) -> None:
        self._seen: list[Outcome] = []

    def count(self, columns: Sequence[NDArray[np.int32]]) -> Counter[Outcome]:
        counts: Counter[Outcome] = Counter()
        for start in range(0, len(columns[0]), CHUNK):
            counts += self._count([column[start : start + CHUNK] for column in columns])
        return counts

    def _count(self, columns: Sequence[NDArray[np.int32]]) -> Counter[Outcome]:
        counts: Counter[Outcome] = Counter()
        masks: dict[tuple[int, int], NDArray[np.bool_]] = {}
        left = np.ones(len(columns[0]), bool)
        remaining = len(left)
        for index in range(MAX_MATCHED):
            if index == len(self._seen):
                row = left.argmax()
                self._seen.append(tuple(int(column[row]) for column in columns))
            outcome, matches = self._seen[index], left
            for key in enumerate(outcome):
                if key not in masks:
                    masks[key] = columns[key[0]] == key[1]
                matches = matches & masks[key]
            counts[outcome] = int(np.count_nonzero(matches))
            remaining -= counts[outcome]
            if not remaining:
                return counts
            left ^= matches
        rows, repeats = np.unique(np.stack([column[left] for column in columns], 1), axis=0, return_counts=True)
        return counts + Counter(dict(zip(map(tuple, rows.tolist()), repeats.tolist(), strict=True)))
