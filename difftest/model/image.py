"""Images: their formats, and where each texel and channel lies in memory."""

import math
from typing import Literal, NamedTuple

from difftest.model.data import Count, Index, Record
from difftest.model.types import CHAR, FLOAT, HALF, INT, SHORT, UCHAR, UINT, USHORT, Scalar

ImageType = Literal["1d", "1d_buffer", "1d_array", "2d", "2d_array", "3d"]
Kind = Literal["unorm", "snorm", "int", "uint", "float"]
Extent = tuple[Count, Count, Count]
Position = tuple[Index, Index, Index]


class TypeRow(NamedTuple):
    code: int  # of CL_MEM_OBJECT_IMAGE*
    axes: int  # that a sampler addresses
    layered: bool = False  # the next axis counts layers


class Order(NamedTuple):
    code: int
    channels: str  # in memory order: r, g, b and a, i for intensity, l for luminance, and x for one that is ignored


class DataType(NamedTuple):
    code: int
    kind: Kind
    scalar: Scalar  # of each channel, or of the whole texel if that is packed
    packed: tuple[int, ...] = ()  # the bits of each channel, of which the last is lowest


TYPES: dict[ImageType, TypeRow] = {
    "1d": TypeRow(0x10F4, 1),
    "1d_buffer": TypeRow(0x10F6, 1),
    "1d_array": TypeRow(0x10F5, 1, layered=True),
    "2d": TypeRow(0x10F1, 2),
    "2d_array": TypeRow(0x10F3, 2, layered=True),
    "3d": TypeRow(0x10F2, 3),
}
# By name, without CL_. The specification and the conformance suite disagree on the size of Rx and RGx.
ORDERS = {
    "RGBA": Order(0x10B5, "rgba"),
    "R": Order(0x10B0, "r"),
    "A": Order(0x10B1, "a"),
    "RG": Order(0x10B2, "rg"),
    "RA": Order(0x10B3, "ra"),
    "RGB": Order(0x10B4, "rgb"),
    "BGRA": Order(0x10B6, "bgra"),
    "ARGB": Order(0x10B7, "argb"),
    "INTENSITY": Order(0x10B8, "i"),
    "LUMINANCE": Order(0x10B9, "l"),
    "RGBx": Order(0x10BC, "rgbx"),
    "DEPTH": Order(0x10BD, "r"),
    "sRGBx": Order(0x10C0, "rgbx"),
    "sRGBA": Order(0x10C1, "rgba"),
    "sBGRA": Order(0x10C2, "bgra"),
    "ABGR": Order(0x10C3, "abgr"),
}
DATA_TYPES = {
    "UNORM_INT8": DataType(0x10D2, "unorm", UCHAR),
    "UNORM_INT16": DataType(0x10D3, "unorm", USHORT),
    "SNORM_INT8": DataType(0x10D0, "snorm", CHAR),
    "SNORM_INT16": DataType(0x10D1, "snorm", SHORT),
    "UNORM_SHORT_565": DataType(0x10D4, "unorm", USHORT, (5, 6, 5)),
    "UNORM_SHORT_555": DataType(0x10D5, "unorm", USHORT, (5, 5, 5)),
    "UNORM_INT_101010": DataType(0x10D6, "unorm", UINT, (10, 10, 10)),
    "UNORM_INT_101010_2": DataType(0x10E0, "unorm", UINT, (10, 10, 10, 2)),
    "SIGNED_INT8": DataType(0x10D7, "int", CHAR),
    "SIGNED_INT16": DataType(0x10D8, "int", SHORT),
    "SIGNED_INT32": DataType(0x10D9, "int", INT),
    "UNSIGNED_INT8": DataType(0x10DA, "uint", UCHAR),
    "UNSIGNED_INT16": DataType(0x10DB, "uint", USHORT),
    "UNSIGNED_INT32": DataType(0x10DC, "uint", UINT),
    "HALF_FLOAT": DataType(0x10DD, "float", HALF),
    "FLOAT": DataType(0x10DE, "float", FLOAT),
}


