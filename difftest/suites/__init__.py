"""The registry of suites. Each is a package here, which `difftest.engine.suite` calls."""

from pathlib import Path
from typing import NamedTuple

FOLDER = "/"  # stands for the suffix of a folder, which is a capture


class Entry(NamedTuple):
    share: float  # of a run's time, relative to the other suites
    suffixes: tuple[str, ...] = ()  # of the users' files that it reads
    exhaustive: bool = False  # it has targets in an exhaustive run
    alone: bool = False  # two of its jobs on one device would disturb each other
    limit_memory: bool = True  # it makes its own programs, and has no need of one that takes gigabytes to compile
    slow_start: bool = False  # its first job can take a minute, so the other suites have theirs before it
    check_visits: int = 1  # of each group in `difftest check`
    packages: tuple[str, ...] = ()  # further ones that test under its name; their groups start with "PACKAGE/"


SUITES = {
    "builtins": Entry(10, exhaustive=True, packages=("movement",)),
    "programs": Entry(4, slow_start=True, check_visits=4),
    "kernels": Entry(1.5, (".cl", ".program_test", FOLDER), exhaustive=True, limit_memory=False),
    "queue": Entry(1, check_visits=8),
    "api": Entry(3),
    "atomics": Entry(1),
    "images": Entry(1.5),
    "printf": Entry(0.5),
    "litmus": Entry(1, (".litmus", ".txt", ".log"), alone=True),
}


def suffix_of(path: Path) -> str:
    return FOLDER if path.is_dir() else path.suffix.lower()
