"""Where units of work run. A node is one device on one machine, and each of its slots runs a unit at a time."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Protocol

from difftest.campaign import units
from difftest.campaign.settings import Settings
from difftest.cores import usable_cores
from difftest.device.device_worker import DeviceWorker
from difftest.errors import DifftestError
from difftest.model.device import Device
from difftest.model.work import Problem

# Compiling and drawing inputs keep only one core of a slot busy, but each slot has a context to start and to hold.
MAX_GPU_SLOTS, MAX_EXHAUSTIVE_GPU_SLOTS, GPU_BYTES_PER_SLOT = 16, 4, 1 << 30


class NodeLostError(DifftestError):
    """The machine has gone, and the unit's result with it."""


class Slot(Protocol):
    def perform(self, unit: units.Unit) -> object: ...

    def close(self) -> None:
        """Called from another thread than `perform`, which then raises `CancelledError`."""


@dataclass(eq=False)
class Node:
    device: Device
    slots: Sequence[Slot]
    threads: int  # host cores for each slot
    machine: str = ""  # empty for this one
    running: dict[Slot, units.Unit] = field(default_factory=dict)
    in_doubt: bool = False  # something has failed since its last self-test
    self_test: str = ""  # its outcome when the node joined

    @property
    def name(self) -> str:
        return self.device.label + (f" at {self.machine}" if self.machine else "")

    def close(self) -> None:
        with ThreadPoolExecutor() as pool:  # a process that holds a GPU takes a while to go
            list(pool.map(lambda slot: slot.close(), self.slots))


class Pool(Protocol):
    @property
    def may_grow(self) -> bool: ...

    @property
    def unmatched(self) -> Sequence[str]:
        """The texts of -d that have named no device so far."""

    def arrivals(self) -> list[Node | Problem]:
        """The nodes that have appeared since the last call, and messages about those that cannot be used."""

    def close(self) -> None: ...


class LocalSlot:
    def __init__(self, device: Device) -> None:
        self._worker = DeviceWorker(device)
        self._worker.warm_up()

    def perform(self, unit: units.Unit) -> object:
        return units.perform(unit, self._worker)

    def close(self) -> None:
        self._worker.close()


class LocalPool:
    may_grow = False
    unmatched = ()

    def __init__(self, devices: Sequence[Device], settings: Settings) -> None:
        counts, threads = share_cores(devices, usable_cores(), settings)
        self._waiting: list[Node | Problem] = [
            Node(device, [LocalSlot(device) for _ in range(count)], threads)
            for device, count in zip(devices, counts, strict=True)
        ]

    def arrivals(self) -> list[Node | Problem]:
        waiting, self._waiting = self._waiting, []
        return waiting

    def close(self) -> None:
        for node in self.arrivals():
            if isinstance(node, Node):
                node.close()


def share_cores(devices: Sequence[Device], cores: int, settings: Settings) -> tuple[list[int], int]:
    """How many slots each device gets, and how many cores each slot."""
    each = max(1, cores // len(devices))
    on_gpu = min(each, MAX_EXHAUSTIVE_GPU_SLOTS if settings.exhaustive else MAX_GPU_SLOTS)
    counts = [
        settings.jobs
        or (min(on_gpu, 1 + device.global_mem_size // GPU_BYTES_PER_SLOT) if device.type == "gpu" else each)
        for device in devices
    ]
    return counts, max(1, cores // sum(counts))
