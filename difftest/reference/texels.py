"""Blocks of texels in memory, as NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest.model.image import Extent, Position

Texels = NDArray[np.uint8]  # indexed by z, y, x and byte


def view(memory: Any, region: Extent, strides: tuple[int, int, int], offset: int = 0) -> Texels:
    """Shares `memory`. The stride along x is the size of a texel."""
    return np.ndarray((*region[::-1], strides[0]), np.uint8, memory, offset, (*strides[::-1], 1))


def part(texels: Texels, origin: Position, region: Extent) -> Texels:
    (x, y, z), (width, height, depth) = origin, region
    return texels[z : z + depth, y : y + height, x : x + width]
