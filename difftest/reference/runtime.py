"""Loads the C references in ref_c/runtime, which mark their own declarations."""

import functools
from typing import Any, Literal

from difftest import paths
from difftest.reference import build


@functools.cache
def library(name: Literal["atomics", "queue"]) -> tuple[Any, Any]:
    source = (paths.shipped("ref_c") / "runtime" / f"{name}.c").read_text()
    return build.load(build.cached_library(source), source.split("/* interface */")[1].split("/* end */")[0])
