"""The strategy for whole programs."""

import dataclasses
import math
from collections.abc import Iterator

from hypothesis import strategies as st

from difftest.model.device import Device
from difftest.suites.programs.generate.context import Claim, Context, ProgramState, Variable
from difftest.suites.programs.generate.control import Control
from difftest.suites.programs.generate.policy import GROUPS, LOCAL_SIZES, STATEMENTS, Chooser
from difftest.suites.programs.operations import UNSIGNED_ATOMICS
from difftest.suites.programs.recipe import Geometry, Sample
from difftest.suites.programs.tree import UINT, VOID, Node, assign, block, declare, index, name, query, resource

_FLOAT = ("full-profile", "float-round-to-nearest", "float-inf-nan")
_NEEDS = {"long": ("int64",), "float": _FLOAT, "double": (*_FLOAT, "cl_khr_fp64"), "opencl-c-1.2": ("opencl-c-1.2",)}
_PARTS_OBSERVED = 3  # of each aggregate


@st.composite
def programs(draw: st.DrawFn, device: Device, style: str) -> Sample:
    """A program that the device can build, with a geometry and no inputs yet."""
    choose = Chooser(draw, style, {feature for feature, needs in _NEEDS.items() if device.lacks(needs)})
    local = choose.among([shape for shape in LOCAL_SIZES if _fits(shape, device)])
    groups = tuple(choose.among(GROUPS) for _ in local)
    geometry = Geometry(local, groups, choose.between(1, 9) if choose.chance("offset") else 0)
    state = ProgramState(geometry.size, choose.between(*STATEMENTS[choose.style]))
    body = block(*_kernel(Control(choose, state), device.local_mem_size // geometry.size))
    kernel = Node("function", VOID, (block(), body), "main", value=int(choose.chance("restrict")))
    options = "-cl-opt-disable" if choose.chance("unoptimised") else ""
    return Sample(Node("program", VOID, (*state.helpers, kernel)), geometry, options=options)


def _fits(shape: tuple[int, ...], device: Device) -> bool:
    within = all(size <= limit for size, limit in zip(shape, device.max_work_item_sizes, strict=False))
    return within and math.prod(shape) <= device.max_work_group_size


def _kernel(draw: Control, local_bytes_each: int) -> Iterator[Node]:
    choose, state = draw.choose, draw.state
    context = Context([], barriers="barrier" in choose.features, uniform_jumps=("return",), dead_jumps=("return",))
    if choose.chance("named id"):
        draw.lid = name(UINT, "id")
        yield declare(draw.lid, query("lid"))
    yield draw.declare(context, draw.value(context, UINT))
    for _ in range(choose.below(3)):
        yield draw.declare(context)
    for _ in range(choose.between(1, 2) if choose.options("shared") else 0):
        yield from _share(draw, context, local_bytes_each // 4)
    tail = choose.between(2, 4) if choose.chance("tail") else 0
    while state.statements_left > 0:
        if state.statements_left <= tail or not context.barriers:
            context = dataclasses.replace(context, barriers=False, jumps=("return",), uniform_jumps=())
        yield draw.statement(context)
    for variable in context.variables:
        yield from filter(None, map(draw.output, _parts(draw, context, variable)))
    for array in state.shared:
        if array.type.space == "local":
            claim = Claim(array, "own")
            if not claim.fits(state.claims):
                yield draw.barrier(context, full=True) or block()
            if claim.fits(state.claims):
                state.take(claim)
                yield draw.output(index(array, draw.lid)) or block()


def _share(draw: Control, context: Context, room: int) -> Iterator[Node]:
    role = draw.choose.pick("shared")
    element = UINT if role == "tally" else draw.buffer_type()
    array = resource(element if element.vector.size <= room else UINT, draw.state.fresh(role), role)
    if role == "tally":
        draw.state.tallies[array] = draw.choose.among(list(UNSIGNED_ATOMICS))
        return
    if array.type.space == "local":
        yield assign(index(array, draw.lid), draw.value(context, array.type.parts[0]))
        draw.state.take(Claim(array, "own"))
    draw.state.shared.append(array)


def _parts(draw: Control, context: Context, variable: Variable) -> list[Node]:
    """The parts of a variable to write out at the end. A pointer has none, as its target is written anyway."""
    if variable.node.type.kind == "pointer":
        return []
    count = 1 if variable.node.type.is_value else _PARTS_OBSERVED
    return list(dict.fromkeys(draw.part(context, variable, False) for _ in range(count)))
