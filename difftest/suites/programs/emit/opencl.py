"""Prints a program as OpenCL C, the way a person would write it."""

from collections.abc import Sequence

from difftest.model import capabilities
from difftest.model.program import Definition
from difftest.suites.programs.emit.printer import Printer, indented
from difftest.suites.programs.operations import OPERATIONS
from difftest.suites.programs.recipe import Sample
from difftest.suites.programs.tree import Node, Resource, Type, cast, resources

KERNEL = "k"
_PRIMARY, _UNARY, _PRODUCT, _SUM, _COMPARISON, _LOGICAL, _LOOSEST = 9, 8, 7, 6, 4, 2, 0
_OPPOSITE = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}
# Shifts and bitwise operators are absent, so that they are always bracketed.
_PRECEDENCE = dict.fromkeys("*/%", _PRODUCT) | dict.fromkeys("+-", _SUM) | dict.fromkeys(_OPPOSITE, _COMPARISON)


def source(samples: Sequence[Sample]) -> str:
    """The kernels are named by `kernel_name`."""
    return "".join(definition.text for definition in definitions(samples))


def definitions(samples: Sequence[Sample]) -> list[Definition]:
    needed = {name for sample in samples for name in requirements(sample.program)}
    header = capabilities.pragmas(sorted(needed))
    if "float-round-to-nearest" in needed:
        header += "#pragma OPENCL FP_CONTRACT OFF\n"
    printers = (_OpenCL(sample, _suffix(at, len(samples))) for at, sample in enumerate(samples))
    return [Definition(header)] * bool(header) + [piece for printer in printers for piece in printer.pieces()]


def kernel_name(position: int, count: int) -> str:
    return KERNEL + _suffix(position, count)


def _suffix(position: int, count: int) -> str:
    return f"_{position}" if count > 1 else ""


def requirements(program: Node) -> set[str]:
    """The capabilities that a program needs on any input."""
    nodes = list(program.walk())
    types = {part for type_ in {node.type for node in nodes} for part in type_.walk()}
    scalars = {type_.scalar for type_ in types if type_.is_value}
    needed = {"opencl-c-1.1", *capabilities.for_types(scalars)}
    if any(scalar.is_float for scalar in scalars):
        needed |= {"full-profile", "float-round-to-nearest", "float-inf-nan"}
    return (needed | {OPERATIONS[node.text].requires for node in nodes if node.op == "apply"}) - {""}


def _may_wrap(node: Node) -> bool:
    """Whether it converts an integer to a signed type that may not hold it.

    OpenCL C defers to C99 6.3.1.3, which leaves that result to the implementation. A conversion to the unsigned type
    and `as_type` pin the same bits that the reference computes.
    """
    if node.op != "convert" or node.saturates:
        return False
    source, target = node.args[0].type.scalar, node.type.scalar
    if source.is_float or target.is_float or (node.args[0].op == "query" and target.size >= 4):  # launches are small
        return False
    return target.is_signed and source.high > target.high


def _function(head: str, body: list[str], *, is_kernel: bool = False) -> Definition:
    return Definition("\n".join([head + " {", *body, "}\n"]), head + ";\n", is_kernel)


