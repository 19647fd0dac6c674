"""A Script's Case in another form, with the same right answer: on SVM, on sub-devices, or in command buffers.

Each is written as calls of the API. A buffer's name is then that of the host array that receives its results.
"""

import itertools
import math
from collections.abc import Iterable

from difftest.model import commands
from difftest.model.calls import Call, New, Ref, Text, Value, call_of, requirements
from difftest.model.case import POISON, Buffer, Case
from difftest.model.commands import Command, Launch
from difftest.spec.api.functions import FUNCTIONS
from difftest.suites.queue.recipe import FORMS, TEXEL, Script, function_of

_MEMORY_FLAGS = {
    "device": "CL_MEM_COPY_HOST_PTR",
    "alloc_host_ptr": "CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR",
    "use_host_ptr": "CL_MEM_USE_HOST_PTR",
}
_SVM_FLAGS = {"coarse": "CL_MEM_READ_WRITE", "fine": "CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER"}
_SMALL_GROUP = 32  # work-items that any device is taken to run in one group


def in_form(case: Case, script: Script) -> Case:
    writer = _Writer(case, script)
    if script.form == "recorded":
        writer.record()
    else:
        writer.issue(case.commands)
    writer.finish()
    needs = requirements(writer.calls, (*case.requires, *FORMS[script.form].requires))
    source = "" if script.form == "sub_devices" else case.source
    arrays, calls = tuple(writer.arrays), tuple(writer.calls)
    return Case(source, arrays, (), case.expectations, requires=needs, timeout=case.timeout, calls=calls)


