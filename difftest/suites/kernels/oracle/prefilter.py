"""Narrows a batch of independent lanes down to the few that deserve a diagnosis each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difftest.reference.emulator import launch, source
from difftest.suites.kernels.example import Arrays, Example
from difftest.suites.kernels.oracle.bounds import Bounds
from difftest.suites.kernels.oracle.host_oracle import USUAL, HostOracle, unequal_lanes
from difftest.suites.kernels.runner import NOT_RUN

SAMPLE = launch.MAX_CHECKED_LANES
RANDOM_ROUNDS = 8
_ROUNDS = (*USUAL, *(launch.Policy(launch.FUSE_ANY, launch.EITHER_END, n) for n in range(1, RANDOM_ROUNDS + 1)))

Indexes = NDArray[Any]


class Selection(NamedTuple):
    classes: list[Indexes]  # lanes, grouped by their likely cause, so that a common cause hides no rare one
    unsettled: int  # lanes that were neither found right nor kept


def select(
    oracle: HostOracle, example: Example, expected: Arrays, actual: Arrays, lanes: Indexes, *, own: bool
) -> Selection:
    """Of the `lanes` in which the device differs from the reference, keeps those that rounding does not explain.

    Unless the reference is the kernel's `own` source, it may be the one that is wrong.
    """
    if not len(lanes) or source.missing():
        return Selection([lanes] if len(lanes) else [], len(lanes))
    classes, like_source, unsettled = [], lanes[:0], 0
    if not own:
        part = example.select(lanes)
        run = oracle.run(part)
        unlike_source = unequal_lanes(part, run.arrays, example.rows(actual, lanes))
        trapped = run.status != 0
        classes, unsettled = [lanes[trapped & (run.status != NOT_RUN)]], int(trapped.sum())
        like_source, lanes = lanes[~trapped & ~unlike_source], lanes[~trapped & unlike_source]
        like_source = like_source[:: len(like_source) // SAMPLE + 1]
    for suspects, results in ((lanes, actual), (like_source, expected)):
        left, lost = _unexplained(oracle, example, results, suspects)
        classes.append(left)
        unsettled += lost + len(left) if results is actual else 0
    return Selection([one for one in classes if len(one)], unsettled)


def _unexplained(oracle: HostOracle, example: Example, results: Arrays, lanes: Indexes) -> tuple[Indexes, int]:
    """The lanes whose results lie outside all roundings tried, and how many were dropped as open or too many."""
    if not len(lanes) or not oracle.floating:
        return lanes, 0
    part = example.select(lanes)
    wanted, hull, lost = Bounds.exactly(part, example.rows(results, lanes)), None, 0
    for number, policy in enumerate(_ROUNDS):
        run = oracle.run(part, policy, "exploring")
        found = Bounds.exactly(part, run.arrays)
        hull = hull.hull(found) if hull else found
        missed = np.flatnonzero(hull.missed_lanes(wanted) & (run.status == 0))
        kept = missed[:: len(missed) // SAMPLE + 1] if number > 2 else missed
        lost += int(np.count_nonzero(run.status)) + len(missed) - len(kept)
        lanes, part, wanted, hull = lanes[kept], part.select(kept), wanted.rows(kept), hull.rows(kept)
        if not len(lanes):
            break
    return lanes, lost
