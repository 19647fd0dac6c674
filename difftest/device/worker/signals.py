"""Settles a worker's signal handlers before a driver installs its own."""

import contextlib
import ctypes
import functools
import signal
from pathlib import Path

from difftest.errors import DifftestError
lazy from difftest.reference.build import cached_library


@functools.cache
def prepare_for_driver() -> None:
    import gmpy2  # noqa: F401  takes over SIGFPE when it is imported, so that must happen first

    signal.signal(signal.SIGFPE, signal.SIG_DFL)  # CPU drivers need it, for integer division by zero
    # The native stack tells apart crashes with no message, and LLVM's handlers pass a signal on to earlier ones.
    # Replaying a stored Case must work on a machine with no C compiler, though.
    with contextlib.suppress(DifftestError):
        source = Path(__file__).with_name("stack.c").read_text()
        ctypes.CDLL(str(cached_library(source, ("-O1",)))).watch_for_faults()
