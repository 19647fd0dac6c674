"""Asks a device how it divides a work-group into sub-groups, which the specification leaves to it."""

import math
import re
from pathlib import Path

import numpy as np

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.model.case import Buffer, Case
from difftest.model.commands import BufferArg, Launch
from difftest.model.expectations import Bits
from difftest.model.program import Program
from difftest.suites.kernels.worker import sub_group_size


def size_on(worker: DeviceWorker, program: Program, kernel: str, group: tuple[int, ...]) -> int:
    """The size of this kernel's sub-groups, or 0 if the device does not tell."""
    try:
        return worker.call(sub_group_size, program, kernel, group)
    except DriverError:  # the launch will fail in the same way, and be reported
        return math.prod(group)


def are_in_order(worker: DeviceWorker, options: str, group: tuple[int, ...]) -> bool:
    """Whether each sub-group is a run of linear local ids, as on the host."""
    ids = np.arange(math.prod(group), dtype=np.uint32).tobytes()
    probe = Case(
        Path(__file__).with_suffix(".cl").read_text(),
        (Buffer("out", "uint", len(ids)),),
        (Launch("sub_groups", (BufferArg("out"),), group, group),),
        (Bits("out", ids, len(ids)),),
        " ".join(re.findall(r"-cl-std=\S+", options)),
    )
    return not worker.run(probe).failure
