"""The rules by which a finding changes state."""

from collections.abc import Sequence
from typing import Literal

from difftest.engine.hit_rate import HitRate
from difftest.model.finding import State

# "wavered": it failed, but does not every time. "unsure": it passed, but not yet often enough.
Observation = Literal["failed", "wavered", "unsure", "passed"]

RELIABLE = 0.95  # a Case that fails with a lower chance than this is flaky


def failing(hits: int, trials: int, trials_a_run: int) -> Observation:
    return "failed" if 1 - (1 - hits / trials) ** trials_a_run >= RELIABLE else "wavered"


def passing(cases: Sequence[tuple[int, int, int]]) -> Observation | None:
    """What the hits, trials and later passes of all of a finding's Cases add up to. None while one has not passed."""
    if not all(passes for _, _, passes in cases):
        return None
    return (
        "passed" if all(passes >= HitRate(hits, trials).passes_needed for hits, trials, passes in cases) else "unsure"
    )


def next_state(before: State | None, seen: Observation) -> State:
    if seen == "passed" or (seen == "unsure" and before == "fixed"):
        return "fixed"
    if before in (None, "retired"):
        return "new"
    if before == "fixed":
        return "regressed"
    return "failing" if seen == "failed" else "flaky"
