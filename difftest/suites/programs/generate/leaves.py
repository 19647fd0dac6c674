"""Draws the places that expressions read and statements write."""

from collections.abc import Callable
from operator import attrgetter

from difftest.suites.programs import tree
from difftest.suites.programs.generate.context import Claim, Context, ProgramState, Variable
from difftest.suites.programs.generate.policy import CHOICES, EXPRESSION_DEPTH, Chooser
from difftest.suites.programs.generate.types import Types
from difftest.suites.programs.operations import apply
from difftest.suites.programs.tree import IMAGE_SHAPE, INT, UINT, Node, Type, index, literal, query, resource

type Wanted = Callable[[Type], bool]
is_value, is_record, is_copyable = map(attrgetter, ("is_value", "is_record", "is_copyable"))

_UNIFORM_QUERIES = ("local_size", "group_id", "num_groups", "global_size", "global_offset")
_VARYING_QUERIES = ("local_id", "global_id")
_SHORT_ARRAY = 24  # a longer one gets no literal subscript, which would let a compiler drop the other elements


def holds(type_: Type, wanted: Wanted, *, aliased: bool = False) -> bool:
    """Whether it is or has such a part. A part that is to be `aliased` by a pointer is in no union or packed struct."""
    return wanted(type_) or bool(_holders(type_, wanted, aliased))


def _holders(type_: Type, wanted: Wanted, aliased: bool) -> list[int]:
    if aliased and type_.hides_parts:
        return []
    return [at for at, part in enumerate(type_.parts) if holds(part, wanted, aliased=aliased)]


