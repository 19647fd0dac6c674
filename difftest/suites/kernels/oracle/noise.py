"""Bounds the effect of rounding on a computation of any length, by running it with random errors.

To first order, an output is off by the sum of c[i] * e[i] over the n operations that may round in several ways, where
each |e[i]| is at most 1. That is at most sqrt(n) * s, with s the root of the sum of the squares of the c[i]. Errors
of random sign give the output a standard deviation of about s. So with errors that are sqrt(n) times as large as is
allowed, a typical run is as far off as the worst device, and also takes the branches that such a device could take.
"""

import math

import numpy as np

from difftest.reference.emulator.launch import Policy
from difftest.suites.kernels.example import Arrays, Example
from difftest.suites.kernels.oracle.bounds import Bounds, FieldBounds
from difftest.suites.kernels.oracle.host_oracle import HostOracle

USUAL_NOISE, USUAL_RUNS = 2, 24
LEAST_WORST_NOISE, WORST_RUNS = 8, 40
WORST_WIDENING = 4  # times the range that the runs gave, on each side
PATIENCE = 8  # runs in a row that explain no further result


def explains(oracle: HostOracle, example: Example, first: Arrays, results: Bounds) -> bool:
    """Whether errors of the usual size lead from the `first` run on the host to these results."""
    tolerance, hull = oracle.subject.config.tolerance, Bounds.exactly(example, first)
    places = [np.flatnonzero(missed) for missed in hull.misses(results)]
    hull, results, idle = hull.picked(places), results.picked(places), 0
    for trial in range(1, USUAL_RUNS + 1 if any(map(len, places)) and oracle.floating else 0):
        run = oracle.run(example, Policy(trial=trial, noise=USUAL_NOISE, tracked=False), "noisy")
        if not run.faults:
            pairs = zip(hull.columns, example.outputs(run.arrays), places, strict=True)
            hull = hull.hull(Bounds([FieldBounds.exactly(one.scalar, bits.ravel()[at]) for one, bits, at in pairs]))
        widened = Bounds([one.widened(1) if one.scalar.is_float else one for one in hull.columns])
        left = [np.flatnonzero(missed) for missed in widened.tolerating(tolerance).misses(results)]
        count = sum(map(len, left))
        idle = idle + 1 if count == sum(map(len, places)) else 0
        places, hull, results = [*map(np.take, places, left, strict=True)], hull.picked(left), results.picked(left)
        if not count or (idle >= PATIENCE and count > PATIENCE) or not run.roundings:
            break
    return not any(map(len, places))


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
    # An integer that moves by more than a step, or a NaN that comes and goes, shows a branch or an index that rounding
    # decides. Several of those together can give a value that no run met.
    jumps = (
        one.nan & (one.low <= one.high) if one.scalar.is_float else one.high.astype(np.longdouble) - one.low > 1
        for one in hull.columns
    )
    return Bounds([one.widened(WORST_WIDENING).opened(jump) for one, jump in zip(hull.columns, jumps, strict=True)])
