"""How often a Case fails, and how many trials it takes to see it fail."""

import math
from typing import NamedTuple

MISS_CHANCE = 0.001  # that a bug which is still there passes every trial
MAX_TRIALS = 2000  # in a Case


def trials_needed(rate: float) -> int:
    """The trials in which a failure that has this chance each time shows, but for `MISS_CHANCE`."""
    return math.ceil(math.log(MISS_CHANCE) / math.log1p(-rate))


class HitRate(NamedTuple):
    hits: int = 0
    trials: int = 0

    @property
    def rate(self) -> float:
        return self.hits / max(self.trials, 1)

    @property
    def passes_needed(self) -> int:
        """To call it fixed. The rate counts one more miss than was seen, as one hit proves little."""
        return trials_needed(self.hits / (self.trials + 1))

    @property
    def trials_to_reproduce(self) -> int:
        """For a Case, allowing for a machine on which it fails half as often."""
        return min(trials_needed(max(self.rate, 1e-9) / 2), MAX_TRIALS)
