"""Runs users' kernels and twins. This is in a worker process of its own, since their code may crash it."""

import functools

import numpy as np

from difftest.device.shared_memory import SharedArrays
from difftest.device.worker.watchdog import watched
from difftest.reference.emulator.launch import MAX_CHECKED_LANES, Emulator, Execution, HostLaunch, Policy
from difftest.reference.emulator.runtime import Compiled

# The CPU time that a whole launch may take, and that after which a batch starts no further lane.
LAUNCH_SECONDS = 3.0
BATCH_SECONDS = 0.4

_loaded = functools.lru_cache(64)(Emulator)


def execute(compiled: Compiled, launch: HostLaunch, shared: SharedArrays, policy: Policy) -> Execution:
    """`shared` holds the arguments, and then the `status` and `ids` of `Emulator.run`."""
    emulator = _loaded(compiled)
    *arrays, status, ids = shared.open()
    # Only a guard page checks a twin's accesses, and it touches just one end of a buffer. The order picks which.
    at_start = compiled.checks_accesses or policy.order % 2
    guarded = list(arrays)
    for index, (parameter, array) in enumerate(zip(launch.parameters, arrays, strict=True)):
        if len(status) <= MAX_CHECKED_LANES and len(array) and parameter.space != "value":
            address = emulator.library.dt_guarded(index, len(array), at_start)
            guarded[index] = np.frombuffer(emulator.ffi.buffer(address, len(array)), np.uint8)
            guarded[index][:] = array
    timed = launch._replace(seconds=BATCH_SECONDS if len(status) else launch.seconds or LAUNCH_SECONDS)
    with watched("reference", 10 * max(timed.seconds, LAUNCH_SECONDS)):
        execution = emulator.run(timed, guarded, policy, status, ids)
    for parameter, array, result in zip(launch.parameters, arrays, guarded, strict=True):
        if result is not array and not parameter.read_only:
            array[:] = result
    return execution
