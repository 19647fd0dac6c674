"""Memory that this process shares with workers, so that batches need not pass through a socket."""

import functools
import mmap
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from difftest.suites.kernels.example import Arrays
from difftest.suites.kernels.layout import Bytes

CAPACITY = 1 << 27  # only the pages that are used take memory
_ALIGNMENT = 256


class Parcel(NamedTuple):
    path: str
    inode: int
    extents: tuple[tuple[int, int], ...]

    def open(self) -> list[Bytes]:
        """The arrays, which the sender sees change."""
        memory = _mapped(self.path, self.inode)
        return [memory[start : start + size] for start, size in self.extents]


class Arena:
    """Holds one parcel at a time."""

    def __init__(self) -> None:
        self._file = os.fdopen(os.memfd_create("difftest"), "r+b")
        self._file.truncate(CAPACITY)
        self._memory = np.frombuffer(mmap.mmap(self._file.fileno(), CAPACITY), np.uint8)

    def send(self, arrays: Arrays) -> tuple[Parcel, list[Bytes]]:
        """Copies the arrays in, and gives the copies too."""
        extents, copies, start = [], [], 0
        for array in arrays:
            extents.append((start, len(array)))
            copies.append(self._memory[start : start + len(array)])
            copies[-1][:] = array
            start += -(-len(array) // _ALIGNMENT) * _ALIGNMENT
        number = self._file.fileno()
        return Parcel(f"/proc/{os.getpid()}/fd/{number}", os.fstat(number).st_ino, tuple(extents)), copies

    def close(self) -> None:
        self._file.close()


@functools.lru_cache(1)
def _mapped(path: str, _inode: int) -> Bytes:
    with Path(path).open("r+b") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), CAPACITY), np.uint8)
