"""A Case's bytes as typed values."""

import math

from difftest.model.case import Buffer
from difftest.model.data import repeated
from difftest.model.expectations import Bits
from difftest.model.types import SCALARS, UCHAR, Scalar


def element_type(name: str, *sizes: int) -> Scalar:
    """The named type, or uchar if one of the sizes or offsets is not a whole number of its elements."""
    scalar = SCALARS[name]
    return UCHAR if any(size % scalar.size for size in sizes) else scalar


def period(scalar: Scalar, pattern: bytes, size: int) -> tuple[int, ...]:
    """The fewest elements that, repeated, give `size` bytes of the repeated pattern."""
    data = repeated(pattern, min(size, math.lcm(len(pattern), scalar.size)))
    return scalar.unpack(data[: math.lcm((data + data).find(data, 1), scalar.size)])


def typed_contents(buffer: Buffer) -> tuple[Scalar, tuple[int, ...], int]:
    """The type of the buffer's elements, the values that repeat to fill it, and its length."""
    scalar = element_type(buffer.type, buffer.size)
    return scalar, period(scalar, buffer.data, buffer.size), buffer.size // scalar.size


def is_masked(bits: Bits) -> bool:
    return bool(bits.mask.strip(b"\xff"))


def exact_type(scalar: Scalar, elements: tuple[int, ...]) -> Scalar:
    """The type to print these elements in: an unsigned one if a float literal would lose a NaN's payload."""
    odd = scalar.is_float and any(scalar.is_nan(bits) and bits != scalar.quiet_nan for bits in elements)
    return scalar.unsigned if odd else scalar


def plain(scalar: Scalar, bits: int) -> str:
    """Decimal, or hexadecimal for what is more likely a bit pattern than a number."""
    if scalar.name == "half" or (not scalar.is_signed and (bits > 99_999 or bits >= scalar.sign_bit)):
        return f"0x{bits:0{2 * scalar.size}x}"
    return scalar.decimal(bits)


def c_literal(scalar: Scalar, bits: int) -> str:
    """A constant for host C and C++. The host has no half type, so a half is given as its bits."""
    text = plain(scalar, bits)
    if scalar.is_float and scalar.size > 2:
        special = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}
        return special.get(text) or text + ("f" if scalar.size == 4 else "")
    return "CL_LONG_MIN" if (scalar.name, bits) == ("long", scalar.sign_bit) else text
