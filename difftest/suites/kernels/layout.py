"""Where the numbers lie in an argument of any type. Padding and a 3-vector's fourth lane belong to no field."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from difftest.model.data import Record
from difftest.model.image import Format, Image
from difftest.model.types import SCALARS, Scalar, ScalarName, Vector

Bytes = NDArray[np.uint8]
AddressSpace = Literal["global", "constant", "local", "value"]


class Field(Record, frozen=True):
    name: str  # such as ".position", or "" for the whole element
    type: ScalarName
    offset: int = 0
    count: int = 1

    @property
    def scalar(self) -> Scalar:
        return SCALARS[self.type]

    @property
    def end(self) -> int:
        return self.offset + self.count * self.scalar.size


class Layout(Record, frozen=True):
    size: int
    fields: tuple[Field, ...]

    @classmethod
    def of(cls, vector: Vector) -> Layout:
        return cls(vector.size, (Field("", vector.scalar.name, 0, vector.width),))

    @classmethod
    def of_texel(cls, image_format: Format) -> Layout:
        return cls.of(Vector(image_format.scalar, image_format.size // image_format.scalar.size))

    @property
    def scalar(self) -> Scalar | None:
        """The type, if it is a single number."""
        first = self.fields[0]
        return first.scalar if first.scalar.size == self.size and not first.name else None

    def within(self, member: str) -> list[Field]:
        """The fields that make up a member of a struct, such as `box.corner`."""
        return [one for one in self.fields if f"{one.name}.".startswith((f".{member}.", f".{member}["))]

    def view(self, field: Field, data: Bytes) -> NDArray[Any]:
        """The field's bit patterns, with a row for each element. Writing to it writes to `data`."""
        shape, strides = (len(data) // self.size, field.count), (self.size, field.scalar.size)
        return np.ndarray(shape, field.scalar.unsigned.code, data, field.offset if len(data) else 0, strides)


class Parameter(Record, frozen=True):
    name: str
    space: AddressSpace
    layout: Layout
    is_input: bool = True
    is_output: bool = False
    image: Image | None = None  # which is global, with a texel for an element
    is_sampler: bool = False  # which is a value: the uint of its constants
    same_as: int | None = None  # the earlier parameter that has the same buffer

    @property
    def is_buffer(self) -> bool:
        return self.space in ("global", "constant")

    @property
    def is_guarded(self) -> bool:
        """Whether guard bytes follow it on the device."""
        return self.is_output and not self.image
