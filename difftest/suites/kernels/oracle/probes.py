"""Asks a device about what the specification leaves to it: its sub-groups, and the macros that it predefines."""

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
from difftest.reference.emulator import source
from difftest.suites.kernels import worker as calls


class _Disputes(dict[tuple[str, str], str]):
    """The answers of `disputed_macro`, by the probe's source and options."""


def sub_group_size(worker: DeviceWorker, program: Program, kernel: str, group: tuple[int, ...]) -> int:
    """The size of this kernel's sub-groups, or 0 if the device does not tell."""
    try:
        return worker.call(calls.sub_group_size, program, kernel, group)
    except DriverError:  # the launch will fail in the same way, and be reported
        return math.prod(group)


def sub_groups_are_in_order(worker: DeviceWorker, options: str, group: tuple[int, ...]) -> bool:
    """Whether each sub-group is a run of linear local ids, as on the host."""
    ids = np.arange(math.prod(group), dtype=np.uint32).tobytes()
    probe = Case(
        Path(__file__).with_name("sub_groups.cl").read_text(),
        (Buffer("out", "uint", len(ids)),),
        (Launch("sub_groups", (BufferArg("out"),), group, group),),
        (Bits("out", ids, len(ids)),),
        " ".join(re.findall(r"-cl-std=\S+", options)),
    )
    return not worker.run(probe).failure


def disputed_macro(worker: DeviceWorker, program: Program) -> str:
    """A macro that the program tests, and that only one of the device and the host predefines. Otherwise ""."""
    text = "\n".join([*(unit.source for unit in program.units), *(header.text for header in program.route.headers)])
    conditions = " ".join(re.findall(r"(?m)^\s*#\s*(?:el)?if(?:n?def)?\b(.*)", re.sub(r"\\\r?\n|//.*", " ", text)))
    names = sorted(set(re.findall(r"\b[A-Za-z_]\w*", conditions, re.ASCII)) - {"defined"})
    tests = "".join(f"#ifdef {name}\nout[{index}] = 1;\n#endif\n" for index, name in enumerate(names))
    probe, answers = (f"kernel void macros(global uchar *out) {{\n{tests}}}", program.options), worker.state[_Disputes]
    if names and probe not in answers:
        kept = source.preprocessed(*probe, worker.device.capabilities)
        on_host = bytes(f"out[{index}]" in kept for index in range(len(names)))
        out, launch = Buffer("out", "uchar", len(names), b"\0"), Launch("macros", (BufferArg("out"),), (1,))
        failure = worker.run(Case(probe[0], (out,), (launch,), (Bits("out", on_host, len(names)),), probe[1])).failure
        answers[probe] = names[failure.mismatches[0].element] if failure and failure.mismatches else ""
    return answers.get(probe, "")
