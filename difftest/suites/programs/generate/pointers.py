"""Draws pointers, and the statements that use one. A pointer is a `Variable` whose node is any expression."""

from msgspec.structs import replace

from difftest.model.types import WIDTHS
from difftest.suites.programs import tree
from difftest.suites.programs.generate.actions import Actions
from difftest.suites.programs.generate.context import Claim, Context, Variable
from difftest.suites.programs.generate.leaves import Wanted, holds, is_copyable
from difftest.suites.programs.generate.policy import LONG_ARRAYS
from difftest.suites.programs.operations import may_alias
from difftest.suites.programs.tree import GENERIC, UINT, Node, Type, assign, block, index, literal, pointer_to

_ATTEMPTS = 3  # to find a row among the variables
_INPUT_ROW = 40  # elements, which is room for two of the widest vectors at an odd offset


class Pointers(Actions):
    def pointer(self, context: Context) -> Variable | None:
        if not (found := self._address(context, is_copyable)):
            return None
        match self.choose.pick("pointer"):
            case "cast":
                return self._viewed(found)
            case "either":
                other = self._address(context, found.node.type.parts[0].__eq__)
                return self._either(context, found, other) if other else found
            case "generic" if found.writable:
                other = self._address(context, found.node.type.parts[0].__eq__) if self.choose.below(2) else None
                return (
                    self._either(context, _generic(found), _generic(other))
                    if other and other.writable
                    else _generic(found)
                )
        return found

    def _address(self, context: Context, wanted: Wanted) -> Variable | None:
        """Of something that any work-item may change, or that none does. Taking it claims nothing yet."""
        arrays = [array for array in self.state.shared if context.shares and not array.type.scope]
        claims = [Claim(array, self.choose.pick("owner")) for array in arrays]
        sources = [Variable(self.element(claim.array, self.owned(claim.mode)), claims=(claim,)) for claim in claims]
        sources += [v for v in context.variables if not v.volatile and not v.counter and not (v.writable and v.uniform)]
        if not (sources := [v for v in sources if holds(v.node.type, wanted, aliased=True)]):
            return None
        source = self.choose.among(sources)
        place = self.within(context, self.whole(context, source, False), False, wanted, aliased=True)
        is_fixed = place.op == "index" and place.args[1].op == "literal" and place.args[0].type.count
        reach = place.args[0].type.count - place.args[1].value if is_fixed else 1
        return Variable(tree.address(place), writable=source.writable, claims=source.claims, reach=reach)

    def _viewed(self, pointer: Variable) -> Variable:
        """As a pointer to its lanes, its bytes, or integers of the other sign."""
        type_ = pointer.node.type
        actual = type_.parts[0]
        views = [view for view in map(Type, ("uchar", *self.kinds)) if view != actual and may_alias(actual, view)]
        if not views:
            return pointer
        view = self.choose.among(views)
        cast = Node("recast", pointer_to(view, type_.role), (pointer.node,))
        return pointer._replace(node=cast, reach=pointer.reach * actual.vector.size // view.scalar.size)

    def _either(self, context: Context, one: Variable, other: Variable) -> Variable:
        claims = (*one.claims, *other.claims)
        if one.node.type != other.node.type or one.node == other.node or not all(c.fits({*claims}) for c in claims):
            return one
        choice = Node("choose", one.node.type, (self.condition(context, False, 0), one.node, other.node))
        writable, reach = one.writable and other.writable, min(one.reach, other.reach)
        origin = one.origin if one.origin == other.origin else None
        return Variable(choice, writable=writable, claims=claims, reach=reach, origin=origin)

    def point(self, context: Context) -> Node | None:
        """Declares a pointer, and mostly stores through it at once."""
        if not (pointer := self.pointer(context)):
            return None
        declaration, variable = self.named(context, pointer, "p"), context.variables[-1]
        if variable.writable and self.state.fits(variable) and self.choose.chance("accumulate"):
            return block(declaration, self.changed(context, variable))
        return declaration

    def row(self, context: Context, *, written: bool) -> tuple[Node, Variable]:
        """A pointer that reaches several scalars and may be used now, after the statement that it needs, if any."""
        for _ in range(_ATTEMPTS):
            found = self.pointer(context)
            is_usable = found and self.state.fits(found) and (found.writable or not written)
            if found and is_usable and found.reach > 1 and found.node.type.parts[0].is_scalar:
                self.state.take(*found.claims)
                return block(), found
        array = Type("array", self.choose.among((3, *LONG_ARRAYS)), (Type(self.choose.pick("scalar")),))
        if self.choose.below(2):
            if not written and (found := self.input_row(array.parts[0])):
                return block(), found
            if written and context.shares and (output := self.new_output(Type("struct", 1, (array,)))):
                return block(), _start_of(tree.member(output, 0))
        declaration = self.named(context, Variable(self.value(context, array)), "v", plain=True)
        return declaration, _start_of(context.variables[-1].node)

    def input_row(self, scalar: Type) -> Variable | None:
        array = tree.resource(scalar, f"row_{scalar.kind}", "input", _INPUT_ROW)
        return _start_of(array)._replace(writable=False) if self.state.admits(array) else None

    def _vector_at(self, context: Context, row: Variable) -> Node:
        width = self.choose.among([width for width in WIDTHS[1:] if width <= row.reach])
        skipped = self.choose.below(min(row.reach - width + 1, width))  # so that it has only a scalar's alignment
        pointer = tree.offset(row.node, literal(UINT, skipped))
        position = self.position(context, (row.reach - skipped) // width, False)
        return Node("vload", replace(pointer.type.parts[0], count=width), (pointer, position))

    def load(self, context: Context) -> Node:
        before, row = self.row(context, written=False)
        return block(before, self.declare(context, self._vector_at(context, row)))

    def store(self, context: Context) -> Node:
        before, row = self.row(context, written=True)
        place = self._vector_at(context, row)
        return block(before, assign(place, self.value(context, place.type)))


def _generic(pointer: Variable) -> Variable:
    type_ = pointer.node.type
    if type_.role == GENERIC:
        return pointer
    return pointer._replace(node=Node("recast", replace(type_, role=GENERIC), (pointer.node,)), origin=type_.role)


def _start_of(array: Node) -> Variable:
    return Variable(tree.address(index(array, literal(UINT, 0))), reach=array.type.count)
