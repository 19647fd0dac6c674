"""Prints a program as OpenCL C, the way a person would write it."""

from collections.abc import Sequence

from difftest.model import capabilities
from difftest.model.types import SCALARS
from difftest.suites.programs.emit.printer import Printer, indented
from difftest.suites.programs.operations import OPERATIONS
from difftest.suites.programs.recipe import Sample
from difftest.suites.programs.tree import Node, Resource, Type, cast, resources

KERNEL = "k"
_PRIMARY, _UNARY, _COMPARISON, _LOOSEST = 9, 8, 4, 0
# Shifts and bitwise operators are absent, so that they are always bracketed.
_PRECEDENCE = {"*": 7, "/": 7, "%": 7, "+": 6, "-": 6, "&&": 2, "||": 2} | dict.fromkeys(
    ("<", "<=", ">", ">=", "==", "!="), _COMPARISON
)
_OPPOSITE = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}


def source(samples: Sequence[Sample]) -> str:
    """The kernels are named by `kernel_name`."""
    needed = {name for sample in samples for name in requirements(sample.program)}
    header = capabilities.pragmas(sorted(needed))
    header += "#pragma OPENCL FP_CONTRACT OFF\n" * ("float-round-to-nearest" in needed)
    suffixes = [kernel_name(at, len(samples)).removeprefix(KERNEL) for at in range(len(samples))]
    return header + "\n".join(_OpenCL(sample, suffix).text() for sample, suffix in zip(samples, suffixes, strict=True))


def kernel_name(position: int, count: int) -> str:
    return f"{KERNEL}_{position}" if count > 1 else KERNEL


def requirements(program: Node) -> set[str]:
    """The capabilities that a program needs on any input."""
    nodes = list(program.walk())
    scalars = {SCALARS[kind] for type_ in {node.type for node in nodes} for kind in _kinds(type_)}
    needed = {"opencl-c-1.1", *capabilities.for_types(scalars)}
    if any(scalar.is_float for scalar in scalars):
        needed |= {"full-profile", "float-round-to-nearest", "float-inf-nan"}
    return (needed | {OPERATIONS[node.text].requires for node in nodes if node.op == "apply"}) - {""}


def _kinds(type_: Type) -> set[str]:
    return {type_.kind} if type_.is_value else {kind for part in type_.parts for kind in _kinds(part)}


def _may_wrap(node: Node) -> bool:
    """Whether it converts an integer to a signed type that may not hold it.

    OpenCL C defers to C99 6.3.1.3, which leaves that result to the implementation. A conversion to the unsigned type
    and `as_type` pin the same bits that the reference computes.
    """
    if node.op != "convert" or "sat" in node.text:
        return False
    source, target = node.args[0].type.scalar, node.type.scalar
    if source.is_float or target.is_float or (node.args[0].op == "query" and target.size >= 4):  # launches are small
        return False
    return target.is_signed and source.high > target.high


