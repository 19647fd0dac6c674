"""What OpenCL C says of reading and writing images, and what difftest allows where it says nothing."""

import functools
from collections.abc import Set
from fractions import Fraction
from typing import get_args

from difftest.model.commands import Addressing, SamplerArg
from difftest.model.image import Field, Format, Image

NEEDS_OF_IMAGES = ("opencl-1.2", "images")  # the first for clCreateImage
WRITE_STEPS = Fraction(6, 10)  # by which a normalized channel may miss its colour
# The precision of all but `is_exact` samplers is not defined. The conformance suite allows a tenth of a texel for
# the nearest filter, and 2^-7 of the largest texel that is read, and a step of the format, for the linear one.
TEXEL_SLACK = Fraction(1, 10)
FILTER_SHARE = Fraction(1, 32)  # of the largest magnitude that the channel has in the image

# The shapes that every device of the full profile takes, since OpenCL 1.2.
LARGEST_IMAGES = {
    "1d": (8192, 1, 1),
    "1d_buffer": (65536, 1, 1),
    "1d_array": (8192, 2048, 1),
    "2d": (8192, 8192, 1),
    "2d_array": (8192, 8192, 2048),
    "3d": (2048, 2048, 2048),
}

_OPAQUE_BORDER = ("R", "RG", "RGB", "LUMINANCE")
_NO_STATED_PRECISION = ("UNORM_SHORT_565", "UNORM_SHORT_555")
SINCE_OPENCL_C_2 = ("DEPTH", "ABGR", "sRGBx", "sRGBA", "sBGRA")  # the orders whose CLK_ names are that new


def is_exact(sampler: SamplerArg | None) -> bool:
    return sampler is None or (sampler.filter == "nearest" and not sampler.normalized)


@functools.cache
def lanes(image_format: Format) -> list[Field | None]:
    """The channel behind each lane of a colour. A lane with none reads as `missing` says."""
    fields = {field.channel: field for field in image_format.fields}
    color = [fields.get(lane) or fields.get("i") or (None if lane == "a" else fields.get("l")) for lane in "rgba"]
    return color[:1] if image_format.order == "DEPTH" else color


def missing(lane: int) -> int:
    return int(lane == 3)


def border(image_format: Format, lane: int) -> int:
    return int(lane == 3 and image_format.order in _OPAQUE_BORDER)


def read_ulps(capabilities: Set[str]) -> Fraction:
    """For a normalized channel."""
    return Fraction(3, 2) if "full-profile" in capabilities else Fraction(2)


def has_stated_precision(image_format: Format) -> bool:
    """Where it has none, a read may be off by half a step, and a write may go to either neighbour."""
    return image_format.data_type not in _NO_STATED_PRECISION


def needs_to_write(image: Image, capabilities: Set[str]) -> tuple[str, ...]:
    needs = {
        "cl_khr_3d_image_writes": image.type == "3d",
        "cl_khr_srgb_image_writes": image.format.is_srgb,
        "cles_khr_2d_image_array_writes": image.type == "2d_array" and "full-profile" not in capabilities,
    }
    return tuple(name for name, is_needed in needs.items() if is_needed)


def sampler_bits(sampler: SamplerArg) -> int:
    """As clang's headers have its constants."""
    linear = sampler.filter == "linear"
    return sampler.normalized | get_args(Addressing).index(sampler.addressing) << 1 | 0x10 << linear


SAMPLERS = {
    sampler_bits(sampler): sampler
    for normalized in (False, True)
    for addressing in get_args(Addressing)
    for sampler in (SamplerArg(normalized, addressing, "nearest"), SamplerArg(normalized, addressing, "linear"))
}
