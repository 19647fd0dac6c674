"""The registry of suites. Each package here has a `suite` module whose functions satisfy `Suite`."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, cast

if TYPE_CHECKING:
    from difftest.engine.suite import Suite


class Entry(NamedTuple):
    share: float  # of a run's time, relative to the other suites
    suffixes: tuple[str, ...] = ()  # of the users' files that it reads
    alone: bool = False  # two of its jobs on one device would disturb each other
    frugal: bool = True  # it makes its own programs, and has no need of one that takes gigabytes to compile


SUITES = {
    "builtins": Entry(10),
    "programs": Entry(4),
    "kernels": Entry(1.5, (".cl", ".program_test"), frugal=False),
    "queue": Entry(1),
    "atomics": Entry(1),
    "litmus": Entry(1, (".litmus", ".txt", ".log"), alone=True),
}


def load(name: str) -> "Suite":
    return cast("Suite", import_module(f"difftest.suites.{name}.suite"))
