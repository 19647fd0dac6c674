"""Runs a Case on the host emulator. Call it in a worker process, since its kernel may crash."""

import numpy as np

from difftest.device.worker.trial import page_aligned
from difftest.device.worker.watchdog import watched
from difftest.errors import HarnessError
from difftest.model.case import Case
from difftest.model.commands import BufferArg, Launch, LocalArg, SamplerArg, ValueArg
from difftest.reference.emulator import source
from difftest.reference.emulator.lanewise import Rules
from difftest.reference.emulator.launch import UNSUPPORTED, Bytes, Emulator, HostLaunch, HostParameter, Policy

LAUNCH_SECONDS = 30


def run_case(case: Case, capabilities: frozenset[str], text: str = "") -> dict[str, Bytes]:
    """The buffers afterwards, with any LLVM IR `text` as its program. Raises `HarnessError` if it cannot run."""
    memory: dict[str, Bytes] = {}
    for one in case.buffers:
        memory[one.name] = memory[one.parent][one.origin :][: one.size] if one.parent else _aligned(one.contents())
    for launch in case.commands:
        if not isinstance(launch, Launch) or any(isinstance(argument, SamplerArg) for argument in launch.args):
            raise HarnessError("the host emulator runs only launches, and takes no sampler argument")
        if text:
            compiled = source.from_ir(text, launch.kernel, Rules(True, capabilities, case.options))
        else:
            program = case.all_programs[launch.program]
            compiled = source.compiled(program, launch.kernel, "kernel.cl", capabilities, "plain")
        parameters, arrays = [], []
        for argument in launch.args:
            if isinstance(argument, BufferArg):
                image = case.buffer(argument.buffer).image if argument.buffer else None
                parameters.append(HostParameter("", "global", 1, image))
                arrays.append(memory.get(argument.buffer or "", np.empty(0, np.uint8)))
            elif isinstance(argument, LocalArg):
                parameters.append(HostParameter("", "local", 1))
                arrays.append(_aligned(bytes(argument.size)))
            elif isinstance(argument, ValueArg):
                parameters.append(HostParameter("", "value", 1))
                arrays.append(_aligned(argument.data))
        host = HostLaunch(parameters, launch.global_size, launch.local_size or (), launch.offset or ())
        emulator = Emulator(compiled._replace(checks_accesses=False))
        with watched("reference", LAUNCH_SECONDS):
            faults = [fault for _ in range(launch.repeat) for fault in emulator.run(host, arrays, Policy()).faults]
        if lacking := [fault.what for fault in faults if fault.kind == UNSUPPORTED]:
            raise HarnessError(f"the host emulator cannot run a kernel that {lacking[0]}")
    return memory


def _aligned(data: bytes) -> Bytes:
    array = page_aligned(len(data))
    array[:] = np.frombuffer(data, np.uint8)
    return array
