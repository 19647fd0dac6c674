"""Prints the expressions of OpenCL C, with no more brackets and casts than a person would write."""

from collections.abc import Sequence

from difftest.suites.programs.collectives import COLLECTIVES
from difftest.suites.programs.emit.printer import Printer
from difftest.suites.programs.hints import LONG_NAME
from difftest.suites.programs.operations import OPERATIONS, is_promoted
from difftest.suites.programs.recipe import Sample
from difftest.suites.programs.tree import PROGRAM_SCOPE, READ_ONLY, Node, Resource, Type, cast, resources

_PRIMARY, _UNARY, _PRODUCT, _SUM, _COMPARISON, _LOGICAL, _LOOSEST = 9, 8, 7, 6, 4, 2, 0
_OPPOSITE = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}
# Shifts and bitwise operators are absent, so that they are always bracketed.
_PRECEDENCE = dict.fromkeys("*/%", _PRODUCT) | dict.fromkeys("+-", _SUM) | dict.fromkeys(_OPPOSITE, _COMPARISON)


def function_name(name: str, function: Node) -> str:
    """A long one is told apart by its start, as C99 lets a compiler ignore the rest.

    It always has a number, so that a driver's complaint about it has one cause in a shared build and alone.
    """
    numbered = name if name[-1].isdigit() else f"{name}_0"
    return f"{numbered}_".ljust(LONG_NAME, "x") if "long name" in function.hints else name


def _may_wrap(node: Node) -> bool:
    """Whether it converts an integer to a signed type that may not hold it.

    OpenCL C defers to C99 6.3.1.3, which leaves that result to the implementation. A conversion to the unsigned type
    and `as_type` pin the same bits that the reference computes.
    """
    if not node.wraps:
        return False
    source, target = node.args[0].type.scalar, node.type.scalar
    if node.args[0].op == "query" and target.size >= 4:  # launches are small
        return False
    return target.is_signed and source.high > target.high


