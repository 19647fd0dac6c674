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
    memory = {buffer.name: _aligned(buffer.contents()) for buffer in case.buffers}
    for launch in case.commands:
        if not isinstance(launch, Launch) or any(isinstance(argument, SamplerArg) for argument in launch.args):
            raise HarnessError("the host emulator runs only launches, and takes no sampler argument")
        if text:
            compiled = source.from_ir(text, launch.kernel, Rules(True, capabilities, case.options))
        else:
            compiled = source.compiled(case.all_programs[0], launch.kernel, "kernel.cl", capabilities, "plain")
        parameters, arrays = [], []
        for argument in launch.args:
            if isinstance(argument, BufferArg):
                image = case.buffer(argument.buffer).image if argument.buffer else None
                parameters.append(HostParameter("", "global", 1, image))
                arrays.append(memory.get(argument.buffer or "", np.empty(0, np.uint8)))
            elif isinstance(argument, LocalArg | ValueArg):
                is_local = isinstance(argument, LocalArg)
                parameters.append(HostParameter("", "local" if is_local else "value", 1))
                arrays.append(_aligned(bytes(argument.size) if isinstance(argument, LocalArg) else argument.data))
        host = HostLaunch(parameters, launch.global_size, launch.local_size or (), launch.offset or ())
        with watched("reference", LAUNCH_SECONDS):
            done = Emulator(compiled._replace(checks_accesses=False)).run(host, arrays, Policy())
        if lacking := [fault.what for fault in done.faults if fault.kind == UNSUPPORTED]:
            raise HarnessError(f"the host emulator cannot run a kernel that {lacking[0]}")
    return memory


def _aligned(data: bytes) -> Bytes:
    array = page_aligned(len(data))
    array[:] = np.frombuffer(data, np.uint8)
    return array
