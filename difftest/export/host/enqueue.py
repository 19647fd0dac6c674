"""The OpenCL calls behind each command, as `device.worker.trial` makes them."""

import math
from contextlib import nullcontext

from difftest.export import values
from difftest.export.host.memory import Buffers
from difftest.export.host.writer import Writer
from difftest.model import commands
from difftest.model.case import Case

_PLAIN = {commands.Marker: "clEnqueueMarkerWithWaitList", commands.Barrier: "clEnqueueBarrierWithWaitList"}


class Enqueuer:
    def __init__(self, out: Writer, case: Case, memory: Buffers, kernels: dict[str, str]) -> None:
        self.out, self.case, self.memory, self.kernels = out, case, memory, kernels
        self.queues = [self._queue(index, queue.out_of_order) for index, queue in enumerate(case.queues)]
        wanted = {waited for command in case.commands for waited in command.wait}
        wanted |= {index for index, command in enumerate(case.commands) if isinstance(command, commands.UserEvent)}
        self.events = {index: out.name(f"event{index}") for index in sorted(wanted)}
        if self.events:
            out.add(f"cl_event {', '.join(self.events.values())};")

    def issue_all(self) -> None:
        for index, command in enumerate(self.case.commands):
            self._issue(command, self.queues[command.queue], self.events.get(index))
        # A queue that waits for another's event needs that one flushed first.
        for function in ("clFlush", "clFinish") if len(self.queues) > 1 else ("clFinish",):
            for queue in self.queues:
                self.out.call(function, queue)

    def release(self) -> None:
        for event in self.events.values():
            self.out.call("clReleaseEvent", event)
        for queue in self.queues:
            if queue != "queue":
                self.out.call("clReleaseCommandQueue", queue)

    def _queue(self, index: int, out_of_order: bool) -> str:
        if not index and not out_of_order:
            return "queue"
        name = self.out.name(f"queue{index}")
        properties = "CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE" if out_of_order else 0
        self.out.create("cl_command_queue ", name, "clCreateCommandQueue", "ctx", "device", properties)
        return name

    def _issue(self, command: commands.Command, queue: str, event: str | None) -> None:
        out = self.out
        match command:
            case commands.UserEvent():
                return out.create("", str(event), "clCreateUserEvent", "ctx")
            case commands.Release():
                return out.call("clSetUserEventStatus", self.events[command.event], "CL_COMPLETE")
            case commands.Flush() | commands.Finish():
                return out.call(f"cl{type(command).__name__}", queue)
        waited = [self.events[index] for index in command.wait]
        wait = f"&{waited[0]}" if waited else "NULL"
        if len(waited) > 1:
            wait = out.array("cl_event", "wait_list", waited)
        result = f"&{event}" if event else "NULL"
        if event and command.repeat > 1:
            result = f"n == {command.repeat - 1} ? {result} : NULL"
        loop = out.block(f"for (int n = 0; n < {command.repeat}; n++)") if command.repeat > 1 else nullcontext()
        if isinstance(command, commands.Map):
            with loop:
                return self._map(command, queue, (len(waited), wait), result)
        function, *arguments = self._prepare(command)
        with loop:
            return out.call(str(function), queue, *arguments, len(waited), wait, result)

    def _prepare(self, command: commands.Command) -> tuple[object, ...]:
        """The function to call, and its arguments between the queue and the wait list."""
        objects, pointer = self.memory.objects, self.memory.pointer
        match command:
            case commands.Launch():
                return self._launch(command)
            case commands.Fill():
                buffer = self.memory.buffers[command.buffer]
                pattern = self._constant(buffer.type, "pattern", command.pattern)
                where = (len(command.pattern), command.offset, command.size)
                return "clEnqueueFillBuffer", objects[command.buffer], pattern, *where
            case commands.Copy(source, target, size, source_offset, target_offset):
                if target not in objects:
                    host = pointer(target, target_offset)
                    return "clEnqueueReadBuffer", objects[source], "CL_FALSE", source_offset, size, host
                if source not in objects:
                    host = pointer(source, source_offset)
                    return "clEnqueueWriteBuffer", objects[target], "CL_FALSE", target_offset, size, host
                return "clEnqueueCopyBuffer", objects[source], objects[target], source_offset, target_offset, size
            case commands.CopyRect(source, target, region, source_rect, target_rect):
                if target not in objects:
                    shape = self._rectangles(region, source_rect, target_rect)
                    return "clEnqueueReadBufferRect", objects[source], "CL_FALSE", *shape, pointer(target)
                if source not in objects:
                    shape = self._rectangles(region, target_rect, source_rect)
                    return "clEnqueueWriteBufferRect", objects[target], "CL_FALSE", *shape, pointer(source)
                shape = self._rectangles(region, source_rect, target_rect)
                return "clEnqueueCopyBufferRect", objects[source], objects[target], *shape
        return (_PLAIN[type(command)],)

    def _rectangles(self, region: tuple[int, ...], *rects: commands.Rectangle) -> list[object]:
        origins = [self.out.array("size_t", "origin", rect.origin) for rect in rects]
        pitches = [pitch for rect in rects for pitch in (rect.row_pitch, rect.slice_pitch)]
        return [*origins, self.out.array("size_t", "region", region), *pitches]

    def _launch(self, launch: commands.Launch) -> tuple[object, ...]:
        out, kernel = self.out, self.kernels[launch.kernel]
        for index, argument in enumerate(launch.args):
            match argument:
                case commands.ValueArg():
                    value = self._constant(argument.type, f"arg{index}", argument.data)
                    out.call("clSetKernelArg", kernel, index, len(argument.data), value)
                case commands.LocalArg():
                    out.call("clSetKernelArg", kernel, index, argument.size, "NULL")
                case commands.BufferArg(name) if name and name not in self.memory.objects:
                    out.call("clSetKernelArgSVMPointer", kernel, index, self.memory.pointer(name))
                case commands.BufferArg(name):
                    value = f"&{self.memory.objects[name]}" if name else "NULL"
                    out.call("clSetKernelArg", kernel, index, "sizeof(cl_mem)", value)
        # One work-item can only be one group of one.
        local_size = launch.local_size or (launch.global_size if math.prod(launch.global_size) == 1 else None)
        offset = launch.offset if launch.offset and any(launch.offset) else None
        shapes = {"offsets": offset, "globals": launch.global_size, "locals": local_size}
        arrays = [out.array("size_t", name, shape) if shape else "NULL" for name, shape in shapes.items()]
        return "clEnqueueNDRangeKernel", kernel, len(launch.global_size), *arrays

    def _map(self, command: commands.Map, queue: str, wait: tuple[int, str], result: str) -> None:
        out, objects, mapped = self.out, self.memory.objects, self.out.name("mapping")
        if command.target not in objects:
            memory, flags, offset = objects[command.source], "CL_MAP_READ", command.source_offset
            sides = f"{self.memory.pointer(command.target, command.target_offset)}, {mapped}"
        else:
            flags = "CL_MAP_WRITE_INVALIDATE_REGION" if command.invalidate else "CL_MAP_WRITE"
            memory, offset = objects[command.target], command.target_offset
            sides = f"{mapped}, {self.memory.pointer(command.source, command.source_offset)}"
        arguments = (queue, memory, "CL_TRUE", flags, offset, command.size, *wait, "NULL")
        out.create("void *", mapped, "clEnqueueMapBuffer", *arguments)
        out.add(f"memcpy({sides}, {command.size});")
        out.call("clEnqueueUnmapMemObject", queue, memory, mapped, 0, "NULL", result)

    def _constant(self, type_name: str, hint: str, data: bytes) -> str:
        scalar = values.element_type(type_name, len(data))
        elements = scalar.unpack(data)
        scalar = values.exact_type(scalar, elements)
        return self.out.array(f"cl_{scalar.name}", hint, [values.c_literal(scalar, bits) for bits in elements])
