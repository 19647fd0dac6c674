"""Hostile values in bulk."""

import functools

import numpy as np

from difftest.inputs.edges import Lanes, all_edges, core_edges
from difftest.inputs.regions import Region, random_bits, standard_regions
from difftest.model.types import Scalar
lazy from difftest.inputs.draw import examples
lazy from difftest.inputs.strategies import regions

DRAWN_REGIONS = 16
SEGMENTS = 16


class Values:
    """A source of bit patterns. The same seed and the same calls give the same lanes."""

    def __init__(self, seed: int, *stream: int) -> None:
        """Sources with one `seed` share their Hypothesis regions, which are slow to draw; `stream` sets them apart."""
        self.seed = seed
        self.rng = np.random.Generator(np.random.SFC64([seed, *stream]))

    def segment(self, scalar: Scalar, count: int) -> Lanes:
        """`count` lanes of one kind: all from one region, all edge values, or all random bits."""
        pool = _pool(scalar, self.seed)
        choice = int(self.rng.integers(-6, len(pool)))
        if choice >= 0:
            return pool[choice].fill(scalar, count, self.rng)
        if choice >= -3:
            return random_bits(scalar, count, self.rng)
        return self.rng.choice(all_edges(scalar) if choice == -4 else core_edges(scalar), count)

    def mixed(self, scalar: Scalar, count: int) -> Lanes:
        """`count` lanes from many segments, shuffled so that neighbouring lanes differ in kind."""
        each = -(-count // SEGMENTS)
        segments = [self.rng.choice(core_edges(scalar), each)]
        segments += [self.segment(scalar, each) for _ in range(SEGMENTS - 1)]
        return self.rng.permutation(np.concatenate(segments))[:count]


@functools.lru_cache(64)
def _pool(scalar: Scalar, seed: int) -> list[Region]:
    return standard_regions(scalar) + examples(regions(scalar), seed, DRAWN_REGIONS)
