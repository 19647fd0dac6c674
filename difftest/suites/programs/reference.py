"""Compiles the references of programs, and turns a run of one into a Case."""

import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import cffi
import numpy as np

from difftest import paths
from difftest.model.case import GUARD_BYTES, POISON, Buffer, Case, guarded_output
from difftest.model.commands import Argument, BufferArg, Launch, LocalArg, ValueArg
from difftest.model.data import repeated
from difftest.model.expectations import Bits, Expectation, Intervals, Span
from difftest.reference.build import cached_library, compile_library
from difftest.suites.programs.emit import host, opencl
from difftest.suites.programs.recipe import Sample
from difftest.suites.programs.tree import Node, Resource, resources

MAX_STEPS = 200_000
TOO_LONG = "too many steps"
# A driver may compile inside the launch, and an interpreter takes a thousand times longer than the host.
LAUNCH_SECONDS, STEPS_A_SECOND = 5, 2000
_SPACES = {"": 0, "local": 1, "global": 2}
_RULE = "The program has no undefined behaviour and no race, and each of its operations has one right result."


class UndefinedError(Exception):
    """The run does something that OpenCL leaves undefined, or takes too long. The message says what."""


class Run(NamedTuple):
    final: dict[Resource, bytes]
    steps: int
    requires: set[str]  # beyond what the program needs on any input


@functools.cache
def _ffi() -> cffi.FFI:
    ffi = cffi.FFI()
    ffi.cdef((paths.shipped("ref_c") / "programs/launch.h").read_text() + "extern void (*kernels[])(void);")
    return ffi


@functools.cache
def _launcher(flags: tuple[str, ...]) -> tuple[Path, Any]:
    """It stays loaded, and keeps the work-items' stacks, while references come and go."""
    path = cached_library(
        (paths.shipped("ref_c") / "programs/launch.c").read_text(), ("-O2", "-frounding-math", *flags)
    )
    return path, _ffi().dlopen(str(path))


class References:
    """The references of several programs, from one run of the compiler. Only one thread of a process may use any."""

    def __init__(self, programs: Sequence[Node], folder: Path, flags: tuple[str, ...] = ()) -> None:
        self._positions = {program: at for at, program in enumerate(dict.fromkeys(programs))}
        launcher, self._launcher = _launcher(("-fsigned-char", *flags))
        with tempfile.TemporaryDirectory(dir=folder) as building:
            library = Path(building, "references.so")
            compile_library(
                host.source(list(self._positions)), library, ("-w", "-pipe", "-fsigned-char", *flags, str(launcher))
            )
            self._library: Any = _ffi().dlopen(str(library))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _ffi().dlclose(self._library)

    def run(self, sample: Sample) -> Run:
        ffi, geometry = _ffi(), sample.geometry
        memory = {used: ffi.new("char[]", geometry.bytes_of(used)) for used in resources(sample.program)}
        for used, block in memory.items():
            ffi.buffer(block)[:] = repeated(sample.data.get(used.name, POISON), len(block))
        regions = ffi.new(
            "struct region[]", [(block, len(block), _SPACES[used.space]) for used, block in memory.items()]
        )
        local, groups = ([*extents, 1, 1][:3] for extents in (geometry.local, geometry.groups))
        offset = [geometry.offset * (axis < len(geometry.local)) for axis in range(3)]
        kernel = self._library.kernels[self._positions[sample.program]]
        outcome = self._launcher.launch(kernel, local, groups, offset, regions, len(memory), MAX_STEPS)
        if outcome.undefined:
            raise UndefinedError(str(ffi.string(outcome.undefined), "ascii"))  # type: ignore[arg-type]
        requires = {f"{kind}-denormals" for kind in ("float", "double") if getattr(outcome, f"{kind}_denormals")}
        return Run({used: bytes(ffi.buffer(block)) for used, block in memory.items()}, outcome.steps, requires)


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
    geometry = sample.geometry
    extents = tuple(size * groups for size, groups in zip(geometry.local, geometry.groups, strict=True))
    offset = (geometry.offset,) * len(extents) if geometry.offset else None
    return Case(
        source or opencl.source([sample]),
        tuple(buffers),
        (Launch(kernel, tuple(arguments), extents, geometry.local, offset),),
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
