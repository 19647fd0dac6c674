"""Draws a round's form and launch with Hypothesis, and packs a probe of each target and shape into kernels."""

import math
import zlib
from collections import defaultdict
from collections.abc import Sequence

from hypothesis import strategies as st
from msgspec.structs import replace

from difftest.inputs.draw import examples
from difftest.model.device import Device
from difftest.spec.versions import selectable
from difftest.suites.movement.emit.cases import local_bytes
from difftest.suites.movement.emit.probe import ROWS, write
from difftest.suites.movement.recipe import Form, Geometry, Recipe
from difftest.suites.movement.table import OPERATIONS, Launches

MAX_GROUP = 128  # work-items, which any kernel can have on a device that allows more
_EXAMPLES = 6  # Hypothesis's first few are its simplest, so a round takes the last of these

# A first visit costs the same in every run.
_FIRST = {"items": Geometry((ROWS,), (8,)), "tiles": Geometry((12,), (4,)), "line": Geometry((40,), (20,))}
_OFFSETS = st.integers(1, 9) | st.sampled_from((0, 255, 65_535, (1 << 31) - 2, (1 << 32) - 1000))
_FAR_OFFSETS = st.sampled_from(((1 << 32) - 1, 1 << 32, (1 << 40) + 3))


def forms(device: Device) -> list[tuple[Form, str, bool]]:
    """Each operand form, language and choice of optimization, those that differ most first."""
    versions = ["", *reversed(selectable(device.capabilities))]
    kinds: tuple[Form, ...] = ("loaded", "literal", "mixed")
    every = [(form, version, optimize) for optimize in (True, False) for version in versions for form in kinds]
    early: list[tuple[Form, str, bool]] = [(form, "", True) for form in kinds[:2]]
    early += [("mixed", versions[1], True), ("loaded", "", False)]
    early += [(kinds[turn % 3], version, True) for turn, version in enumerate(versions[1:])]
    return list(dict.fromkeys(early + every))


@st.composite
def geometries(draw: st.DrawFn, launches: Launches, device: Device, *, ragged: bool) -> Geometry:
    limit = min(device.max_work_group_size, 8 if launches == "tiles" else MAX_GROUP)
    local: list[int] = []
    for most in device.max_work_item_sizes[: draw(st.sampled_from((3, 2, 1))) if launches in ("grid", "groups") else 1]:
        room = min(most, limit // math.prod(local))
        local.append(min(room, draw(st.integers(1, 8) | st.sampled_from((16, 17, 31, 32, 33, 64, 65, MAX_GROUP)))))
    local = draw(st.permutations(local)) if max(local) <= min(device.max_work_item_sizes) else local
    size = [side * (-(-ROWS // side) if launches == "items" else draw(st.integers(1, 3))) for side in local]
    if ragged and launches in ("grid", "groups") and draw(st.booleans()):
        size = [whole + draw(st.integers(0, side - 1)) for whole, side in zip(size, local, strict=True)]
    if launches != "grid":
        return Geometry(tuple(size), tuple(local))
    offsets = _OFFSETS | _FAR_OFFSETS if device.address_bits == 64 else _OFFSETS
    offset = draw(st.tuples(*[offsets] * len(size)) | st.none())
    return Geometry(tuple(size), draw(st.sampled_from((*[tuple(local)] * 7, None))), offset)


def batches(device: Device, targets: Sequence[str], seed: int, turn: int) -> list[list[Recipe]]:
    """The recipes of one round, a list for each kernel. The targets are of one family."""
    named = [(OPERATIONS[operation], type_name) for _, operation, type_name in (name.split("/") for name in targets)]
    family, schedule = named[0][0].family, forms(device)
    form, language, optimize = schedule[turn % len(schedule)]
    ragged = not device.lacks(["non-uniform-work-groups"]) and max(language, named[0][0].language) >= "2.0"
    geometry = _FIRST.get(family.launches) if turn == 0 else None
    if not geometry or geometry.group_items > min(device.max_work_group_size, device.max_work_item_sizes[0]):
        geometry = examples(geometries(family.launches, device, ragged=ragged), seed, _EXAMPLES)[-1]
    kernels: dict[str, list[list[Recipe]]] = defaultdict(lambda: [[]])
    used: dict[str, int] = defaultdict(int)
    step = 2 if family.costly and sum(len(operation.shapes) for operation, _ in named) > family.batch else 1
    for place, (operation, type_name) in enumerate(named):
        for shape in operation.shapes[(place + seed) % min(step, len(operation.shapes)) :: step]:
            own_seed = zlib.crc32(f"{seed} {operation.name} {type_name} {shape}".encode())
            recipe = Recipe(operation.name, type_name, shape, form, language, optimize, geometry, own_seed)
            if not geometry.local and not write(recipe, device):
                recipe = replace(recipe, geometry=replace(geometry, local=(1,) * len(geometry.size)))
            if not (probe := write(recipe, device)):
                continue
            key = f"{probe.options} {recipe.geometry}"
            used[key] += local_bytes(probe)
            if len(kernels[key][-1]) == family.batch or used[key] > device.local_mem_size // 2:
                kernels[key].append([])
                used[key] = local_bytes(probe)
            kernels[key][-1].append(recipe)
    return [batch for lists in kernels.values() for batch in lists if batch]
