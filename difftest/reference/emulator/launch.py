"""Describes a launch to the emulator, runs it in this process, and reads its faults. See interface.h."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difftest.model.image import Image
from difftest.reference import build, images
from difftest.reference.emulator import runtime

# The enums dt_kind, dt_fusing and dt_rounding.
UNDEFINED, OPEN, UNSUPPORTED, RACE, GROUP_RACE, DIVERGENCE, UNINITIALIZED, STEP_LIMIT = range(1, 9)
ORDER = 9  # no fault of the kernel: its results depend on the order of atomic operations
RACES = (RACE, GROUP_RACE)
UNFUSED, FUSE_LEFT, FUSE_RIGHT, FUSE_ANY = range(4)
NEAREST, LOWEST, HIGHEST, EITHER_END, ANYWHERE, ENUMERATED = range(6)
WAS_READ, WAS_WRITTEN = 1, 16  # see dt_use
MAX_ARGUMENTS, MAX_GROUP = 128, 8192  # see dt_limit
MAX_CHECKED_LANES = 4096  # a larger batch runs without access checks, for speed

Bytes = NDArray[np.uint8]
_EMPTY = np.empty(0, np.uint8)


class HostParameter(NamedTuple):
    name: str
    space: str  # global, constant, local, or "value" for one that is no pointer
    element_size: int
    image: Image | None = None
    unset: bool = False  # a strict launch must write this global buffer before it reads it
    read_only: bool = False  # it should not be written, so no race is looked for in it
    same_as: int | None = None  # the earlier parameter that has the same buffer


class HostLaunch(NamedTuple):
    parameters: Sequence[HostParameter]
    global_size: Sequence[int]
    local_size: Sequence[int] = ()
    offset: Sequence[int] = ()
    strict: bool = False  # apply the strict rules of memory.c, and stop at the first race
    max_steps: int = 0  # loop iterations and barriers, or 0 for no limit
    seconds: float = 0  # of CPU time, or 0 for no limit
    sub_group_size: int = 0


class Policy(NamedTuple):
    """One of the ways in which a device may run a kernel. Each field is explained in interface.h."""

    fusing: int = UNFUSED
    rounding: int = NEAREST
    trial: int = 0
    nan_bits: int = 0
    order: int = 0
    local_fill: int = 0
    flushed_sizes: int = 0
    finite_only: bool = False
    relaxed: bool = False
    noise: float = 0
    tracked: bool = True
    sample: int = 0
    sample_groups: int = 0
    sample_seconds: float = 0


class Fault(NamedTuple):
    kind: int
    what: str
    place: str = ""  # the same for every input that shows it
    detail: str = ""

    def __str__(self) -> str:
        return self.what + self.place + self.detail


class Execution(NamedTuple):
    """The results in `struct dt_launch`."""

    faults: list[Fault]
    lanes_done: int
    combinations: float
    steps: int
    subnormal_sizes: int
    groups_done: int
    roundings: int
    uses: bytes
    ran: bytes


class Emulator:
    """Compiled code, loaded into this process. Only one thread of a process may use any."""

    def __init__(self, compiled: runtime.Compiled, declarations: str = "") -> None:
        """`declarations` makes further names of the code available in `library`."""
        self.compiled = compiled
        self.ffi: Any
        self.ffi, self.library = build.load(
            compiled.library, runtime.text("interface.h") + images.text("image.h") + declarations
        )

    def run(
        self, launch: HostLaunch, arrays: Sequence[Bytes], policy: Policy, status: Bytes = _EMPTY, ids: Bytes = _EMPTY
    ) -> Execution:
        """Changes `arrays`, one for each parameter, in place.

        With `status`, the launch is a batch of that many independent lanes, and `ids` may give their global ids.
        """
        library, state, checked = self.library, self.library.dt_launch, len(status) <= MAX_CHECKED_LANES
        for name, value in policy._asdict().items():
            setattr(state, name, value)
        state.dimensions, state.argument_count = len(launch.global_size), len(arrays)
        state.global_size = [*launch.global_size, 1, 1][:3]
        state.local_size = [*launch.local_size, 1, 1, 1][:3]
        state.offset = [*launch.offset, 0, 0, 0][:3]
        state.strict, state.max_steps, state.seconds = launch.strict, launch.max_steps, launch.seconds
        state.sub_group_size = launch.sub_group_size
        uses = self.ffi.buffer(state.uses, len(arrays))
        ran = self.ffi.buffer(library.dt_ran, len(self.compiled.places) + 1)
        uses[:], ran[:] = bytes(len(uses)), bytes(len(ran))
        state.lanes, state.status, state.ids = len(status), self._pointer(status), self._pointer(ids)
        state.once, state.barriers = self.compiled.once, self.compiled.barriers and not len(status)
        state.checked = checked and self.compiled.checks_accesses
        library.dt_forget_regions()
        library.dt_add_variables()
        for index, (parameter, array) in enumerate(zip(launch.parameters, arrays, strict=True)):
            address = self._pointer(array) if parameter.same_as is None else state.arguments[parameter.same_as]
            state.arguments[index] = address
            state.unset[index] = bytes([parameter.unset])
            state.read_only[index] = bytes([parameter.read_only])
            state.strides[index] = parameter.element_size if parameter.space in ("global", "constant") else 0
            if checked and len(array) and parameter.space != "value":
                library.dt_add_region(address, len(array), parameter.space == "local", index)
        described = [
            one.image and self.ffi.new("struct image *", images.image_fields(one.image)) for one in launch.parameters
        ]
        state.images = [one or self.ffi.NULL for one in described]
        library.dt_run(library.dt_entry)
        faults = [self._fault(state.faults[index], launch) for index in range(state.fault_count)]
        counts = state.lanes_done, state.combinations, state.steps, state.subnormal_sizes
        return Execution(faults, *counts, state.groups_done, state.roundings, uses[:], ran[1:])

    def _pointer(self, array: Bytes) -> Any:
        return self.ffi.cast("void *", self.ffi.from_buffer(array)) if len(array) else self.ffi.NULL

    def _fault(self, fault: Any, launch: HostLaunch) -> Fault:
        what = self.ffi.string(fault.what).decode()
        known = self.compiled.places
        lines = " and ".join(str(known[at - 1]) for at in (fault.other_place, fault.place) if 0 < at <= len(known))
        if fault.argument >= 0:
            parameter = launch.parameters[fault.argument]
            element = f"[{fault.offset // parameter.element_size}]"
            return Fault(fault.kind, what, f" at {parameter.name}", element + f" ({lines})" * bool(lines))
        if fault.file:
            return Fault(fault.kind, what, f" at {self.ffi.string(fault.file).decode(errors='replace')}:{fault.line}")
        return Fault(fault.kind, what, "", f" ({lines})" * bool(lines))
