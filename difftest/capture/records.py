"""A capture's folder, as the layer in ref_c/capture/ writes it.

data/NAME       bytes of any kind; a record refers to them by NAME, which ends in their count
launches/KEY.N  a `Launch`, as JSON; KEY is the same for all launches of a kernel
binaries/NAME   the name of the `Step` that built the program binary that would have this NAME
drafts/         files that are being written
sources/        the source of each kernel, for people
capture.json    the `Index`
"""

from typing import Annotated

import msgspec

from difftest.model.data import Count, Record, Variant
from difftest.model.data import Index as Natural

VERSION = 1
INDEX = "capture.json"
PARTS = ("data", "launches", "binaries", "drafts", "sources")
LAUNCH_BYTES = 128 << 20  # of one launch's buffers
LEFT_OUT = {
    "large": f"its buffers hold more than {LAUNCH_BYTES >> 20} MiB; give the application a smaller input",
    "full": "the capture had reached its size limit; raise --limit",
    "user-event": "a user event was pending, so reading its buffers might have waited forever",
    "pointers": "its shared virtual memory holds pointers, which would be wrong in another process",
    "unseen": "an argument was set through an extension, or points to memory that clSVMAlloc did not give",
    "unreadable": "its buffers could not be read, or the disk was full",
}

Name = Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{16}-\d{1,10})?\Z")]
Contents = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{16}-[1-9]\d{0,9}\Z")]  # a name of some bytes
Size = Annotated[int, msgspec.Meta(ge=0, le=1 << 48)]
Sizes = Annotated[tuple[Size, ...], msgspec.Meta(min_length=1, max_length=3)]


class Step(Record, frozen=True):
    """One call in the making of a program: from a `source`, from a `binary`, or from the steps that are `inputs`."""

    source: Name = ""
    binary: Name = ""
    inputs: tuple[Name, ...] = ()
    options: Name = ""
    folder: Name = ""  # the working one
    headers: tuple[tuple[Name, Name], ...] = ()  # each with its step
    linked: bool = False


class Value(Variant, frozen=True):
    data: Contents


class Local(Variant, frozen=True):
    """Any argument whose value was a null pointer."""

    size: Count


class Sampler(Variant, frozen=True):
    properties: tuple[int, int, int]  # normalized, addressing and filter, as OpenCL numbers them


class Memory(Variant, frozen=True):
    """A buffer, an image or SVM, from byte `origin` of the allocation `root`."""

    data: Contents
    root: int
    origin: Natural
    type: int
    flags: int
    format: tuple[int, int]
    shape: tuple[Natural, Natural, Natural]


class Launch(Record, frozen=True):
    kernel: Name
    program: Name
    global_size: Sizes
    local_size: Sizes | None = None
    offset: Sizes | None = None
    arguments: tuple[Value | Local | Sampler | Memory, ...] = ()
    left_out: str = ""


class Index(Record, frozen=True):
    """It is written before the command starts, and completed when that has ended."""

    version: int
    command: str  # without its arguments, which may hold secrets
    sources: dict[Name, Name] = msgspec.field(default_factory=dict)  # by a build's step: its source with its headers
    checksums: dict[Name, int] = msgspec.field(default_factory=dict)  # the CRC-32 of each file in data/
