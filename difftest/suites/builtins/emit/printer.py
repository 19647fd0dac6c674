"""Prints probes as OpenCL C. The scaffolding calls no other built-in, so that a failure is the probe's own."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from difftest.engine.routes import Source
from difftest.model import capabilities
from difftest.model.device import Device
from difftest.model.program import Definition
from difftest.model.types import Vector
from difftest.spec.builtins.rules import needs
from difftest.suites.builtins.recipe import Probe

INPUTS = "abcdefgh"
OUTPUTS = ("out", "out2", "out3", "out4")
GROUP = 64
_SCRATCH = "local uint16 scratch[{count}] __attribute__((aligned(128)));"
# If all cases end alike, LLVM merges them into one call, whose operands are no longer constants. This case never runs.
_UNLIKE = "*(global volatile char *)to0 = 0;"


class Program(NamedTuple):
    """Kernels that take `which` member to run, a byte offset `at` into the outputs, and untyped buffers."""

    definitions: tuple[Definition, ...]
    options: str
    route: str
    inputs: int
    outputs: int
    members: dict[tuple[Probe, int], tuple[str, int]]  # probe and width: kernel and `which`

    def source(self, device: Device) -> Source:
        return Source(self.definitions, self.options, device.capabilities)

    def beside(self, probe: Probe) -> tuple[Probe, ...]:
        """All that share a kernel with this probe of one width, itself included, each at one width."""
        kernels = {member.at_width(width): kernel for (member, width), (kernel, _) in self.members.items()}
        return tuple(member for member, kernel in kernels.items() if kernel == kernels[probe])


def fused(probes: Sequence[Probe], *, apart: bool = False) -> Program:
    """One kernel for all, which compiles ten times faster, or with `apart` one for each width of each probe."""
    inputs = max(len(probe.overload.operands) for probe in probes)
    outputs = max(len(probe.overload.results) for probe in probes)
    parameters = ["uint which", "uint at", *(f"global const char *restrict in{index}" for index in range(inputs))]
    parameters += [f"global char *restrict to{index}" for index in range(outputs)]
    everything = [(probe, width) for probe in probes for width in probe.widths]
    members, kernels = {}, []
    for number, in_kernel in enumerate([[member] for member in everything] if apart else [everything]):
        cases = []
        for which, (probe, width) in enumerate(in_kernel):
            members[probe, width] = f"builtins{number}", which
            pointers = [f"{kind}{name} = ({kind})({raw});" for kind, name, raw in _pointers(probe, width)]
            cases += [f"case {which}: {{", *(f"  {line}" for line in (*pointers, *_body(probe, width), "break;")), "}"]
        if in_kernel[1:] and any(probe.literals for probe, _ in in_kernel):
            cases.append(f"case {len(in_kernel)}: {_UNLIKE}")
        scratch = 2 * GROUP * any(probe.space == "local" for probe, _ in in_kernel)
        kernels.append(_kernel(f"builtins{number}", parameters, ["switch (which) {", *cases, "}"], scratch))
    return Program((_pragmas(probes), *kernels), probes[0].options, probes[0].route, inputs, outputs, members)


def standalone(probe: Probe, width: int) -> tuple[tuple[Definition, ...], str]:
    """The source and kernel name of a reproducer. Its parameters are the operands that are loaded, then the results."""
    name = f"test_{probe.overload.name}"
    parameters = [kind + pointer for kind, pointer, _ in _pointers(probe, width)]
    return (_pragmas([probe]), _kernel(name, parameters, _body(probe, width), 2 * (probe.space == "local"))), name


def _pragmas(probes: Sequence[Probe]) -> Definition:
    needed = {name for probe in probes for name in needs(probe.overload)}
    return Definition(capabilities.pragmas(sorted(needed & {"cl_khr_fp16", "cl_khr_fp64"})))


def _kernel(name: str, parameters: list[str], lines: list[str], scratch: int) -> Definition:
    lines = [*([_SCRATCH.format(count=scratch)] if scratch else []), "size_t i = get_global_id(0);", *lines]
    head = f"kernel void {name}({', '.join(parameters)})"
    return Definition(head + " {\n" + textwrap.indent("\n".join(lines), "  ") + "\n}\n", head + ";\n", is_kernel=True)


def _pointers(probe: Probe, width: int) -> list[tuple[str, str, str]]:
    """Each buffer's pointer type, name, and place in a fused kernel. Lanes are packed, in 3-vectors too."""
    overload, packed = probe.overload, 1 if width == 3 else width
    pointers = []
    for index, scalar in enumerate(overload.operands):
        if index not in dict(probe.literals):
            lanes = 1 if index in probe.scalars or overload.half_memory == "load" else packed
            pointers.append((f"global const {Vector(scalar, lanes).name} *", INPUTS[index], f"in{index}"))
    for index, result in enumerate(overload.results):
        lanes = 1 if overload.half_memory == "store" else packed
        pointers.append((f"global {Vector(result.scalar, lanes).name} *", OUTPUTS[index], f"to{index} + at"))
    return pointers


