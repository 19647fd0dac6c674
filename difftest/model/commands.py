"""The queue commands of a Case. Offsets and sizes are in bytes."""

from typing import Literal

from difftest.model.data import Count, Identifier, Index, Pattern, Record, Variant
from difftest.model.image import Extent, Position
from difftest.model.types import ScalarName


class BufferArg(Variant, frozen=True):
    buffer: Identifier | None  # None passes a null pointer


class ValueArg(Variant, frozen=True):
    """A scalar, vector or struct passed by value. `type` only says how to print the bytes."""

    type: ScalarName
    data: Pattern


class LocalArg(Variant, frozen=True):
    size: Count


Addressing = Literal["none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat"]


class SamplerArg(Variant, frozen=True):
    normalized: bool = False
    addressing: Addressing = "none"
    filter: Literal["nearest", "linear"] = "nearest"

    def __str__(self) -> str:
        """As OpenCL C spells it."""
        fields = {"NORMALIZED_COORDS": self.normalized, "ADDRESS": self.addressing, "FILTER": self.filter}
        return " | ".join(f"CLK_{name}_{value}".upper() for name, value in fields.items())


Argument = BufferArg | ValueArg | LocalArg | SamplerArg


class Enqueued(Variant, frozen=True, kw_only=True):
    """`wait` holds indexes of earlier commands. Every repeat waits for them, and the last gives the event."""

    queue: Index = 0
    wait: tuple[Index, ...] = ()
    repeat: Count = 1


class Launch(Enqueued, frozen=True):
    kernel: Identifier
    args: tuple[Argument, ...]
    global_size: tuple[Count, ...]
    local_size: tuple[Count, ...] | None = None
    offset: tuple[Index, ...] | None = None
    program: Index = 0  # see `Case.all_programs`

    @property
    def callee(self) -> tuple[int, str]:
        return self.program, self.kernel


class Rectangle(Record, frozen=True):
    origin: tuple[Index, Index, Index]
    row_pitch: Count
    slice_pitch: Count


class Copy(Enqueued, frozen=True):
    """A non-blocking read if `target` is host memory, a write if `source` is, and otherwise a device copy."""

    source: Identifier
    target: Identifier
    size: Count
    source_offset: Index = 0
    target_offset: Index = 0


class CopyRect(Enqueued, frozen=True):
    """The rectangular form of `Copy`. `region` is bytes, rows and slices."""

    source: Identifier
    target: Identifier
    region: tuple[Count, Count, Count]
    source_rect: Rectangle
    target_rect: Rectangle


class Fill(Enqueued, frozen=True):
    buffer: Identifier
    pattern: Pattern
    size: Count
    offset: Index = 0


class Map(Enqueued, frozen=True):
    """A blocking map of the device side, a memcpy from or to the host side, and an unmap, which gives the event."""

    source: Identifier
    target: Identifier
    size: Count
    source_offset: Index = 0
    target_offset: Index = 0
    invalidate: bool = False


class FillImage(Enqueued, frozen=True):
    """`color` is four floats, ints or uints, as the format asks. Regions and origins of images are in texels."""

    image: Identifier
    color: Pattern
    region: Extent
    origin: Position = (0, 0, 0)


class CopyImage(Enqueued, frozen=True):
    """The form of `Copy` with an image on one side or both. Any other side starts at `offset`.

    Only host memory can have pitches.
    """

    source: Identifier
    target: Identifier
    region: Extent
    source_origin: Position = (0, 0, 0)
    target_origin: Position = (0, 0, 0)
    offset: Index = 0
    row_pitch: Index = 0
    slice_pitch: Index = 0


class MapImage(Enqueued, frozen=True):
    """The form of `Map` for an image. The host side has the texels from its start, with no padding."""

    source: Identifier
    target: Identifier
    region: Extent
    origin: Position = (0, 0, 0)
    invalidate: bool = False

    @property
    def as_copy(self) -> CopyImage:
        """The copy that moves the same texels."""
        return CopyImage(self.source, self.target, self.region, self.origin, self.origin)


class Marker(Enqueued, frozen=True):
    pass


class Barrier(Enqueued, frozen=True):
    pass


class Flush(Enqueued, frozen=True):
    """Has no event."""


class Finish(Enqueued, frozen=True):
    """Has no event."""


class UserEvent(Enqueued, frozen=True):
    """Creates an event that stays pending until a `Release` names it."""


class Release(Enqueued, frozen=True):
    """Completes the `UserEvent` at this command index. Has no event."""

    event: Index


ImageCommand = FillImage | CopyImage | MapImage
Command = Launch | Copy | CopyRect | Fill | Map | ImageCommand | Marker | Barrier | Flush | Finish | UserEvent | Release