class _OpenCL(Printer):
    def __init__(self, sample: Sample, suffix: str) -> None:
        super().__init__(sample.program, suffix)
        self.geometry = sample.geometry

    def text(self) -> str:
        *helpers, kernel = self.program.args
        lines = []
        for helper in helpers:
            parameters = self.parameters(helper) + [self._parameter(used) for used in self._used(helper)]
            head = f"{self.declarator(helper.type, helper.text + self.suffix)}({', '.join(parameters) or 'void'})"
            lines += [head + " {", *self.body(helper.args[1]), "}"]
        used = resources(self.program)
        parameters = [self._parameter(given, bool(kernel.value)) for given in used if given.role != "tile"]
        tiles = [
            f"local {tile.type.vector.name} {tile.name}[{self.geometry.size}];" for tile in used if tile.role == "tile"
        ]
        lines += [f"kernel void {KERNEL}{self.suffix}({', '.join(parameters) or 'void'}) {{", *indented(tiles)]
        lines += [*self.body(kernel.args[1]), "}"]
        return "\n".join([*self.definitions, *lines, ""])

    def _used(self, function: Node) -> list[Resource]:
        """A helper is handed the resources that it and its own helpers name."""
        reached = [function]
        for caller in reached:
            reached += {self.functions[node.text] for node in caller.walk() if node.op == "call"} - set(reached)
        return resources(*reached)

    def _parameter(self, given: Resource, restrict: bool = False) -> str:
        if not given.space:
            return self.declarator(given.type, given.name)
        # Whether `restrict` allows another work-item to write the same memory is disputed.
        name = "restrict " * (restrict and given.role in ("input", "output")) + given.name
        return self.declarator(Type("pointer", 1, (given.type,), given.role), name)

    def qualifier(self, pointer: Type) -> str:
        return f"{pointer.space} " * bool(pointer.space) + "const " * (pointer.role == "input")

    def action(self, node: Node) -> str:
        if node.op == "barrier":
            return f"barrier({' | '.join(f'CLK_{space.upper()}_MEM_FENCE' for space in node.text.split())})"
        place = self.expression(node.args[0])
        if node.op == "atomic":
            return f"atomic_{node.text}({', '.join(['&' + place, *map(self.expression, node.args[1:])])})"
        value = node.args[1]
        operation = OPERATIONS[value.text] if value.op == "apply" and len(value.args) == 2 else None
        if operation and operation.symbol and operation.result == "same" and value.args[0] == node.args[0]:
            operand = self._plain(value.args[1]) or self.expression(value.args[1])
            if operand == "1" and operation.symbol in "+-" and place[0] != "*":
                return place + 2 * operation.symbol
            return f"{place} {operation.symbol}= {operand}"
        return f"{place} = {self.stored(value)}"

    def stored(self, node: Node) -> str:
        if node.op == "convert" and node.text == "cast" and not _may_wrap(node):
            inner = node.args[0]
            return self._query(inner.text)[0] if inner.op == "query" else self.expression(inner)
        return self.tested(node)

    def tested(self, node: Node) -> str:
        return self._query(node.text)[0] if node.op == "query" else self._plain(node) or self.expression(node)

    def negated(self, condition: Node) -> str:
        if condition.op == "apply" and condition.text in _OPPOSITE and not condition.args[0].type.scalar.is_float:
            return self.expression(Node("apply", condition.type, condition.args, _OPPOSITE[condition.text]))
        return "!" + self._bound(condition, _UNARY)

    def expression(self, node: Node) -> str:
        return self._ranked(node)[0]

    def _bound(self, node: Node, least: int) -> str:
        text, precedence = self._ranked(node)
        return text if precedence >= least else f"({text})"

    def _plain(self, node: Node) -> str:
        """A small integer with no suffix or cast, or "" for anything else."""
        small = node.op == "literal" and node.type.is_scalar and not node.type.scalar.is_float
        return (
            str(node.type.scalar.value(node.value)) if small and abs(node.type.scalar.value(node.value)) < 2**31 else ""
        )

    def _ranked(self, node: Node) -> tuple[str, int]:
        args, type_name = node.args, node.type.vector.name if node.type.is_value else ""
        match node.op:
            case "name" | "resource":
                return node.text, _PRIMARY
            case "literal":
                text = node.type.scalar.literal(node.value)
                if node.type.count > 1:
                    lane = Node("literal", Type(node.type.kind), value=node.value)
                    text = f"({type_name})({self._plain(lane) or text})"
                return text, _UNARY
            case "query":
                text, precedence = self._query(node.text)
                return f"(uint){text}" if precedence == _PRIMARY else f"(uint)({text})", _UNARY
            case "index":
                return f"{self.expression(args[0])}[{self.tested(args[1])}]", _PRIMARY
            case "member" if args[0].op == "deref":
                return f"{self._bound(args[0].args[0], _PRIMARY)}->m{node.value}", _PRIMARY
            case "member" | "swizzle":
                return f"{self._bound(args[0], _PRIMARY)}.{node.text or f'm{node.value}'}", _PRIMARY
            case "deref" | "address":
                return "*&"[node.op == "address"] + self._bound(args[0], _PRIMARY), _UNARY
            case "init":
                return f"{{{', '.join(self._plain(arg) or self.expression(arg) for arg in args)}}}", _PRIMARY
            case "compose":
                return f"({type_name})({self._list(args)})", _UNARY
            case "convert" if _may_wrap(node):
                unsigned = cast(node.type.of(node.type.scalar.unsigned), args[0])
                return f"as_{type_name}({self.expression(unsigned)})", _PRIMARY
            case "convert" if node.text == "cast":
                return f"({type_name}){self._bound(args[0], _UNARY)}", _UNARY
            case "convert" | "reinterpret":
                return (
                    f"{'convert' if node.op == 'convert' else 'as'}_{type_name}{node.text}({self._list(args)})",
                    _PRIMARY,
                )
            case "choose":
                text = "{} ? {} : {}".format(*(self._bound(arg, _COMPARISON) for arg in args))
                promoted = node.type.is_scalar and node.type.scalar.size < 4
                return (f"({type_name})({text})", _UNARY) if promoted else (text, _LOOSEST)
            case "&&" | "||":
                return f" {node.op} ".join(self._bound(arg, _COMPARISON) for arg in args), _PRECEDENCE[node.op]
            case "call":
                passed = [*map(self.stored, args), *(used.name for used in self._used(self.functions[node.text]))]
                return f"{node.text}{self.suffix}({', '.join(passed)})", _PRIMARY
            case "apply" if symbol := OPERATIONS[node.text].symbol:
                return self._operator(symbol, args)
        return f"{node.text or node.op}({self._list(args)})", _PRIMARY

    def _list(self, nodes: Sequence[Node]) -> str:
        return ", ".join(map(self.expression, nodes))

    def _operator(self, symbol: str, args: Sequence[Node]) -> tuple[str, int]:
        if len(args) == 1:
            return symbol + self._bound(args[0], _PRIMARY), _UNARY
        precedence = _PRECEDENCE.get(symbol, _LOOSEST)
        sides = [
            self._bound(arg, precedence + at if precedence > 5 else 6 if precedence else _UNARY)
            for at, arg in enumerate(args)
        ]
        # One operand is enough to give the operation its type, and a size_t compares as its value does.
        if plain := self._plain(args[1]):
            sides[1] = plain
        elif (plain := self._plain(args[0])) and symbol not in ("<<", ">>"):
            sides[0] = plain
        if precedence == _COMPARISON:
            sides = [
                self._query(arg.text)[0] if arg.op == "query" else side for arg, side in zip(args, sides, strict=True)
            ]
        return f" {symbol} ".join(sides), precedence

    def _query(self, text: str) -> tuple[str, int]:
        """Ids are linear, and a work-item's global one counts group by group."""
        axes = range(len(self.geometry.local))

        def linear(position: str, extent: str) -> str:
            terms = [
                " * ".join([f"get_{position}({axis})", *(f"get_{extent}({low})" for low in range(axis))])
                for axis in axes
            ]
            return " + ".join(terms)

        lid, group = linear("local_id", "local_size"), linear("group_id", "num_groups")
        size = " * ".join(f"get_local_size({axis})" for axis in axes)
        base = f"({group}) * {size}" if len(axes) > 1 else f"{group} * {size}"
        gid = (
            f"{base} + {lid}"
            if len(axes) > 1
            else "get_global_id(0)" + " - get_global_offset(0)" * bool(self.geometry.offset)
        )
        total = " * ".join(f"get_global_size({axis})" for axis in axes)
        text = {"lid": lid, "group": group, "size": size, "base": base, "gid": gid, "total": total}.get(text, text)
        return text, _LOOSEST if " " in text else _PRIMARY
