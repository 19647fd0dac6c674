"""What the suite does inside a worker."""

import contextlib
from dataclasses import replace

from difftest.device.shared_memory import SharedArrays
from difftest.device.worker import cl
from difftest.device.worker.executor import execute
from difftest.device.worker.session import Session
from difftest.model.case import GUARD_BYTES, POISON, Case
from difftest.model.program import Program
from difftest.suites.kernels.emit import KernelProgram, launch_case
from difftest.suites.kernels.example import Example
from difftest.suites.kernels.layout import Bytes


def run_example(session: Session, program: KernelProgram, example: Example, shared: SharedArrays) -> bool:
    """Leaves the results in the shared arrays, and says whether the kernel wrote past the end of an output."""
    arrays = shared.open()
    results, overran = execute(session, launch_case(program, replace(example, arrays=arrays))), False
    for parameter, array in zip(example.parameters, arrays, strict=True):
        if parameter.is_output and len(array):
            array[:] = results[parameter.name][: len(array)]
            overran |= parameter.is_guarded and results[parameter.name][-GUARD_BYTES:].tobytes() != POISON * GUARD_BYTES
    return overran


def outputs_of(session: Session, case: Case, names: list[str]) -> dict[str, Bytes]:
    results = execute(session, case)
    return {name: results[name] for name in names}


def sub_group_size(session: Session, program: Program, name: str, group: tuple[int, ...]) -> int:
    """That of the kernel's largest sub-group in work-groups of this size, or 0 if the device does not tell."""
    built = session.built(program)
    with session.driver("build", session.build_seconds), contextlib.suppress(cl.Error, AttributeError):
        query = cl.kernel_sub_group_info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE
        return int(cl.Kernel(built, name).get_sub_group_info(session.handle, query, group))
    return 0
