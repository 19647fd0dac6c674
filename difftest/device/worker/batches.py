"""Moves large arrays through a kernel, with no copy on a CPU and through pinned memory elsewhere."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from difftest.device.worker import cl
from difftest.device.worker.kernel import Kernel
from difftest.device.worker.rows import RowComparison
from difftest.device.worker.session import BUILD_SECONDS, Session
from difftest.device.worker.trial import page_aligned
from difftest.inputs.consecutive import Consecutive
from difftest.model.case import POISON
from difftest.model.types import UINT

IDLE = 0xFFFFFFFF  # as `which`, makes the kernel do nothing
POLL_SECONDS = 1e-4
_COUNT = Path(__file__).with_name("count.cl").read_text()


class Step(NamedTuple):
    """A launch of `kernel(uint which, uint at, inputs..., outputs...)`."""

    kernel: Kernel
    which: int
    at: int
    items: int
    group: int


class Array(NamedTuple):
    host: NDArray[np.uint8]
    buffer: Any


class Slot:
    """The memory for one batch in flight. Only `reserve` and `run` call the driver."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.shares_memory = session.device.type == "cpu"
        self.inputs: list[Array] = []
        self.outputs: list[Array] = []
        # What the only input is to be. A device with its own memory writes that itself, which spares an upload.
        self.counted: Consecutive | None = None
        self.has_first_rows_only = False  # of the last run's outputs, since their other rows were the same
        self._comparisons: list[RowComparison] = []

    def reserve(self, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        with self.session.driver("setup", BUILD_SECONDS):
            for arrays, sizes in ((self.inputs, inputs), (self.outputs, outputs)):
                for index, size in enumerate(sizes):
                    if index == len(arrays) or len(arrays[index].host) < size:
                        arrays[index : index + 1] = [self._allocate(max(size, 1))]

    def run(
        self, steps: Sequence[Step], inputs: Sequence[int], outputs: Sequence[int], seconds: float, rows: int = 1
    ) -> float:
        """Uploads, poisons, launches and downloads this many bytes of each array.

        With `rows`, each output is that many equally long rows that are likely to be the same.
        Returns the lesser of wall and processor time, which neither the machine's load nor our other threads inflate.
        """
        queue = self.session.queue
        buffers = [array.buffer for array in self.inputs[: len(inputs)] + self.outputs[: len(outputs)]]
        for step in steps:
            self._compile(step, buffers)
        counted = None if self.shares_memory else self.counted
        counter = counted and _counter(self.session)
        read = [(array, size) for array, size in zip(self.inputs, inputs, strict=False) if size and not counted]
        written = [(array, size) for array, size in zip(self.outputs, outputs, strict=False) if size]
        poison = None if self.shares_memory else _poison(self.session, 1 << max(outputs).bit_length())
        while rows > 1 and len(self._comparisons) < len(written):
            self._comparisons.append(RowComparison(self.session))
        compared = list(zip(self._comparisons, written, strict=False)) if rows > 1 else []
        began = time.process_time(), time.perf_counter()
        with self.session.driver("run", seconds):
            for array, size in written:
                if poison is None:  # filling is twice as quick as copying
                    array.host[:size] = POISON[0]
                    read.append((array, size))
                else:
                    cl.enqueue_copy(queue, array.buffer, poison, byte_count=size)
            pending = [
                cl.enqueue_copy(queue, array.buffer, array.host[:size], is_blocking=False) for array, size in read
            ]
            if counted and counter:
                counter.launch(queue, [buffers[0], UINT.pack(counted.first)], (counted.count,), None)
            for step in steps:
                _launch(queue, step, buffers)
            pending += [one.enqueue(array.buffer, rows, size // rows) for one, (array, size) in compared]
            self._download([(array, size // rows) for array, size in written], pending)
            self.has_first_rows_only = bool(compared) and all(one.are_equal() for one, _ in compared)
            if compared and not self.has_first_rows_only:
                self._download(written, [])
                for one, (array, size) in compared:
                    one.restore(array.host[:size])
        return min(time.process_time() - began[0], time.perf_counter() - began[1])

    def _download(self, arrays: Sequence[tuple[Array, int]], pending: list[Any]) -> None:
        queue = self.session.queue
        pending += [
            cl.enqueue_copy(queue, array.host[:size], array.buffer, is_blocking=False) for array, size in arrays
        ]
        if self.session.device.type == "gpu":  # whose driver would spin in `finish`, on a core that is needed
            queue.flush()
            while pending[-1].command_execution_status > cl.command_execution_status.COMPLETE:
                time.sleep(POLL_SECONDS)
        queue.finish()
        cl.wait_for_events(pending)

    def _allocate(self, size: int) -> Array:
        context, flags = self.session.context, cl.mem_flags
        if self.shares_memory:
            # A transfer between such a buffer and its own host memory is allowed, and moves nothing.
            host = page_aligned(size)
            return Array(host, cl.Buffer(context, flags.USE_HOST_PTR, hostbuf=host))
        return Array(self.session.pinned(size), cl.Buffer(context, flags.READ_WRITE, size))

    def _compile(self, step: Step, buffers: list[Any]) -> None:
        def idle_launch() -> None:
            step.kernel.declare_values([UINT.size, UINT.size, *(0 for _ in buffers)])
            _launch(self.session.queue, step._replace(which=IDLE, at=0), buffers)

        self.session.compile_by_launching(step.kernel, (step.items, step.group), idle_launch)


@functools.cache
def slot(session: Session, _index: int) -> Slot:
    return Slot(session)


def _launch(queue: Any, step: Step, buffers: list[Any]) -> None:
    step.kernel.launch(queue, [UINT.pack(step.which), UINT.pack(step.at), *buffers], (step.items,), (step.group,))


@functools.cache
def _counter(session: Session) -> Kernel:
    kernel = session.kernel(_COUNT, "", "count")
    kernel.declare_values([0, UINT.size])
    return kernel


@functools.cache
def _poison(session: Session, size: int) -> Any:
    with session.driver("setup", BUILD_SECONDS):
        return cl.Buffer(session.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=POISON * size)
