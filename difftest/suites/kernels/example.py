"""One launch of a kernel with all its inputs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest.suites.kernels.layout import Bytes, Parameter

SHOWN_VALUES = 8
BLOCK_NUMBERS = 1 << 18  # that are worked on at once, where each needs several wide temporaries
Arrays = Sequence[Bytes]


@dataclass(frozen=True)
class Example:
    """Has an array for each parameter. Of a local one only the size counts, and an empty buffer is a null pointer."""

    parameters: tuple[Parameter, ...]
    arrays: Arrays
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None = None
    offset: tuple[int, ...] | None = None
    sizes: dict[str, int] = field(default_factory=dict)  # the variables that it was drawn with
    independent: bool = False  # each work-item is a lane, which has one element of each buffer to itself
    ids: NDArray[Any] | None = None  # after `select`, the global id of each lane. Only the host can run such an example

    @property
    def lanes(self) -> int:
        return math.prod(self.global_size) if self.ids is None else len(self.ids)

    def select(self, lanes: NDArray[Any]) -> Example:
        ids = lanes if self.ids is None else self.ids[lanes]
        return replace(self, arrays=self.rows(self.arrays, lanes), ids=ids.astype(np.uint64))

    def rows(self, arrays: Arrays, lanes: NDArray[Any]) -> list[Bytes]:
        """Picks these lanes out of arrays that are laid out like this example's."""
        return [
            array.view(f"V{parameter.layout.size}").take(lanes).view(np.uint8) if parameter.is_buffer else array
            for parameter, array in zip(self.parameters, arrays, strict=True)
        ]

    def outputs(self, arrays: Arrays) -> list[NDArray[Any]]:
        """The bit patterns of each field of each output, with a row for each element."""
        return [
            parameter.layout.view(part, array)
            for parameter, array in zip(self.parameters, arrays, strict=True)
            if parameter.is_output
            for part in parameter.layout.fields
        ]

    def describe(self) -> str:
        inputs = ", ".join(self._inputs()) or "no input"
        if self.independent:
            return inputs
        groups = f" in groups of {_times(self.local_size)}" if self.local_size else ""
        return f"{inputs}, on {_times(self.global_size)} work-items{groups}"

    def _inputs(self) -> Iterator[str]:
        for parameter, array in zip(self.parameters, self.arrays, strict=True):
            for part in parameter.layout.fields[:SHOWN_VALUES] if parameter.is_input and len(array) else ():
                patterns = parameter.layout.view(part, array).ravel()
                if len(patterns) == 1:
                    show = part.scalar.describe if part.scalar.is_float else part.scalar.decimal
                    yield f"{parameter.name}{part.name} = {show(int(patterns[0]))}"
                    continue
                shown = [part.scalar.decimal(int(bits)) for bits in patterns[:SHOWN_VALUES]]
                shown += [f"... {len(patterns)} in all"] if len(patterns) > SHOWN_VALUES else []
                yield f"{parameter.name}{part.name} = [{', '.join(shown)}]"


def blocks(array: NDArray[Any]) -> Iterator[slice]:
    """Divides its rows into runs of about `BLOCK_NUMBERS` numbers."""
    step = max(BLOCK_NUMBERS // math.prod(array.shape[1:]), 1)
    return (slice(start, start + step) for start in range(0, len(array), step))


def _times(sizes: tuple[int, ...]) -> str:
    return " x ".join(map(str, sizes))
