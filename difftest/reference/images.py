"""Describes an image to the C in ref_c/images/. Each dictionary has the fields of a struct in image.h."""

import functools
from typing import Any, get_args

from difftest import paths
from difftest.model.image import DATA_TYPES, ORDERS, TYPES, Format, Image, Kind
from difftest.spec import images


@functools.cache
def text(name: str) -> str:
    return (paths.shipped("ref_c") / "images" / name).read_text()


def format_fields(image_format: Format) -> dict[str, Any]:
    lanes, is_stated = images.lanes(image_format), images.has_stated_precision(image_format)
    return {
        "kind": get_args(Kind).index(image_format.kind),
        "size": image_format.size,
        "srgb": image_format.is_srgb,
        "lanes": len(lanes),
        "offset": [field.offset if field else 0 for field in lanes],
        "bits": [field.bits if field else 0 for field in lanes],
        "missing": [images.missing(lane) for lane in range(4)],
        "border": [images.border(image_format, lane) for lane in range(4)],
        "read_steps": 0 if is_stated else 0.5,
        "write_steps": float(images.WRITE_STEPS) if is_stated else 1,
    }


def reading_fields(image: Image) -> dict[str, Any]:
    """Those that do not depend on the call. `slack` is that of a sampler that is not exact."""
    shape = {"extent": image.shape, "axes": TYPES[image.type].axes, "layered": TYPES[image.type].layered}
    return shape | {"slack": float(images.TEXEL_SLACK), "filter_share": float(images.FILTER_SHARE)}


def image_fields(image: Image) -> dict[str, Any]:
    codes = {"order": ORDERS[image.format.order].code, "data_type": DATA_TYPES[image.format.data_type].code}
    return {"format": format_fields(image.format), "reading": reading_fields(image)} | codes
