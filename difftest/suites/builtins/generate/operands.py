"""Expands the description of a batch into its operands."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from difftest.inputs.consecutive import Consecutive
from difftest.inputs.edges import Lanes, all_edges, core_edges, to_bits
from difftest.inputs.regions import random_bits
from difftest.inputs.values import SEGMENTS, Values
from difftest.model.types import Scalar
from difftest.spec.builtins.rules import Rule
from difftest.suites.builtins.generate import hard_operands
from difftest.suites.builtins.recipe import Probe


@dataclass(frozen=True)
class Edges:
    """Every edge value, or every pair of the core ones, and then a mixture."""

    seed: int
    count: int

    def expand(self, probe: Probe, rule: Rule) -> list[Lanes]:
        return _within_domain(probe, rule, _edges(probe.overload.operands, self.seed, self.count))


@dataclass(frozen=True)
class Grid:
    """Evenly spaced values of ordinary size, in which a wrong entry of a function's table cannot hide."""

    count: int

    def expand(self, probe: Probe, rule: Rule) -> list[Lanes]:
        sizes = np.geomspace(1 / 4, 16, self.count // 2)
        return _within_domain(probe, rule, [to_bits(probe.overload.subject, np.concatenate([sizes, -sizes]))])


@dataclass(frozen=True)
class Drawn:
    """Segments from the seed's Hypothesis regions, from `hard_operands`, and from around the worst lanes so far."""

    seed: int
    count: int
    stream: tuple[int, ...]
    parents: list[Lanes] | None = None
    copies: int = 1  # in bulk, most lanes are cheap neighbours of the drawn ones

    def expand(self, probe: Probe, rule: Rule) -> list[Lanes]:
        overload, values = probe.overload, Values(self.seed, *self.stream)
        generators = hard_operands.generators_for(overload)
        if self.parents:
            generators += [functools.partial(hard_operands.around, self.parents)] * 4
        generators += [hard_operands.independent] * (SEGMENTS - len(generators))
        segments = [generate(overload, values, self.count // self.copies // SEGMENTS) for generate in generators]
        # Vector code takes its slow paths a vector at a time, so every other batch has unlike lanes side by side.
        axis = self.stream[-1] % 2
        drawn = [np.stack(parts, axis).ravel() for parts in zip(*segments, strict=True)]
        return _within_domain(
            probe, rule, [self._copied(*pair, values) for pair in zip(overload.operands, drawn, strict=True)]
        )

    def _copied(self, kind: Scalar, lanes: Lanes, values: Values) -> Lanes:
        if self.copies == 1:
            return lanes
        # Random bits are slow to draw, so all copies use the same ones, each shifted by one more lane.
        bits = random_bits(kind, len(lanes) + self.copies - 1, values.rng)
        changed = values.rng.integers(0, kind.precision or kind.bits // 2, (self.copies, 1))
        changed[0] = 0
        noise: Lanes = sliding_window_view(bits, len(lanes)) & ((1 << changed) - 1).astype(lanes.dtype)
        noise ^= lanes
        return noise.ravel()


@dataclass(frozen=True)
class Counted:
    """Consecutive inputs, with the bits of all operands read as one number. Those past `stop` only fill the launch."""

    start: int
    stop: int
    count: int

    def expand(self, probe: Probe, _: Rule) -> list[Lanes]:
        numbers = Consecutive(self.start, self.count)[:]
        operands = []
        for kind in probe.overload.operands[:-1]:
            operands.append(numbers.astype(kind.unsigned.code))
            numbers = numbers >> kind.bits
        return [*operands, numbers.astype(probe.overload.operands[-1].unsigned.code, copy=False)]


@dataclass(frozen=True)
class Given:
    operands: list[Lanes]

    @property
    def count(self) -> int:
        return len(self.operands[0])

    def expand(self, probe: Probe, _: Rule) -> list[Lanes]:
        return self.operands


Batch = Edges | Grid | Drawn | Counted | Given


@functools.lru_cache(32)
def _edges(kinds: tuple[Scalar, ...], seed: int, count: int) -> list[Lanes]:
    values = Values(seed)
    if len(kinds) == 1:
        fixed = [np.concatenate([core_edges(kinds[0]), values.rng.permutation(all_edges(kinds[0]))])]
    else:
        pairs = [grid.ravel() for grid in np.meshgrid(core_edges(kinds[0]), core_edges(kinds[1]))]
        order = values.rng.permutation(len(pairs[0]))
        fixed = [
            *(lanes[order] for lanes in pairs),
            *(values.rng.choice(core_edges(kind), len(order)) for kind in kinds[2:]),
        ]
    return [
        np.concatenate([lanes, values.mixed(kind, max(count - len(lanes), SEGMENTS))])[:count]
        for kind, lanes in zip(kinds, fixed, strict=True)
    ]


def _within_domain(probe: Probe, rule: Rule, operands: list[Lanes]) -> list[Lanes]:
    """Replaces lanes outside the domain with ones inside it, unless a scalar or literal operand ties lanes together."""
    if probe.scalars or probe.literals:
        return probe.conform(operands)
    defined = rule.defined(operands)
    if defined is None or defined.all() or not defined.any():
        return operands
    lanes = np.arange(len(defined))
    lanes[~defined] = np.resize(lanes[defined], len(defined) - np.count_nonzero(defined))
    return [operand[lanes] for operand in operands]
