"""Faults in the calls for images and samplers."""

from functools import partial

from difftest.spec.api.constants import UNKNOWN
from difftest.suites.api.actions.objects import GROUP, make_buffer
from difftest.suites.api.faults.site import Changes, Fault, Site
from difftest.suites.api.model import Model, Thing

_VALUE, _V1_2, _IMAGE = "INVALID_VALUE", ("opencl-1.2",), "CreateImage.*"
_TEXELS = "(Read|Write|Fill|Copy)Image|CopyImageToBuffer|CopyBufferToImage"


def _width(site: Site, width: int) -> Changes:
    description = site.args.get("description")
    return (
        {"description": (description[0], width, *description[2:])}
        if isinstance(description, tuple)
        else {"width": width}
    )


def _too_wide(site: Site) -> Changes:
    is_3d = "3D" in f"{site.function} {site.args.get('description')}"
    return _width(site, site.past(f"CL_DEVICE_IMAGE{3 if is_3d else 2}D_MAX_WIDTH"))


def _other_format(site: Site) -> Changes:
    def make(model: Model) -> Thing:
        made = model.holdings.makers[site.thing("image").name]
        return model.make("image", made.function, {}, **made.named | {"format": ("CL_RGBA", "CL_UNSIGNED_INT32")})

    return {"target_image": site.spare(make)}


FAULTS = (
    Fault(
        "an image format that is not valid: an image with no format",
        _IMAGE,
        {"format": None},
        "INVALID_IMAGE_FORMAT_DESCRIPTOR",
    ),
    Fault(
        "an image format that is not valid: an image of an unknown format",
        _IMAGE,
        {"format": (UNKNOWN, "CL_UNSIGNED_INT8")},
        "INVALID_IMAGE_FORMAT_DESCRIPTOR IMAGE_FORMAT_NOT_SUPPORTED",
    ),
    Fault(
        "an image with no description",
        "CreateImage(WithProperties)?",
        {"description": None},
        "INVALID_IMAGE_DESCRIPTOR",
    ),
    Fault(
        "an image size that is not valid: an image of no width",
        _IMAGE,
        partial(_width, width=0),
        "INVALID_IMAGE_SIZE INVALID_IMAGE_DESCRIPTOR",
    ),
    Fault(
        "an image size that is not valid: an image wider than the device allows",
        _IMAGE,
        _too_wide,
        "INVALID_IMAGE_SIZE INVALID_IMAGE_DESCRIPTOR",
    ),
    Fault(
        "a region that is not in its image: a region past the edge of an image", _TEXELS, {"origin": (1, 0, 0)}, _VALUE
    ),
    Fault(
        "a region that is not in its image: an empty region of an image", _TEXELS, {"region": (0, 1, 1)}, _VALUE, _V1_2
    ),
    Fault(
        "a buffer for an image",
        f"{_TEXELS}|GetImageInfo",
        lambda site: {"image": site.spare(partial(make_buffer, count=GROUP))},
        "INVALID_MEM_OBJECT",
    ),
    Fault("a fill with no color", "FillImage", {"color": None}, _VALUE),
    Fault("a copy between formats", "CopyImage", _other_format, "IMAGE_FORMAT_MISMATCH"),
    Fault(
        "a copy of an image onto itself",
        "CopyImage",
        lambda site: {"target_image": site.args["image"]},
        "MEM_COPY_OVERLAP",
    ),
    Fault(
        "texels past the end of a buffer",
        "CopyImageToBuffer|CopyBufferToImage",
        lambda site: {"offset": site.thing("buffer").size - 4 * GROUP + 4},
        _VALUE,
    ),
    Fault("formats of an unknown type of image", "GetSupportedImageFormats", {"type": UNKNOWN}, _VALUE),
    Fault("no room for a list", "GetSupportedImageFormats|GetDeviceIDs", {"count": 0}, _VALUE),
    Fault("a sampler that is not valid: an unknown addressing mode", "CreateSampler", {"addressing": UNKNOWN}, _VALUE),
    Fault("a sampler that is not valid: an unknown filter", "CreateSampler", {"filter": UNKNOWN}, _VALUE),
    Fault(
        "a sampler that is not valid: an unknown sampler property",
        "CreateSamplerWithProperties",
        {"properties": (UNKNOWN, 0, 0)},
        _VALUE,
    ),
    Fault(
        "a sampler that is not valid: a sampler property given twice",
        "CreateSamplerWithProperties",
        {"properties": (*("CL_SAMPLER_FILTER_MODE", "CL_FILTER_NEAREST") * 2, 0)},
        _VALUE,
    ),
)
