"""Where the parts of a type lie in memory. OpenCL C aligns a scalar or vector to its size, and is otherwise as C."""

import functools
from collections.abc import Iterator

from difftest.model.types import UCHAR, Scalar
from difftest.suites.programs.tree import PACKED, Type


@functools.lru_cache(1024)
def alignment_of(type_: Type) -> int:
    if type_.is_value:
        return type_.vector.size
    return 1 if type_.alignment == PACKED else max(type_.alignment, *map(alignment_of, type_.parts))


@functools.lru_cache(1024)
def size_of(type_: Type) -> int:
    if type_.is_value:
        return type_.vector.size
    if type_.kind == "array":
        return type_.count * size_of(type_.parts[0])
    return _rounded_up(max(start + size_of(part) for start, part in parts_of(type_)), alignment_of(type_))


def parts_of(aggregate: Type) -> Iterator[tuple[int, Type]]:
    """Each member or element, after its offset."""
    end = 0
    for part in aggregate.parts * aggregate.count:
        start = end if aggregate.alignment == PACKED else _rounded_up(end, alignment_of(part))
        yield start, part
        end = 0 if aggregate.kind == "union" else start + size_of(part)


@functools.lru_cache(1024)
def columns(type_: Type) -> dict[Scalar, list[int]]:
    """The offsets of the bytes that hold each type of scalar. The others are padding, and may hold anything."""
    if type_.is_value:
        return {type_.scalar: list(range(type_.count * type_.scalar.size))}
    found: dict[Scalar, list[int]] = {}
    for start, part in list(parts_of(type_))[: 1 if type_.kind == "union" else None]:  # any member fills a union
        for scalar, offsets in columns(part).items():
            found.setdefault(scalar, []).extend(start + at for at in offsets)
    return found


def scalar_of(type_: Type) -> Scalar:
    """The type in which to show its bytes to people."""
    first, *others = columns(type_)
    return UCHAR if others else first


def _rounded_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
