"""Launches an example inside a worker."""

from dataclasses import replace

from difftest.device.worker.executor import execute
from difftest.device.worker.session import Session
from difftest.model.case import GUARD_BYTES, POISON
from difftest.suites.kernels.emit import Program, launch_case
from difftest.suites.kernels.example import Example
from difftest.suites.kernels.shared_memory import Parcel


def launch(session: Session, program: Program, example: Example, parcel: Parcel) -> bool:
    """Leaves the results in the shared arrays, and says whether the kernel wrote past the end of an output."""
    arrays = parcel.open()
    results, overran = execute(session, launch_case(program, replace(example, arrays=arrays))), False
    for parameter, array in zip(example.parameters, arrays, strict=True):
        if parameter.is_output and len(array):
            array[:] = results[parameter.name][:-GUARD_BYTES]
            overran |= results[parameter.name][-GUARD_BYTES:].tobytes() != POISON * GUARD_BYTES
    return overran
