"""Plans a job's batches: how many programs share a build, in which styles, and by which route into the compiler."""

import random
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from difftest.engine.context import Context
from difftest.engine.routes import ROUTES, why_not
from difftest.model.work import Job, Request
from difftest.suites.programs.steering import ShapeCounts
from difftest.suites.programs.targets import SHARES, target_of, targets

MIN_BATCH, MAX_BATCH = 8, 24  # programs that share a build
TRIAL_BATCH = 3  # on a route that is new, or on which most programs fail
# The share of batches that take a route other than plain source: until each has been tried, and afterwards.
FIRST_ROUTED, ROUTED = 0.6, 0.3
LEAST_TAKEN = 0.1  # of its turns, by a route on which every program fails


class Batch(NamedTuple):
    styles: list[str]  # one for each program
    route: str = ""
    must_finish: bool = False  # it is the first try of a target


class Turns(msgspec.Struct):
    count: int = 0
    failing: float = 0.0  # the share of the route's last batch that failed


class Learnt(msgspec.Struct):
    """Kept in the notes of the job's first target."""

    seconds_each: float = 0.25
    records: dict[str, ShapeCounts] = {}
    routes: dict[str, Turns] = {}

    def note(self, batch: Batch, failed: list[bool], seconds: float) -> None:
        if batch.route:
            self.routes[batch.route].failing = sum(failed) / len(failed)
        else:
            self.seconds_each += (seconds / len(failed) - self.seconds_each) / 3


class Planner:
    def __init__(self, job: Job, context: Context, learnt: Learnt, rng: random.Random) -> None:
        self.job, self.context, self.learnt, self.rng = job, context, learnt, rng
        names, device = [target.name for target in job.targets], context.device
        self.styles = [name for name in names if name in SHARES]
        self.all_styles = [one.name for one in targets(device, Request()) if one.name in SHARES and not one.skip]
        self.routes = {
            name: learnt.routes.setdefault(name, Turns())
            for name in ROUTES
            if target_of(name) in names and not why_not(name, device)
        }

    def batches(self) -> Iterator[Batch]:
        """Each is planned once the one before has run."""
        if self.styles:
            more = self._drawn(self.styles, self._size() - len(self.styles))
            yield Batch(self.styles + more, must_finish=not (more and self.job.seconds))
        if not (self.job.visit and self.styles):
            for target in dict.fromkeys(map(target_of, self.routes)):
                route = self._next_route([name for name in self.routes if target_of(name) == target])
                yield Batch(self._drawn(self.all_styles, 1), route, must_finish=True)
        while self.context.seconds_left > self.learnt.seconds_each:
            share = ROUTED if all(turns.count for turns in self.routes.values()) else FIRST_ROUTED
            if self.styles and not (self.routes and self.rng.random() < share):
                yield Batch(self._drawn(self.styles, self._size()))
                continue
            turns = self.routes[route := self._next_route(list(self.routes))]
            size = self._size() if turns.count > 1 and turns.failing < 0.5 else TRIAL_BATCH
            yield Batch(self._drawn(self.all_styles, size), route)

    def _size(self) -> int:
        fitting = int(self.context.seconds_left / self.learnt.seconds_each)
        return max(min(MAX_BATCH, fitting), MIN_BATCH if self.job.visit else 1)

    def _drawn(self, styles: list[str], count: int) -> list[str]:
        return self.rng.choices(styles, [SHARES[style] for style in styles], k=max(count, 0))

    def _next_route(self, names: list[str]) -> str:
        """They take turns, but one that mostly fails mostly lets its turn pass."""
        while True:
            name = min(names, key=lambda name: self.routes[name].count)
            self.routes[name].count += 1
            if self.rng.random() <= max(1 - self.routes[name].failing, LEAST_TAKEN):
                return name
