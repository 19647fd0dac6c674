"""Draws the statements that move data. Each method gives None where its statement is impossible."""

from difftest.model.types import WIDTHS
from difftest.suites.programs import tree
from difftest.suites.programs.generate.context import EXCLUSIVE, Claim, Context, Variable
from difftest.suites.programs.generate.expressions import Expressions, wrapping_type
from difftest.suites.programs.operations import ATOMICS, OPERATIONS, UNSIGNED_ATOMICS, apply, result_type
from difftest.suites.programs.tree import INT, UINT, VOID, Node, Type, assign, block, cast, index, literal, name, query

MAX_OUTPUTS = 16  # with the other arguments, within the 1024 bytes that every device takes


class Actions(Expressions):
    def declare(self, context: Context, value: Node | None = None, *, uniform: bool = False) -> Node:
        if value is None:
            uniform = context.uniform and self.choose.chance("uniform variable")
            earlier = [v.node.type for v in context.variables if v.node.type.kind == "struct"]
            value = self.value(context, self.choose.among([self.any_type(), *earlier[-1:]]), uniform)
        variable = name(value.type, self.state.fresh("v"))
        context.variables.append(Variable(variable, uniform))
        return tree.declare(variable, value)

    def assign(self, context: Context) -> Node | None:
        if not (variables := self.writable(context)):
            return None
        variable = self.choose.among(variables)
        place = self.part(context, variable, variable.uniform)
        if place.type.count > 1 and self.choose.chance("part of a place"):
            count = self.choose.among([width for width in WIDTHS if width <= place.type.count])
            place = self.swizzled(place, count, distinct=True)
        return self._updated(place, self.value(context, place.type, variable.uniform))

    def _updated(self, place: Node, value: Node) -> Node:
        """Assigns the value, or more often combines it with the old one, so that an extra execution shows."""
        type_ = place.type
        if not self.choose.chance("accumulate"):
            return assign(place, value)
        if type_.scalar.is_float:
            return assign(place, apply("real +", place, value))
        key = self.choose.among(("+", "+", "^"))
        if key == "^" and result_type(OPERATIONS[key], type_):
            return assign(place, apply(key, place, value))
        unsigned = wrapping_type(type_)
        return assign(place, cast(type_, apply("+", cast(unsigned, place), cast(unsigned, value))))

    def output(self, value: Node) -> Node | None:
        if self.state.names["out"] >= MAX_OUTPUTS:
            return None
        if value.type.count == 3:
            value = Node("swizzle", Type(value.type.kind, 4), (value,), "xyzz")
        return assign(index(tree.resource(value.type, self.state.fresh("out"), "output"), query("gid")), value)

    def observe(self, context: Context) -> Node | None:
        return self.output(self.value(context, self.value_type())) if context.shares else None

    def copy(self, context: Context) -> Node | None:
        pairs = [
            (target.node, source.node)
            for target in self.writable(context)
            for source in context.variables
            if target.node.type.kind == "struct" and source.node.type == target.node.type and source != target
            if source.uniform or not target.uniform
        ]
        return assign(*self.choose.among(pairs)) if pairs else None

    def address(self, context: Context) -> Node | None:
        """A pointer to something private that any work-item may change."""
        variables = [v for v in self.writable(context) if not v.uniform and not v.claim]
        if not variables:
            return None
        variable = self.choose.among(variables)
        whole = variable.node.type.kind == "struct" and self.choose.below(2)
        place = variable.node if whole else self.part(context, variable, False, aliased=True)
        return Node("address", Type("pointer", 1, (place.type,)), (place,))

    def point(self, context: Context) -> Node | None:
        claim = None
        if context.shares and self.state.shared and self.choose.below(2):
            claim = Claim(self.choose.among(self.state.shared), self.choose.pick("owner"))
            place = self.element(claim.array, self.owned(claim.mode))
            target: Node | None = Node("address", Type("pointer", 1, (place.type,), claim.array.type.role), (place,))
        else:
            target, other = self.address(context), self.address(context)
            if target and other and target != other and target.type == other.type:
                target = Node("choose", target.type, (self.condition(context, False, 0), target, other))
        if target is None:
            return None
        pointer = name(target.type, self.state.fresh("p"))
        context.variables.append(Variable(pointer, claim=claim))
        return tree.declare(pointer, target)

    def barrier(self, context: Context, *, full: bool = False) -> Node | None:
        if not context.barriers:
            return None
        spaces = sorted({claim.array.type.space for claim in self.state.claims}, reverse=True)
        if self.choose.chance("both fences"):
            spaces = ["local", "global"]
        elif not (full and spaces):
            spaces = [self.choose.among(spaces or ["local", "global"])]
        self.state.claims = {claim for claim in self.state.claims if claim.array.type.space not in spaces}
        return Node("barrier", text=" ".join(spaces))

    def _claimed(self, context: Context, modes: list[str]) -> tuple[Claim, Node] | None:
        """A claim in one of the modes, and the barrier that it needs first, if any."""
        before = block()
        if context.shares and self.state.shared and not self.open_claims(context, modes):
            before = self.barrier(context, full=True) or before
        if not (claims := self.open_claims(context, modes)):
            return None
        claim = self.choose.among(claims)
        self.state.take(claim)
        return claim, before

    def share(self, context: Context) -> Node | None:
        if not (claimed := self._claimed(context, self.choose.options("owner"))):
            return None
        claim, before = claimed
        place = self.element(claim.array, self.owned(claim.mode))
        return block(before, self._updated(place, self.value(context, place.type)))

    def fetch(self, context: Context) -> Node | None:
        """Copies an element of shared memory, which a later statement may overwrite, into a new variable."""
        if not (claimed := self._claimed(context, ["read"])):
            return None
        claim, before = claimed
        uniform = context.uniform and self.choose.chance("uniform variable")
        value = self.element(claim.array, self.any_position(context, uniform))
        return block(before, self.declare(context, value, uniform=uniform))

    def partition(self, context: Context) -> Node | None:
        """Some work-items write their own element, and read one that nobody writes."""
        if not context.barriers or not (claimed := self._claimed(context, [EXCLUSIVE])):
            return None
        claim, before = claimed
        counters = [v.node for v in context.variables if v.counter and v.uniform]
        limit = self.choose.among([self.argument("some"), *counters * 4])
        if self.choose.below(2):
            other = apply("+", self.lid, limit)
            guard = Node("&&", INT, (apply("<", self.lid, limit), apply("<", other, query("size"))))
        else:
            guard = apply("==", self.lid, self.choose.among((literal(UINT, 0), limit)))
            other = self.any_position(context, False)
        update = self._updated(self.element(claim.array, self.lid), self.element(claim.array, other))
        return block(before, tree.when(guard, update))

    def atomic(self, context: Context) -> Node | None:
        if not context.shares:
            return None
        options = [
            Claim(array, operation)
            for array in self.state.shared
            for operation in {INT: ATOMICS, UINT: UNSIGNED_ATOMICS}.get(array.type.parts[0], ())
            if Claim(array, operation).fits(self.state.claims)
        ]
        options += [Claim(*tally) for tally in self.state.tallies.items()] * len(ATOMICS)
        if not options:
            return None
        claim = self.choose.among(options)
        if claim.array not in self.state.tallies:
            self.state.take(claim)
        place = self.element(claim.array, self.any_position(context, False))
        operands = () if claim.mode in ("inc", "dec") else (self.value(context, place.type),)
        return Node("atomic", VOID, (place, *operands), claim.mode)
