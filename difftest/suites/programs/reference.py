"""Compiles the references of programs, runs them on the host emulator, and turns a run of one into a Case."""

import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from difftest import paths
from difftest.model.case import GUARD_BYTES, POISON, Buffer, Case, guarded_output
from difftest.model.commands import Argument, BufferArg, Launch, LocalArg, SamplerArg, ValueArg
from difftest.model.data import repeated
from difftest.model.expectations import Bits, Expectation, Intervals, Span
from difftest.model.image import Format, Image
from difftest.model.types import FLOATS
from difftest.reference.build import compile_library
from difftest.reference.emulator import launch, runtime
from difftest.suites.programs import layout, requirements
from difftest.suites.programs.emit import host, opencl
from difftest.suites.programs.recipe import Geometry, Sample
from difftest.suites.programs.traits import has_large_array
from difftest.suites.programs.tree import IMAGE_SHAPE, PROGRAM_SCOPE, READ_ONLY, Node, Resource, resources

MAX_STEPS, MAX_STEPS_EACH = 200_000, 32  # of a launch, and further for each of its work-items
TOO_LONG = "too many steps"
# A driver may compile inside the launch, and an interpreter takes a thousand times longer than the host.
LAUNCH_SECONDS, STEPS_A_SECOND = 5, 2000
# That compiling takes long with a large array, and grows with the square of the program's length.
LARGE_ARRAY_SECONDS, NODES_IN_A_SECOND = 120, 400
# The emulator's faults, worded like those of `require` in the reference: to follow "a generated program has".
_FAULTS = {
    launch.RACE: "a data race",
    launch.GROUP_RACE: "a data race",
    launch.DIVERGENCE: "a barrier that not all work-items reach together",
    launch.UNINITIALIZED: "a read of uninitialised memory",
    launch.STEP_LIMIT: TOO_LONG,
    launch.UNSUPPORTED: "a launch that is too large",
}
_ALIGNMENT = 128  # that of the largest type
_RULE = "The program has no undefined behaviour and no race, and each of its operations has one right result."


class UndefinedError(Exception):
    """The run does something that OpenCL leaves undefined, or takes too long. The message says what."""


class Run(NamedTuple):
    final: dict[Resource, bytes]  # what each holds at the end
    steps: int
    requires: set[str]  # beyond what the program needs on any input


@functools.cache
def _emulator(flags: tuple[str, ...]) -> launch.Emulator:
    """It is loaded once, so that all references share the work-items' stacks."""
    source = (paths.shipped("ref_c") / "programs/reference.c").read_text()
    library = runtime.library_with(source, ("-frounding-math", "-fsigned-char", *flags))
    compiled = runtime.Compiled(library, barriers=True, checks_accesses=True)
    return launch.Emulator(compiled, "extern void (*program)(void), (*kernels[])(void); extern int has_half;")


def has_half() -> bool:
    """Whether the host's compiler has `_Float16`, as gcc does from version 12 on x86."""
    return bool(_emulator(()).library.has_half)


class References:
    """The references of several programs, from one run of the compiler. Only one thread of a process may use any."""

    def __init__(self, programs: Sequence[Node], folder: Path, flags: tuple[str, ...] = ()) -> None:
        self._positions = {program: at for at, program in enumerate(dict.fromkeys(programs))}
        self._emulator = _emulator(flags)
        flags = ("-w", "-pipe", "-fsigned-char", *flags, str(self._emulator.compiled.library))
        with tempfile.TemporaryDirectory(dir=folder) as building:
            library = Path(building, "references.so")
            compile_library(host.source(list(self._positions)), library, flags)
            self._library = self._emulator.ffi.dlopen(str(library))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._emulator.ffi.dlclose(self._library)

    def run(self, sample: Sample) -> Run:
        geometry = sample.geometry
        memory = {
            used: _aligned(repeated(sample.data.get(used.name, POISON), geometry.bytes_of(used)))
            for used in resources(sample.program)
        }
        parameters = [
            launch.HostParameter(
                used.name, used.space or "value", layout.size_of(used.type), unset=used.role == "static"
            )
            for used in memory
        ]
        max_steps = MAX_STEPS + MAX_STEPS_EACH * geometry.total
        host_launch = launch.HostLaunch(parameters, *_ranges(geometry), strict=True, max_steps=max_steps)
        self._emulator.library.program = self._library.kernels[self._positions[sample.program]]
        done = self._emulator.run(host_launch, list(memory.values()), launch.Policy())
        if done.faults:
            raise UndefinedError(_FAULTS.get(done.faults[0].kind, done.faults[0].what))
        requires = {f"{real.name}-denormals" for real in FLOATS if done.subnormal_sizes & real.size}
        return Run({used: array.tobytes() for used, array in memory.items()}, done.steps, requires)


