"""Memory that this process shares with workers, so that batches need not pass through a socket."""

import ctypes
import functools
import mmap
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
_MFD_CLOEXEC = 1
CAPACITY = 1 << 28  # only the pages that are used take memory
_ALIGNMENT = 256


class SharedArrays(NamedTuple):
    """Tells a worker where some arrays are."""

    path: str
    inode: int  # tells apart two arenas that get the same path
    extents: tuple[tuple[int, int], ...]  # the start and size of each

    def open(self) -> list[Bytes]:
        """Maps the arrays. The sender sees what is written to them."""
        memory = _mapped(self.path, self.inode)
        return [memory[start : start + size] for start, size in self.extents]


class Arena:
    """A block of shared memory. Each `send` overwrites what the last one put there."""

    def __init__(self) -> None:
        # Portable builds of Python lack os.memfd_create.
        self._file = os.fdopen(ctypes.CDLL(None).memfd_create(b"difftest", _MFD_CLOEXEC), "r+b")
        self._file.truncate(CAPACITY)
        self._memory = np.frombuffer(mmap.mmap(self._file.fileno(), CAPACITY), np.uint8)

    def send(self, arrays: Sequence[Bytes]) -> tuple[SharedArrays, list[Bytes]]:
        """Copies the arrays in. Returns what to pass to the worker, and this process's view of the copies."""
        extents, copies, start = [], [], 0
        for array in arrays:
            extents.append((start, len(array)))
            copies.append(self._memory[start : start + len(array)])
            copies[-1][:] = array
            start += -(-len(array) // _ALIGNMENT) * _ALIGNMENT
        number = self._file.fileno()
        return SharedArrays(f"/proc/{os.getpid()}/fd/{number}", os.fstat(number).st_ino, tuple(extents)), copies

    def close(self) -> None:
        self._file.close()


@functools.lru_cache(1)
def _mapped(path: str, _inode: int) -> Bytes:
    with Path(path).open("r+b") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), CAPACITY), np.uint8)
