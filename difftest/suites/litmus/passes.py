"""Strips a failing litmus Case of the switches and instances that it does not need."""

from collections.abc import Iterator
from typing import NamedTuple

from difftest.engine.reduce import Pass, Sweep, runs_of
from difftest.suites.litmus.stress import Settings

FEWEST_INSTANCES = 1024  # with fewer, work-groups seldom overlap on another machine


class HarnessSize(NamedTuple):
    switches: tuple[str, ...]  # those that the kernel has code for
    halvings: int = 0  # of the number of instances


def passes(settings: Settings, instances: int) -> list[Pass[HarnessSize]]:
    def fewer_switches(best: HarnessSize) -> Iterator[HarnessSize]:
        yield best._replace(switches=())
        yield best._replace(switches=tuple(name for name in best.switches if getattr(settings, name)))
        yield from (best._replace(switches=others) for _, others in runs_of(best.switches, 1))

    def fewer_instances(best: HarnessSize) -> Iterator[HarnessSize]:
        more = (best.halvings + step for step in (4, 2, 1))
        return (best._replace(halvings=halvings) for halvings in more if instances >> halvings >= FEWEST_INSTANCES)

    return [Sweep(fewer_switches), Sweep(fewer_instances)]