def _aligned(data: bytes) -> launch.Bytes:
    room = np.empty(len(data) + _ALIGNMENT, np.uint8)
    array = room[-room.ctypes.data % _ALIGNMENT :][: len(data)]
    array[:] = np.frombuffer(data, np.uint8)
    return array


def _ranges(geometry: Geometry) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]:
    """The global size, the local size and the offset."""
    extents = tuple(
        size * groups - geometry.short for size, groups in zip(geometry.local, geometry.groups, strict=True)
    )
    return extents, geometry.local, (geometry.offset,) * len(extents)


def as_case(sample: Sample, run: Run, source: str = "", kernel: str = "") -> Case:
    """With `source` and `kernel`, the program is one of several that were printed together."""
    buffers: list[Buffer] = []
    arguments: list[Argument] = []
    expectations: list[Expectation] = []
    guards: list[Expectation] = []
    for used, final in run.final.items():
        scalar = layout.scalar_of(used.type)
        if used.role in ("tile", *PROGRAM_SCOPE):
            continue
        if used.space in ("", "local"):
            arguments.append(LocalArg(len(final)) if used.space else ValueArg(scalar.name, final))
            continue
        arguments.append(BufferArg(used.name))
        if used.role == "image":
            format_ = Format("RGBA", "SIGNED_INT32" if scalar.is_signed else "UNSIGNED_INT32")
            image = Image("2d", format_, (*IMAGE_SHAPE, 1))
            buffers.append(Buffer(used.name, scalar.name, len(final), final, "read_only", image=image))
            arguments.append(SamplerArg(addressing="clamp_to_edge"))
        elif used.role in READ_ONLY:
            buffers.append(Buffer.holding(used.name, scalar, final))
        else:
            buffer, guard = guarded_output(used.name, scalar, len(final) // scalar.size)
            if used.role != "output":
                data = repeated(sample.data.get(used.name, POISON), len(final))
                buffer = Buffer.holding(used.name, scalar, data + POISON * GUARD_BYTES)
            buffers.append(buffer)
            expectations.append(_expectation(used, final))
            guards.append(guard)
    extents, local, offset = _ranges(sample.geometry)
    return Case(
        source or opencl.source([sample]),
        tuple(buffers),
        (
            Launch(
                kernel or opencl.kernel_name(sample), tuple(arguments), extents, local, offset if any(offset) else None
            ),
        ),
        (*expectations, *guards),
        sample.options,
        requires=tuple(sorted(requirements.of_sample(sample) | run.requires)),
        timeout=LAUNCH_SECONDS + run.steps // STEPS_A_SECOND + _compiling_seconds(sample.program),
    )


def _expectation(used: Resource, final: bytes) -> Expectation:
    """Padding may hold anything. Beside padding or other types, a NaN is checked only for its exponent."""
    size, columns = layout.size_of(used.type), layout.columns(used.type)
    elements = np.frombuffer(final, np.uint8).reshape(-1, size)
    mask = np.zeros_like(elements)
    for scalar, offsets in columns.items():
        values = np.ascontiguousarray(elements[:, offsets]).view(scalar.code)
        bits = np.full(values.shape, scalar.all_ones, scalar.unsigned.code)
        if scalar.is_float and (is_nan := np.isnan(values)).any():
            if len(offsets) == size:
                return Intervals(used.name, (Span(final, final),), rule=_RULE)
            bits[is_nan] = scalar.infinity
        mask[:, offsets] = bits.view(np.uint8)
    pattern = mask[0] if (mask == mask[0]).all() else mask
    return Bits(used.name, final, len(final), mask=b"\xff" if mask.min() == 0xFF else pattern.tobytes(), rule=_RULE)


def _compiling_seconds(program: Node) -> int:
    return sum(1 for _ in program.walk()) ** 2 // NODES_IN_A_SECOND**2 + LARGE_ARRAY_SECONDS * has_large_array(program)
