"""Probes of the sub-group functions, in one-dimensional work-groups.

A work-item's row follows from its sub-group ids, so any mapping of work-items to sub-groups gives the same buffers.
Only the size of the sub-groups matters. A probe assumes the one last seen, and under any other stores nothing.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from difftest.inputs.edges import to_bits
from difftest.model.types import INT, UINT, Vector
from difftest.suites.movement.emit import folds
from difftest.suites.movement.emit.probe import Patterns, Probe

BALLOT = Vector(UINT, 4)
_BITS = np.arange(128)
_FULL = "get_max_sub_group_size()"
_NUMBERING = "Sub-groups and their work-items are numbered from 0, and all but the last have the maximum size."


class Layout:
    """Where each row is, and whether it takes part."""

    def __init__(self, probe: Probe) -> None:
        self.probe, self.full = probe, probe.recipe.sub_group_size
        local, self.rows = probe.recipe.geometry.group_items, np.arange(probe.items)
        self.lane = self.rows % local % self.full
        self.first = self.rows - self.lane
        self.size = np.minimum(self.full, local - self.first % local)
        self.active, self.conditions = np.ones(probe.items, bool), []
        if probe.recipe.shape == "divergent":
            self.active = probe.numbers("active", 3, plain=self.rows[:, None] % 2)[:, 0] > 0
            probe.array("active", Vector(INT), self.active)
            self.conditions.append("active[i]")
        _number(probe)

    def teams(self, cluster: int = 0) -> list[Patterns]:
        first = self.rows - self.lane % (cluster or self.full)
        return [np.flatnonzero((first == start) & self.active) for start in np.unique(first[self.active])]

    def cluster(self) -> int:
        size = self.probe.pick("cluster", (2, 1, 4, 4, 8, 16))
        self.conditions.append(f"{_FULL} >= {size}")
        self.active &= size <= self.full
        return size

    def expect(self, call: str, vector: Vector, bits: Patterns, rule: str, defined: ArrayLike = True) -> None:
        self.probe.array("assumed_size", Vector(UINT), np.array([self.full]))
        self.probe.assumes_sub_group_size = True
        statements = [f"{vector.name} result = {call};", f"if ({_FULL} == assumed_size[0]) out[i] = result;"]
        if self.conditions:
            statements = [f"if ({' && '.join(self.conditions)}) {{", *(f"  {line}" for line in statements), "}"]
        pinned = (self.active & np.asarray(defined))[:, None]
        self.probe.expect(statements, vector, bits.reshape(len(self.rows), -1), rule, pinned)


def query(probe: Probe) -> None:
    """Holds for every size, and fills `out` only if the numbering has no gap."""
    name, local = probe.recipe.operation, probe.recipe.geometry.group_items
    _number(probe)
    call, rule = f"get_sub_group_local_id() / {_FULL}", _NUMBERING
    if name == "get_sub_group_size":
        left = f"{local} - get_sub_group_id() * {_FULL}"
        call = f"{name}() - ({left} < {_FULL} ? {left} : {_FULL})"
    elif name.endswith("num_sub_groups"):
        call, rule = f"{name}() - ({local - 1} + {_FULL}) / {_FULL}", f"{name} counts the sub-groups of a work-group."
    probe.expect(f"if (i < {probe.items}) out[i] = {call};", Vector(UINT), np.zeros((probe.items, 1)), rule)


def fold(probe: Probe) -> None:
    layout = Layout(probe)
    cluster = layout.cluster() if "clustered" in probe.recipe.operation else 0
    within = f"the active part of the {'cluster' if cluster else 'sub-group'}"
    call, expected, rule = folds.fold(probe, layout.teams(cluster), within, f", {cluster}" if cluster else "")
    layout.expect(call, probe.type, expected, rule)
    folds.free_zero_signs(probe)


def exchange(probe: Probe) -> None:
    name, layout, a = probe.recipe.operation, Layout(probe), probe.operand("a", probe.type)
    lane, rest = layout.lane, ""
    if name.endswith("first"):
        sender, whose = lane.copy(), "the first active work-item"
        for team in layout.teams():
            sender[team] = lane[team[0]]
    elif name.endswith("broadcast"):
        index = probe.pick("index", range(1, 129))
        sender, whose = index % layout.size, "the work-item with that sub-group local id"
        rest = f", {probe.uniform('index', UINT, index)} % get_sub_group_size()"
    elif name.endswith("rotate"):
        ring, delta = layout.cluster() if "clustered" in name else layout.full, probe.pick("delta", range(1, 70))
        sender, whose = lane - lane % ring + (lane + delta) % ring, "the work-item `delta` places on, wrapping around"
        rest = f", {probe.uniform('delta', INT, delta)}" + (f", {ring}" if "clustered" in name else "")
    else:
        combine, whose = _SHUFFLES[name]
        drawn = probe.numbers("n", 1 << 16, plain=1) % layout.size[:, None].astype(np.uint64)
        # A literal must not depend on the size, as the size may depend on the kernel.
        n = probe.operand("n", Vector(UINT), probe.numbers("n", 4, plain=1) if probe.is_literal("n") else drawn)
        sender, rest = combine(lane, n.bits[:, 0].astype(int)), f", {n.text}"
    exists = (sender >= 0) & (sender < layout.size)
    row = layout.first + sender * exists
    rule = f"{name} gives the operand of {whose}."
    layout.expect(f"{name}({a.text}{rest})", probe.type, a.bits[row], rule, exists & layout.active[row])


_SHUFFLES: dict[str, tuple[Callable[[Patterns, Patterns], Any], str]] = {
    "sub_group_shuffle": (lambda _, n: n, "work-item n of the sub-group"),
    "sub_group_shuffle_xor": (operator.xor, "the work-item whose sub-group local id is the caller's xor n"),
    "sub_group_shuffle_up": (operator.sub, "the work-item n places before the caller"),
    "sub_group_shuffle_down": (operator.add, "the work-item n places after the caller"),
}


def elect(probe: Probe) -> None:
    layout = Layout(probe)
    elected = np.isin(layout.rows, [team[0] for team in layout.teams()])
    rule = "sub_group_elect is true for the first active work-item of the sub-group, and for no other."
    layout.expect("sub_group_elect() != 0", Vector(INT), elected, rule)


def all_equal(probe: Probe) -> None:
    layout, scalar = Layout(probe), probe.type.scalar
    common = probe.values("b", scalar, 1, shared=True)
    odd = probe.numbers("exception", 2 * layout.full, plain=1) == 0
    a = probe.operand("a", probe.type, np.where(odd, probe.values("a", scalar, 1), common))
    numbers, equal = a.bits.view(scalar.code)[:, 0], np.zeros(probe.items, bool)
    defined = np.ones(probe.items, bool)
    for team in layout.teams():
        equal[team] = (numbers[team] == numbers[team[0]]).all()
        defined[team] = len(team) > 1 or equal[team[0]]  # a lone NaN need not be compared with itself
    rule = "sub_group_non_uniform_all_equal is true if the active work-items' operands compare equal."
    layout.expect(f"sub_group_non_uniform_all_equal({a.text}) != 0", Vector(INT), equal, rule, defined)


def ballot(probe: Probe) -> None:
    layout, a = Layout(probe), folds.predicate(probe)
    votes = np.zeros((probe.items, len(_BITS)), bool)
    for team in layout.teams():
        votes[np.ix_(team, layout.lane[team])] = a.bits[team, 0] != 0
    rule = "sub_group_ballot sets the bit of each active work-item whose operand is not zero, and no other."
    layout.expect(f"sub_group_ballot({a.text})", BALLOT, _packed(votes), rule)


def read_ballot(probe: Probe) -> None:
    name, layout = probe.recipe.operation, Layout(probe)
    words = probe.values("a", UINT, 4, shared="inverse" in name)  # which needs one ballot for all
    a = probe.operand("a", BALLOT, np.resize(words, (probe.items, 4)))
    bits = np.unpackbits(a.bits.view(np.uint8), axis=1, bitorder="little").astype(bool) & (layout.full > _BITS)
    lane, call = layout.lane[:, None], f"{name}({a.text})"
    some = (bits & (layout.size[:, None] > _BITS)).any(axis=1)
    if name.endswith("extract"):
        index = probe.operand("n", Vector(UINT), probe.numbers("n", 128, plain=1))
        lane, call = index.bits % layout.size[:, None], f"{name}({a.text}, {index.text} % get_sub_group_size())"
    expected, what = {
        "inverse_ballot": (bits[layout.rows, lane[:, 0]], "whether the work-item's own bit is set"),
        "bit_extract": (bits[layout.rows, lane[:, 0]], "whether that bit is set"),
        "bit_count": (bits.sum(axis=1), "the number of set bits below the maximum sub-group size"),
        "inclusive_scan": ((bits & (lane >= _BITS)).sum(axis=1), "the number of set bits up to the work-item's own"),
        "exclusive_scan": ((bits & (lane > _BITS)).sum(axis=1), "the number of set bits below the work-item's own"),
        "find_lsb": (bits.argmax(axis=1), "the lowest set bit"),
        "find_msb": ((bits * _BITS).max(axis=1), "the highest set bit below the maximum sub-group size"),
    }["_".join(name.split("_")[-2:])]
    call += " != 0" if expected.dtype == bool else ""
    layout.expect(call, Vector(UINT), to_bits(UINT, expected), f"{name} gives {what}.", some | ("find" not in name))


def mask(probe: Probe) -> None:
    name, layout = probe.recipe.operation, Layout(probe)
    relation = name.split("_")[-2]
    bits = getattr(operator, relation)(_BITS, layout.lane[:, None]) & (layout.full > _BITS)
    rule = f"{name} sets the bits below the maximum sub-group size that are `{relation}` the sub-group local id."
    layout.expect(f"{name}()", BALLOT, _packed(bits), rule)


def _number(probe: Probe) -> None:
    local = probe.recipe.geometry.group_items
    before = f"get_group_id(0) * {local} + " if probe.items > local else ""
    probe.index = f"{before}get_sub_group_id() * {_FULL} + get_sub_group_local_id()"


def _packed(bits: Patterns) -> Patterns:
    return np.packbits(bits, axis=1, bitorder="little").view(np.uint32)
