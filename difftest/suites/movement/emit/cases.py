"""Makes a Case of one probe, which is easy to read, or fuses many probes into one kernel, which saves builds."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from difftest.model import capabilities
from difftest.model.case import GUARD_BYTES, Buffer, Case, guarded_output
from difftest.model.commands import BufferArg, Launch
from difftest.model.device import Device
from difftest.model.expectations import Bits, Expectation, Intervals, Span
from difftest.model.types import SCALARS, UCHAR, UINT
from difftest.suites.movement.emit.probe import Probe, poisoned, write
from difftest.suites.movement.recipe import Geometry, Recipe

OBSERVED_SIZE = "observed_size"  # the buffer in which a kernel leaves its sub-group size
ALIGNMENT = 128  # of the widest vector
SECONDS, SECONDS_A_PROBE = 10.0, 0.75  # some drivers compile at the launch, and llvmpipe does so slowly


def case_of(recipes: Sequence[Recipe], device: Device) -> Case:
    return assemble(probes_of(recipes, device))[0]


def probes_of(recipes: Sequence[Recipe], device: Device) -> list[Probe]:
    return [probe for recipe in recipes if (probe := write(recipe, device))]


def assemble(probes: Sequence[Probe]) -> tuple[Case, list[tuple[Expectation, ...]]]:
    """The Case, and each probe's expectations. The probes agree in their options and geometry."""
    first, requires = probes[0], tuple(sorted(set().union(*(probe.requires for probe in probes))))
    parameters, body, expectations = _alone(first) if len(probes) == 1 else _fused(probes)
    if any(probe.assumes_sub_group_size for probe in probes):
        parameters["global uint"] = [*parameters["global uint"], Buffer(OBSERVED_SIZE, "uint", UINT.size)]
        body.append(f"if (i == 0) {OBSERVED_SIZE}[0] = get_max_sub_group_size();")
    geometry = first.recipe.geometry
    buffers = tuple(buffer for group in parameters.values() for buffer in group)
    signature = ", ".join(f"{pointee} *{buffer.name}" for pointee, group in parameters.items() for buffer in group)
    lines = "".join(f"  {line}\n" for line in (f"size_t i = {first.index or _place(geometry)};", *body))
    pragmas = capabilities.pragmas(name for name in requires if name.startswith("cl_khr_fp"))
    arguments = tuple(BufferArg(buffer.name) for buffer in buffers)
    judged = [own for probe, own in zip(probes, expectations, strict=True) if not probe.recipe.unjudged]
    case = Case(
        f"{pragmas}kernel void test({signature}) {{\n{lines}}}\n",
        buffers,
        (Launch("test", arguments, geometry.size, geometry.local, geometry.offset),),
        tuple(expectation for own in judged for expectation in own),
        first.options,
        requires=requires,
        timeout=SECONDS + SECONDS_A_PROBE * (len(probes) - 1),
    )
    return case, expectations


def local_bytes(probe: Probe) -> int:
    return probe.tile[0].size * probe.tile[1] + ALIGNMENT if probe.tile else 0


_Parts = tuple[dict[str, list[Buffer]], list[str], list[tuple[Expectation, ...]]]


def _alone(probe: Probe) -> _Parts:
    parameters: dict[str, list[Buffer]] = defaultdict(list)
    for name, vector, bits, space in probe.inputs:
        parameters[f"{space} const {vector.name}"].append(Buffer.holding(name, vector.scalar, bits.tobytes()))
    output, _ = guarded_output("out", probe.output.type.scalar, probe.output.bits.size)
    parameters[f"global {probe.output.type.name}"].append(output)
    tile = [f"local {probe.tile[0].name} tile[{probe.tile[1]}];"] if probe.tile else []
    return parameters, [*tile, *probe.statements], [_expectations(probe, "out", 0)]


def _fused(probes: Sequence[Probe]) -> _Parts:
    """Operands share a buffer for each address space, and results one for each scalar type."""
    operands: dict[str, bytearray] = defaultdict(bytearray)
    results: dict[str, int] = defaultdict(int)
    tiles, body, expectations = [], [], []
    for number, probe in enumerate(probes):
        block = []
        for name, vector, bits, space in probe.inputs:
            pointer = f"{space} const {vector.name} *"
            block.append(f"{pointer}{name} = ({pointer})(in_{space} + {len(operands[space])});")
            operands[space] += bits.tobytes().ljust(_aligned(bits.nbytes), b"\0")
        vector, scalar = probe.output.type, probe.output.type.scalar
        start = results[scalar.name]
        results[scalar.name] += _aligned(probe.output.bits.nbytes + GUARD_BYTES)
        pointer = f"global {vector.name} *"
        block.append(f"{pointer}out = ({pointer})(out_{scalar.name} + {start // scalar.size});")
        if probe.tile:
            tiles.append(f"local {probe.tile[0].name} tile{number}[{probe.tile[1]}];")
            block.append(f"local {probe.tile[0].name} *tile = tile{number};")
        body += ["{", *(f"  {line}" for line in (*block, *probe.statements)), "}"]
        expectations.append(_expectations(probe, f"out_{scalar.name}", start))
    parameters: dict[str, list[Buffer]] = defaultdict(list)
    for name, data in operands.items():
        parameters[f"{name} const uchar"].append(Buffer.holding(f"in_{name}", UCHAR, bytes(data)))
    for name, size in results.items():
        parameters[f"global {name}"].append(Buffer(f"out_{name}", SCALARS[name].name, size))
    return parameters, tiles + body, expectations


def _expectations(probe: Probe, buffer: str, start: int) -> tuple[Expectation, ...]:
    scalar, bits, mask = probe.output.type.scalar, probe.output.bits, probe.mask
    _, guard = guarded_output(buffer, UCHAR, start + bits.nbytes)
    if not probe.assumes_sub_group_size:
        pattern = b"\xff" if (mask == scalar.all_ones).all() else mask.tobytes()
        return Bits(buffer, bits.tobytes(), bits.nbytes, start, pattern, probe.rule), guard
    # The first span holds the result. The second allows the poison that stays under another sub-group size.
    low, high = (-np.inf, np.inf) if scalar.is_float else (scalar.low, scalar.high)
    lows = np.where(mask == scalar.sign_bit - 1, bits | scalar.sign_bit, bits)
    wanted = (np.where(mask, lows, scalar.encode(low)), np.where(mask, bits, scalar.encode(high)))
    other = poisoned(scalar, *bits.shape)
    if scalar.is_float:
        other[mask == 0] = scalar.quiet_nan
    spans = (Span(wanted[0].tobytes(), wanted[1].tobytes()), Span(other.tobytes(), other.tobytes()))
    rule = f"{probe.rule} Nothing is stored unless the maximum sub-group size is {probe.recipe.sub_group_size}."
    return Intervals(buffer, spans, start // scalar.size, rule=rule), guard


def _place(geometry: Geometry) -> str:
    """A work-item's row, from nothing but `get_global_id`."""
    terms, stride = [], 1
    for dimension, size in enumerate(geometry.size):
        offset = geometry.offset[dimension] if geometry.offset else 0
        place = f"get_global_id({dimension})"
        place = f"({place} - {offset}{'UL' if offset >> 32 else 'u'})" if offset else place
        terms.append(place if stride == 1 else f"{stride} * {place}")
        stride *= size
    return " + ".join(terms)


def _aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT
