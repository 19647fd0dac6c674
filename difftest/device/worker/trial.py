"""One trial of a Case: its buffers, and the OpenCL calls behind each command.

A wait that the Case does not ask for would hide ordering bugs. pyopencl has two: its host transfers block by default,
and a transfer's event waits when it is dropped. It also releases OpenCL objects when they are dropped, which is
undefined while a user event is pending, so everything but the events of launches lives until the trial ends.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest.device.worker import cl, images
from difftest.device.worker.kernel import Kernel
from difftest.device.worker.session import Session
from difftest.model import commands
from difftest.model.case import POISON, Buffer, Case

_PAGE = 4096


def page_aligned(size: int) -> NDArray[np.uint8]:
    """Host memory that is aligned for every vector type, as a host pointer must be."""
    block = np.empty(size + _PAGE, np.uint8)
    start = -block.ctypes.data % _PAGE
    return block[start : start + size]


class Trial:
    """Make it and run it within `Session.driver`."""

    def __init__(self, session: Session, case: Case, kernels: dict[tuple[int, str], Kernel]) -> None:
        self.context, self.kernels, self.case = session.context, kernels, case
        self.queues = [
            cl.CommandQueue(self.context, properties=int(queue.out_of_order))
            if index or queue.out_of_order
            else session.queue
            for index, queue in enumerate(case.queues)
        ]
        self._hosts: list[NDArray[np.uint8]] = []  # which must outlive their images
        self.memory: dict[str, Any] = {}
        for buffer in case.buffers:
            self.memory[buffer.name] = self._allocate(buffer)
        self.events: list[Any] = []
        self._alive: list[Any] = []
        self._arguments: dict[tuple[commands.Argument, ...], list[Any]] = {}
        self._pending: dict[int, Any] = {}  # user events, by command index

    def run(self) -> dict[str, NDArray[np.uint8]]:
        try:
            for command in self.case.commands:
                self.events.append(self.issue(command))
        finally:
            # After an error, the event of a transfer that is still held back would wait forever.
            for index in list(self._pending):
                self._release(index)
        for queue in self.queues if self.queues[1:] else ():  # one may wait for another's event
            queue.flush()
        for queue in self.queues:
            queue.finish()
        results = {buffer.name: self._read_back(buffer) for buffer in self.case.buffers}
        self.events.clear()
        self._alive.clear()
        self._arguments.clear()
        while self.memory:
            self.memory.popitem()  # sub-buffers first, as a parent takes its host memory with it
        return results

    def _allocate(self, buffer: Buffer) -> Any:
        access = getattr(cl.mem_flags, buffer.access.upper())
        if buffer.parent and buffer.image:
            return images.create(self.context, buffer.image, access, None, self.memory[buffer.parent])
        if buffer.parent:
            return self.memory[buffer.parent].get_sub_region(buffer.origin, buffer.size, access)
        if buffer.memory.startswith("svm"):
            flags = access | cl.svm_mem_flags.SVM_FINE_GRAIN_BUFFER
            flags |= cl.svm_mem_flags.SVM_ATOMICS if buffer.memory == "svm_atomics" else 0
            host = cl.svm_empty(self.context, flags, buffer.size, np.uint8, alignment=128)
        else:
            host = page_aligned(buffer.size)
        host[:] = np.frombuffer(buffer.contents(), np.uint8)
        if buffer.on_host:
            return host
        placement = cl.mem_flags.USE_HOST_PTR if buffer.memory == "use_host_ptr" else cl.mem_flags.COPY_HOST_PTR
        placement |= cl.mem_flags.ALLOC_HOST_PTR if buffer.memory == "alloc_host_ptr" else 0
        if buffer.image:
            self._hosts.append(host)
            return images.create(self.context, buffer.image, access | placement, host)
        return cl.Buffer(self.context, access | placement, hostbuf=host)

    def _read_back(self, buffer: Buffer) -> NDArray[np.uint8]:
        memory = self.memory[buffer.name]
        if isinstance(memory, np.ndarray):
            return np.array(memory)
        result = np.full(buffer.size, POISON[0], np.uint8)  # fresh memory may hold the last trial's right answer
        if buffer.image:
            images.read(self.queues[0], memory, buffer.image, result)
        else:
            cl.enqueue_copy(self.queues[0], result, memory)
        return result

    def issue(self, command: commands.Command) -> Any:
        queue, wait = self.queues[command.queue], [self.events[at] for at in command.wait] if command.wait else None
        if isinstance(command, commands.Launch):
            arguments = self._arguments.get(command.args) or self._prepare(command.args)
            return self.kernels[command.callee].launch(
                queue, arguments, command.global_size, command.local_size, command.offset, wait, command.repeat
            )
        for _ in range(command.repeat):
            self._alive.append(self._enqueue(command, queue, wait))
        return self._alive[-1]

    def _prepare(self, args: tuple[commands.Argument, ...]) -> list[Any]:
        """The arguments as pyopencl takes them. They are kept, so that chains enqueue quickly."""
        return self._arguments.setdefault(args, [self._argument(argument) for argument in args])

    def _argument(self, argument: commands.Argument) -> Any:
        if isinstance(argument, commands.ValueArg):
            return argument.data
        if isinstance(argument, commands.LocalArg):
            return cl.LocalMemory(argument.size)
        if isinstance(argument, commands.SamplerArg):
            return images.sampler(self.context, argument)
        memory = self.memory[argument.buffer] if argument.buffer else None
        return cl.SVM(memory) if isinstance(memory, np.ndarray) else memory

    def _release(self, index: int) -> None:
        self._pending.pop(index, self.events[index]).set_status(cl.command_execution_status.COMPLETE)

    def _enqueue(self, command: commands.Command, queue: Any, wait: list[Any] | None) -> Any:
        match command:
            case commands.Copy():
                return self._copy(command, queue, wait)
            case commands.CopyRect():
                return self._copy_rect(command, queue, wait)
            case commands.Map():
                return self._map(command, queue, wait)
            case commands.Fill():
                pattern = np.frombuffer(command.pattern, np.uint8)
                memory = self.memory[command.buffer]
                return cl.enqueue_fill_buffer(queue, memory, pattern, command.offset, command.size, wait)
            case commands.FillImage():
                return images.fill(queue, wait, command, self.memory[command.image])
            case commands.CopyImage() | commands.MapImage():
                return self._move_texels(command, queue, wait)
            case commands.Marker():
                return cl.enqueue_marker(queue, wait)
            case commands.Barrier():
                return cl.enqueue_barrier(queue, wait)
            case commands.UserEvent():
                event = self._pending[len(self.events)] = cl.UserEvent(self.context)
                return event
            case commands.Release():
                self._release(command.event)
            case commands.Flush():
                queue.flush()
            case commands.Finish():
                queue.finish()
        return None

    def _copy(self, copy: commands.Copy, queue: Any, wait: list[Any] | None) -> Any:
        source, target = self.memory[copy.source], self.memory[copy.target]
        if isinstance(target, np.ndarray):
            target = target[copy.target_offset :][: copy.size]
            where = {"src_offset": copy.source_offset, "is_blocking": False}
        elif isinstance(source, np.ndarray):
            source = source[copy.source_offset :][: copy.size]
            where = {"dst_offset": copy.target_offset, "is_blocking": False}
        else:
            where = {"src_offset": copy.source_offset, "dst_offset": copy.target_offset, "byte_count": copy.size}
        return cl.enqueue_copy(queue, target, source, wait_for=wait, **where)

    def _copy_rect(self, copy: commands.CopyRect, queue: Any, wait: list[Any] | None) -> Any:
        source, target = self.memory[copy.source], self.memory[copy.target]
        where: dict[str, Any] = {"is_blocking": False}
        if isinstance(target, np.ndarray):
            sides = ("buffer", "host")
        elif isinstance(source, np.ndarray):
            sides = ("host", "buffer")
        else:
            sides, where = ("src", "dst"), {}
        for side, rect in zip(sides, (copy.source_rect, copy.target_rect), strict=True):
            where |= {f"{side}_origin": rect.origin, f"{side}_pitches": (rect.row_pitch, rect.slice_pitch)}
        return cl.enqueue_copy(queue, target, source, region=copy.region, wait_for=wait, **where)

    def _move_texels(self, command: commands.CopyImage | commands.MapImage, queue: Any, wait: list[Any] | None) -> Any:
        sides = self.memory[command.source], self.memory[command.target]
        source, target = (self.case.buffer(name).image for name in (command.source, command.target))
        if isinstance(command, commands.MapImage) and (image := source or target):
            return images.map_and_copy(queue, wait, command, sides, image)
        assert isinstance(command, commands.CopyImage)
        return images.copy(queue, wait, command, sides, (bool(source), bool(target)))

    def _map(self, command: commands.Map, queue: Any, wait: list[Any] | None) -> Any:
        source, target = self.memory[command.source], self.memory[command.target]
        reading = isinstance(target, np.ndarray)
        writing = cl.map_flags.WRITE_INVALIDATE_REGION if command.invalidate else cl.map_flags.WRITE
        side = (
            (source, cl.map_flags.READ, command.source_offset) if reading else (target, writing, command.target_offset)
        )
        mapped, _ = cl.enqueue_map_buffer(queue, *side, (command.size,), np.uint8, wait_for=wait)
        self._alive.append(mapped)
        if reading:
            target[command.target_offset :][: command.size] = mapped
        else:
            mapped[:] = source[command.source_offset :][: command.size]
        return mapped.base.release(queue)
