"""Probes of the work-group collectives."""

import numpy as np

from difftest.inputs.edges import Lanes
from difftest.model.types import UINT
from difftest.suites.movement.emit import folds
from difftest.suites.movement.emit.probe import Probe
from difftest.suites.movement.emit.work_items import answers


def fold(probe: Probe) -> None:
    call, expected, rule = folds.fold(probe, _groups(probe), "the work-group")
    probe.expect(f"out[i] = {call};", probe.type, expected, rule)
    folds.free_zero_signs(probe)


def broadcast(probe: Probe) -> None:
    a, where = probe.operand("a", probe.type), answers(probe.recipe.geometry)
    smallest = where["get_local_size"].min(axis=0).tolist()[: len(probe.recipe.geometry.size)]
    sender = [probe.pick(axis, range(size)[::-1]) for axis, size in zip("xyz", smallest, strict=False)]
    sends = (where["get_local_id"][:, : len(sender)] == sender).all(axis=1)
    expected = a.bits.copy()
    for group in _groups(probe):
        expected[group] = a.bits[group[sends[group]]]
    ids = ", ".join(probe.uniform(axis, UINT, place) for axis, place in zip("xyz", sender, strict=False))
    rule = "work_group_broadcast gives the whole group the operand of the work-item with that local id."
    probe.expect(f"out[i] = work_group_broadcast({a.text}, {ids});", probe.type, expected, rule)


def _groups(probe: Probe) -> list[Lanes]:
    ids = answers(probe.recipe.geometry)["get_group_id"]
    return [np.flatnonzero((ids == group).all(axis=1)) for group in np.unique(ids, axis=0)]
