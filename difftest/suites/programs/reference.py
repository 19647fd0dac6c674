"""Compiles the references of programs, runs them on the host emulator, and turns a run of one into a Case."""

import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from difftest import paths
from difftest.model.case import GUARD_BYTES, POISON, Buffer, Case, guarded_output
from difftest.model.commands import Argument, BufferArg, Launch, LocalArg, ValueArg
from difftest.model.data import repeated
from difftest.model.expectations import Bits, Expectation, Intervals, Span
from difftest.model.types import DOUBLE, FLOAT
from difftest.reference.build import compile_library
from difftest.reference.emulator import launch, runtime
from difftest.suites.programs.emit import host, opencl
from difftest.suites.programs.recipe import Geometry, Sample
from difftest.suites.programs.tree import Node, Resource, resources

MAX_STEPS = 200_000
TOO_LONG = "too many steps"
# A driver may compile inside the launch, and an interpreter takes a thousand times longer than the host.
LAUNCH_SECONDS, STEPS_A_SECOND = 5, 2000
# The emulator's faults, worded like those of `require` in the reference: to follow "a generated program has".
_FAULTS = {
    launch.RACE: "a data race",
    launch.GROUP_RACE: "a data race",
    launch.DIVERGENCE: "a barrier that not all work-items reach together",
    launch.UNINITIALIZED: "a read of uninitialised local memory",
    launch.STEP_LIMIT: TOO_LONG,
    launch.UNSUPPORTED: "a launch that is too large",
}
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
    return launch.Emulator(compiled, "extern void (*program)(void), (*kernels[])(void);")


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
            used: np.frombuffer(repeated(sample.data.get(used.name, POISON), geometry.bytes_of(used)), np.uint8).copy()
            for used in resources(sample.program)
        }
        parameters = [launch.HostParameter(used.name, used.space or "value", used.type.vector.size) for used in memory]
        host_launch = launch.HostLaunch(parameters, *_ranges(geometry), strict=True, max_steps=MAX_STEPS)
        self._emulator.library.program = self._library.kernels[self._positions[sample.program]]
        done = self._emulator.run(host_launch, list(memory.values()), launch.Policy())
        if done.faults:
            raise UndefinedError(_FAULTS.get(done.faults[0].kind, done.faults[0].what))
        requires = {f"{real.name}-denormals" for real in (FLOAT, DOUBLE) if done.subnormal_sizes & real.size}
        return Run({used: array.tobytes() for used, array in memory.items()}, done.steps, requires)


def _ranges(geometry: Geometry) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]:
    """The global size, the local size and the offset."""
    extents = tuple(size * groups for size, groups in zip(geometry.local, geometry.groups, strict=True))
    return extents, geometry.local, (geometry.offset,) * len(extents)


def as_case(sample: Sample, run: Run, source: str = "", kernel: str = opencl.KERNEL) -> Case:
    """With `source` and `kernel`, the program is one of several that were printed together."""
    buffers: list[Buffer] = []
    arguments: list[Argument] = []
    expectations: list[Expectation] = []
    guards: list[Expectation] = []
    for used, final in run.final.items():
        scalar = used.type.scalar
        if used.space == "global":
            buffer, guard = guarded_output(used.name, scalar, len(final) // scalar.size)
            if used.role != "output":
                data = repeated(sample.data.get(used.name, POISON), len(final))
                buffer = Buffer.holding(used.name, scalar, data + POISON * GUARD_BYTES * (used.role != "input"))
            if used.role != "input":
                expectations.append(_expectation(used, final))
                guards.append(guard)
            buffers.append(buffer)
            arguments.append(BufferArg(used.name))
        elif used.role != "tile":
            arguments.append(LocalArg(len(final)) if used.space else ValueArg(scalar.name, final))
    extents, local, offset = _ranges(sample.geometry)
    return Case(
        source or opencl.source([sample]),
        tuple(buffers),
        (Launch(kernel, tuple(arguments), extents, local, offset if any(offset) else None),),
        (*expectations, *guards),
        sample.options,
        requires=tuple(sorted(opencl.requirements(sample.program) | run.requires)),
        timeout=LAUNCH_SECONDS + run.steps // STEPS_A_SECOND,
    )


def _expectation(used: Resource, final: bytes) -> Expectation:
    scalar = used.type.scalar
    if scalar.is_float and np.isnan(np.frombuffer(final, scalar.code)).any():
        return Intervals(used.name, (Span(final, final),), rule=_RULE)
    return Bits(used.name, final, len(final), rule=_RULE)
