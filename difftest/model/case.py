"""A Case is a test that stands alone: one executor runs any, one store keeps any, and each exporter prints any."""

from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from difftest.model.calls import Call
from difftest.model.commands import Command
from difftest.model.data import Count, Identifier, Index, Pattern, Record, repeated
from difftest.model.expectations import Bits, Expectation, Printed
from difftest.model.image import Image
from difftest.model.program import FROM_SOURCE, Program, Route
from difftest.model.types import Scalar, ScalarName

# As a number of any type this is finite, far from round, and an unlikely result.
POISON = b"\xcd"
GUARD_BYTES = 16

Access = Literal["read_write", "read_only", "write_only"]
Memory = Literal["device", "alloc_host_ptr", "use_host_ptr", "svm", "svm_atomics", "host"]


class Buffer(Record, frozen=True):
    """`size` bytes that start as `data`, repeated. `host` memory is a plain array for transfers to read or fill.

    A sub-buffer is a window on `parent` from byte `origin`, and ignores its own `data` and `memory`.
    With `image` it is an image of these bytes, or of its parent's. Its results are its texels with no padding.
    """

    name: Identifier
    type: ScalarName
    size: Count
    data: Pattern = POISON
    access: Access = "read_write"
    memory: Memory = "device"
    parent: Identifier | None = None
    origin: Index = 0
    image: Image | None = None

    @classmethod
    def holding(cls, name: str, scalar: Scalar, data: bytes) -> Buffer:
        return cls(name, scalar.name, len(data), data)

    @property
    def on_host(self) -> bool:
        """Whether it is a pointer, and so the host side of a transfer, rather than a memory object."""
        return not self.parent and self.memory in ("host", "svm", "svm_atomics")

    def contents(self) -> bytes:
        return repeated(self.data, self.size)


class Queue(Record, frozen=True):
    out_of_order: bool = False


class Case(Record, frozen=True):
    """A trial makes the buffers anew, issues the commands, finishes every queue and checks the expectations.

    A test of the API has `calls` in the place of commands, and only host arrays for buffers. Its trial ends by
    finishing the queues, and releasing the objects, that the calls still hold.
    """

    source: str
    buffers: tuple[Buffer, ...]
    commands: tuple[Command, ...]
    expectations: tuple[Expectation, ...] = ()
    options: str = ""
    queues: tuple[Queue, ...] = (Queue(),)
    requires: tuple[str, ...] = ()  # see `capabilities`
    trials: Count = 1  # the Case passes only if this many do
    timeout: Annotated[float, msgspec.Meta(gt=0, le=86_400)] = 10.0  # seconds for one trial, apart from the build
    route: Route = FROM_SOURCE
    programs: tuple[Program, ...] = ()  # further ones, numbered from 1, which are built before its own
    calls: tuple[Call, ...] = ()

    @property
    def all_programs(self) -> dict[int, Program]:
        """By the number that a launch gives, in the order of building."""
        own = {0: Program(self.source, self.options, self.route)} if self.source else {}
        return dict(enumerate(self.programs, 1)) | own

    @property
    def prints(self) -> bool:
        return any(isinstance(expectation, Printed) for expectation in self.expectations)

    @property
    def has_threads(self) -> bool:
        return any(call.thread for call in self.calls)

    def buffer(self, name: str) -> Buffer:
        return next(buffer for buffer in self.buffers if buffer.name == name)


def guarded_output(name: str, scalar: Scalar, count: int) -> tuple[Buffer, Bits]:
    """A poisoned buffer for `count` elements, and the expectation that the bytes after them stay untouched."""
    size = count * scalar.size
    guard = Bits(name, POISON, GUARD_BYTES, size, rule="Memory past the end of the output is never written.")
    return Buffer(name, scalar.name, size + GUARD_BYTES), guard


def image_buffers(buffer: Buffer, image: Image, *, on_buffer: bool = False) -> list[Buffer]:
    """`buffer` as this image, after the parent that holds its bytes if it is to have one."""
    if not (on_buffer or image.type == "1d_buffer"):
        return [replace(buffer, image=image)]
    parent = replace(buffer, name=f"{buffer.name}_buffer", access="read_write")
    return [parent, replace(buffer, data=POISON, memory="device", parent=parent.name, image=image)]
