"""Captures what a driver writes to standard output, which is where kernels print."""

import ctypes
import os
import tempfile
from collections.abc import Callable

from difftest.device.worker.watchdog import scratch
from difftest.model.expectations import PRINTED_LIMIT, as_printed

_STDOUT = 1
_libc = ctypes.CDLL(None)


def captured[T](action: Callable[[], T]) -> tuple[T, str]:
    with tempfile.TemporaryFile(dir=scratch(), buffering=0) as file:
        _libc.fflush(None)
        original = os.dup(_STDOUT)
        os.dup2(file.fileno(), _STDOUT)
        try:
            result = action()
            _libc.fflush(None)
        finally:
            os.dup2(original, _STDOUT)
            os.close(original)
        start = max(file.seek(0, os.SEEK_END) - PRINTED_LIMIT, 0)
        return result, as_printed(os.pread(file.fileno(), PRINTED_LIMIT, start))