class _OpenCL(Printer):
    def __init__(self, sample: Sample, suffix: str) -> None:
        super().__init__(sample.program, suffix)
        self.geometry = sample.geometry

    def pieces(self) -> list[Definition]:
        *helpers, kernel = self.program.args
        functions = []
        for helper in helpers:
            parameters = self.parameters(helper) + [self._parameter(used) for used in self._used(helper)]
            head = f"{self.declarator(helper.type, helper.text + self.suffix)}({', '.join(parameters) or 'void'})"
            functions.append(_function(head, self.body(helper.args[1])))
        used = resources(self.program)
        parameters = [self._parameter(given, bool(kernel.value)) for given in used if given.role != "tile"]
        tiles = [f"local {r.type.vector.name} {r.name}[{self.geometry.size}];" for r in used if r.role == "tile"]
        head = f"kernel void {KERNEL}{self.suffix}({', '.join(parameters) or 'void'})"
        functions.append(_function(head, indented(tiles) + self.body(kernel.args[1]), is_kernel=True))
        return [*(Definition(line + "\n") for line in self.definitions), *functions]

    def _used(self, function: Node) -> list[Resource]:
        """The resources that a helper, or any that it calls, uses. It gets them as extra parameters."""
        reached = [function]
        for caller in reached:
            reached += {self.functions[node.text] for node in caller.walk() if node.op == "call"} - set(reached)
        return resources(*reached)

    def _parameter(self, given: Resource, restrict: bool = False) -> str:
        if not given.space:
            return self.declarator(given.type, given.name)
        # Whether `restrict` allows another work-item to write the same memory is disputed.
        name = f"restrict {given.name}" if restrict and given.role in ("input", "output") else given.name
        return self.declarator(Type("pointer", 1, (given.type,), given.role), name)

    def qualifier(self, pointer: Type) -> str:
        return (f"{pointer.space} " if pointer.space else "") + ("const " if pointer.role == "input" else "")

    def action(self, node: Node) -> str:
        if node.op == "barrier":
            return f"barrier({' | '.join(f'CLK_{space.upper()}_MEM_FENCE' for space in node.fences)})"
        place = self.expression(node.args[0])
        if node.op == "atomic":
            return f"atomic_{node.text}({', '.join(['&' + place, *map(self.expression, node.args[1:])])})"
        value = node.args[1]
        operation = OPERATIONS[value.text] if value.op == "apply" and len(value.args) == 2 else None
        if operation and operation.symbol and operation.result == "same" and value.args[0] == node.args[0]:
            operand = self._bare_integer(value.args[1]) or self.expression(value.args[1])
            if operand == "1" and operation.symbol in "+-" and node.args[0].op != "deref":
                return place + 2 * operation.symbol
            return f"{place} {operation.symbol}= {operand}"
        return f"{place} = {self.stored(value)}"

    def stored(self, node: Node) -> str:
        if node.op == "convert" and node.text == "cast" and not _may_wrap(node):
            inner = node.args[0]
            return self._query(inner) if inner.op == "query" else self.expression(inner)
        return self.tested(node)

    def tested(self, node: Node) -> str:
        return self._query(node) if node.op == "query" else self._bare_integer(node) or self.expression(node)

    def negated(self, condition: Node) -> str:
        if condition.op == "apply" and condition.text in _OPPOSITE and not condition.args[0].type.scalar.is_float:
            return self.expression(Node("apply", condition.type, condition.args, _OPPOSITE[condition.text]))
        return "!" + self._bracketed(condition, _UNARY)

    def expression(self, node: Node) -> str:
        return self._with_precedence(node)[0]

    def _bracketed(self, node: Node, least: int) -> str:
        text, precedence = self._with_precedence(node)
        return text if precedence >= least else f"({text})"

    def _bare_integer(self, node: Node) -> str:
        """A small integer literal with no suffix or cast, or "" for anything else."""
        if node.op != "literal" or not node.type.is_scalar or node.type.scalar.is_float:
            return ""
        value = node.type.scalar.value(node.value)
        return str(value) if abs(value) < 2**31 else ""

    def _with_precedence(self, node: Node) -> tuple[str, int]:
        args, type_name = node.args, node.type.vector.name if node.type.is_value else ""
        match node.op:
            case "name" | "resource":
                return node.text, _PRIMARY
            case "literal":
                text = node.type.scalar.literal(node.value)
                if node.type.count > 1:
                    lane = Node("literal", Type(node.type.kind), value=node.value)
                    text = f"({type_name})({self._bare_integer(lane) or text})"
                return text, _UNARY
            case "query":
                text = self._query(node)
                return f"(uint)({text})" if " " in text else f"(uint){text}", _UNARY
            case "index":
                return f"{self.expression(args[0])}[{self.tested(args[1])}]", _PRIMARY
            case "member" if args[0].op == "deref":
                return f"{self._bracketed(args[0].args[0], _PRIMARY)}->m{node.value}", _PRIMARY
            case "member" | "swizzle":
                return f"{self._bracketed(args[0], _PRIMARY)}.{node.text or f'm{node.value}'}", _PRIMARY
            case "deref" | "address":
                return ("*" if node.op == "deref" else "&") + self._bracketed(args[0], _PRIMARY), _UNARY
            case "init":
                return f"{{{', '.join(self._bare_integer(arg) or self.expression(arg) for arg in args)}}}", _PRIMARY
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
                promoted = node.type.is_scalar and node.type.scalar.size < 4
                return (f"({type_name})({text})", _UNARY) if promoted else (text, _LOOSEST)
            case "&&" | "||":
                return f" {node.op} ".join(self._bracketed(arg, _COMPARISON) for arg in args), _LOGICAL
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
            return symbol + self._bracketed(args[0], _PRIMARY), _UNARY
        precedence = _PRECEDENCE.get(symbol, _LOOSEST)
        # Arithmetic associates to the left. A comparison takes any arithmetic without brackets, and the rest take none.
        least = {_COMPARISON: (_SUM, _SUM), _LOOSEST: (_UNARY, _UNARY)}.get(precedence, (precedence, precedence + 1))
        sides = list(map(self._bracketed, args, least))
        # One operand is enough to give the operation its type, and a size_t compares as its value does.
        if plain := self._bare_integer(args[1]):
            sides[1] = plain
        elif (plain := self._bare_integer(args[0])) and symbol not in ("<<", ">>"):
            sides[0] = plain
        if precedence == _COMPARISON:
            sides = [self._query(arg) if arg.op == "query" else side for arg, side in zip(args, sides, strict=True)]
        return f" {symbol} ".join(sides), precedence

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
            base = f"{group} * {size}"
            gid = "get_global_id(0) - get_global_offset(0)" if self.geometry.offset else "get_global_id(0)"
        queries = {"lid": lid, "group": group, "size": size, "base": base, "gid": gid, "total": total}
        return queries.get(node.text, node.text)
