"""Draws expressions. A guard against undefined behaviour is ordinary syntax, so the reducer can drop a needless one."""

import functools

from difftest.model.types import SCALARS, WIDTHS
from difftest.suites.programs.generate.context import Context
from difftest.suites.programs.generate.idioms import IDIOMS
from difftest.suites.programs.generate.leaves import Leaves, holds
from difftest.suites.programs.operations import OPERATIONS, apply, is_promoted, result_type
from difftest.suites.programs.tree import INT, UINT, Node, Type, cast, literal, query

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_WRAPPING = ("+", "-", "*", "<<")
_INITIALIZED = 4  # the most elements of an array that get a value; the others are zero


@functools.cache
def _producers(type_: Type) -> list[tuple[str, list[Type]]]:
    """The operations that can give this type, each with the types that it can start from."""
    operands = [Type(kind, type_.count) for kind in SCALARS]
    found = [(key, [t for t in operands if result_type(row, t) == type_]) for key, row in OPERATIONS.items()]
    return [(key, types) for key, types in found if types]


def wrapping_type(type_: Type) -> Type:
    """The unsigned type in which arithmetic on this one wraps. C would promote a narrow scalar to `int`."""
    return UINT if is_promoted(type_) else type_.of(type_.scalar.unsigned)


class Expressions(Leaves):
    def value(self, context: Context, type_: Type, uniform: bool = False, *, as_part: bool = False) -> Node:
        if type_.is_value:
            return self.expression(context, type_, uniform, 0 if as_part else self.depth)
        if type_.is_record and (found := self._copied(context, type_, uniform)):
            return found
        elements = type_.parts * min(type_.count, _INITIALIZED)
        parts = {"array": elements, "struct": type_.parts, "union": type_.parts[:1]}[type_.kind]
        return Node("init", type_, tuple(self.value(context, part, uniform, as_part=True) for part in parts))

    def _copied(self, context: Context, record: Type, uniform: bool) -> Node | None:
        """A place that holds such a struct or union."""
        match kind := self.choose.pick("record"):
            case "argument" | "input" if record in self.state.records:
                return self.given(kind, record, uniform)
            case "shared" if found := self.shared_read(context, uniform, record.__eq__):
                return found
            case "variable" | "shared":
                if usable := [v for v in self.readable(context, uniform) if holds(v.node.type, record.__eq__)]:
                    return self.part(context, self.choose.among(usable), uniform, record.__eq__)
        return None

    def expression(self, context: Context, type_: Type, uniform: bool, depth: int) -> Node:
        def operand(of: Type) -> Node:
            return self.expression(context, of, uniform, depth - 1)

        scalar, count = type_.scalar, type_.count
        match self.choose.pick("expression") if depth > 0 else "leaf":
            case "operation" if found := self._operation(context, type_, uniform, depth - 1):
                return found
            case "operation" | "wrapping" if not scalar.is_float:
                unsigned = wrapping_type(type_)
                return cast(type_, apply(self.choose.among(_WRAPPING), operand(unsigned), operand(unsigned)))
            case "idiom" if count == 1 and not scalar.is_float:
                unsigned, idiom = wrapping_type(type_), IDIOMS[self.choose.among(list(IDIOMS))]
                x, y = (self.unknown(context, unsigned, uniform) for _ in range(2))
                return cast(type_, idiom(x, y, self.choose.between(1, unsigned.scalar.bits - 1)))
            case "convert":
                return self._converted(operand(Type(self.choose.pick("scalar"), count)), type_, modes=True)
            case "choose":
                condition = self.condition(context, uniform, depth - 1)
                return Node("choose", type_, (condition, operand(type_), operand(type_)))
            case "reinterpret":
                kinds = [kind for kind in self.kinds if SCALARS[kind].size == scalar.size and kind != type_.kind]
                if kinds:
                    return Node("reinterpret", type_, (self._not_nan(operand(Type(self.choose.among(kinds), count))),))
            case "swizzle":
                return self.swizzled(operand(Type(type_.kind, self.choose.among(WIDTHS[1:]))), count)
            case "compose" if count > 1:
                parts: list[Node] = []
                while room := count - sum(part.type.count for part in parts):
                    widths = [width for width in WIDTHS if room // 4 <= width <= room and width < count]
                    parts.append(operand(Type(type_.kind, self.choose.among(widths))))
                return Node("compose", type_, tuple(parts))
            case "shuffle" if count not in (1, 3):
                source = Type(type_.kind, self.choose.among((2, 4, 8, 16)))
                return Node("shuffle", type_, (operand(source), operand(type_.of(scalar.unsigned))))
            case "call" if not uniform and context.trips == 1:
                returning = (helper for helper in self.state.helpers if helper.type.is_value)
                if pure := [f for f in returning if all(given.type.kind != "pointer" for given in f.args[0].args)]:
                    helper = self.choose.among(pure)
                    arguments = tuple(self.value(context, given.type, as_part=True) for given in helper.args[0].args)
                    return self.coerced(Node("call", helper.type, arguments, helper.text), type_)
        return self.coerced(self.leaf(context, type_, uniform), type_)

    def unknown(self, context: Context, type_: Type, uniform: bool = False) -> Node:
        """A leaf that is no literal, if the kernel has room for an input."""
        value = self.expression(context, type_, uniform, 0)
        return (self.given("input", type_, uniform) or value) if value.op == "literal" else value

    def coerced(self, value: Node, type_: Type) -> Node:
        if value.type.count == type_.count:
            return self._converted(value, type_)
        if value.type.count > 1:
            return self._converted(self.swizzled(value, type_.count), type_)
        return Node("compose", type_, (self._converted(value, Type(type_.kind)),))

    def _converted(self, value: Node, type_: Type, *, modes: bool = False) -> Node:
        from_float, to_float = value.type.scalar.is_float, type_.scalar.is_float
        saturate = not to_float and (from_float or (modes and self.choose.chance("saturate")))
        suffix = "_sat" if saturate else ""
        if modes and (from_float or to_float) and self.choose.chance("rounding mode"):
            suffix += "_rt" + self.choose.among("ezpn")
        return Node("convert", type_, (value,), suffix) if suffix else cast(type_, value)

    def _not_nan(self, value: Node) -> Node:
        if not value.type.scalar.is_float:
            return value
        mask = cast(value.type.of(value.type.scalar.signed), apply("isnan", value))
        return apply("select", value, literal(value.type, 1), mask)

    def _operation(self, context: Context, type_: Type, uniform: bool, depth: int) -> Node | None:
        usable = [
            (key, allowed)
            for key, types in _producers(type_)
            if OPERATIONS[key].feature in self.choose.features and OPERATIONS[key].requires in self.choose.capabilities
            if (allowed := [t for t in types if t.kind in self.kinds])
        ]
        if not usable:
            return None
        key, types = self.choose.among(usable)
        operand = self.choose.among(types)
        operands = [self._guarded(context, operand, letter, uniform, depth) for letter in OPERATIONS[key].operands]
        if OPERATIONS[key].operands.endswith("lu"):
            operands[1:] = sorted(operands[1:], key=lambda bound: operand.scalar.value(bound.value))
        return apply(key, *operands)

    def _guarded(self, context: Context, type_: Type, letter: str, uniform: bool, depth: int) -> Node:
        """An operand that meets the requirement which `letter` stands for in `Operation.operands`."""
        scalar = type_.scalar
        if letter in "lu":
            return self.literal(type_)
        value = self.expression(context, type_.of(scalar.signed) if letter == "m" else type_, uniform, depth)
        constant = scalar.value(value.value) if value.op == "literal" else None
        if letter == "t" or (letter == "h" and scalar.is_signed):
            half = scalar.bits // 2
            if constant is not None and abs(constant) < 1 << (half - 1):
                return value
            key, amount = self.choose.among((("&", (1 << (half - 1)) - 1), (">>", half), ("%", 7)))
            return apply(key, value, literal(type_, amount))
        if letter == "d" and constant in (None, 0, -1):
            if scalar.is_signed:
                value = apply("&", value, literal(type_, self.choose.among((7, scalar.high, -3))))
            return apply("|", value, literal(type_, 1))
        return value

    def condition(self, context: Context, uniform: bool, depth: int) -> Node:
        match self.choose.pick("condition"):
            case "position":
                counters = [v.node for v in context.variables if v.counter and (v.uniform or not uniform)]
                left = self.choose.among([self.argument("few"), query("group"), *counters * 3]) if uniform else self.lid
                limits = [self.argument("some"), self.argument("few"), literal(UINT, self.choose.below(4)), *counters]
                return apply(self.choose.among(("<", "<", *COMPARISONS)), left, self.choose.among(limits))
            case "parity":
                value = self.expression(context, UINT, uniform, depth - 1)
                bit = apply("&", value, literal(UINT, self.choose.between(1, 3)))
                return apply(self.choose.among(("==", "!=")), bit, literal(UINT, 0))
            case "logic" if depth > 0:
                sides = tuple(self.condition(context, uniform, depth - 1) for _ in range(2))
                return Node(self.choose.among(("&&", "||")), INT, sides)
            case "lanes":
                compared = Type(self.choose.pick("scalar"), self.choose.among(WIDTHS[1:]))
                vector = self.expression(context, compared, uniform, depth - 1)
                truth = apply(self.choose.among(COMPARISONS), vector, self.expression(context, vector.type, uniform, 0))
                return Node(self.choose.among(("any", "all")), INT, (truth,))
        type_, comparison = Type(self.choose.pick("scalar")), self.choose.among(COMPARISONS)
        left, right = (self.expression(context, type_, uniform, depth - 1) for _ in range(2))
        is_constant = left.op == right.op == "literal"
        return apply(comparison, self.unknown(context, type_, uniform) if is_constant else left, right)

    def never(self, context: Context) -> Node:
        """A condition that is false in every work-item, though only the kernel's arguments make it so."""
        zero = self.argument("zero")
        match self.choose.pick("dead"):
            case "beyond":
                return apply(">=", self.choose.among((self.lid, query("gid"))), self.argument("many"))
            case "masked":
                return apply("<", self.expression(context, UINT, False, 0), zero)
        return apply("!=", zero, literal(UINT, 0))
