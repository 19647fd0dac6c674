"""Prints a program as its C reference, which also checks that the run is defined. See ref_c/programs/."""

from collections.abc import Sequence

from difftest.spec import atomics
from difftest.suites.programs.emit.printer import Printer
from difftest.suites.programs.operations import OPERATIONS
from difftest.suites.programs.tree import Node, Type, lanes, resources, root

_LENGTHS = {"global": "query_total()", "local": "query_size()"}


def source(programs: Sequence[Node]) -> str:
    """Defines `kernels`, an array with the entry point of each program."""
    texts = [_HostPrinter(program, f"_{at}").text() for at, program in enumerate(programs)]
    entries = ", ".join(f"{program.args[-1].text}_{at}" for at, program in enumerate(programs))
    return "\n".join(['#include "programs/reference.h"', *texts, f"void (*kernels[])(void) = {{{entries}}};\n"])


class _HostPrinter(Printer):
    def __init__(self, program: Node, suffix: str) -> None:
        super().__init__(program, suffix)
        self.slots = {resource.name: at for at, resource in enumerate(resources(program))}
        self.sites = 0

    def text(self) -> str:
        lines = []
        for function in self.program.args:
            head = self.declarator(function.type, function.text + self.suffix)
            lines += [f"static {head}({', '.join(self.parameters(function))}) {{", *self.body(function.args[1]), "}"]
        return "\n".join([*self.definitions, *lines])

    def variable(self, name: str) -> str:
        return "v_" + name

    def loop_condition(self, loop: Node, condition: Node) -> str:
        self.sites += 1
        return f"dt_step({self.sites if self._reaches_barrier(loop) else 0}), {self.expression(condition)}"

    def _reaches_barrier(self, tree: Node) -> bool:
        return any(
            node.op == "barrier" or (node.op == "call" and self._reaches_barrier(self.functions[node.text]))
            for node in tree.walk()
        )

    def action(self, node: Node) -> str:
        if node.op == "barrier":
            self.sites += 1
            fences = " | ".join(f"CLK_{space.upper()}_MEM_FENCE" for space in node.text.split())
            return f"dt_site = {self.sites}, barrier({fences})"
        place, *values = node.args
        operands = "".join(f"{self.declarator(value.type, 'b')} = {self.expression(value)}; " for value in values)
        if node.op == "atomic":
            access = f"DT_ATOMIC + {atomics.COMMUTING.index(node.text)}"
            cell = f"{place.type.kind} *p = &{self._checked(place, access)}, a = *p"
            return f"({{ {operands}{cell}; *p = {atomics.new_value(node.text, 'a', 'b', sum_type='ulong')}; }})"
        if place.op != "swizzle":
            return f"({{ {operands}{self._checked(place, 'DT_WRITE')} = b; }})"
        whole = place.args[0]
        picked = enumerate(lanes(place.text, whole.type.count))
        stores = "".join(f"p->s[{lane}] = {_lane('b', place.type, at)}; " for at, lane in picked)
        return f"({{ {operands}{self.declarator(whole.type, '*p')} = &{self._checked(whole, 'DT_WRITE')}; {stores}}})"

    def _place(self, node: Node) -> str:
        match node.op:
            case "resource" if node.type.parts:
                return f"(({self.declarator(node.type.parts[0], '*')})dt_launch.arguments[{self.slots[node.text]}])"
            case "resource":
                return f"(*({self.declarator(node.type, '*')})dt_launch.arguments[{self.slots[node.text]}])"
            case "index":
                array, position = node.args
                length = _LENGTHS.get(array.type.space, array.type.count)
                return f"{self._place(array)}[within({self.expression(position)}, {length})]"
            case "member":
                return f"{self._place(node.args[0])}.m{node.value}"
            case "deref":
                return f"(*{self.expression(node.args[0])})"
        return self.variable(node.text)

    def _checked(self, place: Node, access: str) -> str:
        """The place, with a check for races if it is in shared memory."""
        if place.op in ("index", "deref") and root(place).type.space:
            return f"(*({self.declarator(place.type, '*')})checked(&{self._place(place)}, {access}))"
        return self._place(place)

    def expression(self, node: Node) -> str:
        type_, args = node.type, node.args
        match node.op:
            case "name" | "resource" | "index" | "member" | "deref":
                return self._checked(node, "DT_READ")
            case "address":
                return f"(&{self._place(args[0])})"
            case "literal":
                value = f"FROM_BITS({type_.kind}, {type_.scalar.unsigned.name}, {node.value}ul)"
                return _gathered(
                    type_, [value if type_.scalar.is_float else f"({type_.kind}){node.value}ul"] * type_.count
                )
            case "query":
                return f"((uint){node.text})" if node.text.startswith("get_") else f"query_{node.text}()"
            case "init":
                return f"{{{', '.join(map(self.expression, args))}}}"
            case "call":
                return f"{node.text}{self.suffix}({', '.join(map(self.expression, args))})"
            case "choose":
                return "({} ? {} : {})".format(*map(self.expression, args))
            case "&&" | "||":
                return f"({f' {node.op} '.join(map(self.expression, args))})"
        operands = "".join(
            f"{self.declarator(arg.type, f'x{at}')} = {self.expression(arg)}; " for at, arg in enumerate(args)
        )
        return f"({{ {operands}{_computed(node)}; }})"


