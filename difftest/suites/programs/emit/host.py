"""Prints a program as its C reference, which also checks that the run is defined. See ref_c/programs/."""

from collections.abc import Sequence

from difftest.spec import atomics
from difftest.suites.programs.collectives import COLLECTIVES
from difftest.suites.programs.emit.printer import Printer
from difftest.suites.programs.layout import size_of
from difftest.suites.programs.operations import OPERATIONS
from difftest.suites.programs.tree import IMAGE_SHAPE, PLACES, READ_ONLY, Node, Type, base, lanes, resources

_LENGTHS = {"global": "query_total()", "local": "query_size()"}
_MEETINGS = ("barrier", "collective", "async")
_FENCES = {"to_global": "CLK_GLOBAL_MEM_FENCE", "to_local": "CLK_LOCAL_MEM_FENCE", "to_private": "0"}


def source(programs: Sequence[Node]) -> str:
    """Defines `kernels`, an array with the entry point of each program."""
    texts = [_HostPrinter(program, f"_{at}").text() for at, program in enumerate(programs)]
    entries = ", ".join(f"{program.args[-1].text}_{at}" for at, program in enumerate(programs))
    return "\n".join(['#include "programs/reference.h"', *texts, f"void (*kernels[])(void) = {{{entries}}};\n"])


