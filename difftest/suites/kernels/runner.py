"""The places where an example can run: the host, the device under test, and a second device."""

import math
import signal
import weakref
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from difftest.device.device_worker import DeviceWorker
from difftest.device.process import WorkerDiedError, WorkerProcess
from difftest.device.shared_memory import Arena, SharedArrays
from difftest.errors import HarnessError
from difftest.model.case import GUARD_BYTES, POISON
from difftest.model.device import Device
from difftest.reference.emulator import launch
from difftest.reference.emulator import worker as emulator_worker
from difftest.reference.emulator.runtime import Compiled
from difftest.suites.kernels.emit import Program, launch_case
from difftest.suites.kernels.example import Arrays, Example
from difftest.suites.kernels.generate.space import Space
from difftest.suites.kernels.layout import Bytes

if TYPE_CHECKING:
    from difftest.device.worker.session import Session

NOT_RUN = 255


class HostRun(NamedTuple):
    arrays: Arrays
    faults: list[launch.Fault]
    status: Bytes  # for each independent lane: 0, the number of its fault from 1, or NOT_RUN
    combinations: float


class DeviceRun(NamedTuple):
    arrays: Arrays
    overran: bool  # it wrote past the end of an output


@dataclass
class Memory:
    """What one job on a target leaves for the next."""

    space: Space | None = None
    level: int = 0  # of batch size
    reported: set[str] = field(default_factory=set)


class Station:
    """Serves the thread that `worker` serves."""

    def __init__(self) -> None:
        self.memories: defaultdict[bytes, Memory] = defaultdict(Memory)
        self._arena = Arena()
        self._worker: WorkerProcess | None = None
        self._others: dict[Device, DeviceWorker] = {}

    def on_host(self, compiled: Compiled, example: Example, policy: launch.Policy) -> HostRun:
        status = np.zeros(example.lanes * example.independent, np.uint8)
        ids = np.empty(0, np.uint8) if example.ids is None else example.ids.view(np.uint8)
        shared, (*arrays, status, _) = self._arena.send([*example.arrays, status, ids])
        self._worker = worker = self._worker or WorkerProcess()
        try:
            done = worker.call(emulator_worker.execute, compiled, _host_launch(example), shared, policy)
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
        return HostRun(_kept(example, arrays), done.faults, status.copy(), done.combinations)

    def on_device(self, worker: DeviceWorker, program: Program, example: Example) -> DeviceRun | None:
        """Raises `DriverError`. None means that the work-groups are too large for this kernel."""
        shared, arrays = self._arena.send(example.arrays)
        overran = worker.call(_launch, program, _bare(example), shared)
        return None if overran is None else DeviceRun(_kept(example, arrays), overran)

    def other(self, device: Device) -> DeviceWorker:
        self._others.setdefault(device, DeviceWorker(device)).recycle()
        return self._others[device]

    def close(self) -> None:
        for each in (self._worker, *self._others.values(), self._arena):
            if each is not None:
                each.close()


_stations: "weakref.WeakKeyDictionary[DeviceWorker, Station]" = weakref.WeakKeyDictionary()


def beside(worker: DeviceWorker) -> Station:
    """Lasts as long as the worker, because a worker takes as long to start as a batch to run."""
    if worker not in _stations:
        _stations[worker] = station = Station()
        weakref.finalize(worker, station.close)
    return _stations[worker]


def _host_launch(example: Example) -> launch.HostLaunch:
    parameters = [launch.HostParameter(each.name, each.space, each.layout.size) for each in example.parameters]
    return launch.HostLaunch(parameters, example.global_size, example.local_size or (), example.offset or ())


def _bare(example: Example) -> Example:
    return replace(example, arrays=(), ids=None)


def _kept(example: Example, shared: Arrays) -> Arrays:
    pairs = zip(example.parameters, example.arrays, shared, strict=True)
    return [after.copy() if parameter.is_output else before for parameter, before, after in pairs]


def _launch(session: "Session", program: Program, example: Example, shared: SharedArrays) -> bool | None:
    from difftest.device.worker.executor import execute

    kernel = example.local_size and session.kernel(program.source, program.options, program.kernel)
    if kernel and math.prod(example.local_size or ()) > session.work_group_limit(kernel):
        return None
    arrays = shared.open()
    results, overran = execute(session, launch_case(program, replace(example, arrays=arrays))), False
    for parameter, array in zip(example.parameters, arrays, strict=True):
        if parameter.is_output and len(array):
            array[:] = results[parameter.name][:-GUARD_BYTES]
            overran |= results[parameter.name][-GUARD_BYTES:].tobytes() != POISON * GUARD_BYTES
    return overran
