"""The programs of a Case, and the routes by which they reach the compiler."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec

from difftest.model.data import Pattern, Record

UNOPTIMISED = "-cl-opt-disable"

# A relative path that cannot leave its folder.
FileName = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w .+-]*(/\w[\w .+-]*)*\Z", max_length=200)]


class Definition(NamedTuple):
    """A top-level piece of OpenCL C. The texts of a program's pieces, joined in order, are its source.

    One with a `declaration` has external linkage, and can be compiled in any unit. One without (a pragma, a type,
    anything static) must be seen by every unit.
    """

    text: str
    declaration: str = ""
    is_kernel: bool = False


class Header(Record, frozen=True):
    name: FileName
    text: str


class Unit(Record, frozen=True):
    """Is compiled apart. Those `in_library` are linked into a library first."""

    source: str
    options: str = ""
    in_library: bool = False


class Constant(Record, frozen=True):
    """The value of a SPIR-V specialization constant."""

    id: Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)]
    data: Pattern


class Route(Record, frozen=True):
    """How a program's source becomes an executable. By default it is one call of clBuildProgram.

    With `reuse`, another process builds it first. This one then loads that one's binary, or builds with its cache.
    """

    files: tuple[Header, ...] = ()  # in the working folder during the build, for `-I` to find
    headers: tuple[Header, ...] = ()  # passed to clCompileProgram
    units: tuple[Unit, ...] = ()  # linked with the source
    link_options: str = ""
    spirv: bytes = b""  # is built in the place of the source, which is then only for people
    constants: tuple[Constant, ...] = ()
    reuse: Literal["", "binary", "cache"] = ""

    @property
    def is_linked(self) -> bool:
        return bool(self.headers or self.units or self.link_options)


FROM_SOURCE = Route()


class Program(Record, frozen=True):
    source: str
    options: str = ""
    route: Route = FROM_SOURCE

    @property
    def units(self) -> tuple[Unit, ...]:
        return (Unit(self.source, self.options), *self.route.units)


def write_headers(headers: Iterable[Header], folder: Path) -> None:
    for header in headers:
        (folder / header.name).parent.mkdir(parents=True, exist_ok=True)
        (folder / header.name).write_bytes(header.text.encode())
