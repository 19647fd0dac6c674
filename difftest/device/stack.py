"""Makes a worker print its native stack as it dies, so that crashes with no message can be told apart."""

import contextlib
from pathlib import Path

from difftest.errors import SetupError
from difftest.reference.build import cached_library, load

_loaded: list[object] = []  # cffi unloads a library that nothing refers to


def print_stack_on_faults() -> None:
    """Call it before loading a driver: LLVM's own handlers pass a signal on to those that were there first."""
    # Replaying a stored Case must work on a machine with no C compiler.
    with contextlib.suppress(SetupError):
        source = Path(__file__).with_suffix(".c").read_text()
        _, library = load(cached_library(source, ("-O1",)), "void watch_for_faults(void);")
        library.watch_for_faults()
        _loaded.append(library)
