"""OpenCL C's scalar and vector types. A value travels as its bits, an unsigned int, so NaNs and zeros stay whole."""

import math
import re
import struct
from dataclasses import dataclass
from typing import Literal

ScalarName = Literal["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"]
WIDTHS = (1, 2, 3, 4, 8, 16)
_ESCAPES = {byte: f"\\{byte:03o}" for byte in range(256) if not 32 <= byte < 127}
_ESCAPES |= {ord("\n"): "\\n", ord("\t"): "\\t", ord('"'): '\\"', ord("\\"): "\\\\"}


@dataclass(frozen=True)
class Scalar:
    name: ScalarName
    code: str  # for `struct` and NumPy
    size: int
    precision: int = 0  # significand bits of a floating type, the hidden one included

    @property
    def bits(self) -> int:
        return 8 * self.size

    @property
    def is_float(self) -> bool:
        return self.precision > 0

    @property
    def is_signed(self) -> bool:
        return self.code.islower()

    @property
    def sign_bit(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def all_ones(self) -> int:
        return (1 << self.bits) - 1

    @property
    def low(self) -> int:
        return -self.sign_bit if self.is_signed else 0

    @property
    def high(self) -> int:
        return self.low + self.all_ones

    @property
    def max_exponent(self) -> int:
        return (1 << (self.bits - self.precision - 1)) - 1

    @property
    def min_exponent(self) -> int:
        """Of the smallest normal number."""
        return 1 - self.max_exponent

    @property
    def infinity(self) -> int:
        return self.sign_bit - (1 << (self.precision - 1))

    @property
    def quiet_nan(self) -> int:
        return self.infinity | 1 << (self.precision - 2)

    @property
    def unsigned(self) -> Scalar:
        return integer_type(self.size, signed=False)

    @property
    def signed(self) -> Scalar:
        return integer_type(self.size, signed=True)

    def pack(self, *patterns: int) -> bytes:
        return struct.pack(f"<{len(patterns)}{self.unsigned.code}", *patterns)

    def unpack(self, data: bytes) -> tuple[int, ...]:
        return struct.unpack_from(f"<{len(data) // self.size}{self.unsigned.code}", data)

    def value(self, bits: int) -> int | float:
        value: int | float = struct.unpack(f"<{self.code}", bits.to_bytes(self.size, "little"))[0]
        return value

    def encode(self, value: int | float) -> int:
        """The bits of `value`. Integers wrap; floats round to nearest and must be in range."""
        if not self.is_float:
            return int(value) & self.all_ones
        return int.from_bytes(struct.pack(f"<{self.code}", value), "little")

    def is_nan(self, bits: int) -> bool:
        return self.is_float and bits & ~self.sign_bit > self.infinity

    def decimal(self, bits: int) -> str:
        """The shortest decimal that reads back as the same value."""
        value = self.value(bits)
        if self.is_float and self.size < 8 and math.isfinite(value):
            slack = 2.0 ** (max(math.frexp(value)[1] - 1, self.min_exponent) - self.precision - 1)
            shorter = (float(f"{value:.{digits}g}") for digits in range(1, 18))
            value = next(near for near in shorter if abs(near - value) < slack)
        return repr(value)

    def describe(self, bits: int) -> str:
        return f"{self.decimal(bits)} (0x{bits:0{2 * self.size}x})"

    def literal(self, bits: int) -> str:
        """An OpenCL C expression of exactly this type and value."""
        value = self.value(bits)
        if self.is_float:
            if self.size == 2 or not math.isfinite(value):
                return f"as_{self.name}({self.unsigned.literal(bits)})"
            exact = repr(value) if len(repr(value)) < 8 and value * 64 % 1 == 0 else float(value).hex()
            return re.sub(r"\.?0+p", "p", exact).replace("0xp", "0x0p") + ("f" if self.size == 4 else "")
        if self.size < 4:
            return f"({self.name}){value}"
        suffix = ("" if self.is_signed else "u") + ("L" if self.size == 8 else "")
        # C has no negative literals, and the lowest value's magnitude does not fit its type.
        return f"({value + 1}{suffix} - 1)" if value == -self.sign_bit else f"{value}{suffix}"


CHAR, UCHAR = Scalar("char", "b", 1), Scalar("uchar", "B", 1)
SHORT, USHORT = Scalar("short", "h", 2), Scalar("ushort", "H", 2)
INT, UINT = Scalar("int", "i", 4), Scalar("uint", "I", 4)
LONG, ULONG = Scalar("long", "q", 8), Scalar("ulong", "Q", 8)
HALF, FLOAT, DOUBLE = Scalar("half", "e", 2, 11), Scalar("float", "f", 4, 24), Scalar("double", "d", 8, 53)

INTEGERS = (CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG)
FLOATS = (HALF, FLOAT, DOUBLE)
SCALARS: dict[str, Scalar] = {scalar.name: scalar for scalar in INTEGERS + FLOATS}


def integer_type(size: int, *, signed: bool) -> Scalar:
    return INTEGERS[2 * (size.bit_length() - 1) + (not signed)]


@dataclass(frozen=True)
class Vector:
    """A width of 1 is the scalar itself."""

    scalar: Scalar
    width: int = 1

    @classmethod
    def parse(cls, name: str) -> Vector | None:
        match = re.fullmatch(r"([a-z]+)(2|3|4|8|16)?", name)
        return cls(SCALARS[match[1]], int(match[2] or 1)) if match and match[1] in SCALARS else None

    @property
    def name(self) -> str:
        return self.scalar.name + (str(self.width) if self.width > 1 else "")

    @property
    def stored_lanes(self) -> int:
        """A 3-vector takes the room of four, and the fourth lane is undefined."""
        return 4 if self.width == 3 else self.width

    @property
    def size(self) -> int:
        return self.stored_lanes * self.scalar.size


def string_literal(data: bytes) -> str:
    """The same in C and in OpenCL C."""
    escaped = data.decode("latin-1").translate(_ESCAPES)
    return '"' + escaped.replace("??", "?\\?").replace("??", "?\\?") + '"'  # ?? would start a trigraph
