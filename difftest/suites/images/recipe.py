"""One thing done to one image."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from difftest.engine.recipes import RecipeFormat
from difftest.model.case import Memory
from difftest.model.commands import CopyImage, MapImage, SamplerArg
from difftest.model.data import Pattern, Record, Variant, repeated
from difftest.model.image import Extent, Format, Image, Position
from difftest.model.types import FLOAT, HALF, INT, UINT, Scalar
from difftest.reference import texels

IMAGE, OTHER = "image", "other"  # the names of the two sides of a `Move`
Color = tuple[int, ...]  # the bits of each lane


class Filled(Record, frozen=True):
    """An image whose texels, with no padding, repeat `data`."""

    image: Image
    data: Pattern
    memory: Memory = "device"
    on_buffer: bool = False

    def texels(self) -> texels.Texels:
        memory = np.frombuffer(bytearray(repeated(self.data, self.image.size)), np.uint8)
        return texels.view(memory, self.image.shape, self.image.layout(self.image.shape).strides)


class Read(Variant, frozen=True):
    """Each work-item reads once. With `written` the image starts as zeros, and it first writes the texel itself."""

    coordinates: tuple[tuple[float, float, float], ...]
    sampler: SamplerArg | None = None
    integers: bool = True  # the type of the coordinates
    declared: str = ""  # where the sampler is a literal: in the "program" or in the "kernel"
    half: bool = False
    written: bool = False

    @property
    def items(self) -> int:
        return len(self.coordinates)

    def keeping(self, items: Sequence[int]) -> Read:
        return replace(self, coordinates=tuple(self.coordinates[at] for at in items))


class Write(Variant, frozen=True):
    """Each work-item writes another texel."""

    positions: tuple[Position, ...]
    colors: tuple[Color, ...]
    half: bool = False

    @property
    def items(self) -> int:
        return len(self.positions)

    def keeping(self, items: Sequence[int]) -> Write:
        return Write(tuple(self.positions[at] for at in items), tuple(self.colors[at] for at in items), self.half)


class Fill(Variant, frozen=True):
    color: Color
    region: Extent
    origin: Position = (0, 0, 0)


class Move(Variant, frozen=True):
    """A transfer between the image and another, host memory or a buffer. With no command, the image is only made."""

    command: CopyImage | MapImage | None = None
    other: Filled | None = None
    to_host: bool = True  # and not a buffer, if there is no other image


class Query(Variant, frozen=True):
    """The kernel holds tables of these names, so that it serves all their formats."""

    orders: tuple[str, ...]
    data_types: tuple[str, ...]


Action = Read | Write | Fill | Move | Query


class ImageTest(Record, frozen=True):
    target: str
    filled: Filled
    action: Action

    @property
    def image(self) -> Image:
        return self.filled.image

    @property
    def color_type(self) -> Scalar:
        return color_type(self.image.format, half=isinstance(self.action, Read | Write) and self.action.half)


def color_type(image_format: Format, *, half: bool = False) -> Scalar:
    return HALF if half else {"int": INT, "uint": UINT}.get(image_format.kind, FLOAT)


RECIPE = RecipeFormat(ImageTest)
