"""C for the image built-ins, in terms of ref_c/emulator/images.h. Operand N is at `aN`."""

import re

from difftest.model.image import TYPES
from difftest.model.types import HALF, Scalar
from difftest.reference.emulator.signatures import Call

_KINDS = {"f": "FLOATING", "h": "FLOATING", "i": "SIGNED", "ui": "UNSIGNED"}
_READING = "const struct reading *r = &image_of(a0)->reading;"
_BODIES = {
    "__translate_sampler_initializer": "*result = (cl_long)literal_sampler(*a0);",
    "get_image_width": f"{_READING} *result = r->extent[0];",
    "get_image_height": f"{_READING} *result = r->extent[1];",
    "get_image_depth": f"{_READING} *result = r->extent[2];",
    "get_image_array_size": f"{_READING} *result = r->extent[r->axes];",
    "get_image_dim": f"{_READING} for (int i = 0; i < 2 * r->axes - 2; i++) result[i] = i < 3 ? r->extent[i] : 0;",
    "get_image_channel_order": "*result = image_of(a0)->order;",
    "get_image_channel_data_type": "*result = image_of(a0)->data_type;",
}


def body(call: Call, symbol: str) -> str | None:
    """None if the built-in is not one of these. The forms for mipmaps and for several samples are not."""
    found = re.fullmatch(r"(read|write)_image(f|h|i|ui)", call.name)
    kind = re.search(r"ocl_image(\dd(?:_array|_buffer)?)(?:_depth)?_[rw][ow]", symbol)
    if not (found and kind):
        return _BODIES.get(call.name)
    has_sampler, row = "ocl_sampler" in symbol, next(row for name, row in TYPES.items() if name == kind[1])
    if len(call.operands) != 2 + (has_sampler or found[1] == "write"):
        return None
    at = 1 + has_sampler
    place = f"const double at[3] = {{{', '.join(f'a{at}[{axis}]' for axis in range(row.axes + row.layered))}}};"
    if found[1] == "write":
        color = call.operands[2].vector
        lanes = ", ".join(_value(color.scalar, f"a2[{lane}]") for lane in range(color.width))
        return f"{place} write_image(a0, at, {_KINDS[found[2]]}, (double[]){{{lanes}}});"
    sampler, result = "*(const uint32_t **)a1" if has_sampler else "NULL", call.returns
    how = f"{int(not call.operands[at].vector.scalar.is_float)}, {_KINDS[found[2]]}, {result.scalar.size}"
    lane = (
        "half_bits(color[i])"
        if result.scalar == HALF
        else "color[i]"
        if result.scalar.is_float
        else "(cl_long)color[i]"
    )
    read = f"double color[4]; read_image(a0, {sampler}, at, {how}, color);"
    return f"{place} {read} for (int i = 0; i < {result.width}; i++) result[i] = {lane};"


def _value(scalar: Scalar, lane: str) -> str:
    return f"half_value({lane})" if scalar == HALF else lane
