"""Draws Scripts. A command that writes memory never also uses an overlapping object or range."""

import math
from collections.abc import Sequence
from typing import NamedTuple, get_args

from hypothesis import strategies as st
from msgspec.structs import replace

from difftest.model import commands
from difftest.model.case import GUARD_BYTES, POISON, Buffer, Memory, Queue
from difftest.model.commands import BufferArg, Command, Launch, LocalArg, Rectangle, ValueArg
from difftest.model.device import Device
from difftest.model.image import Image
from difftest.model.types import UINT
from difftest.suites.queue.recipe import KERNELS, TEXEL, Join, Script, Step, noise, overlap
from difftest.suites.queue.targets import IMAGE_COMMANDS, Shape

MIN_WORDS = 64
BUFFER_WORDS = (MIN_WORDS, 100, 257, 1024, 1024, 4099, 4099, 16_384, 70_001, 300_000)
IMAGE_SHAPES = ((8, 8, 1), (33, 5, 1), (64, 64, 1), (257, 130, 1))
MAX_STEPS = 16
CHAIN_LENGTHS = (4096, 1500, 2500, 8192)
# Drivers compile a kernel anew for each group size, so a job uses few, and leaves it to the driver for few ranges.
GROUP_SIZES = ((4, 4), (1,), (2, 2, 2), (7,), (256,), (8, 1), (16,), (3, 1, 5), (1, 32))
UNGROUPED_SIZES = (60, 1024)
_SINCE_OPENCL_1_2 = ("fill", "marker", "barrier")
_SYNCHRONIZING: dict[str, Command] = {
    "marker": commands.Marker(),
    "barrier": commands.Barrier(),
    "flush": commands.Flush(),
    "finish": commands.Finish(),
}


class TrialBudget(NamedTuple):
    """What one trial can afford."""

    commands: int
    elements: int
    group_sizes: tuple[tuple[int, ...], ...]  # the first has one dimension, and fits every buffer


def additions(count: int, groups: int, group: int, *, repeat: int = 1, rounds: int = 1) -> Script:
    """Each launch adds ones to `count` totals, in place."""
    total, ones = (Buffer(name, "uint", 4 * count, UINT.pack(value)) for name, value in (("total", 0), ("ones", 1)))
    args = (ValueArg("uint", UINT.pack(count)), BufferArg("total"), BufferArg("ones"), BufferArg("total"))
    launch = Launch("add", args, (groups * group,), (group,), repeat=repeat)
    return Script((total, ones), (Step(launch),), rounds=rounds)


