"""What clang says of a kernel: its parameters with their layouts, its attributes and its dimensions."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from difftest.model.types import DOUBLE, FLOAT, HALF, UCHAR, Vector, integer_type
from difftest.reference.emulator import ir
from difftest.reference.emulator.metadata import Metadata
from difftest.suites.kernels.layout import AddressSpace, Field, Layout, Parameter
from difftest.suites.kernels.read import images
from difftest.suites.kernels.read.typemap import MAX_FIELDS, UnknownTypeError, disjoint

BYTES = Layout.of(Vector(UCHAR))
_SPACES: dict[str, AddressSpace] = {"0": "value", "1": "global", "2": "constant", "3": "local"}
_FLOATS = {scalar.bits: scalar for scalar in (HALF, FLOAT, DOUBLE)}
_OTHER_NAMES = ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type", "enumeration_type")
_OPAQUE = re.compile(r"image\w*msaa\w*_t|queue_t")


class Declaration(NamedTuple):
    parameters: tuple[Parameter, ...]  # each global buffer that is not const is an output
    group_size: tuple[int, ...] | None  # from reqd_work_group_size
    dimensions: int  # that it asks about
    obstacle: str  # why no values can be made for some parameter, whose layout is then one of bytes


def declaration_of(module: str, kernel: str) -> Declaration | None:
    """None if the LLVM module has no such kernel. Raises `UnknownTypeError` if the host could not run it."""
    metadata = Metadata(module)
    if (attached := metadata.of_kernel(kernel)) is None:
        return None
    kinds = ("name", "addr_space", "access_qual", "base_type", "type_qual")
    columns = [metadata.items(attached.get(f"kernel_arg_{kind}", "")) for kind in kinds]
    types = metadata.items(metadata.fields(metadata.fields(attached["dbg"])["type"])["types"])[1:]
    code, parameters, obstacle = ir.reachable(module, kernel), [], ""
    for node, name, number, access, spelling, qualifiers in zip(types, *columns, strict=True):
        if _OPAQUE.fullmatch(spelling) or "pipe" in qualifiers:
            raise UnknownTypeError("it uses pipes, device queues or images with several samples")
        space, layout = _SPACES[number], BYTES
        if opaque := images.parameter_of(name, f"{access} {spelling}", ""):
            parameters.append(opaque)
            continue
        try:
            layout = _layout(metadata, node if space == "value" else _resolved(metadata, node)["baseType"])
        except UnknownTypeError as error:
            obstacle = f"difftest cannot make values of type {spelling.rstrip('*')}, which {error}"
        is_output = space == "global" and "const" not in qualifiers
        parameters.append(Parameter(name, space, layout, space != "local", is_output))
    required = tuple(map(int, metadata.items(attached.get("reqd_work_group_size", ""))))
    axes = re.findall(r"call .*@_Z\d+get_\w+j\(i32 (?:noundef )?([012])\)", code)
    return Declaration(tuple(parameters), required or None, 1 + max(map(int, axes), default=0), obstacle)


def _resolved(metadata: Metadata, node: str) -> dict[str, str]:
    """The type behind any typedefs and qualifiers. For `void` it is empty."""
    found = metadata.fields(node)
    while found.get("tag", "").endswith(_OTHER_NAMES):
        found = metadata.fields(found.get("baseType", ""))
    return found


def _layout(metadata: Metadata, node: str) -> Layout:
    if not (whole := _resolved(metadata, node)):
        return BYTES
    fields = list(itertools.islice(_fields(metadata, node, "", 0), MAX_FIELDS + 1))
    if not 0 < len(fields) <= MAX_FIELDS:
        raise UnknownTypeError(f"holds no numbers, or has more than {MAX_FIELDS} members")
    return Layout(int(whole["size"]) // 8, disjoint(fields))


def _fields(metadata: Metadata, node: str, name: str, offset: int) -> Iterator[Field]:
    """An array of scalars is one field of any count."""
    kind = _resolved(metadata, node)
    parts = [metadata.fields(part) for part in metadata.items(kind.get("elements", ""))]
    match kind.get("tag", kind.get("encoding", "")).removeprefix("DW_"):
        case "ATE_float":
            yield Field(name, _FLOATS[int(kind["size"])].name, offset)
        case "ATE_signed" | "ATE_signed_char" | "ATE_unsigned" | "ATE_unsigned_char" if int(kind["size"]) <= 64:
            yield Field(name, integer_type(int(kind["size"]) // 8, signed="un" not in kind["encoding"]).name, offset)
        case "TAG_array_type" if (count := math.prod(int(part.get("count", 0)) for part in parts)) > 0:
            element = _resolved(metadata, kind["baseType"])
            if "encoding" in element:
                yield Field(name, next(_fields(metadata, kind["baseType"], "", 0)).type, offset, count)
                return
            for index in range(min(count, MAX_FIELDS + 1)):
                at = offset + index * int(element.get("size", 0)) // 8
                yield from _fields(metadata, kind["baseType"], f"{name}[{index}]", at)
        case "TAG_structure_type" | "TAG_union_type":
            for member in (part for part in parts if part.get("tag") == "DW_TAG_member"):
                path = f"{name}.{member['name']}" if "name" in member else name
                yield from _fields(metadata, member["baseType"], path, offset + int(member.get("offset", 0)) // 8)
        case _:
            raise UnknownTypeError("holds a pointer, a bool or an array of no size")
