"""Finds the layout of a type without clang. cffi lists a struct's members, and the C compiler places them."""

import re
from collections.abc import Iterator
from typing import Any

import cffi

from difftest.model.types import DOUBLE, SCALARS, WIDTHS, Vector, integer_type
from difftest.reference import build
from difftest.reference.ctext import bare, without_attributes
from difftest.suites.kernels.layout import Field, Layout

MAX_FIELDS = 512
_VECTORS = {vector.name: vector for scalar in SCALARS.values() for vector in (Vector(scalar, n) for n in WIDTHS)}
_NAMED = _VECTORS | {f"atomic_{name}": _VECTORS[name] for name in ("int", "uint", "long", "ulong", "float", "double")}
_NAMED |= {"atomic_flag": _VECTORS["int"]}
_C_OWN = ("char", "short", "int", "long", "float", "double")


class UnknownTypeError(Exception):
    """The message says what is in the way."""


def layout_of(type_name: str, declarations: list[str]) -> Layout:
    if type_name in _NAMED:
        return Layout.of(_NAMED[type_name])
    needed = _needed(type_name, declarations)
    members = list(_members(_parse(type_name, needed), ""))
    if not members:
        raise UnknownTypeError(f"{type_name} holds no numbers")
    if not members[0][0]:
        return Layout.of(members[0][1])
    places = ", ".join(f"__builtin_offsetof({type_name}, {path[1:]})" for path, _ in members)
    table = f"const unsigned long places[] = {{sizeof({type_name}), {places}}};"
    library = build.cached_library(_as_c(needed, type_name, aligned=True) + table, ("-w",))
    ffi, loaded = build.load(library, f"extern const unsigned long places[{len(members) + 1}];")
    size, *offsets = loaded.places
    ffi.dlclose(loaded)
    fields = [Field(path, kind.scalar.name, at, kind.width) for (path, kind), at in zip(members, offsets, strict=True)]
    return Layout(size, disjoint(fields))


def first_number(type_name: str, declarations: list[str]) -> Vector | None:
    """The type as a scalar or vector, or None if it is anything else."""
    try:
        if type_name in _NAMED:
            return _NAMED[type_name]
        path, vector = next(_members(_parse(type_name, _needed(type_name, declarations)), ""))
    except UnknownTypeError, StopIteration:
        return None
    return None if path else vector


def _needed(type_name: str, declarations: list[str]) -> list[str]:
    """The declarations that the type depends on, in their order."""
    wanted, needed = set(re.findall(r"\w+", type_name)), []
    for declaration in [*reversed(declarations)] * 2:  # twice, since a typedef may come before its struct
        if declaration not in needed and wanted & _defined(declaration) - _NAMED.keys():
            needed.append(declaration)
            wanted |= set(re.findall(r"\w+", declaration))
    return sorted(needed, key=declarations.index)


def _defined(declaration: str) -> set[str]:
    text = without_attributes(declaration)
    if not re.match(r"\s*(?:__extension__\s+)?(?:typedef|struct|union|enum)\b", text):
        return set()
    names = re.findall(r"(?:struct|union|enum)\s+(\w+)\s*\{", text)
    names += re.findall(r"(\w+)\s*(?:\[[^]]*\]\s*)*[,;]", text.rpartition("}")[2]) if "typedef" in text else []
    names += re.findall(r"[{,]\s*(\w+)", text) if re.search(r"enum\s*\w*\s*\{", text) else []
    return set(names)


def _as_c(needed: list[str], type_name: str, *, aligned: bool) -> str:
    """The declarations as plain C, in which each OpenCL type is a struct of its name and size."""
    text = bare("\n".join(needed)).replace("__extension__", "")
    used = sorted(_NAMED.keys() & set(re.findall(r"\w+", f"{text} {type_name}")) - set(_C_OWN))
    prelude = ""
    for name in used:
        alignment = f"_Alignas({_NAMED[name].size})" if aligned else ""
        prelude += f"typedef struct {{ {alignment} char bytes[{_NAMED[name].size}]; }} {name};"
    return prelude + ("typedef _Bool bool;" + text if aligned else without_attributes(text))


def _parse(type_name: str, needed: list[str]) -> Any:
    ffi = cffi.FFI()
    try:
        if any("vector_" in declaration for declaration in needed):
            raise UnknownTypeError(f"{type_name} is made with a vector attribute")
        ffi.cdef(_as_c(needed, type_name, aligned=False))
        return ffi.typeof(type_name)
    except cffi.CDefError, cffi.FFIError, NotImplementedError, TypeError:
        raise UnknownTypeError(f"difftest cannot make values of type {type_name}") from None


def _members(ctype: Any, path: str) -> Iterator[tuple[str, Vector]]:
    """The C designator and type of each number in a type. An array of scalars is one `Vector` of any width."""
    if ctype.cname in _NAMED:
        yield path, _NAMED[ctype.cname]
    elif ctype.kind in ("primitive", "enum") and ctype.cname != "_Bool":
        ffi = cffi.FFI()
        floating = DOUBLE if ctype.cname == "long double" else None
        yield path, Vector(floating or integer_type(ffi.sizeof(ctype), signed=int(ffi.cast(ctype, -1)) < 0))
    elif ctype.kind == "array" and ctype.length:
        inner = list(_members(ctype.item, ""))
        if len(inner) == 1 and not inner[0][0] and inner[0][1].width == 1 and path:
            yield path, Vector(inner[0][1].scalar, ctype.length)
        elif len(inner) * ctype.length > MAX_FIELDS or not path:
            raise UnknownTypeError(f"{ctype.cname} is an array, or has more than {MAX_FIELDS} members")
        else:
            yield from ((f"{path}[{i}]{rest}", vector) for i in range(ctype.length) for rest, vector in inner)
    elif ctype.kind in ("struct", "union") and ctype.fields:
        for name, member in ctype.fields:
            yield from _members(member.type, f"{path}.{name}")
    else:
        raise UnknownTypeError(f"difftest cannot make values of type {ctype.cname}")


def disjoint(fields: list[Field]) -> tuple[Field, ...]:
    """Drops fields that overlap in a union. Floating ones are kept first, as a NaN's bits must not be compared."""
    kept: list[Field] = []
    for field in sorted(fields, key=lambda field: (not field.scalar.is_float, field.offset - field.end)):
        if all(field.end <= other.offset or other.end <= field.offset for other in kept):
            kept.append(field)
    return tuple(sorted(kept, key=lambda field: field.offset))
