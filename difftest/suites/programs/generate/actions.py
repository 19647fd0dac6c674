"""Draws the statements that move data. Each method gives None where its statement is impossible."""

from msgspec.structs import replace

from difftest.model.types import WIDTHS
from difftest.spec import atomics
from difftest.suites.programs import tree
from difftest.suites.programs.generate.context import EXCLUSIVE, Claim, Context, Variable
from difftest.suites.programs.generate.expressions import Expressions, wrapping_type
from difftest.suites.programs.generate.leaves import holds, is_copyable, is_record
from difftest.suites.programs.layout import alignment_of, size_of
from difftest.suites.programs.operations import ATOMICS, OPERATIONS, UNSIGNED_ATOMICS, apply, result_type
from difftest.suites.programs.tree import INT, UINT, VOID, Node, Type, assign, block, cast, index, literal, name, query

MAX_OUTPUTS = 16  # any further results are added up in one more
_STORE_ORDERS = tuple(order for order in atomics.ORDERS if order not in atomics.FORBIDDEN_ORDERS["store"])


class Actions(Expressions):
    def declare(self, context: Context, value: Node | None = None, *, uniform: bool = False) -> Node:
        if value is None:
            uniform = context.uniform and self.choose.chance("uniform variable")
            value = self.value(context, self.any_type(), uniform)
        return self.named(context, Variable(value, uniform), "v")

    def named(self, context: Context, value: Variable, stem: str, *, plain: bool = False) -> Node:
        """Declares a variable, which may be volatile unless it must be `plain`. It is the context's last."""
        variable = name(value.node.type, self.state.fresh(stem))
        volatile = not plain and "volatile" in self.choose.features and self.choose.chance("volatile")
        context.variables.append(value._replace(node=variable, volatile=volatile))
        # An attribute must not ask for less than the type's own alignment.
        is_small = variable.type.kind in ("array", "struct") and alignment_of(variable.type) < 16
        hints = self.choose.hints("aggregate") if is_small else ()
        return replace(tree.declare(variable, value.node), hints=hints + ("volatile",) * volatile)

    def assign(self, context: Context) -> Node | None:
        return self.changed(context, self.choose.among(variables)) if (variables := self.writable(context)) else None

    def changed(self, context: Context, variable: Variable) -> Node:
        place = self.part(context, variable, variable.uniform)
        if place.type.count > 1 and self.choose.chance("part of a place"):
            count = self.choose.among([width for width in WIDTHS if width <= place.type.count])
            place = self.swizzled(place, count, distinct=True)
        return self._updated(place, self.value(context, place.type, variable.uniform))

    def _updated(self, place: Node, value: Node) -> Node:
        """Assigns the value, or more often combines it with the old one, so that an extra execution shows."""
        accumulates = place.type.is_value and self.choose.chance("accumulate")
        hints = self.choose.hint(_STORE_ORDERS) if tree.base(place).type.scope else ()
        return replace(assign(place, self._combined(place, value) if accumulates else value), hints=hints)

    def _combined(self, place: Node, value: Node) -> Node:
        type_ = place.type
        if type_.scalar.is_float:
            return apply("real +", place, value)
        key = self.choose.among(("+", "+", "^"))
        if key == "^" and result_type(OPERATIONS[key], type_):
            return apply(key, place, value)
        unsigned = wrapping_type(type_)
        return cast(type_, apply("+", cast(unsigned, place), cast(unsigned, value)))

    def new_output(self, type_: Type) -> Node | None:
        """The work-item's element of a new buffer, if the kernel has room for one."""
        if self.state.names["out"] >= MAX_OUTPUTS or size_of(type_) > self.state.room:
            return None
        return index(tree.resource(type_, self.state.fresh("out"), "output"), query("gid"))

    def output(self, context: Context, value: Node) -> Node:
        if place := self.new_output(value.type):
            return assign(place, value)
        total = index(tree.resource(UINT, "sum", "output"), query("gid"))
        return assign(total, apply("+", total, self.coerced(self.within(context, value, False), UINT)))

    def observe(self, context: Context) -> Node | None:
        return self.output(context, self.value(context, self.value_type())) if context.shares else None

    def copy(self, context: Context) -> Node | None:
        """Assigns a whole struct or union."""
        if not (variables := [v for v in self.writable(context) if holds(v.node.type, is_record)]):
            return None
        variable = self.choose.among(variables)
        place = self.part(context, variable, variable.uniform, is_record)
        return assign(place, self.value(context, place.type, variable.uniform))

    def barrier(self, context: Context, *, full: bool = False) -> Node | None:
        if not context.barriers:
            return None
        spaces = sorted({claim.array.type.space for claim in self.state.claims}, reverse=True)
        if self.choose.chance("both fences"):
            spaces = ["local", "global"]
        elif not (full and spaces):
            spaces = [self.choose.among(spaces or ["local", "global"])]
        self.state.claims = {claim for claim in self.state.claims if claim.array.type.space not in spaces}
        return Node("barrier", text=" ".join(spaces), hints=self.choose.hints("barrier"))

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
        place = self.within(context, self.element(claim.array, self.owned(claim.mode)), False, is_copyable)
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
        hints = self.choose.hint(atomics.ORDERS) if claim.array.type.scope else ()
        return Node("atomic", VOID, (place, *operands), claim.mode, hints=hints)
