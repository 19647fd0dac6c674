"""Finds the work-items and texels that seem wrong, through the C reference."""

import functools
from collections.abc import Set
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from difftest.model.commands import Addressing, SamplerArg
from difftest.model.image import Format
from difftest.reference import build
from difftest.reference import images as described
from difftest.spec import images
from difftest.suites.images.recipe import Color, ImageTest, Read
from difftest.suites.images.reference.exact import flushes_half

_FLAGS = ("-O2",)


def wrong_reads(test: ImageTest, read: Read, results: NDArray[np.uint8], capabilities: Set[str]) -> list[int]:
    (ffi, library), image, scalar, sampler = _library(), test.image, test.color_type, read.sampler or SamplerArg()
    reading = described.reading_fields(image) | {
        "normalized": sampler.normalized,
        "linear": sampler.filter == "linear",
        "addressing": get_args(Addressing).index(sampler.addressing),
        "slack": 0 if images.is_exact(sampler) else float(images.TEXEL_SLACK),
        "ulps": float(images.read_ulps(capabilities)),
        "precision": scalar.precision,
        "min_exponent": scalar.min_exponent,
        "flushes_half": flushes_half(scalar, capabilities),
    }
    wrong, got = np.zeros(len(read.coordinates), np.uint8), _doubles(results.view(scalar.code))
    arrays = (ffi.from_buffer("double[]", one) for one in (np.array(read.coordinates, float), got))
    texels = ffi.from_buffer(test.filled.texels())
    library.screen_reads(
        _format(image.format), ffi.new("struct reading *", reading), texels, len(wrong), *arrays, ffi.from_buffer(wrong)
    )
    return [int(item) for item in np.flatnonzero(wrong)]


def wrong_writes(test: ImageTest, colors: list[Color], stored: NDArray[np.uint8]) -> list[int]:
    """`stored` has the bytes of the texel of each colour."""
    (ffi, library), scalar, wrong = _library(), test.color_type, np.zeros(len(colors), np.uint8)
    lanes = np.array(colors, scalar.unsigned.code)[:, : len(images.lanes(test.image.format))]
    given, got = ffi.from_buffer("double[]", _doubles(lanes.view(scalar.code))), ffi.from_buffer(stored.copy())
    library.screen_writes(_format(test.image.format), len(wrong), given, got, ffi.from_buffer(wrong))
    return [int(item) for item in np.flatnonzero(wrong)]


def _doubles(values: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return np.ascontiguousarray(values, np.float64)


@functools.cache
def _format(image_format: Format) -> Any:
    return _library()[0].new("struct format *", described.format_fields(image_format))


@functools.cache
def _library() -> tuple[Any, Any]:
    library = build.cached_library(described.text("screen.c"), _FLAGS)
    return build.load(library, described.text("image.h") + described.text("screen.h"))