class _Writer:
    def __init__(self, case: Case, script: Script) -> None:
        self.case, self.script, self.on_svm = case, script, script.form in _SVM_FLAGS
        self.calls: list[Call] = []
        self.arrays: list[Buffer] = []
        self.context, self.program = Ref("ctx"), Ref("program")
        self.devices = self._partition() if script.form == "sub_devices" else (Ref("device"),)
        self.queues = [self._queue(index, queue.out_of_order) for index, queue in enumerate(case.queues)]
        self.kernels = {name: self._kernel(name) for name in dict.fromkeys(one.kernel for one in script.launches)}
        self.places: dict[str, Ref] = {}  # the memory object, or the pointer, of each buffer
        for buffer in case.buffers:
            self.places[buffer.name] = self._allocate(buffer)

    def call(self, function: str, result: str | None = None, /, **given: Value) -> Ref:
        self.calls.append(call_of(function, result, **given))
        return Ref(result or "")

    def array(self, name: str, like: Buffer, data: bytes) -> Ref:
        self.arrays.append(Buffer(name, like.type, like.size, data, memory="host"))
        return Ref(name)

    def _partition(self) -> tuple[Ref, ...]:
        """Gives two sub-devices, and moves to a context and a program of theirs."""
        names, way = ("part0", "part1"), ("CL_DEVICE_PARTITION_BY_COUNTS", 1, 1, 0, 0)
        self.call("clCreateSubDevices", device=Ref("device"), partition=way, devices=New(names))
        self.context = self.call("clCreateContext", "both", devices=tuple(map(Ref, names)))
        if self.case.source:
            self.program = self.call(
                "clCreateProgramWithSource", "built", context=self.context, sources=(Text(self.case.source),)
            )
            self.call("clBuildProgram", program=self.program)
        return tuple(map(Ref, names))

    def _queue(self, index: int, out_of_order: bool) -> Ref:
        device = self.devices[index % len(self.devices)]
        flags = "CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE" if out_of_order else 0
        return self.call("clCreateCommandQueue", f"queue{index}", context=self.context, device=device, flags=flags)

    def _kernel(self, name: str) -> Ref:
        kernel = self.call("clCreateKernel", f"kernel_{name}", program=self.program, name=Text(name))
        items = max(math.prod(one.local_size or ()) for one in self.script.launches if one.kernel == name)
        if items > _SMALL_GROUP:
            limit = self.array(f"{name}_limit", Buffer("", "ulong", 8), b"\0")
            asked: dict[str, Value] = {"kernel": kernel, "device": self.devices[0], "name": "CL_KERNEL_WORK_GROUP_SIZE"}
            self.call("clGetKernelWorkGroupInfo", size=8, value=limit, **asked)
            self.call("assume_within", value=limit, least=items, most=1 << 62)
        return kernel

    def _allocate(self, buffer: Buffer) -> Ref:
        name, access, queue = f"{buffer.name}_mem", f"CL_MEM_{buffer.access.upper()}", self.queues[0]
        if buffer.on_host:
            return self.array(buffer.name, buffer, buffer.data)
        if buffer.parent and self.on_svm:
            return Ref(self.places[buffer.parent].name, buffer.origin)
        if buffer.parent:
            given: dict[str, Value] = {"type": "CL_BUFFER_CREATE_TYPE_REGION", "window": (buffer.origin, buffer.size)}
            return self.call("clCreateSubBuffer", name, buffer=self.places[buffer.parent], flags=access, **given)
        host = self.array(f"{buffer.name}_data", buffer, buffer.data)
        given = {"context": self.context, "size": buffer.size}
        if self.on_svm:
            place = self.call("clSVMAlloc", name, flags=_SVM_FLAGS[self.script.form], alignment=128, **given)
            self.call(
                "clEnqueueSVMMemcpy", queue=queue, blocking="CL_TRUE", target=place, source=host, size=buffer.size
            )
            return place
        place = self.call(
            "clCreateBuffer", name, flags=f"{access} | {_MEMORY_FLAGS[buffer.memory]}", host=host, **given
        )
        if not buffer.image:
            return place
        # The texels come from that buffer, and go back to it in the end.
        given = {"format": (f"CL_{TEXEL.order}", f"CL_{TEXEL.data_type}"), "context": self.context, "flags": access}
        image = self.call(
            "clCreateImage",
            f"{buffer.name}_image",
            description=("CL_MEM_OBJECT_IMAGE2D", *buffer.image.described),
            **given,
        )
        self.call(
            "clEnqueueCopyBufferToImage",
            queue=queue,
            buffer=place,
            image=image,
            origin=(0, 0, 0),
            region=buffer.image.shape,
        )
        return image

    def issue(self, issued: Iterable[Command]) -> None:
        awaited = {index for command in self.case.commands for index in command.wait}
        for index, command in enumerate(issued):
            queue, name = self.queues[command.queue], f"event{index}"
            order: dict[str, Value] = {
                "queue": queue,
                "wait_list": tuple(Ref(f"event{at}") for at in command.wait) or None,
            }
            event = New((name,)) if index in awaited else None
            if isinstance(command, commands.UserEvent):
                self.call("clCreateUserEvent", name, context=self.context)
            elif isinstance(command, commands.Release):
                self.call("clSetUserEventStatus", event=Ref(f"event{command.event}"), status="CL_COMPLETE")
            elif isinstance(command, commands.Flush | commands.Finish):
                self.call(function_of(command, self.script), queue=queue)
            elif isinstance(command, commands.Map):
                self._map(command, order, event)
            else:
                function, given = self._prepare(command)
                for left in reversed(range(command.repeat)):
                    self.call(function, event=None if left else event, **order, **given)

    def record(self) -> None:
        """Each run of commands that can be recorded is one command buffer, which every round enqueues again."""
        queue, steps = self.queues[0], [step.command for step in self.script.steps]
        runs = [(can, list(run)) for can, run in itertools.groupby(steps, self._is_recordable)]
        recordings = [self._recording(f"run{number}", run) if can else None for number, (can, run) in enumerate(runs)]
        for turn in range(self.script.rounds):
            if turn:  # before version 0.9.8 of the extension, a pending command buffer may not be enqueued
                self.call("clFinish", queue=queue)
            for recording, (_, run) in zip(recordings, runs, strict=True):
                if recording:
                    self.call("clEnqueueCommandBufferKHR", command_buffer=recording)
                else:
                    self.issue(run)

    def _is_recordable(self, command: Command) -> bool:
        return _recorded(function_of(command, self.script)) in FUNCTIONS

    def _recording(self, name: str, run: list[Command]) -> Ref:
        recording, last = self.call("clCreateCommandBufferKHR", name, queues=(self.queues[0],)), None
        for command in run:
            function, given = self._prepare(command)
            for _ in range(command.repeat):
                point = New((f"point{len(self.calls)}",))
                self.call(_recorded(function), command_buffer=recording, sync_list=last, sync_point=point, **given)
                last = (Ref(point.names[0]),)
        self.call("clFinalizeCommandBufferKHR", command_buffer=recording)
        return recording

    def finish(self) -> None:
        for function in ("clFlush", "clFinish") if self.queues[1:] else ("clFinish",):
            for queue in self.queues:
                self.call(function, queue=queue)
        for buffer in (one for one in self.case.buffers if not (one.on_host or one.parent)):
            memory, host = Ref(f"{buffer.name}_mem"), self.array(buffer.name, buffer, POISON)
            given: dict[str, Value] = {"queue": self.queues[0], "blocking": "CL_TRUE", "size": buffer.size}
            if buffer.image:
                whole: dict[str, Value] = {
                    "image": self.places[buffer.name],
                    "origin": (0, 0, 0),
                    "region": buffer.image.shape,
                }
                self.call("clEnqueueCopyImageToBuffer", queue=self.queues[0], buffer=memory, **whole)
            if self.on_svm:
                self.call("clEnqueueSVMMemcpy", target=host, source=memory, **given)
            else:
                self.call("clEnqueueReadBuffer", buffer=memory, host=host, **given)

    def _at(self, name: str, offset: int) -> Ref:
        return Ref(self.places[name].name, self.places[name].offset + offset)

    def _prepare(self, command: Command) -> tuple[str, dict[str, Value]]:
        """The function, and its arguments apart from the queue and the events."""
        function, places = function_of(command, self.script), self.places
        match command:
            case Launch():
                return function, self._launch(command)
            case commands.Fill(name, pattern, size, offset):
                where: dict[str, Value] = (
                    {"pointer": self._at(name, offset)} if self.on_svm else {"buffer": places[name], "offset": offset}
                )
                return function, {"pattern": commands.ValueArg("uchar", pattern), "size": size, **where}
            case commands.Copy(source, target, size, start, end) if self.on_svm:
                return function, {"source": self._at(source, start), "target": self._at(target, end), "size": size}
            case commands.Copy(source, target, size, start, end) if "Copy" in function:
                return function, {
                    "source": places[source],
                    "target": places[target],
                    "size": size,
                    "source_offset": start,
                    "target_offset": end,
                }
            case commands.Copy(source, target, size, start, end):
                ends = (source, start), (target, end)
                (name, offset), host = ends if "Read" in function else ends[::-1]
                return function, {"buffer": places[name], "offset": offset, "size": size, "host": self._at(*host)}
            case commands.CopyRect(source, target, region, near, far):
                sides: dict[str, Value] = {"source": places[source], "target": places[target], "region": region}
                for prefix, rect in (("", near), ("target_", far)):
                    sides |= {prefix + field: getattr(rect, field) for field in ("origin", "row_pitch", "slice_pitch")}
                return function, sides
            case commands.FillImage(name, color, region, origin):
                return function, {
                    "image": places[name],
                    "color": commands.ValueArg("uint", color),
                    "origin": origin,
                    "region": region,
                }
            case commands.CopyImage(source, target, region, origin, target_origin, offset):
                if function == "clEnqueueCopyImage":
                    sides = {"image": places[source], "target_image": places[target], "target_origin": target_origin}
                    return function, {"origin": origin, "region": region, **sides}
                outward = "ToBuffer" in function
                image, at, name = (source, origin, target) if outward else (target, target_origin, source)
                return function, {
                    "image": places[image],
                    "buffer": places[name],
                    "origin": at,
                    "region": region,
                    "offset": offset,
                }
        return function, {}

    def _launch(self, launch: Launch) -> dict[str, Value]:
        kernel = self.kernels[launch.kernel]
        for index, argument in enumerate(launch.args):
            if isinstance(argument, commands.BufferArg) and self.on_svm:
                self.call(
                    "clSetKernelArgSVMPointer", kernel=kernel, index=index, pointer=self.places[str(argument.buffer)]
                )
            elif isinstance(argument, commands.BufferArg):
                self.call("clSetKernelArg", kernel=kernel, index=index, value=(self.places[str(argument.buffer)],))
            elif isinstance(argument, commands.LocalArg):
                self.call("clSetKernelArg", kernel=kernel, index=index, size=argument.size)
            elif isinstance(argument, commands.ValueArg):
                self.call("clSetKernelArg", kernel=kernel, index=index, value=argument)
        return {"kernel": kernel, "offsets": launch.offset, "globals": launch.global_size, "locals": launch.local_size}

    def _map(self, command: commands.Map, order: dict[str, Value], event: New | None) -> None:
        reading, queue = self.case.buffer(command.target).on_host, order["queue"]
        sides = (command.source, command.source_offset), (command.target, command.target_offset)
        (name, offset), host = sides if reading else sides[::-1]
        way = "CL_MAP_READ" if reading else "CL_MAP_WRITE" + "_INVALIDATE_REGION" * command.invalidate
        given: dict[str, Value] = {"blocking": "CL_TRUE", "map_flags": way, "size": command.size, **order}
        if self.on_svm:
            self.call("clEnqueueSVMMap", pointer=(mapped := self._at(name, offset)), **given)
        else:
            mapped = self.call(
                "clEnqueueMapBuffer", f"mapping{len(self.calls)}", buffer=self.places[name], offset=offset, **given
            )
        source, target = (mapped, self._at(*host)) if reading else (self._at(*host), mapped)
        self.call("memcpy", target=target, source=source, size=command.size)
        if self.on_svm:
            self.call("clEnqueueSVMUnmap", queue=queue, pointer=mapped, event=event)
        else:
            self.call("clEnqueueUnmapMemObject", queue=queue, mem=self.places[name], mapping=mapped, event=event)


def _recorded(function: str) -> str:
    return f"clCommand{function.removeprefix('clEnqueue')}KHR"