class Field(NamedTuple):
    """Where a channel lies in a texel that is read as one little-endian number."""

    channel: str
    offset: int
    bits: int


class Format(Record, frozen=True):
    order: str
    data_type: str

    @property
    def kind(self) -> Kind:
        return DATA_TYPES[self.data_type].kind

    @property
    def scalar(self) -> Scalar:
        return DATA_TYPES[self.data_type].scalar

    @property
    def is_packed(self) -> bool:
        return bool(DATA_TYPES[self.data_type].packed)

    @property
    def is_srgb(self) -> bool:
        return self.order.startswith("s")

    @property
    def size(self) -> int:
        """Of a texel, in bytes."""
        return self.scalar.size * (1 if self.is_packed else len(ORDERS[self.order].channels))

    @property
    def fields(self) -> list[Field]:
        """The channels that hold something."""
        channels, packed = ORDERS[self.order].channels, DATA_TYPES[self.data_type].packed
        if packed:
            return [Field(channels[at], sum(packed[at + 1 :]), bits) for at, bits in enumerate(packed)]
        return [Field(one, at * self.scalar.bits, self.scalar.bits) for at, one in enumerate(channels) if one != "x"]

    @property
    def is_valid(self) -> bool:
        if self.order not in ORDERS or self.data_type not in DATA_TYPES:
            return False
        if packed := DATA_TYPES[self.data_type].packed:
            return self.order in (("RGB", "RGBx") if len(packed) == 3 else ("RGBA",))
        return self.size.bit_count() == 1 and (not self.is_srgb or self.data_type == "UNORM_INT8")

    def __str__(self) -> str:
        return f"CL_{self.order}, CL_{self.data_type}"


class Layout(NamedTuple):
    """Of a block of texels in memory."""

    strides: tuple[int, int, int]  # bytes along x, y and z
    size: int


class Image(Record, frozen=True):
    """`shape` is as a region is, so a 1D array has its layers second. The pitches are of its initial bytes."""

    type: ImageType
    format: Format
    shape: Extent
    row_pitch: Index = 0
    slice_pitch: Index = 0

    @property
    def axes(self) -> int:
        """Those of its layers included."""
        return TYPES[self.type].axes + TYPES[self.type].layered

    @property
    def has_slices(self) -> bool:
        """Whether OpenCL takes a slice pitch for it."""
        return self.type in ("1d_array", "2d_array", "3d")

    @property
    def size(self) -> int:
        """Of its texels, with no padding."""
        return math.prod(self.shape) * self.format.size

    @property
    def described(self) -> tuple[int, int, int, int]:
        """Its width, height, depth and layers, as in a `cl_image_desc`."""
        row = TYPES[self.type]
        width, height, depth = (*self.shape[: row.axes], 0, 0)[:3]
        return width, height, depth, self.shape[row.axes] if row.layered else 0

    def layout(self, region: Extent, row_pitch: int = 0, slice_pitch: int = 0) -> Layout:
        row = row_pitch or region[0] * self.format.size
        if self.type == "1d_array":  # whose layers are slices of one row
            row = slice_pitch or row
        whole = slice_pitch if slice_pitch and self.type != "1d_array" else row * region[1]
        return Layout((self.format.size, row, whole), whole * region[2])

    def place_of(self, offset: int) -> str:
        """The texel and the channel of a byte, for people."""
        index, (width, height, _) = offset // self.format.size, self.shape
        position = (index % width, index // width % height, index // width // height)[: self.axes]
        channel = ORDERS[self.format.order].channels[offset % self.format.size // self.format.scalar.size]
        return f"({', '.join(map(str, position))}){'' if self.format.is_packed else f'.{channel}'}"

    def __str__(self) -> str:
        pitches = {"row pitch": self.row_pitch, "slice pitch": self.slice_pitch}
        parts = [f"image{self.type}_t of {' x '.join(map(str, self.shape[: self.axes]))}", str(self.format)]
        return ", ".join([*parts, *(f"{name} {pitch}" for name, pitch in pitches.items() if pitch)])
