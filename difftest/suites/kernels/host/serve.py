"""Runs compiled kernels and twins. This is inside a worker of its own, which users' code may crash."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from difftest.device.worker.watchdog import watched
from difftest.reference import build
from difftest.suites.kernels.example import Example
from difftest.suites.kernels.host import runtime
from difftest.suites.kernels.shared_memory import Parcel

UNDEFINED, OPEN, UNSUPPORTED, RACE, GROUP_RACE = range(1, 6)
UNFUSED, FUSE_LEFT, FUSE_RIGHT, FUSE_ANY = range(4)
NEAREST, LOWEST, HIGHEST, EITHER_END, ANYWHERE, BY_TICKET = range(6)
LAUNCH_SECONDS = 3.0
BATCH_SECONDS = 0.4
MAX_CAREFUL_LANES = 4096


class Policy(NamedTuple):
    """One of the ways in which a device may run a kernel. See interface.h."""

    fusing: int = UNFUSED
    rounding: int = NEAREST
    ticket: int = 0
    nan_bits: int = 0
    order: int = 0
    local_fill: int = 0
    flushed_sizes: int = 0
    finite_only: bool = False
    relaxed: bool = False


class Fault(NamedTuple):
    kind: int
    what: str
    place: str = ""  # the same for every input that shows it
    detail: str = ""


@functools.lru_cache(64)
def _loaded(library: Path) -> tuple[Any, Any]:
    return build.load(library, runtime.text("interface.h"))


def execute(
    compiled: runtime.Compiled, example: Example, parcel: Parcel, policy: Policy
) -> tuple[list[Fault], int, float]:
    """The parcel holds the arguments, each lane's status and its id. Gives the faults, lanes done and combinations."""
    ffi, library = _loaded(compiled.library)
    *arrays, status, ids = parcel.open()
    launch = library.dt_launch
    for name, value in policy._asdict().items():
        setattr(launch, name, value)
    launch.dimensions, launch.argument_count = len(example.global_size), len(arrays)
    launch.global_size, launch.local_size = (
        [*(sizes or ()), 1, 1, 1][:3] for sizes in (example.global_size, example.local_size)
    )
    launch.offset = [*(example.offset or ()), 0, 0, 0][:3]
    launch.lanes, launch.status = len(status), ffi.cast("unsigned char *", status.ctypes.data)
    launch.ids = ffi.cast("size_t *", ids.ctypes.data if len(ids) else 0)
    launch.once, launch.barriers = compiled.once, compiled.barriers and not example.independent
    launch.seconds = BATCH_SECONDS if example.independent else LAUNCH_SECONDS
    careful = len(status) <= MAX_CAREFUL_LANES
    launch.checked = careful and compiled.checks_accesses
    library.dt_forget_regions()
    library.dt_add_variables()
    copies = []
    for index, (parameter, array) in enumerate(zip(example.parameters, arrays, strict=True)):
        address = ffi.cast("char *", array.ctypes.data if len(array) else 0)
        if careful and len(array) and parameter.space != "value":
            # Only its two ends guard a twin's buffer, and they take turns.
            address = library.dt_guarded(index, len(array), compiled.checks_accesses or policy.order % 2)
            copies.append((array, np.frombuffer(ffi.buffer(address, len(array)), np.uint8)))
            copies[-1][1][:] = array
            library.dt_add_region(address, len(array), parameter.space == "local", index)
        launch.arguments[index], launch.strides[index] = address, parameter.layout.size * parameter.is_buffer
    with watched("reference", 10 * LAUNCH_SECONDS):
        library.dt_run(library.dt_entry)
    for array, guarded in copies:
        array[:] = guarded
    faults = [_fault(ffi, launch.faults[index], example) for index in range(launch.fault_count)]
    return faults, launch.lanes_done, launch.combinations


def _fault(ffi: Any, fault: Any, example: Example) -> Fault:
    what = ffi.string(fault.what).decode()
    if fault.argument >= 0:
        parameter = example.parameters[fault.argument]
        return Fault(fault.kind, what, f" at {parameter.name}", f"[{fault.offset // parameter.layout.size}]")
    file = ffi.string(fault.file).decode(errors="replace") if fault.file else ""
    return Fault(fault.kind, what, f" at {file}:{fault.line}" if file else "")