class Expressions(Printer):
    def __init__(self, sample: Sample, suffix: str) -> None:
        super().__init__(sample.program, suffix)
        self.geometry = sample.geometry

    def passed_to(self, function: Node) -> list[Resource]:
        """The resources that a helper, or any that it calls, uses. It gets them as extra parameters."""
        reached = [function]
        for caller in reached:
            reached += {self.functions[node.text] for node in caller.walk() if node.op == "call"} - set(reached)
        return [used for used in resources(*reached) if used.role not in PROGRAM_SCOPE]

    def pointer_declarator(self, pointer: Type, name: str) -> str:
        const = "const " if pointer.role in READ_ONLY and pointer.space != "constant" else ""
        return f"{pointer.space} {const}{self.declarator(pointer.parts[0], '*' + name)}".lstrip()

    def atomic_call(self, function: str, place: Node, operands: Sequence[str] = (), order: str = "relaxed") -> str:
        """A C11 function on an element of an array of atomics."""
        scope = place.args[0].type.scope
        arguments = [self.address(place), *operands, f"memory_order_{order}", f"memory_scope_{scope}"]
        return f"atomic_{function}_explicit({', '.join(arguments)})"

    def address(self, place: Node) -> str:
        return "&" + (self._element(place) if place.op == "index" else self._bracketed(place, _PRIMARY))

    def _element(self, node: Node) -> str:
        return f"{self._bracketed(node.args[0], _PRIMARY)}[{self.tested(node.args[1])}]"

    def stored(self, node: Node) -> str:
        if node.op == "convert" and node.text == "cast" and not _may_wrap(node):
            inner = node.args[0]
            return self._query(inner) if inner.op == "query" else self.expression(inner)
        return self.tested(node)

    def tested(self, node: Node) -> str:
        return self._query(node) if node.op == "query" else self.bare_integer(node) or self.expression(node)

    def negated(self, condition: Node) -> str:
        if condition.op == "apply" and condition.text in _OPPOSITE and not condition.args[0].type.scalar.is_float:
            return self.expression(Node("apply", condition.type, condition.args, _OPPOSITE[condition.text]))
        return "!" + self._bracketed(condition, _UNARY)

    def expression(self, node: Node) -> str:
        return self._with_precedence(node)[0]

    def _bracketed(self, node: Node, least: int) -> str:
        text, precedence = self._with_precedence(node)
        return text if precedence >= least else f"({text})"

    def bare_integer(self, node: Node) -> str:
        """A small integer literal with no suffix or cast, or "" for anything else."""
        if node.op != "literal" or not node.type.is_scalar or node.type.scalar.is_float:
            return ""
        value = node.type.scalar.value(node.value)
        return str(value) if abs(value) < 2**31 else ""

    def _with_precedence(self, node: Node) -> tuple[str, int]:
        args, type_name = node.args, node.type.vector.name if node.type.is_value else ""
        match node.op:
            case "name" | "resource":
                return node.text + self.suffix * (node.role in PROGRAM_SCOPE), _PRIMARY
            case "literal":
                text = node.type.scalar.literal(node.value)
                if node.type.count > 1:
                    lane = Node("literal", Type(node.type.kind), value=node.value)
                    text = f"({type_name})({self.bare_integer(lane) or text})"
                return text, _UNARY
            case "query":
                text = self._query(node)
                return f"(uint)({text})" if " " in text else f"(uint){text}", _UNARY
            case "index":
                return self.atomic_call("load", node) if args[0].type.scope else self._element(node), _PRIMARY
            case "deref" if args[0].op == "offset":
                return self._element(args[0]), _PRIMARY
            case "member" if args[0].op == "deref" and args[0].args[0].op != "offset":
                return f"{self._bracketed(args[0].args[0], _PRIMARY)}->m{node.value}", _PRIMARY
            case "member" | "swizzle":
                return f"{self._bracketed(args[0], _PRIMARY)}.{node.text or f'm{node.value}'}", _PRIMARY
            case "deref":
                return "*" + self._bracketed(args[0], _UNARY), _UNARY
            case "address":
                return self.address(args[0]), _UNARY
            case "offset":
                return self._operator("+", args)
            case "precedes":
                return self._operator(node.text, args)
            case "recast" if not node.text:
                return f"({self.declarator(node.type, '')}){self._bracketed(args[0], _UNARY)}", _UNARY
            case "vload":
                return f"vload{node.type.count}({self.tested(args[1])}, {self.expression(args[0])})", _PRIMARY
            case "texel":
                image, function = args[0].text, "read_imagei" if node.type.scalar.is_signed else "read_imageui"
                return f"{function}({image}, {image}_sampler, (int2)({self._list(args[1:])}))", _PRIMARY
            case "collective":
                operands = [self._bracketed(arg, _UNARY) for arg in args[:1]]
                return COLLECTIVES[node.text].text.format(*operands, *map(self._local_ids, args[1:])), _PRIMARY
            case "init":
                return self.compound_literal(node), _UNARY
            case "compose":
                return f"({type_name})({self._list(args)})", _UNARY
            case "convert" if _may_wrap(node):
                unsigned = cast(node.type.of(node.type.scalar.unsigned), args[0])
                return f"as_{type_name}({self.expression(unsigned)})", _PRIMARY
            case "convert" if node.text == "cast":
                return f"({type_name}){self._bracketed(args[0], _UNARY)}", _UNARY
            case "convert":
                return f"convert_{type_name}{node.text}({self._list(args)})", _PRIMARY
            case "reinterpret":
                return f"as_{type_name}({self._list(args)})", _PRIMARY
            case "choose":
                text = "{} ? {} : {}".format(*(self._bracketed(arg, _COMPARISON) for arg in args))
                return (f"({type_name})({text})", _UNARY) if is_promoted(node.type) else (text, _LOOSEST)
            case "&&" | "||":
                return f" {node.op} ".join(self._bracketed(arg, _COMPARISON) for arg in args), _LOGICAL
            case "call":
                helper = self.functions[node.text]
                passed = list(map(self.stored, args))
                for used in self.passed_to(helper):
                    passed += [used.name, f"{used.name}_sampler"] if used.role == "image" else [used.name]
                return f"{function_name(node.text + self.suffix, helper)}({', '.join(passed)})", _PRIMARY
            case "apply" if symbol := OPERATIONS[node.text].symbol:
                return self._operator(symbol, args)
        return f"{node.text or node.op}({self._list(args)})", _PRIMARY

    def _list(self, nodes: Sequence[Node]) -> str:
        return ", ".join(map(self.expression, nodes))

    def _operator(self, symbol: str, args: Sequence[Node]) -> tuple[str, int]:
        if len(args) == 1:
            return symbol + self._bracketed(args[0], _PRIMARY), _UNARY
        precedence = _PRECEDENCE.get(symbol, _LOOSEST)
        # Arithmetic associates to the left. A comparison takes any arithmetic without brackets, and the rest take none.
        least = {_COMPARISON: (_SUM, _SUM), _LOOSEST: (_UNARY, _UNARY)}.get(precedence, (precedence, precedence + 1))
        sides = list(map(self._bracketed, args, least, strict=False))
        # One operand is enough to give the operation its type, and a size_t compares as its value does.
        if plain := self.bare_integer(args[1]):
            sides[1] = plain
        elif (plain := self.bare_integer(args[0])) and symbol not in ("<<", ">>"):
            sides[0] = plain
        if precedence == _COMPARISON:
            sides = [self._query(arg) if arg.op == "query" else side for arg, side in zip(args, sides, strict=True)]
        return f" {symbol} ".join(sides), precedence

    def _local_ids(self, linear: Node) -> str:
        if len(self.geometry.local) == 1:
            return self.tested(linear)
        ids, rest = [], self._bracketed(linear, _PRODUCT)
        for extent in self.geometry.local:
            ids.append(f"{rest} % {extent}")
            rest += f" / {extent}"
        return ", ".join(ids)

    def _query(self, node: Node) -> str:
        """The `size_t` expression of a query. Ids are linear, and a work-item's global one counts group by group."""
        axes = range(len(self.geometry.local))

        def calls(function: str, count: int = len(axes)) -> list[str]:
            return [f"get_{function}({axis})" for axis in range(count)]

        def linear(position: str, extent: str) -> str:
            return " + ".join(" * ".join([f"get_{position}({axis})", *calls(extent, axis)]) for axis in axes)

        lid, group = linear("local_id", "local_size"), linear("group_id", "num_groups")
        size, total = " * ".join(calls("local_size")), " * ".join(calls("global_size"))
        if len(axes) > 1:
            base, gid = f"({group}) * {size}", f"({group}) * {size} + {lid}"
        else:
            base = f"{group} * {'get_enqueued_local_size(0)' if self.geometry.short else size}"
            gid = "get_global_id(0) - get_global_offset(0)" if self.geometry.offset else "get_global_id(0)"
        queries = {"lid": lid, "group": group, "size": size, "base": base, "gid": gid, "total": total}
        return queries.get(node.text, node.text)
