"""Probes of the functions that tell a work-item where it is."""

import numpy as np

from difftest.inputs.edges import Lanes
from difftest.model.types import UINT, ULONG, Vector
from difftest.suites.movement.emit.probe import Probe
from difftest.suites.movement.recipe import Geometry

_OUT_OF_RANGE = (3, 4, 7, 256, 1 << 31, (1 << 32) - 1)
_RULES = {
    "get_work_dim": "the number of dimensions of the launch",
    "get_global_id": "the work-item's place in the launch plus the offset, and 0 in any other dimension",
    "get_global_size": "the launch's size, and 1 in any other dimension",
    "get_global_offset": "the launch's offset, and 0 in any other dimension",
    "get_local_id": "the work-item's place in its group, and 0 in any other dimension",
    "get_local_size": "the size of the work-item's own group, and 1 in any other dimension",
    "get_enqueued_local_size": "the group size that was asked for, and 1 in any other dimension",
    "get_group_id": "the group's place in the launch, and 0 in any other dimension",
    "get_num_groups": "the number of groups, a partial one included, and 1 in any other dimension",
    "get_global_linear_id": "the work-item's place in the launch, without the offset and with dimension 0 fastest",
    "get_local_linear_id": "the work-item's place in its own group, with dimension 0 fastest",
}


def answers(geometry: Geometry) -> dict[str, Lanes]:
    """What each function gives, for each work-item and for dimensions 0 to 3."""

    def padded(numbers: tuple[int, ...] | None, default: int) -> Lanes:
        return np.tile(np.array([*(numbers or ()), *[default] * 4][:4], np.uint64), (geometry.items, 1))

    size, local, offset = padded(geometry.size, 1), padded(geometry.local, 1), padded(geometry.offset, 0)
    row = np.arange(geometry.items, dtype=np.uint64)[:, None]
    place = row // _strides(size) % size
    own = np.minimum(local, size - place // local * local)
    return {
        "get_work_dim": np.full_like(row, len(geometry.size)),
        "get_global_id": place + offset,
        "get_global_size": size,
        "get_global_offset": offset,
        "get_local_id": place % local,
        "get_local_size": own,
        "get_enqueued_local_size": local,
        "get_group_id": place // local,
        "get_num_groups": (size + local - 1) // local,
        "get_global_linear_id": row,
        "get_local_linear_id": (place % local * _strides(own)).sum(axis=1, keepdims=True),
    }


def query(probe: Probe) -> None:
    name, shape, geometry = probe.recipe.operation, probe.recipe.shape, probe.recipe.geometry
    # With no local size the driver chooses the groups, and only the global functions have a known result.
    probe.need(only_if=geometry.local or name.startswith(("get_global", "get_work")))
    dimension, argument = 0, ""
    if shape:
        in_range = shape != "out-of-range"
        dimension = probe.operation.shapes.index(shape) if in_range else probe.pick("dimension", _OUT_OF_RANGE)
        argument = probe.uniform("dimension", UINT, dimension)
    probe.index, guard = ("0", "") if probe.items == 1 else ("", f"if (i < {probe.items}) ")
    result = Vector(ULONG if geometry.is_far else UINT)
    expected = answers(geometry)[name][:, [min(dimension, 3)]]
    probe.expect(f"{guard}out[i] = {name}({argument});", result, expected, f"{name} gives {_RULES[name]}.")


def _strides(sizes: Lanes) -> Lanes:
    return np.asarray(np.cumprod(sizes, axis=1) // sizes)
