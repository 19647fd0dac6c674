"""Builds the emulator's C, in ref_c/emulator/, into a library that kernels link against."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from difftest import paths
from difftest.reference import build

# They are compiled as one unit, in which each part uses the static names of those before it.
_PARTS = ("faults.c", "memory.c", "rounding.c", "launch.c", "collectives.c")
# A fortified longjmp would refuse to go to another stack.
_FLAGS = ("-O2", "-march=native", "-fno-semantic-interposition", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE")


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Compiled(NamedTuple):
    """A library that defines `dt_entry`, and holds the emulator or links against it."""

    library: Path
    once: bool = False  # one call does the whole launch
    barriers: bool = False
    checks_accesses: bool = False  # it calls `dt_access`
    floating: bool = False  # some of its operations may round in several ways
    places: tuple[Place, ...] = ()  # for each number of `dt_place`, from 1
    calls: frozenset[str] = frozenset()  # the built-ins that it may call
    has_state: bool = False  # it has global variables, which one launch leaves to the next

    @property
    def uses_sub_groups(self) -> bool:
        return any("sub_group" in name for name in self.calls)

    @property
    def uses_groups(self) -> bool:
        """Whether the size of its work-groups may matter."""
        return any(word in name for name in self.calls for word in ("local", "group", "barrier"))


@functools.cache
def text(name: str) -> str:
    return (paths.shipped("ref_c") / "emulator" / name).read_text()


def library_with(source: str, flags: Sequence[str] = ()) -> Path:
    """The emulator and `source` in one library. The emulator installs no signal handler."""
    return build.cached_library("\n".join([*map(text, _PARTS), source]), (*_FLAGS, *flags))


def library() -> Path:
    """The emulator for users' code. Loading it takes over the signal handlers, so only `worker` may."""
    return library_with(text("traps.c"))
