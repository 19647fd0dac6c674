"""Draws tests whose behaviour is defined. They are too many for Hypothesis, so NumPy draws from the edge values."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from difftest.inputs.edges import core_edges, to_bits
from difftest.model.commands import Addressing, CopyImage, MapImage, SamplerArg
from difftest.model.image import TYPES, Extent, Format, Image, ImageType, Position
from difftest.model.types import Scalar
from difftest.spec import images
from difftest.suites.images import coordinates, targets
from difftest.suites.images.emit import GROUP
from difftest.suites.images.recipe import (
    IMAGE,
    OTHER,
    Action,
    Color,
    Fill,
    Filled,
    ImageTest,
    Move,
    Query,
    Read,
    Write,
    color_type,
)

ITEMS = 4 * GROUP
SIZES = (1, 2, 2, 3, 4, 5, 7, 8, 13, 16, 17, 33)
MOST_TEXELS, LONGEST = 600, 1 << 16  # of a usual image; along the one long axis of a few
DISTINCT_TEXELS = 601  # a prime, after which a large image repeats
_NEAREST = [SamplerArg(True, mode) for mode in get_args(Addressing)]
_NEAREST += [SamplerArg(False, mode) for mode in get_args(Addressing)[:3]]


class Limits(NamedTuple):
    """Of the device."""

    largest: dict[ImageType, Extent]
    formats: dict[ImageType, list[Format]]  # those that it lists for this operation
    pitch_alignment: int  # texels, for a 2D image on a buffer
    has_half: bool


class Generator:
    """`turn` stays the same for all the formats of a visit, so that they share the kernels with literal samplers."""

    def __init__(self, target: str, image_format: Format, limits: Limits, seed: int, turn: int) -> None:
        self.target, self.format, self.limits, self.turn = target, image_format, limits, turn
        self.operation, self.name = targets.parts_of(target)
        self.type, self.rng = targets.type_of(self.name), np.random.default_rng(seed)

    def tests(self) -> Iterator[ImageTest]:
        draw = {"sample": self.sample, "filter": self.sample, "read_write": self.read}.get(self.operation)
        pairs: Iterator[tuple[Filled, Action]] = (draw or getattr(self, self.operation))()
        return (ImageTest(self.target, *pair) for pair in pairs)

    def read(self) -> Iterator[tuple[Filled, Action]]:
        written = self.operation == "read_write"
        if written and not images.has_stated_precision(self.format):
            return
        for half in (False,) if written else self.precisions():
            filled = self.filled(any_bits=not written, long=True)
            points = self.positions(filled.image, distinct=written)
            yield filled, Read(tuple((float(x), float(y), float(z)) for x, y, z in points), half=half, written=written)

    def sample(self) -> Iterator[tuple[Filled, Action]]:
        linear = self.operation == "filter"
        if linear and self.format.kind in ("int", "uint"):
            return
        forms = [Read((), replace(one, filter="linear") if linear else one, integers=False) for one in _NEAREST]
        forms += [Read((), one) for one in _NEAREST if images.is_exact(one) and not linear]
        forms.append(
            replace(forms[self.turn % len(forms)], declared=("program", "kernel")[self.turn // len(forms) % 2])
        )
        forms += [replace(self.pick(forms[:-1]), half=True) for half in self.precisions() if half]
        for form in forms:
            filled = self.filled(any_bits=not linear, long=images.is_exact(form.sampler), least=1 + linear)
            yield filled, replace(form, coordinates=coordinates.draw(self.rng, filled.image, form, ITEMS))

    def write(self) -> Iterator[tuple[Filled, Action]]:
        for half in self.precisions():
            for long in (False, True):
                filled = self.filled(long=long, least=2)
                positions = self.positions(filled.image, distinct=True)
                yield filled, Write(positions, self.colors(color_type(self.format, half=half), len(positions)), half)

    def query(self) -> Iterator[tuple[Filled, Action]]:
        # The CLK_ name of the last format is not in every compiler of OpenCL C 3.0.
        listed = [one for one in self.limits.formats[self.type] if one.data_type != "UNORM_INT_101010_2"]
        is_new = self.format.order in images.SINCE_OPENCL_C_2
        alike = [one for one in listed if (one.order in images.SINCE_OPENCL_C_2) == is_new]
        if self.format in listed:
            orders, data_types = (
                tuple(dict.fromkeys(getattr(one, name) for one in alike)) for name in ("order", "data_type")
            )
            yield self.filled(long=True), Query(orders, data_types)

    def create(self) -> Iterator[tuple[Filled, Action]]:
        return ((self.filled(long=True, plain=plain), Move()) for plain in (True, False, False))

    def fill(self) -> Iterator[tuple[Filled, Action]]:
        for color in self.colors(color_type(self.format), 6):
            filled = self.filled()
            region = self.region(filled.image.shape)
            yield filled, Fill(color, region, self.origin(filled.image, region))

    def copy(self) -> Iterator[tuple[Filled, Action]]:
        types = [one for one in TYPES if self.format in self.limits.formats[one]]
        for other_type in (self.type, self.pick(types), self.pick(types)):
            filled, other = self.filled(), self.filled(image_type=other_type)
            room = [min(sizes) for sizes in zip(filled.image.shape, other.image.shape, strict=True)]
            if (self.type == "1d_array") != (other_type == "1d_array"):  # rows on one side are layers on the other
                room[1] = 1
            region = self.region(room)
            sides = [(IMAGE, self.origin(filled.image, region)), (OTHER, self.origin(other.image, region))]
            (source, start), (target, end) = sides[:: self.pick((1, -1))]
            yield filled, Move(CopyImage(source, target, region, start, end), other)
        filled = self.filled(least=2)
        width, height, depth = filled.image.shape
        region = self.region((width // 2, height, depth))
        (_, *first), (_, *second) = self.origin(filled.image, region), self.origin(filled.image, region)
        yield (
            filled,
            Move(CopyImage(IMAGE, IMAGE, region, (0, first[0], first[1]), (width - region[0], second[0], second[1]))),
        )

    def transfer(self) -> Iterator[tuple[Filled, Action]]:
        for sides in ((IMAGE, OTHER), (OTHER, IMAGE)) * 2:
            filled = self.filled(long=True)
            command = self.copy_of(filled.image, sides)
            row_pitch, slice_pitch = self.pitches(filled.image, command.region)
            yield filled, Move(replace(command, row_pitch=row_pitch, slice_pitch=slice_pitch))

    def buffer_copy(self) -> Iterator[tuple[Filled, Action]]:
        for sides in ((IMAGE, OTHER), (OTHER, IMAGE)):
            filled = self.filled(long=True)
            yield filled, Move(self.copy_of(filled.image, sides), to_host=False)

    def map(self) -> Iterator[tuple[Filled, Action]]:
        for sides, invalidate in (((IMAGE, OTHER), False), ((OTHER, IMAGE), False), ((OTHER, IMAGE), True)):
            filled = self.filled(long=True)
            region = self.region(filled.image.shape)
            yield filled, Move(MapImage(*sides, region, self.origin(filled.image, region), invalidate))

    def copy_of(self, image: Image, sides: tuple[str, str]) -> CopyImage:
        region, zero = self.region(image.shape), (0, 0, 0)
        source, target = (self.origin(image, region) if side == IMAGE else zero for side in sides)
        return CopyImage(*sides, region, source, target, self.format.size * self.pick((0, 1, 3, 64)))

    def precisions(self) -> tuple[bool, ...]:
        """Whether the functions on half are to be used, and those on 32 bits."""
        image_format = self.format
        suits = image_format.kind in ("unorm", "snorm") or image_format.data_type == "HALF_FLOAT"
        return (False, True) if self.limits.has_half and suits and image_format.order != "DEPTH" else (False,)

    def filled(
        self,
        *,
        image_type: ImageType | None = None,
        any_bits: bool = False,
        long: bool = False,
        least: int = 1,
        plain: bool = False,
    ) -> Filled:
        """With `long`, one in ten has an axis as long as the device allows."""
        image = Image(image_type or self.type, self.format, (1, 1, 1))
        shape = [max(self.pick(SIZES), least) if axis < image.axes else 1 for axis in range(3)]
        if long and self.rng.random() < 0.1:
            axis = self.pick(range(image.axes))
            shape = [min(size, 2) for size in shape]
            shape[axis] = min(self.limits.largest[image.type][axis], LONGEST) - self.pick((0, 0, 1))
        else:
            while math.prod(shape) > MOST_TEXELS:
                shape[shape.index(max(shape))] //= 2
        image = replace(image, shape=(shape[0], shape[1], shape[2]))
        filled = Filled(image, self.texels(min(math.prod(shape), DISTINCT_TEXELS), any_bits=any_bits))
        if not plain:
            filled = replace(filled, memory=self.pick(("device", "device", "alloc_host_ptr", "use_host_ptr")))
        if image.type == "1d_buffer":
            return replace(filled, on_buffer=True)
        if self.name == targets.ON_BUFFER and not image_type:
            unit = self.limits.pitch_alignment
            pitch = (-(-shape[0] // unit) + self.pick((0, 0, 1))) * unit * self.format.size
            return replace(filled, image=replace(image, row_pitch=pitch), on_buffer=True)
        row_pitch, slice_pitch = (0, 0) if plain or self.pick((True, False)) else self.pitches(image, image.shape)
        return replace(filled, image=replace(image, row_pitch=row_pitch, slice_pitch=slice_pitch))

    def pitches(self, image: Image, region: Extent) -> tuple[int, int]:
        """A slice pitch is a multiple of the row pitch, as `clCreateImage` asks."""
        row = (region[0] + self.pick((0, 1, 3, 16))) * self.format.size
        rows = (1 if image.type == "1d_array" else region[1]) + self.pick((0, 1, 2))
        row_pitch = row * (row > region[0] * self.format.size or self.pick((False, True)))
        return row_pitch, row * rows * (image.has_slices and self.pick((False, True, True)))

    def texels(self, count: int, *, any_bits: bool) -> bytes:
        """Without `any_bits`, none is one that a device may store in another way, such as a NaN or a denormal."""
        scalar, lanes = self.format.scalar, count * self.format.size // self.format.scalar.size
        bits = self.rng.integers(0, scalar.all_ones, lanes, scalar.unsigned.code, endpoint=True)
        if scalar.is_float and not any_bits:
            magnitudes = self.rng.uniform(0.01, 1, lanes) * self.pick((1, 1, 1000))
            return to_bits(scalar, magnitudes * self.rng.choice((-1, 1), lanes)).tobytes()
        bits = np.where(self.rng.random(lanes) < 0.2, self.rng.choice(core_edges(scalar), lanes), bits)
        if self.format.kind == "snorm" and not any_bits:
            bits += bits == scalar.sign_bit
        return bits.tobytes()

    def colors(self, scalar: Scalar, count: int) -> tuple[Color, ...]:
        """Edge values, and values at or between the steps of the format."""
        shape, field = (count, len(images.lanes(self.format))), self.format.fields[0]
        top = (1 << field.bits - (self.format.kind in ("snorm", "int"))) - 1
        codes = self.rng.integers(-top * (self.format.kind in ("snorm", "int")), top, shape, endpoint=True)
        values: NDArray[Any] = codes
        if self.format.kind == "float":
            values = self.rng.uniform(-1, 1, shape) * 2.0 ** self.rng.integers(-26, 18, shape)
        elif scalar.is_float:
            values = (codes + self.rng.choice((0, 0.1, 0.35, 0.5, 0.65, 0.9), shape)) / top
        bits = np.where(
            self.rng.random(shape) < 0.25, self.rng.choice(core_edges(scalar), shape), to_bits(scalar, values)
        )
        if field.channel in "il":  # the specification does not say which lane such a channel takes
            bits[:] = bits[:, :1]
        return tuple(map(tuple, bits.tolist()))

    def positions(self, image: Image, *, distinct: bool) -> tuple[Position, ...]:
        """The first and the last texel, and others."""
        total = math.prod(image.shape)
        count = min(ITEMS, total - total // 4) if distinct else ITEMS
        indexes = self.rng.choice(total, count if count < GROUP else count - count % GROUP, not distinct)
        for at, end in enumerate((0, total - 1)[: len(indexes)]):
            indexes[at] = indexes[at] if end in indexes else end
        return tuple(
            (int(x), int(y), int(z)) for z, y, x in zip(*np.unravel_index(indexes, image.shape[::-1]), strict=True)
        )

    def region(self, room: Sequence[int]) -> Extent:
        width, height, depth = (self.pick((size, self.number(1, size), self.number(1, size))) for size in room)
        return width, height, depth

    def origin(self, image: Image, region: Extent) -> Position:
        rooms = (size - extent for size, extent in zip(image.shape, region, strict=True))
        x, y, z = (self.pick((room, self.number(0, room))) for room in rooms)
        return x, y, z

    def number(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high, endpoint=True))

    def pick[T](self, options: Sequence[T]) -> T:
        return options[self.number(0, len(options) - 1)]
