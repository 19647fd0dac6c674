"""Probes of the sub-group functions, in one-dimensional work-groups.

A work-item's row follows from its sub-group ids, so any mapping of work-items to sub-groups gives the same buffers.
Only the size of the sub-groups matters. A probe assumes the one last seen, and under any other stores nothing.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from difftest.inputs.edges import Lanes, to_bits
from difftest.model.types import INT, UINT, Vector
from difftest.suites.movement.emit import folds
from difftest.suites.movement.emit.probe import Probe

BALLOT = Vector(UINT, 4)
_BITS = np.arange(128)
_FULL = "get_max_sub_group_size()"
_NUMBERING = "Sub-groups and their work-items are numbered from 0, and all but the last have the maximum size."


class SubGroups:
    """For each row: its lane, its sub-group's first row and size, and whether it is active."""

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

    def members(self, cluster: int = 0) -> list[Lanes]:
        first = self.rows - self.lane % (cluster or self.full)
        return [np.flatnonzero((first == start) & self.active) for start in np.unique(first[self.active])]

    def cluster(self) -> int:
        size = self.probe.pick("cluster", (2, 1, 4, 4, 8, 16))
        self.conditions.append(f"{_FULL} >= {size}")
        self.active &= size <= self.full
        return size

    def expect(self, call: str, vector: Vector, bits: Lanes, rule: str, defined: ArrayLike = True) -> None:
        self.probe.array("assumed_size", Vector(UINT), np.array([self.full]))
        self.probe.assumes_sub_group_size = True
        statements = [f"{vector.name} result = {call};", f"if ({_FULL} == assumed_size[0]) out[i] = result;"]
        if self.conditions:
            statements = [f"if ({' && '.join(self.conditions)}) {{", *(f"  {line}" for line in statements), "}"]
        pinned = (self.active & np.asarray(defined))[:, None]
        self.probe.expect(statements, vector, bits.reshape(len(self.rows), -1), rule, pinned)


def query(probe: Probe) -> None:
    """Stores zeros, whatever the sub-group size is. They fill `out` only if the numbering has no gap."""
    name, local = probe.recipe.operation, probe.recipe.geometry.group_items
    _number(probe)
    call, rule = f"get_sub_group_local_id() / {_FULL}", _NUMBERING
    if name == "get_sub_group_size":
        left = f"{local} - get_sub_group_id() * {_FULL}"
        call = f"{name}() - ({left} < {_FULL} ? {left} : {_FULL})"
    elif name in ("get_num_sub_groups", "get_enqueued_num_sub_groups"):
        call, rule = f"{name}() - ({local - 1} + {_FULL}) / {_FULL}", f"{name} counts the sub-groups of a work-group."
    probe.expect(f"if (i < {probe.items}) out[i] = {call};", Vector(UINT), np.zeros((probe.items, 1)), rule)


def fold(probe: Probe, *, clustered: bool = False) -> None:
    groups = SubGroups(probe)
    cluster = groups.cluster() if clustered else 0
    within = f"the active part of the {'cluster' if cluster else 'sub-group'}"
    call, expected, rule = folds.fold(probe, groups.members(cluster), within, f", {cluster}" if cluster else "")
    groups.expect(call, probe.type, expected, rule)
    folds.free_zero_signs(probe)


clustered_fold = functools.partial(fold, clustered=True)


def exchange(probe: Probe) -> None:
    name, groups, a = probe.recipe.operation, SubGroups(probe), probe.operand("a", probe.type)
    variant, lane, rest = probe.operation.variant, groups.lane, ""
    if variant == "broadcast_first":
        sender, whose = lane.copy(), "the first active work-item"
        for members in groups.members():
            sender[members] = lane[members[0]]
    elif variant == "broadcast":
        index = probe.pick("index", range(1, 129))
        sender, whose = index % groups.size, "the work-item with that sub-group local id"
        rest = f", {probe.uniform('index', UINT, index)} % get_sub_group_size()"
    elif variant in ("rotate", "clustered_rotate"):
        ring, delta = groups.full if variant == "rotate" else groups.cluster(), probe.pick("delta", range(1, 70))
        sender, whose = lane - lane % ring + (lane + delta) % ring, "the work-item `delta` places on, wrapping around"
        rest = f", {probe.uniform('delta', INT, delta)}" + ("" if variant == "rotate" else f", {ring}")
    else:
        combine, whose = _SHUFFLES[name]
        drawn = probe.numbers("n", 1 << 16, plain=1) % groups.size[:, None].astype(np.uint64)
        # A literal must not depend on the size, as the size may depend on the kernel.
        n = probe.operand("n", Vector(UINT), probe.numbers("n", 4, plain=1) if probe.is_literal("n") else drawn)
        sender, rest = combine(lane, n.bits[:, 0].astype(int)), f", {n.text}"
    exists = (sender >= 0) & (sender < groups.size)
    row = groups.first + np.where(exists, sender, 0)
    rule = f"{name} gives the operand of {whose}."
    groups.expect(f"{name}({a.text}{rest})", probe.type, a.bits[row], rule, exists & groups.active[row])