class Leaves(Types):
    def __init__(self, choose: Chooser, state: ProgramState) -> None:
        super().__init__(choose, state)
        self.depth = EXPRESSION_DEPTH[choose.style]
        self.lid = query("lid")

    def argument(self, role: str) -> Node:
        return resource(UINT, role if role in ("many", "zero") else f"{role}{self.choose.below(2)}", role)

    def leaf(self, context: Context, type_: Type, uniform: bool) -> Node:
        """Any value, of `type_` if that is easy."""
        match kind := self.choose.pick("leaf"):
            case "query":
                return self._query(uniform)
            case "argument" if type_ == UINT:
                return self.argument(self.choose.among(("few", "some", "any")))
            case "argument" | "input" if found := self.given(kind, type_, uniform):
                return found
            case "texel":
                return self._texel(context, uniform)
            case "shared" if found := self.shared_read(context, uniform):
                return found
            case "variable" | "shared" if usable := self.readable(context, uniform):
                matching = [v for v in usable if v.node.type == type_]
                return self.part(context, self.choose.among(matching * 2 + usable), uniform)
        return self.literal(type_)

    def given(self, kind: str, type_: Type, uniform: bool) -> Node | None:
        """An "argument" or an element of an "input", if the kernel has room for it."""
        name = type_.vector.name if type_.is_value else f"record{self.state.records.index(type_)}"
        found = resource(type_, f"in_{name}", "input") if kind == "input" else resource(type_, f"any_{name}", "any")
        if not self.state.admits(found):
            return None
        if kind == "argument":
            return found
        return index(found, query("group") if uniform else self.choose.among((query("gid"), self.lid)))

    def _texel(self, context: Context, uniform: bool) -> Node:
        """Its coordinates reach one texel past each edge."""
        element = Type(self.choose.among(("uint", "int")), 4)
        image = resource(element, f"image_{element.kind}", "image", IMAGE_SHAPE[0] * IMAGE_SHAPE[1])
        positions = (self.below(context, literal(UINT, extent + 2), uniform) for extent in IMAGE_SHAPE)
        return Node("texel", element, (image, *(apply("-", tree.cast(INT, at), literal(INT, 1)) for at in positions)))

    def _query(self, uniform: bool) -> Node:
        if self.choose.chance("raw query"):
            function = self.choose.among(_UNIFORM_QUERIES if uniform else _UNIFORM_QUERIES + _VARYING_QUERIES * 3)
            return query(f"get_{function}({self.choose.below(3)})")
        return self.choose.among((query("size"), query("group")) if uniform else (self.lid, query("gid")))

    def readable(self, context: Context, uniform: bool) -> list[Variable]:
        return [v for v in context.variables if (v.uniform or not uniform) and self.state.fits(v)]

    def writable(self, context: Context) -> list[Variable]:
        """In divergent code, writing a uniform variable would make it vary."""
        return [v for v in self.readable(context, False) if v.writable and (context.uniform or not v.uniform)]

    def part(self, context: Context, variable: Variable, uniform: bool, wanted: Wanted = is_value) -> Node:
        """A place within a variable, or within what it points to, to be read or written now."""
        self.state.take(*variable.claims)
        return self.within(context, self.whole(context, variable, uniform), uniform, wanted)

    def whole(self, context: Context, variable: Variable, uniform: bool) -> Node:
        """The variable, or an element that it points to."""
        pointer = variable.node
        if pointer.type.kind != "pointer":
            return pointer
        if variable.origin is not None and not variable.volatile and self.choose.chance("named space"):
            named = tree.pointer_to(pointer.type.parts[0], variable.origin)
            pointer = Node("recast", named, (pointer,), f"to_{named.space or 'private'}")
        return tree.pointee(pointer, self.position(context, variable.reach, uniform) if variable.reach > 1 else None)

    def within(
        self, context: Context, place: Node, uniform: bool, wanted: Wanted = is_value, *, aliased: bool = False
    ) -> Node:
        """The place must hold a part that is wanted. That may be a record that holds further ones."""
        while True:
            type_ = place.type
            inner = _holders(type_, wanted, aliased)
            if not inner or (wanted(type_) and self.choose.chance("whole record")):
                return place
            if type_.kind == "array":
                place = index(place, self.position(context, type_.count, uniform))
            else:
                place = tree.member(place, self.choose.among(inner))

    def position(self, context: Context, count: int, uniform: bool) -> Node:
        if count > _SHORT_ARRAY or self.choose.chance("part of a place"):
            return self.below(context, literal(UINT, count), uniform)
        return literal(UINT, self.choose.below(count))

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

    def below(self, context: Context, length: Node, uniform: bool) -> Node:
        """An index below `length`. It reads no array, which keeps subscripts from nesting without end."""
        values = [v.node for v in context.variables if v.node.type == UINT and (v.uniform or not uniform)]
        return apply("%", self.choose.among([self.argument("any"), *values, *([] if uniform else [self.lid])]), length)

    def element(self, array: Node, position: Node) -> Node:
        """An element of a shared array. `position` counts from the start of the group's slice."""
        if array.type.space == "global":
            position = query("gid") if position == self.lid else apply("+", query("base"), position)
        return index(array, position)

    def any_position(self, context: Context, uniform: bool) -> Node:
        if uniform or not self.choose.below(3):
            if self.choose.below(2):
                return self.below(context, query("size"), uniform)
            return literal(UINT, self.choose.below(min(self.state.least_size, 3)))
        return self.owned(self.choose.among(("mirror", "next")))

    def owned(self, mode: str) -> Node:
        """The index of a work-item's own element. In each mode, every work-item of a group gets another."""
        size, one = query("size"), literal(UINT, 1)
        if mode == "mirror":
            return apply("-", apply("-", size, one), self.lid)
        return apply("%", apply("+", self.lid, one), size) if mode == "next" else self.lid

    def open_claims(self, context: Context, modes: list[str], wanted: Wanted = is_value) -> list[Claim]:
        arrays = [array for array in self.state.shared if context.shares and holds(array.type.parts[0], wanted)]
        return [claim for array in arrays for mode in modes if (claim := Claim(array, mode)).fits(self.state.claims)]

    def shared_read(self, context: Context, uniform: bool, wanted: Wanted = is_value) -> Node | None:
        claims = self.open_claims(context, ["read"] * 12 + ([] if uniform else self.choose.options("owner")), wanted)
        if not claims:
            return None
        claim = self.choose.among(claims)
        self.state.take(claim)
        owns = claim.mode in CHOICES["owner"]
        element = self.element(claim.array, self.owned(claim.mode) if owns else self.any_position(context, uniform))
        return self.within(context, element, uniform, wanted)
