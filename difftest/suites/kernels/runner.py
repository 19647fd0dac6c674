"""Runs an example on the host, the device under test, and a second device."""

import signal
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from difftest.device.device_worker import DeviceWorker
from difftest.device.process import WorkerDiedError, WorkerProcess
from difftest.device.shared_memory import Arena
from difftest.errors import HarnessError
from difftest.model.device import Device
from difftest.reference.emulator import launch
from difftest.reference.emulator.runtime import Compiled
from difftest.reference.emulator.worker import execute
from difftest.suites.kernels.emit import KernelProgram
from difftest.suites.kernels.example import Arrays, Example
from difftest.suites.kernels.layout import Bytes
from difftest.suites.kernels.worker import run_example

NOT_RUN = 255


class HostRun(NamedTuple):
    arrays: Arrays
    faults: list[launch.Fault]
    status: Bytes  # for each independent lane: 0, the number of its fault from 1, or NOT_RUN
    combinations: float
    groups_done: int = 0
    roundings: int = 0
    uses: bytes = b""
    ran: bytes = b""


class DeviceRun(NamedTuple):
    arrays: Arrays
    overran: bool  # it wrote past the end of an output


class Runner(AbstractContextManager["Runner"]):
    """Is kept in a `DeviceWorker`'s state, because its processes take as long to start as a batch to run."""

    def __init__(self) -> None:
        self._arena = Arena()
        self._worker: WorkerProcess | None = None
        self._others: dict[Device, DeviceWorker] = {}

    def on_host(self, compiled: Compiled, example: Example, policy: launch.Policy, **rules: Any) -> HostRun:
        """`rules` are further fields of the `HostLaunch`."""
        status = np.zeros(example.lanes * example.independent, np.uint8)
        ids = np.empty(0, np.uint8) if example.ids is None else example.ids.view(np.uint8)
        shared, (*arrays, status, _) = self._arena.send([*example.arrays, status, ids])
        self._worker = worker = self._worker or WorkerProcess(modules=[execute.__module__])
        host = _host_launch(example)._replace(**rules)
        try:
            done = worker.call(execute, compiled, host, shared, policy)
        except WorkerDiedError as death:
            worker.close()
            self._worker = None
            if death.status == -signal.SIGKILL:
                raise HarnessError("a reference was killed from outside, probably for lack of memory") from None
            what = "does not return" if death.timed_out else "ends its process"
            return HostRun(
                _kept(example, example.arrays), [launch.Fault(launch.UNDEFINED, what)], np.ones_like(status), 1
            )
        status[done.lanes_done :] = NOT_RUN
        counts = done.combinations, done.groups_done, done.roundings
        return HostRun(_kept(example, arrays), done.faults, status.copy(), *counts, done.uses, done.ran)

    def on_device(self, worker: DeviceWorker, program: KernelProgram, example: Example) -> DeviceRun:
        shared, arrays = self._arena.send(example.arrays)
        overran = worker.call(run_example, program, _bare(example), shared)
        return DeviceRun(_kept(example, arrays), overran)

    def other(self, device: Device) -> DeviceWorker:
        self._others.setdefault(device, DeviceWorker(device)).recycle()
        return self._others[device]

    def __exit__(self, *_: object) -> None:
        for each in (self._worker, *self._others.values(), self._arena):
            if each is not None:
                each.close()


def _host_launch(example: Example) -> launch.HostLaunch:
    parameters = [
        launch.HostParameter(
            p.name, p.space, p.layout.size, p.image, read_only=p.is_buffer and not p.is_output, same_as=p.same_as
        )
        for p in example.parameters
    ]
    return launch.HostLaunch(parameters, example.global_size, example.local_size or (), example.offset or ())


def _bare(example: Example) -> Example:
    return replace(example, arrays=(), ids=None)


def _kept(example: Example, shared: Arrays) -> Arrays:
    pairs = zip(example.parameters, example.arrays, shared, strict=True)
    return [after.copy() if parameter.is_output else before for parameter, before, after in pairs]
