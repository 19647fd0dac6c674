"""Bounds the effect of rounding on a computation of any length, by running it with random errors.

To first order, an output is off by the sum of c[i] * e[i] over the n operations that may round in several ways, where
each |e[i]| is at most 1. That is at most sqrt(n) * s, with s the root of the sum of the squares of the c[i]. Errors
of random sign give the output a standard deviation of about s. So with errors that are sqrt(n) times as large as is
allowed, a typical run is as far off as the worst device, and also takes the branches that such a device could take.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difftest.reference.emulator.launch import Policy
from difftest.suites.kernels.example import Arrays, Example, blocks
from difftest.suites.kernels.oracle.bounds import Bounds, FieldBounds, Mask, in_blocks
from difftest.suites.kernels.oracle.host_oracle import HostOracle
from difftest.suites.kernels.read.config import Tolerance

USUAL_NOISE, USUAL_RUNS = 2, 24
LEAST_WORST_NOISE, WORST_RUNS = 8, 40
WORST_WIDENING = 4  # times the range that the runs gave, on each side
PATIENCE = 8  # runs in a row that explain no further result
QUICK_RUNS = 3


class _Unexplained(NamedTuple):
    """The results in one block of one output field that no run has come near yet."""

    column: int
    rows: slice
    places: NDArray[Any]  # within the block
    reached: FieldBounds  # by the runs so far
    wanted: FieldBounds

    def after(self, outputs: Sequence[NDArray[Any]] | None, tolerance: Tolerance) -> _Unexplained:
        """Those that are left after a run, which has no `outputs` if it failed."""
        reached, scalar = self.reached, self.reached.scalar
        if outputs:
            reached = reached.hull(FieldBounds.exactly(scalar, outputs[self.column][self.rows].ravel()[self.places]))
        near = Bounds([reached.widened(1) if scalar.is_float else reached]).tolerating(tolerance).columns[0]
        left = near.misses(self.wanted)
        return self._replace(places=self.places[left], reached=reached.rows(left), wanted=self.wanted.rows(left))


def explains(
    oracle: HostOracle,
    example: Example,
    first: Arrays,
    results: Bounds,
    only: Sequence[Mask] = (),
    *,
    quick: bool = False,
) -> bool:
    """Whether errors of the usual size lead from the `first` run on the host to these results, or to `only` some.

    With `quick` it gives up if the first few runs explain little, so its no is only a hint.
    """
    parts, idle = list(_differences(example, first, results, only)), 0
    count = at_first = sum(len(part.places) for part in parts)
    for trial in range(1, USUAL_RUNS + 1 if count and oracle.floating else 0):
        run = oracle.run(example, Policy(trial=trial, noise=USUAL_NOISE, tracked=False), "noisy")
        outputs = None if run.faults else example.outputs(run.arrays)
        for index, part in enumerate(parts):  # in place, so that the old ones go at once
            parts[index] = part.after(outputs, oracle.subject.config.tolerance)
        before, count = count, sum(len(part.places) for part in parts)
        idle = idle + 1 if count == before else 0
        is_hopeless = quick and trial >= QUICK_RUNS and count > 0.75 * at_first
        if not count or is_hopeless or (idle >= PATIENCE and count > PATIENCE) or not run.roundings:
            break
    return not count


def _differences(example: Example, first: Arrays, results: Bounds, only: Sequence[Mask]) -> Iterator[_Unexplained]:
    for column, (bits, whole) in enumerate(zip(example.outputs(first), results.columns, strict=True)):
        for rows in blocks(bits):
            reached, wanted = FieldBounds.exactly(whole.scalar, bits[rows]), whole.rows(rows)
            missed = reached.misses(wanted) & (only[column][rows] if only else True)
            if missed.any():
                places = np.flatnonzero(missed).astype(np.uint32)
                yield _Unexplained(column, rows, places, reached.rows(missed), wanted.rows(missed))


def worst_case(oracle: HostOracle, example: Example) -> Bounds | None:
    """No allowed rounding gives a result outside these bounds. None if one may lead to undefined behaviour."""
    hull = Bounds.exactly(example, oracle.run(example, Policy(tracked=False)).arrays)
    roundings = oracle.run(example, Policy(tracked=False), "noisy").roundings if oracle.floating else 0
    noise = max(math.sqrt(roundings), LEAST_WORST_NOISE)
    for trial in range(1, WORST_RUNS + 1 if roundings else 0):
        run = oracle.run(example, Policy(trial=trial, noise=noise, tracked=False), "noisy")
        if run.faults:
            return None
        hull = hull.hull(Bounds.exactly(example, run.arrays))
    return Bounds([_with_margin(column) for column in hull.columns])


@in_blocks
def _with_margin(hull: FieldBounds) -> FieldBounds:
    # An integer that moves by more than a step, or a NaN that comes and goes, shows a branch or an index that rounding
    # decides. Several of those together can give a value that no run met.
    if hull.scalar.is_float:
        jumps = hull.nan & (hull.low <= hull.high)
    else:
        jumps = hull.high.astype(np.longdouble) - hull.low > 1
    return hull.widened(WORST_WIDENING).opened(jumps)
