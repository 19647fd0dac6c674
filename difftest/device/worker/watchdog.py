"""What code inside a worker uses to bound a call, and to tell the parent what it was doing if it dies."""

import ctypes
import functools
import os
import pickle
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_DEFAULT_FLOAT_ENVIRONMENT = ctypes.c_void_p(-1)
_libm = ctypes.CDLL("libm.so.6")


def scratch() -> Path:
    """A folder that goes when the worker does."""
    return Path(os.environ["DIFFTEST_SCRATCH"])


@functools.cache
def _descriptor(name: str) -> int:
    return os.open(scratch() / name, os.O_WRONLY | os.O_CREAT)


def leave_checkpoint(value: object) -> None:
    """Records what is about to run. If the driver then fails, the parent reads the value with `DriverError.last`."""
    os.pwrite(_descriptor("checkpoint"), pickle.dumps(value), 0)


def stretched(seconds: float) -> float:
    """A time limit that allows for the machine's load, since a busy machine is no hang."""
    # The load is the whole host's, so it is shared among its cores, whatever a container may use of them.
    return seconds * max(1.0, os.getloadavg()[0] / len(os.sched_getaffinity(0)))


@contextmanager
def watched(phase: str, seconds: float) -> Iterator[None]:
    """Kills this process if the block overruns.

    SIGALRM's default action needs no Python code, so it also ends a call that holds the interpreter lock.
    """
    os.pwrite(_descriptor("phase"), phase.ljust(16).encode(), 0)
    signal.setitimer(signal.ITIMER_REAL, stretched(seconds))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        os.pwrite(_descriptor("phase"), b" " * 16, 0)
        # Drivers leave flush-to-zero and rounding modes set, which would corrupt the references.
        _libm.fesetenv(_DEFAULT_FLOAT_ENVIRONMENT)