class _HostPrinter(Printer):
    def __init__(self, program: Node, suffix: str) -> None:
        super().__init__(program, suffix)
        self.resources = resources(program)
        self.slots = {resource.name: at for at, resource in enumerate(self.resources)}
        self.sites = 0

    def text(self) -> str:
        lines = []
        for function in self.program.args:
            head = self.declarator(function.type, function.text + self.suffix)
            lines.append(f"static {head}({', '.join(self.parameters(function))}) {{")
            lines += self._own_arguments() if function is self.program.args[-1] else []
            lines += [*self.body(function.args[1]), "}"]
        return "\n".join([*self.definitions, *lines])

    def _own_arguments(self) -> list[str]:
        return [
            f"{self.declarator(used.type, self.variable(used.name))} = *{self._argument(used.type, used.name)};"
            for used in self.resources
            if used.role == "changed"
        ]

    def _argument(self, element: Type, name: str) -> str:
        return f"(({self.declarator(element, '*')})dt_launch.arguments[{self.slots[name]}])"

    def pointer_declarator(self, pointer: Type, name: str) -> str:
        return f"pointer {name}"

    def variable(self, name: str) -> str:
        return "v_" + name

    def loop_condition(self, loop: Node, condition: Node) -> str:
        self.sites += 1
        return f"dt_step({self.sites if self._reaches_barrier(loop) else 0}), {self.expression(condition)}"

    def _reaches_barrier(self, tree: Node) -> bool:
        return any(
            node.op in _MEETINGS or (node.op == "call" and self._reaches_barrier(self.functions[node.text]))
            for node in tree.walk()
        )

    def _site(self) -> str:
        self.sites += 1
        return f"dt_site = {self.sites}"

    def action(self, node: Node) -> str:
        match node.op:
            case "barrier":
                return (
                    f"{self._site()}, barrier({' | '.join(f'CLK_{space.upper()}_MEM_FENCE' for space in node.fences)})"
                )
            case "fence":  # it changes nothing in a program that has no race
                return "(void)0"
            case "collective":
                return self.expression(node)
            case "async":
                target, source, count, stride = [*map(self.expression, node.args), "1"][:4]
                ends = [
                    f"{end}, {stride if arg.type.space == 'global' else 1}"
                    for end, arg in zip((target, source), node.args, strict=False)
                ]
                return f"{self._site()}, group_copy({', '.join(ends)}, {size_of(node.args[0].type.parts[0])}, {count})"
        place, *values = node.args
        operands = "".join(f"{self.declarator(value.type, 'b')} = {self.expression(value)}; " for value in values)
        if node.op == "atomic":
            access = f"DT_ATOMIC + {atomics.COMMUTING.index(node.text)}"
            cell = f"{place.type.kind} *p = &{self._checked(place, access)}, a = *p"
            return f"({{ {operands}{cell}; *p = {atomics.new_value(node.text, 'a', 'b', sum_type='ulong')}; }})"
        if place.op == "vload":
            return f"({{ {operands}__builtin_memcpy({self._lanes_at(place, 'DT_WRITE')}, &b, sizeof b.s); }})"
        if place.op == "swizzle":
            picked, place = enumerate(lanes(place.text, place.args[0].type.count)), place.args[0]
            stores = "".join(f"w.s[{lane}] = {_lane('b', values[0].type, at)}; " for at, lane in picked)
            whole = f"{self.declarator(place.type, 'w')} = {self.expression(place)}; {stores}"
            return f"({{ {operands}{whole}{self._checked(place, 'DT_WRITE')} = w; }})"
        return f"({{ {operands}{self._checked(place, 'DT_WRITE')} = b; }})"

    def _place(self, node: Node) -> str:
        match node.op:
            case "resource" if node.type.role:
                return self._argument(node.type.parts[0], node.text)
            case "resource" if node.role != "changed":
                return f"(*{self._argument(node.type, node.text)})"
            case "index":
                array, position = node.args
                return f"{self._place(array)}[within({self.expression(position)}, {_length(array.type)})]"
            case "member":
                return f"{self._place(node.args[0])}.m{node.value}"
            case "deref":
                at = f"pointee({self.expression(node.args[0])}, {size_of(node.type)})"
                return f"(*({self.declarator(node.type, '*')}){at})"
        return self.variable(node.text)

    def _checked(self, place: Node, access: str) -> str:
        """The place, with a check for races if it may be in memory that work-items share and write."""
        if place.op != "name" and base(place).type.role not in ("", *READ_ONLY):
            return f"CHECKED({self.declarator(place.type, '')}, {self._place(place)}, {access})"
        return self._place(place)

    def _lanes_at(self, vload: Node, access: str) -> str:
        pointer, position = map(self.expression, vload.args)
        size = vload.type.count * vload.type.scalar.size
        return f"checked(pointee(moved({pointer}, {size}l * {position}), {size}), {size}, {access})"

    def _pointer(self, node: Node) -> str:
        first, size = node.args[0], size_of(node.type.parts[0])
        if node.op == "recast":
            return f"in_space({self.expression(first)}, {_FENCES[node.text]})" if node.text else self.expression(first)
        if node.op == "offset":
            return f"moved({self.expression(first)}, {size}l * {self.expression(node.args[1])})"
        if first.op != "index":
            return f"pointer_to(&{self._place(first)}, {size})"
        array, position = first.args
        whole = f"pointer_to({self._place(array)}, {size}l * {_length(array.type)})"
        return f"moved({whole}, {size}l * {self.expression(position)})"

    def expression(self, node: Node) -> str:
        type_, args = node.type, node.args
        match node.op:
            case "vload":
                at = self._lanes_at(node, "DT_READ")
                return f"({{ void *at = {at}; {type_.vector.name} r; __builtin_memcpy(&r, at, sizeof r.s); r; }})"
            case op if op in PLACES:
                return self._checked(node, "DT_READ")
            case "address" | "offset" | "recast":
                return self._pointer(node)
            case "precedes":
                return f"(0 {node.text} distance({', '.join(map(self.expression, args))}))"
            case "texel":
                x, y = (
                    f"clamped({self.expression(at)}, {extent})"
                    for at, extent in zip(args[1:], IMAGE_SHAPE, strict=True)
                )
                return f"{self._place(args[0])}[{x} + {IMAGE_SHAPE[0]} * {y}]"
            case "collective":
                operands = "".join(
                    f"{arg.type.kind} {'ab'[at]} = {self.expression(arg)}; " for at, arg in enumerate(args)
                )
                return f"({{ {operands}{self._site()}; ({type_.kind})({COLLECTIVES[node.text].host}); }})"
            case "literal":
                value = f"FROM_BITS({type_.kind}, {type_.scalar.unsigned.name}, {node.value}ul)"
                return _gathered(
                    type_, [value if type_.scalar.is_float else f"({type_.kind}){node.value}ul"] * type_.count
                )
            case "query":
                return f"((uint){node.text})" if node.text.startswith("get_") else f"query_{node.text}()"
            case "init":
                return f"({self.compound_literal(node)})"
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


def _length(array: Type) -> int | str:
    return array.count or _LENGTHS[array.space]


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
        case "convert" if node.wraps:
            return _lanewise(node, "a")
        case "convert":
            rounding = node.text[-1] if node.rounds else "e" if type_.scalar.is_float else "z"
            return _lanewise(node, f"CONVERT({type_.kind}, a, {int(node.saturates)}, '{rounding}')")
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
