"""Draws the small loops that optimisers replace by a formula, a bit count, `memset` or `memcpy`, and pointer walks."""

from difftest.suites.programs import tree
from difftest.suites.programs.generate.context import Context, Variable
from difftest.suites.programs.generate.groups import Groups
from difftest.suites.programs.operations import apply
from difftest.suites.programs.tree import (
    FEW,
    INT,
    UINT,
    VOID,
    Node,
    assign,
    block,
    cast,
    declare,
    literal,
    name,
    pointee,
)

_ZERO, _ONE = literal(UINT, 0), literal(UINT, 1)
_SUM_TRIPS = 40


class Loops(Groups):
    def _trips_left(self, context: Context) -> int:
        return self.state.most_trips // context.trips

    def _counted(self, counter: Node, bound: Node, body: Node) -> Node:
        parts = declare(counter, _ZERO), apply("<", counter, bound), assign(counter, apply("+", counter, _ONE))
        return Node("for", VOID, (*parts, block(body)), hints=self.choose.hints("loop"))

    def _accumulator(self, context: Context, start: Node) -> tuple[Node, Node]:
        """Its declaration, and its name."""
        return self.named(context, Variable(start), "v", plain=True), context.variables[-1].node

    def sum_loop(self, context: Context) -> Node | None:
        """Adds up a polynomial in the counter."""
        if (most := min(self._trips_left(context), _SUM_TRIPS)) < FEW:
            return None
        bound = self.choose.among((self.argument("few"), self.below(context, literal(UINT, most + 1), False)))
        counter = name(UINT, self.state.fresh("i"))
        type_ = self.choose.among([UINT, *(tree.Type("ulong"),) * ("ulong" in self.kinds)])
        term = self.expression(context, type_, False, 0)
        for _ in range(self.choose.among((1, 1, 2, 3))):
            term = apply("+", apply("*", term, cast(type_, counter)), self.expression(context, type_, False, 0))
        declaration, total = self._accumulator(context, self.literal(type_))
        return block(declaration, self._counted(counter, bound, assign(total, apply("+", total, term))))

    def bit_loop(self, context: Context) -> Node | None:
        """Counts the steps that clear a value, which gives its population count, or its leading or trailing zeros."""
        if self._trips_left(context) < UINT.scalar.bits:
            return None
        bits = name(UINT, self.state.fresh("v"))
        first = declare(bits, self.unknown(context, UINT))
        steps = apply("&", bits, apply("-", bits, _ONE)), apply(">>", bits, _ONE), apply("<<", bits, _ONE)
        declaration, count = self._accumulator(context, _ZERO)
        body = block(assign(bits, self.choose.among(steps)), assign(count, apply("+", count, _ONE)))
        return block(first, declaration, Node("while", VOID, (apply("!=", bits, _ZERO), body)))

    def _length(self, context: Context, reach: int) -> Node:
        most = min(reach, self._trips_left(context))
        return self.choose.among((literal(UINT, most), self.below(context, literal(UINT, most + 1), False)))

    def array_loop(self, context: Context) -> Node:
        before, row = self.row(context, written=True)
        element, counter, reach = row.node.type.parts[0], name(UINT, self.state.fresh("i")), row.reach
        match self.choose.pick("array loop"):
            case "copy" if source := self.input_row(element):
                value, reach = pointee(source.node, counter), min(reach, source.reach)
            case "shift":
                value, reach = pointee(row.node, apply("+", counter, _ONE)), reach - 1
            case "count":
                value = self.coerced(apply("^", counter, self.unknown(context, UINT)), element)
            case _:
                value = self.expression(context, element, False, 0)
        loop = self._counted(counter, self._length(context, reach), assign(pointee(row.node, counter), value))
        return block(before, loop)

    def walk(self, context: Context) -> Node:
        """Moves a pointer over a row, and changes or adds up its elements."""
        written = bool(self.choose.below(2))
        before, row = self.row(context, written=written)
        type_ = row.node.type
        cursor, end = (name(type_, self.state.fresh("p")) for _ in range(2))
        start = declare(cursor, row.node), declare(end, tree.offset(cursor, self._length(context, row.reach)))
        declaration, total = self._accumulator(context, self.literal(UINT))
        if self.choose.below(2):
            step, place = assign(cursor, tree.offset(cursor, _ONE)), pointee(cursor)
        else:
            step, place = assign(end, tree.offset(end, literal(INT, -1))), pointee(end, literal(INT, -1))
        body = [assign(total, apply("+", apply("*", total, literal(UINT, 3)), self.coerced(place, UINT)))]
        body += [assign(place, self.coerced(total, place.type))] * written
        more = Node("precedes", INT, (cursor, end), self.choose.among(("<", "!=")))
        return block(before, *start, declaration, Node("while", VOID, (more, block(*body, step))))
