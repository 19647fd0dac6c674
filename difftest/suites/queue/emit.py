"""The host's model of a Script, and the Case that holds a device to it."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest.model import commands
from difftest.model.case import Case
from difftest.model.commands import Command
from difftest.model.data import repeated
from difftest.model.expectations import Bits
from difftest.model.image import Extent, Image, Position
from difftest.model.types import UINT
from difftest.reference import runtime, texels
from difftest.suites.queue.forms import in_form
from difftest.suites.queue.recipe import KERNELS, TEXEL, Script, uses, value_of
from difftest.suites.queue.schedule import schedule

Memory = dict[str, NDArray[np.uint8]]

TIMEOUT = 30.0  # a hundred times what a trial is sized to take
RULE = "Each command takes effect once, with the arguments that it was enqueued with, after all that it waits for."
_SINCE_1_2 = commands.Fill | commands.Marker | commands.Barrier | commands.ImageCommand


def case_of(script: Script) -> Case:
    used = {use.buffer for step in script.steps for use in uses(step.command)}
    used |= {script.buffer(name).parent or name for name in used}
    buffers = tuple(buffer for buffer in script.buffers if buffer.name in used)
    memory, issued = predict(script), schedule(script)
    launched = {launch.kernel for launch in script.launches}
    recent = any(isinstance(command, _SINCE_1_2) or getattr(command, "invalidate", False) for command in issued)
    requires = ["opencl-1.2" if recent else "opencl-1.1"]
    requires += ["images"] if any(buffer.image for buffer in buffers) else []
    requires += ["out-of-order-queue"] if any(queue.out_of_order for queue in script.queues) else []
    case = Case(
        source=source_of(KERNELS if launched and script.every_kernel else tuple(sorted(launched))),
        buffers=buffers,
        commands=issued,
        expectations=tuple(
            Bits(buffer.name, _period(memory[buffer.name].tobytes()), buffer.size, rule=RULE)
            for buffer in buffers
            if not buffer.parent
        ),
        queues=script.queues,
        requires=tuple(requires),
        timeout=TIMEOUT,
    )
    return in_form(case, script) if script.form else case


@functools.cache
def source_of(kernels: tuple[str, ...]) -> str:
    return "\n".join((Path(__file__).parent / "kernels" / f"{name}.cl").read_text() for name in kernels)


def predict(script: Script) -> Memory:
    memory: Memory = {}
    for buffer in script.buffers:
        if buffer.parent:
            memory[buffer.name] = memory[buffer.parent][buffer.origin :][: buffer.size]
        else:
            memory[buffer.name] = np.frombuffer(buffer.contents(), np.uint8).copy()
    effects = [
        effect for step in script.steps for effect in [_effect(step.command, script, memory)] * step.command.repeat
    ]
    for effect in effects * script.rounds:
        effect()
    return memory


def _effect(command: Command, script: Script, memory: Memory) -> Callable[[], Any]:
    assert all(use.end <= len(memory[use.buffer]) or script.buffer(use.buffer).image for use in uses(command)), command

    def block(name: str, origin: Position, region: Extent, offset: int = 0) -> texels.Texels:
        shape = image.shape if (image := script.buffer(name).image) else region
        whole = texels.view(
            memory[name], shape, Image("3d", TEXEL, shape).layout(shape).strides, 0 if image else offset
        )
        return texels.part(whole, origin, region) if image else whole

    match command:
        case commands.Launch():
            return _launch(command, memory)
        case commands.Copy() | commands.Map():
            source = memory[command.source][command.source_offset :][: command.size]
            target = memory[command.target][command.target_offset :][: command.size]
        case commands.CopyRect():
            source = _box(memory[command.source], command.source_rect, command.region)
            target = _box(memory[command.target], command.target_rect, command.region)
        case commands.Fill():
            source = np.frombuffer(repeated(command.pattern, command.size), np.uint8)
            target = memory[command.buffer][command.offset :][: command.size]
        case commands.FillImage():
            source = np.array(UINT.unpack(command.color), np.uint8)
            target = block(command.image, command.origin, command.region)
        case commands.CopyImage():
            source = block(command.source, command.source_origin, command.region, command.offset)
            target = block(command.target, command.target_origin, command.region, command.offset)
        case commands.MapImage():
            source, target = (block(name, command.origin, command.region) for name in (command.source, command.target))
        case _:
            return lambda: None
    return functools.partial(np.copyto, target, source)


def _launch(launch: commands.Launch, memory: Memory) -> Callable[[], Any]:
    ffi, library = runtime.library("queue")
    fields = {
        "value": value_of(launch),
        "size": (*launch.global_size, 1, 1)[:3],
        "offset": launch.offset or (),
        "group": (launch.local_size or (1,))[0],
        "buffers": [ffi.cast("uint32_t *", memory[use.buffer].ctypes.data) for use in uses(launch)],
    }
    return functools.partial(getattr(library, launch.kernel), ffi.new("launch *", fields))


def _box(memory: NDArray[np.uint8], rect: commands.Rectangle, region: tuple[int, int, int]) -> NDArray[np.uint8]:
    x, y, z = rect.origin
    start = x + y * rect.row_pitch + z * rect.slice_pitch
    return np.ndarray(region[::-1], np.uint8, memory.data, start, (rect.slice_pitch, rect.row_pitch, 1))


def _period(data: bytes) -> bytes:
    """A short run of whole elements that repeats to give `data`, if there is one."""
    period = data.find(data[:256], 4)
    return data[:period] if period > 0 and period % 4 == 0 and data[period:] == data[:-period] else data
