"""Image and sampler parameters, and the texts that describe them."""

import re

from msgspec.structs import replace

from difftest.model.image import DATA_TYPES, ORDERS, TYPES, Format, Image
from difftest.model.types import UINT, Vector
from difftest.spec.images import SAMPLERS
from difftest.suites.kernels.layout import Layout, Parameter

_IMAGE = re.compile(r"\bimage(\dd(?:_array|_buffer)?)(_depth)?_t\b")
_DATA_TYPES = {"f": "FLOAT", "h": "HALF_FLOAT", "i": "SIGNED_INT32", "ui": "UNSIGNED_INT32"}  # by function
# For a sampler that nothing describes: those that suit every call and every coordinate.
USUAL_SAMPLERS = tuple(
    bits
    for bits, one in SAMPLERS.items()
    if (one.normalized, one.filter) == (False, "nearest") and one.addressing.startswith("clamp")
)


def parameter_of(name: str, declaration: str, code: str) -> Parameter | None:
    """None unless it is an image or a sampler. An image gets a format that holds the colours of `code` exactly."""
    if re.search(r"\bsampler_t\b", declaration):
        return Parameter(name, "value", Layout.of(Vector(UINT)), is_sampler=True)
    if not (found := _IMAGE.search(declaration)):
        return None
    call = r"\b(?:read|write)_image(f|h|i|ui)\s*\(\s*"
    used = re.search(rf"{call}{name}\b", code) or re.search(call, code)
    image_type = next(one for one in TYPES if one == found[1])
    image = Image(image_type, Format("DEPTH" if found[2] else "RGBA", _DATA_TYPES[used[1] if used else "f"]), (1, 1, 1))
    access = re.search(r"(?:\b|__)(write_only|read_write)\b", declaration)
    is_input = not access or access[1] == "read_write"
    return Parameter(name, "global", Layout.of_texel(image.format), is_input, bool(access), image)


def with_image(parameter: Parameter, image: Image) -> Parameter:
    return replace(parameter, image=image, layout=Layout.of_texel(image.format))


def is_emulated(one: Format) -> bool:
    return one.is_valid and not (one.is_packed or one.is_srgb or "x" in one.order)


def format_named(text: str) -> Format:
    """As in "CL_RGBA, CL_UNORM_INT8". Raises `ValueError`."""
    order, _, data_type = " ".join(word.removeprefix("CL_") for word in re.findall(r"\w+", text)).partition(" ")
    image_format = Format(order, data_type)
    if not is_emulated(image_format):
        orders = ", ".join(name for name in ORDERS if name.isupper() and name != "RGB")
        data_types = ", ".join(name for name, row in DATA_TYPES.items() if not row.packed)
        raise ValueError(f"expected an order ({orders}) and a data type ({data_types})")
    return image_format


def sampler_named(text: str) -> int:
    """The bits of a sampler as OpenCL C spells it. Raises `ValueError`."""
    names = {name.strip() for name in text.split("|")}
    for bits, sampler in SAMPLERS.items():
        if names == set(str(sampler).split(" | ")):
            return bits
    raise ValueError(f"expected three constants, as in {SAMPLERS[USUAL_SAMPLERS[0]]}")
