"""Sizes tests to the device, so that a GPU is kept busy and a simulator is never taken for hung."""

from dataclasses import dataclass


def power_of_two(at_most: int) -> int:
    """At least 1."""
    return 1 << max(at_most, 1).bit_length() - 1


@dataclass
class Pace:
    """The best recent rate of some kind of work. It starts low, and a few runs bring it to the device's."""

    per_second: float

    def affordable(self, seconds: float) -> int:
        """A power of two, so that small changes in timing do not change the tests."""
        return power_of_two(int(self.per_second * seconds))

    def record(self, work: int, seconds: float, allowed: float) -> None:
        # An overrun may be no more than a kernel's first compilation, so it only halves the rate.
        self.per_second = max(work / seconds, self.per_second / (2 if seconds > allowed else 1))
