"""Operands that need no memory, whose bandwidth limits an exhaustive run."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from difftest.inputs.edges import Lanes


@dataclass(frozen=True)
class Consecutive:
    """32-bit patterns that count up from `first`, and wrap around. Indexing gives what an array of them would."""

    first: int
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, at: int | slice) -> Any:
        if isinstance(at, slice):
            return np.arange(*at.indices(self.count), dtype=np.uint32) + np.uint32(self.first)
        return np.uint32((self.first + range(self.count)[at]) % (1 << 32))

    def write(self, out: Lanes) -> None:
        """In one pass, and with no array of that size in between."""
        row = math.gcd(self.count, 1 << 14)
        np.add(self[::row][:, None], np.arange(row, dtype=np.uint32), out=out.reshape(-1, row))


Operand = Lanes | Consecutive
