"""The strategy for whole programs."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
from hypothesis import strategies as st
from msgspec.structs import replace

from difftest.model.device import Device
from difftest.model.program import UNOPTIMISED
from difftest.spec import versions
from difftest.suites.programs import reference, requirements
from difftest.suites.programs.generate import policy
from difftest.suites.programs.generate.calls import Calls
from difftest.suites.programs.generate.context import Claim, Context, ProgramState, Variable
from difftest.suites.programs.generate.leaves import is_copyable
from difftest.suites.programs.generate.policy import Chooser
from difftest.suites.programs.hints import OPENCL_C_2
from difftest.suites.programs.layout import size_of
from difftest.suites.programs.operations import UNSIGNED_ATOMICS
from difftest.suites.programs.recipe import DEBUGGING, Geometry, Sample, with_inputs
from difftest.suites.programs.tree import (
    INITIALIZED,
    INT,
    UINT,
    VOID,
    Node,
    Type,
    assign,
    block,
    declare,
    name,
    query,
    resource,
    resources,
)

_PARTS_OBSERVED = 3  # of each aggregate
_MOST_WORK_ITEMS = 8192  # in a group of the emulator's
_BUFFER_BYTES = 1 << 17  # which keeps a Case small
_STATIC_BYTES = 1 << 16  # the least that a device allows in a program-scope variable
_PRIVATE_BYTES = 1 << 25  # of a large array, over a group; the emulator keeps every work-item's
_TABLE_BYTES = 256


@st.composite
def programs(draw: st.DrawFn, device: Device, style: str) -> Sample:
    """A program that the device can build, with a geometry and its initializers, but no inputs yet."""
    newer = [version for version in versions.selectable(device.capabilities, "2.0") if version <= "3.0"]
    capabilities = device.capabilities | {OPENCL_C_2} if newer else device.capabilities
    choose = Chooser(draw, style, capabilities if reference.has_half() else capabilities - {"cl_khr_fp16"})
    geometry = _geometry(choose, device)
    is_long = "many statements" in choose.features and "large groups" not in choose.features  # both take too long
    state = ProgramState(
        geometry.size,
        geometry.size - geometry.short,
        choose.between(*policy.MANY["many statements"] if is_long else policy.STATEMENTS[choose.style]),
        most_trips=min(policy.TRIPS, policy.LAUNCH_TRIPS // geometry.total),
        room=max(min(device.local_mem_size // 4 // geometry.size, _BUFFER_BYTES // geometry.total), UINT.scalar.size),
    )
    body = block(*_kernel(Calls(choose, state), geometry))
    kernel = Node("function", VOID, (block(), body), "main", int(choose.chance("restrict")), choose.hints("kernel"))
    options = [f"-cl-std=CL{newer[-1]}"] if "OpenCL C 2" in choose.features else []
    if choose.chance("unoptimised"):
        options += choose.among(([UNOPTIMISED], [DEBUGGING], [UNOPTIMISED, DEBUGGING])) if options else [UNOPTIMISED]
    sample = Sample(Node("program", VOID, (*state.helpers, kernel)), geometry, options=" ".join(options))
    if not (tables := [used.name for used in resources(sample.program) if used.role in INITIALIZED]):
        return sample
    data = with_inputs(sample, np.random.default_rng(choose.below(1 << 32))).data
    return replace(sample, data={table: data[table] for table in tables})


def _geometry(choose: Chooser, device: Device) -> Geometry:
    limit = min(device.max_work_group_size, device.max_work_item_sizes[0], _MOST_WORK_ITEMS)
    is_large, is_short = "large groups" in choose.features, "non-uniform groups" in choose.features
    shapes = [*policy.LARGE_SIZES, (limit,), (limit,)] if is_large else policy.LOCAL_SIZES
    local = choose.among([shape for shape in shapes if _fits(shape, device) and not (is_short and len(shape) > 1)])
    offset = choose.between(1, 9) if choose.chance("offset") else 0
    if is_short:
        return Geometry(local, (2,), offset, choose.below(local[0]))
    groups = [
        1 if is_large and axis else choose.among(policy.GROUPS[: 2 if is_large else None]) for axis in range(len(local))
    ]
    return Geometry(local, tuple(groups), offset)


def _fits(shape: tuple[int, ...], device: Device) -> bool:
    within = all(size <= limit for size, limit in zip(shape, device.max_work_item_sizes, strict=False))
    return within and math.prod(shape) <= device.max_work_group_size


def _kernel(draw: Calls, geometry: Geometry) -> Iterator[Node]:
    choose, state = draw.choose, draw.state
    state.constants += [_constant(draw) for _ in range(choose.between(1, 2) if choose.options("constant") else 0)]
    meets = {"barrier", "work-group functions", "sub-group functions", "asynchronous copies"} & choose.features
    context = Context([*state.constants], barriers=bool(meets), uniform_jumps=("return",), dead_jumps=("return",))
    if choose.chance("named id"):
        draw.lid = name(UINT, "id")
        yield declare(draw.lid, query("lid"))
    yield from _variables(draw, context)
    for _ in range(choose.between(1, 2) if choose.options("shared") else 0):
        yield from _share(draw, context, choose.pick("shared"), geometry)
    if "asynchronous copies" in choose.features:
        yield from _share(draw, context, "tile", geometry, [array.type.parts[0] for array in state.shared])
    tail = choose.between(2, 4) if choose.chance("tail") else 0
    while context.barriers and state.statements_left > tail:
        yield draw.statement(context)
    # What goes before a collective is what a compiler has to transform.
    if "sub-group functions" in choose.features:
        yield draw.sub_group_function(context) or block()
    elif "work-group functions" in choose.features:
        yield draw.work_group_function(context) or block()
    while state.statements_left > 0:
        context = dataclasses.replace(context, barriers=False, jumps=("return",), uniform_jumps=())
        yield draw.statement(context)
    yield from _results(draw, context)


def _constant(draw: Calls) -> Variable:
    """A read-only array. Two are well within the constant arguments that a device allows."""
    role, element = draw.choose.pick("constant"), draw.passed_type()
    count = draw.choose.between(2, min(8, _TABLE_BYTES // size_of(element)))
    return Variable(resource(element, draw.state.fresh(role), role, count), uniform=True, writable=False)


def _variables(draw: Calls, context: Context) -> Iterator[Node]:
    """Those that the kernel starts with, its arguments among them. All are live until its end."""
    choose, state = draw.choose, draw.state

    def how_many(feature: str) -> range:
        return range(choose.between(*policy.MANY[feature]) if feature in choose.features else 0)

    roles = ["changed"] * ("changed arguments" in choose.features) + ["any" for _ in how_many("many arguments")]
    for role in roles:
        argument = resource(draw.passed_type(), state.fresh("argument"), role)
        if state.admits(argument):
            context.variables.append(Variable(argument, uniform=role == "any", writable=role == "changed"))
    yield draw.declare(context, draw.value(context, UINT))
    for _ in range(choose.below(3)):
        yield draw.declare(context)
    for _ in how_many("many variables"):
        yield draw.declare(context, draw.expression(context, draw.value_type(), False, 2))
    if "large arrays" in choose.features:
        element = draw.value_type()
        size = min(choose.among(policy.LARGE_ARRAY_BYTES), _PRIVATE_BYTES // state.group_size)
        yield draw.declare(context, draw.value(context, Type("array", size // size_of(element), (element,))))
        yield draw.changed(context, context.variables[-1])


def _share(
    draw: Calls, context: Context, role: str, geometry: Geometry, alike: list[Type] | None = None
) -> Iterator[Node]:
    """Adds an array that the group shares. Its elements are often `alike` another's, so that it can be copied."""
    choose, state = draw.choose, draw.state
    element, scope = choose.among([draw.element_type(), *(alike or []) * 3]), ""
    if role == "tally" or (role == "static" and size_of(element) * geometry.total > _STATIC_BYTES):
        element = UINT
    if "C11 atomics" in choose.features and alike is None and choose.chance("C11 array"):
        scopes = [scope for scope, needs in requirements.OF_SCOPE.items() if choose.has(needs)]
        element = UINT if role == "tally" else choose.among((UINT, INT))
        scope = scopes[0] if role in ("tile", "scratch") else choose.among(scopes)
    array = resource(element, state.fresh(role), role, scope=scope)
    if role == "tally":
        state.tallies[array] = choose.among(list(UNSIGNED_ATOMICS))
        return
    if role != "exchange":
        yield assign(draw.element(array, draw.lid), draw.value(context, element))
        state.take(Claim(array, "own"))
    state.shared.append(array)


def _results(draw: Calls, context: Context) -> Iterator[Node]:
    """Writes out the variables and the shared arrays that the host cannot read. A pointer's target is among them."""
    state = draw.state
    for variable in context.variables:
        if variable.node.type.kind != "pointer":
            count = 1 if variable.node.type.is_value or not variable.writable else _PARTS_OBSERVED
            parts = dict.fromkeys(draw.part(context, variable, False, is_copyable) for _ in range(count))
            yield from (draw.output(context, part) for part in parts)
    for array in state.shared:
        if array.role != "exchange":
            claim = Claim(array, "own")
            if not claim.fits(state.claims):
                yield draw.barrier(context, full=True) or block()
            if claim.fits(state.claims):
                state.take(claim)
                yield draw.output(context, draw.element(array, draw.lid))
