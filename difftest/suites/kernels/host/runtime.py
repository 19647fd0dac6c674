"""Builds the runtime that compiled kernels and twins link against."""

import functools
from pathlib import Path
from typing import NamedTuple

from difftest.reference import build

HEADERS = ("interface.h", "work_items.h", "runtime.h")
_PARTS = ("faults.c", "memory.c", "rounding.c", "launch.c")


class Compiled(NamedTuple):
    library: Path
    once: bool = False  # one call does the whole launch
    barriers: bool = False
    checks_accesses: bool = False
    floating: bool = False  # some of its operations may round in several ways


@functools.cache
def text(*names: str) -> str:
    return "\n".join(Path(__file__).with_name(name).read_text() for name in names)


def library() -> Path:
    source = "#define _GNU_SOURCE\n#include <stddef.h>\n" + text(*HEADERS, *_PARTS)
    return build.cached_library(source, ("-O2", "-march=native", "-fno-semantic-interposition"))
