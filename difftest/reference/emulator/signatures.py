"""Reads a built-in's name and OpenCL types out of its mangled symbol."""

import ctypes
import functools
import re
from typing import Any, NamedTuple

from difftest.model.types import DOUBLE, FLOAT, HALF, INT, SCALARS, Vector, integer_type
from difftest.reference.ctext import split
from difftest.reference.emulator.ir import Builtin

_FLOATING = {"half": HALF, "float": FLOAT, "double": DOUBLE}


class Operand(NamedTuple):
    vector: Vector  # of the elements, if it is a pointer
    is_pointer: bool = False
    is_shared: bool = False  # it points into global, constant or local memory

    @property
    def c_type(self) -> str:
        return f"cl_{self.vector.scalar.name}"


class Call(NamedTuple):
    name: str
    operands: tuple[Operand, ...]
    returns: Vector  # an integer may have the wrong sign, which its bits do not show


def read(builtin: Builtin) -> Call:
    returns = _from_ir(builtin.returns)
    if not builtin.symbol.startswith("_Z"):
        name = "mad" if "fmuladd" in builtin.symbol else builtin.symbol
        return Call(name, tuple(Operand(_from_ir(kind)) for kind in builtin.parameters), returns)
    name, _, parameters = _demangled(builtin.symbol).partition("(")
    return Call(name, tuple(_operand(text) for text in split(parameters[:-1]) if text), returns)


def _from_ir(kind: str) -> Vector:
    width, name = re.findall(r"(?:<(\d+) x )?(\w+)", kind)[0]
    size = max(int(name[1:]) // 8, 1) if re.fullmatch(r"i\d+", name) else 8
    return Vector(_FLOATING.get(name) or integer_type(size, signed=True), int(width or 1))


def _operand(text: str) -> Operand:
    words = text.replace("unsigned ", "u").replace("_Float16", "half")
    scalar = next((SCALARS[word] for word in re.findall(r"\w+", words) if word in SCALARS), INT)
    width = re.search(r"__vector\((\d+)\)", text)
    return Operand(Vector(scalar, int(width[1]) if width else 1), "*" in text, bool(re.search(r"\bAS[123]\b", text)))


@functools.cache
def _demangler() -> Any:
    function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]  # clang needs this library too
    function.restype = ctypes.c_char_p
    return function


@functools.cache
def _demangled(symbol: str) -> str:
    return str((_demangler()(symbol.encode(), None, None, None) or symbol.encode()).decode())
