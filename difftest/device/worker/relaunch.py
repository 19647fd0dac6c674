"""Launches a Case's kernel again and again, on buffers that stay on the device."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from difftest.device.worker.session import Session
from difftest.errors import HarnessError
from difftest.model.case import Case
from difftest.model.commands import BufferArg, Launch, LocalArg


class Replay:
    """For a Case of plain device buffers. Those named in `results` come back through pinned memory."""

    def __init__(self, session: Session, case: Case, results: Iterable[str]) -> None:
        self._session, self._case = session, case
        context, flags = session.context, cl.mem_flags
        for launch in (command for command in case.commands if isinstance(command, Launch)):
            kernel = session.kernel(case.source, case.options, launch.kernel)
            if launch.local_size and np.prod(launch.local_size) > session.work_group_limit(kernel):
                raise HarnessError(f"the device cannot run {launch.kernel} in groups of {launch.local_size}")
        with session.driver("run", case.timeout):
            self._live = {each.name: cl.Buffer(context, flags.READ_WRITE, each.size) for each in case.buffers}
            self._initial = {
                each.name: cl.Buffer(context, flags.READ_ONLY | flags.COPY_HOST_PTR, hostbuf=each.contents())
                for each in case.buffers
            }
            self._results = {name: self._pinned(case.buffer(name).size) for name in results}

    def run(self, launch: Launch) -> dict[str, NDArray[np.uint8]]:
        """Resets the buffers and launches. The next call overwrites the results."""
        queue, kernel = self._session.queue, self._session.kernel(self._case.source, self._case.options, launch.kernel)
        with self._session.driver("run", self._case.timeout):
            for name, buffer in self._live.items():
                cl.enqueue_copy(queue, buffer, self._initial[name])
            for index, argument in enumerate(launch.args):
                if isinstance(argument, BufferArg):
                    kernel.set_arg(index, self._live.get(argument.buffer or ""))
                elif isinstance(argument, LocalArg):
                    kernel.set_arg(index, cl.LocalMemory(argument.size))
                else:
                    kernel.set_arg(index, argument.data)
            cl.enqueue_nd_range_kernel(queue, kernel, launch.global_size, launch.local_size, launch.offset)
            for name, host in self._results.items():
                cl.enqueue_copy(queue, host, self._live[name])
        return self._results

    def _pinned(self, size: int) -> Any:
        buffer = cl.Buffer(self._session.context, cl.mem_flags.ALLOC_HOST_PTR, size)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        return cl.enqueue_map_buffer(self._session.queue, buffer, access, 0, (size,), np.uint8)[0]
