"""A Script is a list of commands with no synchronization. Its meaning is that of running them one after another.

`schedule` adds just the waits that this meaning needs, so a Script stays valid when steps are removed or moved.
"""

import math
import random
from typing import Literal, NamedTuple

from difftest.engine.recipes import RecipeFormat
from difftest.model import commands
from difftest.model.case import Buffer, Queue
from difftest.model.commands import Command, Launch
from difftest.model.data import Record
from difftest.model.image import Format
from difftest.model.types import UINT

KERNELS = ("add", "blend", "reverse", "mirror")  # each takes a uint and then buffers, of which it writes the last
NOISE_BYTES = 4 * 61  # a prime number of words, so that data in the wrong place seldom matches
TEXEL = Format("RGBA", "UNSIGNED_INT8")  # of every image; all devices with images have it, and any bytes are valid
Join = Literal["event", "marker", "barrier", "finish"]


class Form(NamedTuple):
    suffix: str  # of the names of its operations
    requires: tuple[str, ...] = ()


FormName = Literal["", "recorded", "coarse", "fine", "sub_devices"]
FORMS = {
    "": Form(""),
    "recorded": Form(" with command buffers", ("cl_khr_command_buffer",)),
    "coarse": Form(" on coarse-grained SVM", ("svm-coarse-grain-buffer",)),
    "fine": Form(" on fine-grained SVM", ("svm-fine-grain-buffer",)),
    "sub_devices": Form(" on sub-devices", ("sub-devices",)),
}

_ON_SUB_BUFFER = " on a sub-buffer"
_FUNCTIONS = {
    Launch: "clEnqueueNDRangeKernel",
    commands.Copy: "clEnqueue{}Buffer",
    commands.CopyRect: "clEnqueue{}BufferRect",
    commands.Fill: "clEnqueueFillBuffer",
    commands.Map: "clEnqueueMapBuffer",
    commands.FillImage: "clEnqueueFillImage",
    commands.CopyImage: "clEnqueue{}Image",
    commands.MapImage: "clEnqueueMapImage",
    commands.Marker: "clEnqueueMarkerWithWaitList",
    commands.Barrier: "clEnqueueBarrierWithWaitList",
    commands.Flush: "clFlush",
    commands.Finish: "clFinish",
}
_ON_SVM = {commands.Copy: "clEnqueueSVMMemcpy", commands.Fill: "clEnqueueSVMMemFill", commands.Map: "clEnqueueSVMMap"}
_IMAGE_AND_BUFFER = ("clEnqueueCopyBufferToImage", "clEnqueueCopyImageToBuffer")
OPERATIONS = {  # all that `operation_of` can give
    function.format(verb) + where + form.suffix
    for form in FORMS.values()
    for function in (*_FUNCTIONS.values(), *_ON_SVM.values(), *_IMAGE_AND_BUFFER)
    for verb in ("Read", "Write", "Copy")
    for where in ("", _ON_SUB_BUFFER)
}


class Step(Record, frozen=True):
    command: Command
    join: Join = "event"  # how it waits for the commands that it depends on, where its queue does not see to that
    hold: int = 0  # a user event holds it back until this many steps, itself included, are enqueued


class Script(Record, frozen=True):
    buffers: tuple[Buffer, ...]
    steps: tuple[Step, ...]
    queues: tuple[Queue, ...] = (Queue(),)
    rounds: int = 1  # of all the steps
    every_kernel: bool = True  # in the program, so that one build serves all Scripts
    form: FormName = ""  # see `forms`

    def buffer(self, name: str) -> Buffer:
        return next(buffer for buffer in self.buffers if buffer.name == name)

    @property
    def launches(self) -> list[Launch]:
        return [step.command for step in self.steps if isinstance(step.command, Launch)]

    @property
    def length(self) -> int:
        return self.rounds * sum(step.command.repeat for step in self.steps)

    @property
    def elements(self) -> int:
        """That kernels compute, in all."""
        return self.rounds * sum(launch.repeat * reach(launch) for launch in self.launches)


RECIPE = RecipeFormat(Script)


class Use(NamedTuple):
    buffer: str
    end: int  # the bytes that the buffer must have, unless it is an image
    writes: bool


def noise(seed: int) -> bytes:
    return random.Random(seed).randbytes(NOISE_BYTES)


def value_of(launch: Launch) -> int:
    assert isinstance(launch.args[0], commands.ValueArg)
    return UINT.unpack(launch.args[0].data)[0]


def reach(launch: Launch) -> int:
    """The elements that each of its buffers must have."""
    if launch.kernel == "add":
        return value_of(launch)
    return math.prod(map(sum, zip(launch.global_size, launch.offset or (0, 0, 0), strict=False)))


def uses(command: Command) -> list[Use]:
    match command:
        case Launch():
            names = [arg.buffer for arg in command.args if isinstance(arg, commands.BufferArg) and arg.buffer]
            return [Use(name, UINT.size * reach(command), name == names[-1]) for name in names]
        case commands.Copy() | commands.Map():
            ends = (command.source_offset + command.size, command.target_offset + command.size)
        case commands.CopyRect():
            # Whole slices, since the specification does not say whether the last may be cut short.
            source, target, depth = command.source_rect, command.target_rect, command.region[2]
            ends = ((source.origin[2] + depth) * source.slice_pitch, (target.origin[2] + depth) * target.slice_pitch)
        case commands.Fill():
            return [Use(command.buffer, command.offset + command.size, True)]
        case commands.FillImage():
            return [Use(command.image, 0, True)]
        case commands.CopyImage() | commands.MapImage():
            # An image is never cut, and its other side has the texels with no padding.
            end = getattr(command, "offset", 0) + TEXEL.size * math.prod(command.region)
            ends = (end, end)
        case _:
            return []
    return [Use(command.source, ends[0], False), Use(command.target, ends[1], True)]


def overlap(a: Buffer, b: Buffer) -> bool:
    same_memory = (a.parent or a.name) == (b.parent or b.name)
    return same_memory and a.origin < b.origin + b.size and b.origin < a.origin + a.size


def function_of(command: Command, script: Script) -> str:
    if script.form in ("coarse", "fine") and type(command) in _ON_SVM:
        return _ON_SVM[type(command)]
    function = _FUNCTIONS[type(command)]
    if isinstance(command, commands.Copy | commands.CopyRect | commands.CopyImage):
        source, target = script.buffer(command.source), script.buffer(command.target)
        function = function.format("Write" if source.on_host else "Read" if target.on_host else "Copy")
        if function == "clEnqueueCopyImage" and not (source.image and target.image):
            function = _IMAGE_AND_BUFFER[bool(source.image)]
    return function


def operation_of(command: Command, script: Script) -> str:
    """The OpenCL function behind a step, and whether it is given a sub-buffer, which drivers handle apart."""
    on_part = any(script.buffer(use.buffer).parent for use in uses(command))
    return function_of(command, script) + _ON_SUB_BUFFER * on_part + FORMS[script.form].suffix