def _computed(node: Node) -> str:
    """Statements that end in the node's value, given its operands in x0, x1 and so on."""
    type_, first = node.type, node.args[0].type
    match node.op:
        case "swizzle":
            return _gathered(type_, [f"x0.s[{lane}]" for lane in lanes(node.text, first.count)])
        case "compose":
            parts = [
                _lane(f"x{at}", arg.type, lane) for at, arg in enumerate(node.args) for lane in range(arg.type.count)
            ]
            return _gathered(type_, parts * (type_.count // len(parts)))
        case "shuffle":
            return _gathered(type_, [f"x0.s[x1.s[{lane}] % {first.count}]" for lane in range(type_.count)])
        case "any" | "all":
            return f"({'|&'[node.op == 'all'].join(_lane('x0', first, lane) for lane in range(first.count))}) < 0"
        case "reinterpret":
            return _lanewise(node, f"FROM_BITS({type_.kind}, {first.kind}, EXPOSED(a))")
        case "convert" if not (type_.scalar.is_float or first.scalar.is_float or "sat" in node.text):
            return _lanewise(node, "a")
        case "convert":
            rounding = node.text[-1] if "_rt" in node.text else "e" if type_.scalar.is_float else "z"
            return _lanewise(node, f"CONVERT({type_.kind}, a, {int('sat' in node.text)}, '{rounding}')")
    operation = OPERATIONS[node.text]
    negate = operation.result == "truth" and type_.count > 1
    return _lanewise(node, f"{'-' * negate}({operation.host.replace('LANES', str(type_.count))})")


def _lanewise(node: Node, formula: str) -> str:
    operands = "".join(
        f"{arg.type.kind} {'abc'[at]} = {_lane(f'x{at}', arg.type, 'l')}; " for at, arg in enumerate(node.args)
    )
    if node.type.count == 1:
        return f"{operands}({node.type.kind})({formula})"
    return (
        f"{node.type.vector.name} r; for (int l = 0; l < {node.type.count}; l++) {{ {operands}r.s[l] = {formula}; }} r"
    )


def _lane(variable: str, type_: Type, lane: int | str) -> str:
    return f"{variable}.s[{lane}]" if type_.count > 1 else variable


def _gathered(type_: Type, parts: Sequence[str]) -> str:
    return f"(({type_.vector.name}){{{{{', '.join(parts)}}}}})" if type_.count > 1 else f"({parts[0]})"