def _operand(probe: Probe, width: int, index: int) -> str:
    vector, name = Vector(probe.overload.operands[index], width), INPUTS[index]
    if lanes := dict(probe.literals).get(index):
        texts = [vector.scalar.literal(bits) for bits in (lanes if len(set(lanes)) > 1 else lanes[:1])]
        return texts[0] if width == 1 or index in probe.scalars else f"({vector.name})({', '.join(texts)})"
    if index in probe.scalars and width > 1:
        return f"{name}[{width} * i]"
    return f"({vector.name})({name}[3 * i], {name}[3 * i + 1], {name}[3 * i + 2])" if width == 3 else f"{name}[i]"


def _store(vector: Vector, name: str, value: str) -> list[str]:
    if vector.width != 3:
        return [f"{name}[i] = {value};"]
    lanes = (f"{name}[3 * i{plus}] = {name}_lanes.{lane};" for plus, lane in (("", "x"), (" + 1", "y"), (" + 2", "z")))
    return [f"{vector.name} {name}_lanes = {value};", " ".join(lanes)]


def _body(probe: Probe, width: int) -> list[str]:
    overload = probe.overload
    operands = [_operand(probe, width, index) for index in range(len(overload.operands))]
    vectors = [Vector(result.scalar, width) for result in overload.results]
    if overload.components > 1:
        return _geometric(probe, operands)
    if overload.half_memory:
        return _half_memory(probe, width, operands[0])
    lines, after = [], []
    if "{v}" in overload.call:
        lines.append(f"{vectors[0].name} value = {operands[0]};")
    if len(vectors) == 2:
        second = vectors[1].name
        if probe.space == "local":
            declaration, place = f"local {second} *stored = (local {second} *)scratch + get_local_id(0);", "stored[0]"
        elif probe.space == "global" and width != 3:
            declaration, place = "", "out2[i]"
        else:
            declaration, place = f"{second} stored;", "stored"
        lines.append(declaration)
        operands.append(f"&{place}")
        specified = overload.results[1].read_as.format(place)
        after = [] if specified == "out2[i]" else _store(vectors[1], "out2", specified)
    call = overload.call.format(*operands, n=_suffix(width), v="value") or f"{overload.name}({', '.join(operands)})"
    return [line for line in (*lines, *_store(vectors[0], "out", call), *after) if line]


def _geometric(probe: Probe, operands: list[str]) -> list[str]:
    overload, size = probe.overload, probe.overload.components
    vector = Vector(overload.subject, size).name
    arguments = (f"({vector})({', '.join(operands[start : start + size])})" for start in range(0, len(operands), size))
    call = f"{overload.name}({', '.join(arguments)})"
    if len(overload.results) == 1:
        return [f"out[i] = {call};"]
    return [f"{vector} result = {call};", *(f"{OUTPUTS[lane]}[i] = result.{'xyzw'[lane]};" for lane in range(size))]


def _half_memory(probe: Probe, width: int, value: str) -> list[str]:
    overload, loads = probe.overload, probe.overload.half_memory == "load"
    function = overload.call.format(n=_suffix(width))
    stride = 4 if width == 3 and "a_half" in function else width
    result = Vector(overload.results[0].scalar, width)
    if probe.space in ("", "global") and stride == width:
        return _store(result, "out", f"{function}(i, a)") if loads else [f"{function}({value}, i, out);"]
    # The halves pass through the second element of an array in the other space, copied as bytes.
    space, declaration = "private", "uchar staged[64] __attribute__((aligned(32)));"
    if probe.space == "local":
        space, declaration = "local", "local uchar *staged = (local uchar *)scratch + 128 * get_local_id(0);"
    loop, staged, outside = (
        f"for (int k = 0; k < {2 * width}; k++)",
        f"staged[{2 * stride} + k]",
        f"[{2 * width} * i + k]",
    )
    if loads:
        copy = f"{loop} {staged} = ((global const uchar *)a){outside};"
        return [declaration, copy, *_store(result, "out", f"{function}(1, ({space} const half *)staged)")]
    return [
        declaration,
        f"{function}({value}, 1, ({space} half *)staged);",
        f"{loop} ((global uchar *)out){outside} = {staged};",
    ]


def _suffix(width: int) -> str:
    return str(width) if width > 1 else ""
