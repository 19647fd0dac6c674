"""Builds the emulator's C, in ref_c/emulator/, into a library that kernels link against."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from difftest import paths
from difftest.reference import build

# They are compiled as one unit, in which each part uses the static names of those before it.
_PARTS = ("faults.c", "memory.c", "rounding.c", "launch.c", "collectives.c")
_FLAGS = ("-O2", "-march=native", "-fno-semantic-interposition", "-D_GNU_SOURCE")


class Compiled(NamedTuple):
    """A library that defines `dt_entry`, and holds the emulator or links against it."""

    library: Path
    once: bool = False  # one call does the whole launch
    barriers: bool = False
    checks_accesses: bool = False  # it calls `dt_access`
    floating: bool = False  # some of its operations may round in several ways


@functools.cache
def text(name: str) -> str:
    return (paths.shipped("ref_c") / "emulator" / name).read_text()


def library_with(source: str, flags: Sequence[str] = ()) -> Path:
    """The emulator and `source` in one library. The emulator installs no signal handler."""
    return build.cached_library("\n".join([*map(text, _PARTS), source]), (*_FLAGS, *flags))


def library() -> Path:
    """The emulator for users' code. Loading it takes over the signal handlers, so only `worker` may."""
    return library_with(text("traps.c"))