_SHUFFLES: dict[str, tuple[Callable[[Lanes, Lanes], Any], str]] = {
    "sub_group_shuffle": (lambda _, n: n, "work-item n of the sub-group"),
    "sub_group_shuffle_xor": (operator.xor, "the work-item whose sub-group local id is the caller's xor n"),
    "sub_group_shuffle_up": (operator.sub, "the work-item n places before the caller"),
    "sub_group_shuffle_down": (operator.add, "the work-item n places after the caller"),
}


def elect(probe: Probe) -> None:
    groups = SubGroups(probe)
    elected = np.isin(groups.rows, [members[0] for members in groups.members()])
    rule = "sub_group_elect is true for the first active work-item of the sub-group, and for no other."
    groups.expect("sub_group_elect() != 0", Vector(INT), elected, rule)


def all_equal(probe: Probe) -> None:
    groups, scalar = SubGroups(probe), probe.type.scalar
    common = probe.values("b", scalar, 1, shared=True)
    odd = probe.numbers("exception", 2 * groups.full, plain=1) == 0
    a = probe.operand("a", probe.type, np.where(odd, probe.values("a", scalar, 1), common))
    numbers, equal = a.bits.view(scalar.code)[:, 0], np.zeros(probe.items, bool)
    defined = np.ones(probe.items, bool)
    for members in groups.members():
        equal[members] = (numbers[members] == numbers[members[0]]).all()
        defined[members] = len(members) > 1 or equal[members[0]]  # a lone NaN need not be compared with itself
    rule = "sub_group_non_uniform_all_equal is true if the active work-items' operands compare equal."
    groups.expect(f"sub_group_non_uniform_all_equal({a.text}) != 0", Vector(INT), equal, rule, defined)


def ballot(probe: Probe) -> None:
    groups, a = SubGroups(probe), folds.predicate(probe)
    votes = np.zeros((probe.items, len(_BITS)), bool)
    for members in groups.members():
        votes[np.ix_(members, groups.lane[members])] = a.bits[members, 0] != 0
    rule = "sub_group_ballot sets the bit of each active work-item whose operand is not zero, and no other."
    groups.expect(f"sub_group_ballot({a.text})", BALLOT, _packed(votes), rule)


def read_ballot(probe: Probe) -> None:
    name, variant, groups = probe.recipe.operation, probe.operation.variant, SubGroups(probe)
    words = probe.values("a", UINT, 4, shared=variant == "inverse")  # which needs one ballot for all
    a = probe.operand("a", BALLOT, np.resize(words, (probe.items, 4)))
    bits = np.unpackbits(a.bits.view(np.uint8), axis=1, bitorder="little").astype(bool) & (groups.full > _BITS)
    lane, call = groups.lane[:, None], f"{name}({a.text})"
    defined = (bits & (groups.size[:, None] > _BITS)).any(axis=1) if variant in ("find_lsb", "find_msb") else True
    if variant == "bit_extract":
        index = probe.operand("n", Vector(UINT), probe.numbers("n", 128, plain=1))
        lane, call = index.bits % groups.size[:, None], f"{name}({a.text}, {index.text} % get_sub_group_size())"
    expected, what = {
        "inverse": (bits[groups.rows, lane[:, 0]], "whether the work-item's own bit is set"),
        "bit_extract": (bits[groups.rows, lane[:, 0]], "whether that bit is set"),
        "bit_count": (bits.sum(axis=1), "the number of set bits below the maximum sub-group size"),
        "inclusive_scan": ((bits & (lane >= _BITS)).sum(axis=1), "the number of set bits up to the work-item's own"),
        "exclusive_scan": ((bits & (lane > _BITS)).sum(axis=1), "the number of set bits below the work-item's own"),
        "find_lsb": (bits.argmax(axis=1), "the lowest set bit"),
        "find_msb": ((bits * _BITS).max(axis=1), "the highest set bit below the maximum sub-group size"),
    }[variant]
    call += " != 0" if expected.dtype == bool else ""
    groups.expect(call, Vector(UINT), to_bits(UINT, expected), f"{name} gives {what}.", defined)


def mask(probe: Probe) -> None:
    name, relation, groups = probe.recipe.operation, probe.operation.variant, SubGroups(probe)
    bits = getattr(operator, relation)(_BITS, groups.lane[:, None]) & (groups.full > _BITS)
    rule = f"{name} sets the bits below the maximum sub-group size that are `{relation}` the sub-group local id."
    groups.expect(f"{name}()", BALLOT, _packed(bits), rule)


def _number(probe: Probe) -> None:
    local = probe.recipe.geometry.group_items
    before = f"get_group_id(0) * {local} + " if probe.items > local else ""
    probe.index = f"{before}get_sub_group_id() * {_FULL} + get_sub_group_local_id()"


def _packed(bits: Lanes) -> Lanes:
    return np.packbits(bits, axis=1, bitorder="little").view(np.uint32)
