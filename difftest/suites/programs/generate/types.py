"""Draws types and literals."""

from difftest.model.types import INTEGERS, WIDTHS
from difftest.suites.programs.generate.context import ProgramState
from difftest.suites.programs.generate.policy import ALIGNMENTS, LONG_ARRAYS, Chooser
from difftest.suites.programs.layout import size_of
from difftest.suites.programs.tree import PACKED, UINT, Node, Type, literal

_REAL_EDGES = (-0.0, 0.5, 0.1, 1.5, 2.5, -0.5, 2.0**23 + 1, 2.0**24, 2.0**31, -(2.0**63), 3e38, 1e-30, float("inf"))
_HALF_EDGES = (-0.0, 0.5, 0.1, 1.5, 2.5, -0.5, 2.0**10 + 1, 2.0**11, 2.0**15, 65504.0, float("inf"))
_PASSED_BYTES = 128  # the most that an element of a buffer or a parameter has, which is the size of a long16


class Types:
    def __init__(self, choose: Chooser, state: ProgramState) -> None:
        self.choose, self.state = choose, state
        self.kinds = list(dict.fromkeys(choose.options("scalar")))

    def value_type(self) -> Type:
        vector = "vectors" in self.choose.features and self.choose.chance("vector")
        return Type(self.choose.pick("scalar"), self.choose.among(WIDTHS[1:]) if vector else 1)

    def passed_type(self) -> Type:
        """A type for the elements of a buffer, a parameter or a result."""
        if "structs" in self.choose.features and self.choose.chance("record"):
            record = self._record("union" if self.choose.pick("aggregate") == "union" else "struct", 2)
            if size_of(record) <= _PASSED_BYTES:
                return record
        return self.value_type()

    def element_type(self) -> Type:
        """A `passed_type` of which every work-item can have one."""
        type_ = self.passed_type()
        return type_ if size_of(type_) <= self.state.room else UINT

    def any_type(self, depth: int = 2) -> Type:
        match kind := self.choose.pick("aggregate") if depth else "value":
            case "array":
                element = self.any_type(depth - 1)
                is_long = element.is_scalar and self.choose.chance("long array")
                return Type("array", self.choose.among(LONG_ARRAYS if is_long else (2, 3, 4)), (element,))
            case "struct" | "union":
                return self._record(kind, depth)
        return self.value_type()

    def _record(self, kind: str, depth: int) -> Type:
        """Often one that the program has, so that it can be copied whole."""
        earlier = [record for record in self.state.records if record.kind == kind]
        if depth > 1 and earlier and self.choose.chance("earlier record"):
            return self.choose.among(earlier)
        if kind == "union":
            size = self.choose.among((4, 8, 16))
            record = Type("union", 1, (self._filling(size), self._filling(size)))
        else:
            members = tuple(self.any_type(depth - 1) for _ in range(self.choose.between(1, 4)))
            alignments = {"plain": (0,), "packed": (PACKED,), "aligned": ALIGNMENTS}[self.choose.pick("layout")]
            record = Type("struct", 1, members, alignment=self.choose.among(alignments))
        self.state.records.append(record)
        return record

    def _filling(self, size: int) -> Type:
        """Integers that fill `size` bytes with no padding, so that any member of a union can be read."""
        scalar = self.choose.among([s for s in INTEGERS if s.size <= size and s.name in self.kinds])
        count = size // scalar.size
        if count == 1 or ("vectors" in self.choose.features and self.choose.chance("vector")):
            return Type(scalar.name, count)
        return Type("array", count, (Type(scalar.name),))

    def literal(self, type_: Type) -> Node:
        scalar = type_.scalar
        match self.choose.pick("literal"):
            case "edge" if scalar.is_float:
                return literal(type_, self.choose.among(_HALF_EDGES if scalar.size == 2 else _REAL_EDGES))
            case "edge":
                power = 1 << self.choose.among((scalar.bits - 1, scalar.bits, self.choose.below(scalar.bits)))
                return literal(type_, power - self.choose.below(2))
            case "any":
                bits = int.from_bytes(bytes(self.choose.below(256) for _ in range(scalar.size)))
                return Node("literal", type_, value=scalar.quiet_nan if scalar.is_nan(bits) else bits)
        return literal(type_, self.choose.among((1, 0, 2, 3, 4, 5, 7, 8, 11, -1 if scalar.is_signed else 6)))