def accumulate(device: Device, budget: TrialBudget, group: int, *, set_arguments_once: bool) -> Script:
    """4,096 launches over 2^20 totals, with four groups for each compute unit. A slow device gets fewer totals."""
    count = min(max(budget.elements // 4096, 2 * group), 1 << 20)
    length = min(4096, budget.commands, max(budget.elements // count, 16))
    groups, repeat = min(4 * device.compute_units, count // (2 * group)), length if set_arguments_once else 1
    return additions(count, groups, group, repeat=repeat, rounds=length // repeat)


@st.composite
def scripts(draw: st.DrawFn, shape: Shape, device: Device, budget: TrialBudget) -> Script:
    return _ScriptGenerator(draw, shape, device, budget).script()


class _ScriptGenerator:
    def __init__(self, draw: st.DrawFn, shape: Shape, device: Device, budget: TrialBudget) -> None:
        self.draw, self.shape, self.device, self.budget = draw, shape, device, budget
        self.has_opencl_1_2 = "opencl-1.2" in device.capabilities
        self.objects: list[Buffer] = []
        self.images: list[Buffer] = []
        self.arrays: list[Buffer] = []

    def pick[T](self, *options: T) -> T:
        return options[self.number(0, len(options) - 1)]

    def number(self, low: int, high: int) -> int:
        return self.draw(st.integers(low, high))

    def script(self) -> Script:
        shape = self.shape
        unordered = shape.out_of_order and "out-of-order-queue" in self.device.capabilities
        queues = [Queue(unordered and self.pick(False, False, True)) for _ in range(self.pick(*shape.queues))]
        if "out-of-order-queue" in shape.requires:
            queues[0] = Queue(out_of_order=True)
        count = self.number(1, 3) if shape.chain else self.number(2, MAX_STEPS)
        # A short chain keeps a queue busy, which gives a command that does not wait the time to overtake it.
        racing = len(queues) > 1 or queues[0].out_of_order
        repeats = self.pick(1, 8, 40) if racing and not shape.chain else 2
        replays = self.number(1, 3) if shape.form == "recorded" else 1
        length = self.pick(*CHAIN_LENGTHS) if shape.chain else count * repeats * replays
        length = max(count, min(length, self.budget.commands, self.budget.elements // MIN_WORDS))
        self.add_objects(max(MIN_WORDS, self.budget.elements // length))
        # In rounds, the arguments change between any two launches.
        rounds = length // count if shape.chain and self.pick(False, True) else replays
        steps = [self.step(len(queues), max(length // count // rounds, 1)) for _ in range(count)]
        return Script((*self.objects, *self.images, *self.arrays), tuple(steps), tuple(queues), rounds, form=shape.form)

    def add_objects(self, most_words: int) -> None:
        for index in range(self.number(2, 4)):
            buffer = Buffer(f"b{index}", "uint", 4 * min(self.pick(*BUFFER_WORDS), most_words), noise(index))
            buffer = replace(buffer, memory=self.pick("device", "device", "alloc_host_ptr", "use_host_ptr"))
            if index > 1:
                buffer = replace(buffer, access=self.pick("read_write", "read_only", "write_only"))
            self.objects.append(buffer)
        for index in range(2 * self.shape.images):
            image = Image("2d", TEXEL, self.pick(*IMAGE_SHAPES))
            memory: Memory = self.pick("device", "device", "alloc_host_ptr", "use_host_ptr")
            self.images.append(Buffer(f"i{index}", "uchar", image.size, noise(50 + index), memory=memory, image=image))
        parents, alignment = self.objects.copy(), max(self.device.base_address_alignment, 4)
        for index in range(self.number(1, 4) if self.shape.sub_buffers else 0):
            parent = self.pick(*parents)
            origin = alignment * self.number(0, (parent.size - 4 * MIN_WORDS) // alignment)
            size = 4 * self.number(MIN_WORDS, (parent.size - origin) // 4)
            self.objects.append(Buffer(f"s{index}", "uint", size, POISON, parent.access, "device", parent.name, origin))

    def step(self, queues: int, repeat: int) -> Step:
        names = [name for name in self.shape.commands if self.has_opencl_1_2 or name not in _SINCE_OPENCL_1_2]
        command = replace(self.command(self.pick(*names)), queue=self.number(0, queues - 1))
        if isinstance(command, Launch) and (self.shape.chain or self.pick(False, True)):
            command = replace(command, repeat=repeat)
        joins: Sequence[Join] = get_args(Join) if self.has_opencl_1_2 else ("finish",)
        hold = self.pick(0, 0, 0, 1, 2, 5) if self.shape.user_events else 0
        return Step(command, "event" if self.shape.chain else self.pick("event", "event", *joins), hold)

    def command(self, name: str) -> Command:
        if name in _SYNCHRONIZING:
            return _SYNCHRONIZING[name]
        if name == "launch":
            return self.launch()
        if name in IMAGE_COMMANDS:
            return self.image_command(name)
        if name == "fill":
            return self.fill(self.pick(*self.objects))
        buffer = self.pick(*self.objects)
        other = self.pick(*self.compatible_with(buffer)) if name in ("copy", "copy_rect") else None
        outward = name not in ("write", "write_rect", "map_write")  # whether `buffer` is the source
        if name in ("read_rect", "write_rect", "copy_rect"):
            return self.rectangle(buffer, other, outward)
        return self.transfer(buffer, other, outward, mapped=name in ("map_read", "map_write"))

    def compatible_with(self, buffer: Buffer) -> list[Buffer]:
        """The objects that one command may use along with writing this one."""
        return [other for other in self.objects if other is buffer or not overlap(buffer, other)]

    def launch(self) -> Launch:
        out = self.pick(*(buffer for buffer in self.objects if buffer.access != "read_only"))
        readable = [buffer for buffer in self.compatible_with(out) if buffer.access != "write_only"]
        others = [buffer for buffer in readable if buffer is not out]
        kernel = self.pick(*(name for name in KERNELS if name != "mirror" or out in readable))
        if kernel == "mirror":
            inputs = []
        elif kernel == "reverse":
            inputs = [self.pick(*others)]
        else:
            # Working in place makes every launch count. Adding a buffer to itself would soon leave only zeros.
            in_place = out in readable and (self.shape.chain or self.pick(True, False))
            inputs = [out if in_place else self.pick(*readable), self.pick(*(others if kernel == "add" else readable))]
        words = min(buffer.size for buffer in (*inputs, out)) // 4
        value = self.portion(words) if kernel == "add" else self.number(1, UINT.all_ones)
        pointers = (BufferArg(buffer.name) for buffer in (*inputs, out))
        args: tuple[commands.Argument, ...] = (ValueArg("uint", UINT.pack(value)), *pointers)
        sizes = [size for size in self.budget.group_sizes if math.prod(size) <= words]
        group = self.pick(*(size for size in sizes if kernel == "blend" or len(size) == 1))
        if kernel == "blend" and self.pick(False, False, False, True):
            return Launch(kernel, args, (self.pick(*(size for size in UNGROUPED_SIZES if size <= words)),))
        if kernel == "add":
            return Launch(kernel, args, (group[0] * self.number(1, 4 * self.device.compute_units),), group)
        size, offset = self.grid(group, words, offsets=kernel == "blend" and self.pick(False, True))
        tile = (LocalArg(4 * group[0]),) if kernel == "mirror" else ()
        return Launch(kernel, args + tile, size, group, offset if any(offset) else None)

    def grid(self, group: tuple[int, ...], words: int, *, offsets: bool) -> tuple[tuple[int, ...], tuple[int, ...]]:
        sizes, starts = [], []
        for axis, extent in enumerate(group):
            room = words // math.prod(group[axis + 1 :])
            room = room if axis == len(group) - 1 else min(room, 5 * extent)
            starts.append(self.number(0, room - extent) if offsets else 0)
            sizes.append(extent * self.portion((room - starts[-1]) // extent))
            words //= starts[-1] + sizes[-1]
        return tuple(sizes), tuple(starts)

    def portion(self, whole: int) -> int:
        return self.pick(whole, self.number(1, whole))

    def place(self, room: int) -> int:
        return self.pick(0, room, self.number(0, room))

    def host_array(self, size: int, *, receives: bool) -> str:
        """New host memory, which no other step uses."""
        name, data = f"h{len(self.arrays)}", POISON if receives else noise(-100 - len(self.arrays))
        self.arrays.append(Buffer(name, "uint", -(-size // 4) * 4 + GUARD_BYTES, data, memory="host"))
        return name

    def fill(self, buffer: Buffer) -> Command:
        width = 1 << self.number(0, 7)
        count = self.portion(buffer.size // width)
        pattern = noise(self.number(10, 99))[:width]
        return commands.Fill(buffer.name, pattern, width * count, width * self.place(buffer.size // width - count))

    def transfer(self, buffer: Buffer, other: Buffer | None, outward: bool, *, mapped: bool) -> Command:
        size = self.portion(buffer.size // 2 if other is buffer else min(buffer.size, (other or buffer).size))
        if other is buffer:
            low = self.place(buffer.size - 2 * size)
            sides = [(buffer.name, low), (buffer.name, low + size + self.place(buffer.size - 2 * size - low))]
            outward = self.pick(True, False)
        else:
            offset = self.place(other.size - size) if other else self.pick(0, 0, 1, 4, 7)
            name = other.name if other else self.host_array(offset + size, receives=outward)
            sides = [(buffer.name, self.place(buffer.size - size)), (name, offset)]
        (source, source_offset), (target, target_offset) = sides if outward else sides[::-1]
        if not mapped:
            return commands.Copy(source, target, size, source_offset, target_offset)
        invalidate = self.has_opencl_1_2 and not outward and self.pick(False, True)
        return commands.Map(source, target, size, source_offset, target_offset, invalidate)

    def image_command(self, name: str) -> Command:
        image, other = self.images[:: self.pick(1, -1)]
        buffer, shapes = self.pick(*self.objects), [one.image.shape for one in (image, other) if one.image]
        width, height = (min(shape[axis] for shape in shapes[: 1 + (name == "copy_image")]) for axis in (0, 1))
        room = buffer.size // TEXEL.size if name in ("to_image", "from_image") else width * height
        width = self.portion(min(width, room))
        region = (width, self.portion(min(height, room // width)), 1)
        origin, far = ((self.place(max(x - region[0], 0)), self.place(max(y - region[1], 0)), 0) for x, y, _ in shapes)
        if name == "fill_image":
            return commands.FillImage(image.name, UINT.pack(*noise(self.number(10, 99))[:4]), region, origin)
        if name == "copy_image":
            return commands.CopyImage(image.name, other.name, region, origin, far)
        outward = self.pick(True, False) if name == "map_image" else name in ("read_image", "from_image")
        size, offset = TEXEL.size * math.prod(region), 0
        if name in ("to_image", "from_image"):
            side, offset = buffer.name, TEXEL.size * self.place((buffer.size - size) // TEXEL.size)
        else:
            side = self.host_array(size, receives=outward)
        source, target = (image.name, side) if outward else (side, image.name)
        if name == "map_image":
            return commands.MapImage(source, target, region, origin)
        start, end = (origin, (0, 0, 0)) if outward else ((0, 0, 0), origin)
        return commands.CopyImage(source, target, region, start, end, offset)

    def rectangle(self, buffer: Buffer, other: Buffer | None, outward: bool) -> Command:
        room = min(buffer.size, (other or buffer).size)
        depth, height = self.number(1, 4), self.number(1, 8)
        region = (self.portion(room // (2 * depth * height)), height, depth)
        if other is buffer:
            # Side by side, so that the rows interleave without overlapping.
            near = self.enclosing_rectangle((2 * region[0], height, depth), buffer.size)
            far, name = replace(near, origin=(near.origin[0] + region[0], *near.origin[1:])), buffer.name
            outward = self.pick(True, False)
        else:
            near = self.enclosing_rectangle(region, buffer.size)
            far = self.enclosing_rectangle(region, other.size if other else 2 * room)
            name = other.name if other else self.host_array((far.origin[2] + depth) * far.slice_pitch, receives=outward)
        if outward:
            return commands.CopyRect(buffer.name, name, region, near, far)
        return commands.CopyRect(name, buffer.name, region, far, near)

    def enclosing_rectangle(self, region: tuple[int, int, int], size: int) -> Rectangle:
        """Pads each axis of the region, as far as `size` bytes allow, and places the region inside."""
        extents = list(region)
        for axis in self.pick((0, 1, 2), (2, 1, 0), (1, 0, 2)):
            spare = size // (math.prod(extents) // extents[axis]) - extents[axis]
            extents[axis] += self.number(0, min(spare, 9))
        x, y, z = (self.number(0, padded - extent) for padded, extent in zip(extents, region, strict=True))
        return Rectangle((x, y, z), extents[0], extents[0] * extents[1])
