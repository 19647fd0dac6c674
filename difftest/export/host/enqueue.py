"""The OpenCL calls behind each command, as `device.worker.trial` makes them."""

import math
from contextlib import nullcontext

from difftest.export.host.memory import Buffers, constant
from difftest.export.host.writer import Writer
from difftest.model import commands
from difftest.model.case import Case

_PLAIN = {commands.Marker: "clEnqueueMarkerWithWaitList", commands.Barrier: "clEnqueueBarrierWithWaitList"}


class Enqueuer:
    def __init__(self, out: Writer, case: Case, memory: Buffers, kernels: dict[tuple[int, str], str]) -> None:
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

    def finish(self) -> None:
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
        if isinstance(command, commands.MapImage):
            with loop:
                return self._map_image(command, queue, (len(waited), wait), result)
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
                pattern = constant(self.out, buffer.type, "pattern", command.pattern)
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
            case commands.FillImage(name, color, region, origin):
                image = self.memory.buffers[name].image
                element = image.format.kind if image and image.format.kind in ("int", "uint") else "float"
                return (
                    "clEnqueueFillImage",
                    objects[name],
                    constant(self.out, element, "color", color),
                    *self._places(region, origin),
                )
            case commands.CopyImage():
                return self._copy_image(command)
        return (_PLAIN[type(command)],)

    def _places(self, region: tuple[int, ...], *origins: tuple[int, ...]) -> list[str]:
        return [
            *(self.out.array("size_t", "origin", one) for one in origins),
            self.out.array("size_t", "region", region),
        ]

    def _copy_image(self, copy: commands.CopyImage) -> tuple[object, ...]:
        objects, buffers = self.memory.objects, self.memory.buffers
        source, target = buffers[copy.source], buffers[copy.target]
        origins = [
            origin for side, origin in ((source, copy.source_origin), (target, copy.target_origin)) if side.image
        ]
        where = self._places(copy.region, *origins)
        if source.on_host or target.on_host:
            verb, image, host = ("Write", target, source) if source.on_host else ("Read", source, target)
            memory = (copy.row_pitch, copy.slice_pitch, self.memory.pointer(host.name, copy.offset))
            return f"clEnqueue{verb}Image", objects[image.name], "CL_FALSE", *where, *memory
        sides = objects[source.name], objects[target.name]
        if not source.image:
            return "clEnqueueCopyBufferToImage", *sides, copy.offset, *where
        return (
            ("clEnqueueCopyImage", *sides, *where)
            if target.image
            else ("clEnqueueCopyImageToBuffer", *sides, *where, copy.offset)
        )

    def _map_image(self, command: commands.MapImage, queue: str, wait: tuple[int, str], result: str) -> None:
        out, reading = self.out, command.target not in self.memory.objects
        name, host = (command.source, command.target) if reading else (command.target, command.source)
        image, memory = self.memory.buffers[name].image, self.memory.objects[name]
        assert image
        flags = "CL_MAP_READ" if reading else "CL_MAP_WRITE" + "_INVALIDATE_REGION" * command.invalidate
        mapped, row, whole = out.name("mapping"), out.name("row_pitch"), out.name("slice_pitch")
        out.add(f"size_t {row} = 0, {whole} = 0;")
        where = (*self._places(command.region, command.origin), f"&{row}", f"&{whole}")
        out.create("void *", mapped, "clEnqueueMapImage", queue, memory, "CL_TRUE", flags, *where, *wait, "NULL")
        _, length, area = image.layout(command.region).strides
        theirs = f"(char *){mapped} + z * {whole} + y * {whole if image.type == '1d_array' else row}"
        ours = f"(char *){self.memory.pointer(host)} + z * {area} + y * {length}"
        with (
            out.block(f"for (size_t z = 0; z < {command.region[2]}; z++)"),
            out.block(f"for (size_t y = 0; y < {command.region[1]}; y++)"),
        ):
            out.add(f"memcpy({f'{ours}, {theirs}' if reading else f'{theirs}, {ours}'}, {length});")
        out.call("clEnqueueUnmapMemObject", queue, memory, mapped, 0, "NULL", result)

    def _rectangles(self, region: tuple[int, ...], *rects: commands.Rectangle) -> list[object]:
        pitches = [pitch for rect in rects for pitch in (rect.row_pitch, rect.slice_pitch)]
        return [*self._places(region, *(rect.origin for rect in rects)), *pitches]

    def _launch(self, launch: commands.Launch) -> tuple[object, ...]:
        out, kernel = self.out, self.kernels[launch.callee]
        for index, argument in enumerate(launch.args):
            match argument:
                case commands.ValueArg():
                    value = constant(self.out, argument.type, f"arg{index}", argument.data)
                    out.call("clSetKernelArg", kernel, index, len(argument.data), value)
                case commands.LocalArg():
                    out.call("clSetKernelArg", kernel, index, argument.size, "NULL")
                case commands.SamplerArg(normalized, addressing, mode):
                    sampler, modes = out.name("sampler"), f"CL_{normalized}, CL_ADDRESS_{addressing}, CL_FILTER_{mode}"
                    out.create("cl_sampler ", sampler, "clCreateSampler", "ctx", modes.upper())
                    out.call("clSetKernelArg", kernel, index, "sizeof(cl_sampler)", f"&{sampler}")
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
