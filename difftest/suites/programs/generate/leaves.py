"""Draws types, literals, and the places that expressions read and statements write."""

from abc import ABC, abstractmethod

from difftest.model.types import INTEGERS, WIDTHS
from difftest.suites.programs.generate.context import Claim, Context, ProgramState, Variable
from difftest.suites.programs.generate.policy import CHOICES, EXPRESSION_DEPTH, Chooser
from difftest.suites.programs.operations import apply
from difftest.suites.programs.tree import UINT, Node, Type, index, literal, query, resource

_UNIFORM_QUERIES = ("local_size", "group_id", "num_groups", "global_size", "global_offset")
_VARYING_QUERIES = ("local_id", "global_id")
_REAL_EDGES = (-0.0, 0.5, 0.1, 1.5, 2.5, -0.5, 2.0**23 + 1, 2.0**24, 2.0**31, -(2.0**63), 3e38, 1e-30, float("inf"))


class Leaves(ABC):
    def __init__(self, choose: Chooser, state: ProgramState) -> None:
        self.choose, self.state = choose, state
        self.depth = EXPRESSION_DEPTH[choose.style]
        self.lid = query("lid")
        self.kinds = list(dict.fromkeys(choose.options("scalar")))

    @abstractmethod
    def expression(self, context: Context, type_: Type, uniform: bool, depth: int) -> Node: ...

    def value_type(self, widths: tuple[int, ...] = WIDTHS[1:]) -> Type:
        vector = "vectors" in self.choose.features and self.choose.chance("vector")
        return Type(self.choose.pick("scalar"), self.choose.among(widths) if vector else 1)

    def buffer_type(self) -> Type:
        """A type for the elements of a buffer. It is no 3-vector, whose fourth lane would be undefined."""
        return self.value_type((2, 4, 8, 16))

    def any_type(self, depth: int = 2) -> Type:
        match self.choose.pick("aggregate") if depth else "value":
            case "array":
                return Type("array", self.choose.between(2, 4), (self.any_type(depth - 1),))
            case "struct":
                return Type("struct", 1, tuple(self.any_type(depth - 1) for _ in range(self.choose.between(1, 3))))
            case "union":
                size = self.choose.among((4, 8, 16))
                return Type("union", 1, (self._filling(size), self._filling(size)))
        return self.value_type()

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
                return literal(type_, self.choose.among(_REAL_EDGES))
            case "edge":
                power = 1 << self.choose.among((scalar.bits - 1, scalar.bits, self.choose.below(scalar.bits)))
                return literal(type_, power - self.choose.below(2))
            case "any":
                bits = int.from_bytes(bytes(self.choose.below(256) for _ in range(scalar.size)))
                return Node("literal", type_, value=scalar.quiet_nan if scalar.is_nan(bits) else bits)
        return literal(type_, self.choose.among((1, 0, 2, 3, 4, 5, 7, 8, 11, -1 if scalar.is_signed else 6)))

    def argument(self, role: str) -> Node:
        return resource(UINT, role if role in ("many", "zero") else f"{role}{self.choose.below(2)}", role)

    def leaf(self, context: Context, type_: Type, uniform: bool) -> Node:
        """Any value, of `type_` if that is easy."""
        match self.choose.pick("leaf"):
            case "query":
                return self._query(uniform)
            case "argument" if type_ == UINT:
                return self.argument(self.choose.among(("few", "some", "any")))
            case "argument":
                return resource(Type(type_.kind), f"any_{type_.kind}", "any")
            case "input":
                element = Type(type_.kind, 4 if type_.count == 3 else type_.count)
                position = query("group") if uniform else self.choose.among((query("gid"), self.lid))
                return index(resource(element, f"in_{element.vector.name}", "input"), position)
            case "shared" if found := self.shared_read(context, uniform):
                return found
            case "variable" | "shared":
                usable = [v for v in context.variables if (v.uniform or not uniform) and self._fits(v)]
                if usable:
                    matching = [v for v in usable if v.node.type == type_]
                    return self.part(context, self.choose.among(matching * 2 + usable), uniform)
        return self.literal(type_)

    def _query(self, uniform: bool) -> Node:
        if self.choose.chance("raw query"):
            function = self.choose.among(_UNIFORM_QUERIES if uniform else _UNIFORM_QUERIES + _VARYING_QUERIES * 3)
            return query(f"get_{function}({self.choose.below(3)})")
        return self.choose.among((query("size"), query("group")) if uniform else (self.lid, query("gid")))

    def _fits(self, variable: Variable) -> bool:
        return variable.claim is None or variable.claim.fits(self.state.claims)

    def part(self, context: Context, variable: Variable, uniform: bool, *, aliased: bool = False) -> Node:
        """A scalar or vector within a variable. One that is to be `aliased` by a pointer lies in no union."""
        place = variable.node
        if variable.claim:
            self.state.take(variable.claim)
        while not place.type.is_value and not (aliased and place.type.kind == "union"):
            parts = place.type.parts
            if place.type.kind == "pointer":
                place = Node("deref", parts[0], (place,))
            elif place.type.kind == "array":
                position = literal(UINT, self.choose.below(place.type.count))
                if self.choose.chance("part of a place"):
                    position = self._modulo(context, literal(UINT, place.type.count), uniform)
                place = index(place, position)
            else:
                member = self.choose.below(len(parts))
                place = Node("member", parts[member], (place,), value=member)
        return place

    def writable(self, context: Context) -> list[Variable]:
        """In divergent code, writing a uniform variable would make it vary."""
        return [v for v in context.variables if v.writable and (context.uniform or not v.uniform) and self._fits(v)]

    def swizzled(self, vector: Node, count: int, *, distinct: bool = False) -> Node:
        width = vector.type.count
        if width == 2 * count and self.choose.below(2):
            suffix = self.choose.among(("lo", "hi", "even", "odd"))
        else:
            free, picked = list(range(width)), []
            for _ in range(count):
                picked.append(free.pop(self.choose.below(len(free))) if distinct else self.choose.among(free))
            prefix, digits = ("", "xyzw") if max(width, count) <= 4 else ("s", "0123456789abcdef")
            suffix = prefix + "".join(digits[lane] for lane in picked)
        return Node("swizzle", Type(vector.type.kind, count), (vector,), suffix)

    def _modulo(self, context: Context, length: Node, uniform: bool) -> Node:
        """An index below `length`. It reads no array, which keeps subscripts from nesting without end."""
        values = [v.node for v in context.variables if v.node.type == UINT and (v.uniform or not uniform)]
        return apply("%", self.choose.among([self.argument("any"), *values, *([] if uniform else [self.lid])]), length)

    def element(self, array: Node, position: Node) -> Node:
        """An element of a shared array. `position` counts from the start of the group's slice."""
        if array.type.role in ("exchange", "tally"):
            position = query("gid") if position == self.lid else apply("+", query("base"), position)
        return index(array, position)

    def any_position(self, context: Context, uniform: bool) -> Node:
        if uniform or not self.choose.below(3):
            return self._modulo(context, query("size"), uniform) if self.choose.below(2) else literal(UINT, 0)
        return self.owned(self.choose.among(("mirror", "next")))

    def owned(self, mode: str) -> Node:
        """The index of a work-item's own element. In each mode, every work-item of a group gets another."""
        size, one = query("size"), literal(UINT, 1)
        if mode == "mirror":
            return apply("-", apply("-", size, one), self.lid)
        return apply("%", apply("+", self.lid, one), size) if mode == "next" else self.lid

    def open_claims(self, context: Context, modes: list[str]) -> list[Claim]:
        wanted = (Claim(array, mode) for array in self.state.shared if context.shares for mode in modes)
        return [claim for claim in wanted if claim.fits(self.state.claims)]

    def shared_read(self, context: Context, uniform: bool) -> Node | None:
        claims = self.open_claims(context, ["read"] * 12 + ([] if uniform else self.choose.options("owner")))
        if not claims:
            return None
        claim = self.choose.among(claims)
        self.state.take(claim)
        owns = claim.mode in CHOICES["owner"]
        return self.element(claim.array, self.owned(claim.mode) if owns else self.any_position(context, uniform))
