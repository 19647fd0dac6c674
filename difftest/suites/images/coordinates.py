"""Draws the coordinates of reads, and says which are defined."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest.model.commands import SamplerArg
from difftest.model.image import TYPES, Image
from difftest.model.types import INT
from difftest.spec import images
from difftest.suites.images.recipe import Read

MARGIN = 0.25  # texels that keep an imprecise read inside the image, where nothing addresses it
_PARTS = (0, 0, 0.5, 0.5, 0.25, 0.75, 0.125, 0.875, 0.3, 0.7)  # of a texel: its border, its centre, and between
_FAR = (INT.low, -(1 << 24), -65537, -32769, 32768, 65536, 1 << 24, INT.high - 127)  # each is a float too


def draw(rng: np.random.Generator, image: Image, read: Read, count: int) -> tuple[tuple[float, float, float], ...]:
    """Aimed at the borders of texels, the edges of the image, the seams of its repeats, and ties between layers."""
    sampler, points = read.sampler or SamplerArg(), np.zeros((count, 3), np.float64)
    for axis in range(image.axes):
        size, is_layer = image.shape[axis], axis >= TYPES[image.type].axes
        outside = (-2, -1, -1, size, size, size + 1, *(_FAR if images.is_exact(sampler) else ()))
        wholes = np.where(rng.random(count) < 0.3, rng.choice((0, size - 1), count), rng.integers(0, size, count))
        wholes = np.where(rng.random(count) < 0.4 / image.axes, rng.choice(outside, count), wholes)
        if sampler.normalized and not is_layer:
            wholes += size * rng.choice((0, 0, 0, -1, 1, -2, 2, -5, 4), count) * (sampler.addressing.endswith("repeat"))
        texels = wholes.astype(np.float64) if read.integers else _fractional(rng, wholes)
        low, high = _inside(image, read, axis)
        texels = np.where((texels < low) | (texels > high), np.clip(texels % size, low, high), texels)
        scaled = texels / size if sampler.normalized and not is_layer else texels
        points[:, axis] = scaled if read.integers else scaled.astype(np.float32)
    return tuple((x, y, z) for x, y, z in points.tolist())


def are_defined(image: Image, read: Read) -> bool:
    sampler = read.sampler or SamplerArg()
    if sampler.addressing.endswith("repeat") and not sampler.normalized:
        return False
    for axis, values in enumerate(zip(*read.coordinates, strict=True)):
        scale = image.shape[axis] if sampler.normalized and axis < TYPES[image.type].axes else 1
        low, high = _inside(image, read, axis) if axis < image.axes else (0, 0)
        slack = 0 if images.is_exact(sampler) else 0.01  # for the rounding of a normalized coordinate
        if not low - slack <= min(values) * scale <= max(values) * scale <= high + slack:
            return False
    return True


def as_given(coordinate: float, read: Read) -> float:
    """Rounded to the type that the kernel takes it in."""
    return float(round(coordinate) if read.integers else np.float32(coordinate))


def _fractional(rng: np.random.Generator, wholes: NDArray[Any]) -> NDArray[np.float64]:
    """Some are the float just below a border. That is never a denormal, which a device might flush."""
    texels = (wholes + rng.choice(_PARTS, len(wholes))).astype(np.float32)
    below = np.where(texels == 0, np.float32(-1e-30), np.nextafter(texels, np.float32(-np.inf)))
    return np.where((rng.random(len(wholes)) < 0.15) & (wholes > INT.low), below, texels).astype(np.float64)


def _inside(image: Image, read: Read, axis: int) -> tuple[float, float]:
    """The range in texels that the read may have along an axis."""
    size, sampler = image.shape[axis], read.sampler
    if sampler and (sampler.addressing != "none" or axis >= TYPES[image.type].axes):
        return INT.low, INT.high
    if read.integers:
        return 0, size - 1
    if images.is_exact(sampler):
        return 0, float(np.nextafter(np.float32(size), np.float32(0)))
    margin = MARGIN + 0.5 * bool(sampler and sampler.filter == "linear")
    return margin, size - margin
