"""Draws and runs Sequences inside a worker, until one fails."""

import contextlib
import functools
import math
import time
from typing import NamedTuple

from difftest.device.worker import cl, info
from difftest.device.worker.calls import run_calls
from difftest.device.worker.query import QUERY_SECONDS
from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import leave_checkpoint
from difftest.model.finding import Failure
from difftest.reference import calls
from difftest.reference.judge import judge
from difftest.spec.api.constants import CONSTANTS
from difftest.spec.api.queries import QUERIES
from difftest.suites.api.actions import command_buffers, contexts, device, kernels
from difftest.suites.api.emit import case_of
from difftest.suites.api.generate import sequences
from difftest.suites.api.model import source
from difftest.suites.api.recipe import Facts, Sequence
from difftest.suites.api.targets import LIMITS

MOST_EMPTY = 50  # Sequences with no call, after which the actions that are left are taken to need others
_SUB_GROUP_SIZES_INTEL, _COMMAND_BUFFER_CAPABILITIES, _REMAP_QUEUES = 0x4108, 0x0908, 2


class Attempt(NamedTuple):
    """It is also the checkpoint."""

    sequence: Sequence
    call: int = 0  # that failed, or is under way
    failure: Failure | None = None
    checked: int = 0


def attempt(session: Session, sequence: Sequence) -> Attempt:
    case = case_of(sequence)
    if not case.calls:
        return Attempt(sequence)
    leave_checkpoint(Attempt(sequence))
    # With threads no one call is under way, and a checkpoint for each would keep them apart.
    results = run_calls(
        session, case, lambda at: None if case.calls[at].thread else leave_checkpoint(Attempt(sequence, at))
    )
    failure, checked = judge(case, results)
    return Attempt(sequence, calls.judge(case, results).call if failure else 0, failure, checked)


def run_sequences(
    session: Session, target: str, seed: int, seconds: float, without: frozenset[str], least: int = 1
) -> Attempt | None:
    """Runs `least` or more. Gives the last, with the results checked in all, or None if nothing is left to try."""
    deadline, checked = math.inf, 0
    for count, sequence in enumerate(sequences(target, facts(session, target == LIMITS), seed, without), 1):
        last = attempt(session, sequence)
        checked += last.checked
        deadline = min(deadline, time.monotonic() + seconds)  # the first has the compiling to do
        if last.failure or (checked and count >= least and time.monotonic() > deadline):
            return last._replace(checked=checked)
        if not checked and count > MOST_EMPTY:
            break
    return None


@functools.cache
def facts(session: Session, with_kernel: bool) -> Facts:
    """A query that the driver refuses is left for the tests to find."""
    handle, has, numbers = session.handle, session.device.capabilities, {}
    with session.driver("setup", QUERY_SECONDS):
        for name, query in QUERIES.items():
            owner = {"clGetDeviceInfo": handle, "clGetPlatformInfo": handle.platform}.get(query.function)
            if owner and query.type in ("uint", "ulong", "size") and f"opencl-{query.since}" in has:
                with contextlib.suppress(cl.Error):
                    numbers[name] = info.number(query.function, [owner], query.value) % (1 << 63)
        if "sub-devices" in has:
            numbers[contexts.EQUALLY] = int(CONSTANTS[contexts.EQUALLY] in handle.partition_properties)
        if "cl_khr_command_buffer" in has:
            major, minor, patch = info.extension_version(handle, "cl_khr_command_buffer") or (0, 0, 0)
            numbers[command_buffers.VERSION] = major << 22 | minor << 12 | patch
        with contextlib.suppress(cl.Error):
            if "cl_intel_required_subgroup_size" in has:
                sizes = memoryview(info.answer("clGetDeviceInfo", [handle], _SUB_GROUP_SIZES_INTEL)).cast("Q")
                numbers[kernels.SUB_GROUP_SIZE] = min((one for one in sizes if 4 < one <= 16), default=0)
            if "cl_khr_command_buffer_multi_device" in has:
                flags = info.number("clGetPlatformInfo", [handle.platform], _COMMAND_BUFFER_CAPABILITIES)
                numbers[command_buffers.REMAPS] = flags & _REMAP_QUEUES
    numbers |= {device.ITEM_LIMIT.format(axis): most for axis, most in enumerate(session.device.max_work_item_sizes)}
    if with_kernel:
        numbers[device.GROUP_LIMIT] = session.kernel(source("place"), "", "place").group_limit
    return Facts(has, tuple(numbers.items()))
