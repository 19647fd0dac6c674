"""Launches an example inside a worker."""

from dataclasses import replace

from difftest.device.shared_memory import SharedArrays
from difftest.device.worker.executor import execute
from difftest.device.worker.session import Session
from difftest.model.case import GUARD_BYTES, POISON
from difftest.suites.kernels.emit import Program, launch_case
from difftest.suites.kernels.example import Example


def run_example(session: Session, program: Program, example: Example, shared: SharedArrays) -> bool:
    """Leaves the results in the shared arrays, and says whether the kernel wrote past the end of an output."""
    arrays = shared.open()
    results, overran = execute(session, launch_case(program, replace(example, arrays=arrays))), False
    for parameter, array in zip(example.parameters, arrays, strict=True):
        if parameter.is_output and len(array):
            array[:] = results[parameter.name][: len(array)]
            overran |= parameter.is_guarded and results[parameter.name][-GUARD_BYTES:].tobytes() != POISON * GUARD_BYTES
    return overran
