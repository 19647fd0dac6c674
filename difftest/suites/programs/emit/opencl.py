"""Prints a program as OpenCL C, the way a person would write it."""

import math
from collections.abc import Iterator, Sequence

from difftest.engine import routes
from difftest.model import capabilities
from difftest.model.data import repeated
from difftest.model.program import Definition
from difftest.model.types import FLOAT, HALF, Scalar
from difftest.suites.programs import layout, requirements
from difftest.suites.programs.emit.expressions import Expressions, function_name
from difftest.suites.programs.emit.printer import indented
from difftest.suites.programs.hints import HINTS
from difftest.suites.programs.operations import OPERATIONS
from difftest.suites.programs.recipe import Sample
from difftest.suites.programs.tree import INITIALIZED, LOOPS, PROGRAM_SCOPE, Node, Resource, Type, pointer_to, resources

KERNEL = "k"
_INTERNAL = ("static", "inline")  # the hints that give internal linkage, which a linked program goes without


def source(samples: Sequence[Sample]) -> str:
    """The kernels are named by `kernel_name`."""
    return "".join(definition.text for definition in definitions(samples))


def definitions(samples: Sequence[Sample]) -> list[Definition]:
    needed = {name for sample in samples for name in requirements.of_program(sample.program)}
    header = capabilities.pragmas(sorted(needed))
    if "float-round-to-nearest" in needed:
        header += "#pragma OPENCL FP_CONTRACT OFF\n"
    printers = (_OpenCL(sample, _suffix(at, len(samples))) for at, sample in enumerate(samples))
    return [Definition(header)] * bool(header) + [piece for printer in printers for piece in printer.pieces()]


def kernel_name(sample: Sample, position: int = 0, count: int = 1) -> str:
    return function_name(KERNEL + _suffix(position, count), sample.program.args[-1])


def _suffix(position: int, count: int) -> str:
    return f"_{position}" if count > 1 else ""


class _OpenCL(Expressions):
    def __init__(self, sample: Sample, suffix: str) -> None:
        super().__init__(sample, suffix)
        self.data = sample.data
        self.ignored = _INTERNAL if routes.is_linked(sample.route) else ()
        self.labels = self.events = 0

    def pieces(self) -> list[Definition]:
        *helpers, kernel = self.program.args
        used = resources(self.program)
        pieces = [self._program_scope(variable) for variable in used if variable.role in PROGRAM_SCOPE]
        for helper in helpers:
            parameters = [self._own_parameter(given, helper) for given in helper.args[0].args]
            parameters += map(self._parameter, self.passed_to(helper))
            pieces.append(self._function(helper, helper.text, parameters))
        arguments = [given for given in used if given.role not in ("tile", *PROGRAM_SCOPE)]
        tiles = [f"local {self._array(tile, tile.name)};" for tile in used if tile.role == "tile"]
        parameters = [self._parameter(given, bool(kernel.value)) for given in arguments]
        pieces.append(self._function(kernel, KERNEL, parameters, tiles))
        return [*(Definition(line + "\n") for line in self.definitions), *pieces]

    def _hinted(self, node: Node) -> list[str]:
        local_size = ", ".join(map(str, (*self.geometry.local, 1, 1)[:3]))
        texts = (HINTS[hint].text for hint in node.hints if hint not in self.ignored)
        return [text.format(local_size=local_size) for text in texts if text]

    def _function(self, function: Node, name: str, parameters: list[str], first: Sequence[str] = ()) -> Definition:
        specifiers = ["kernel"] * (function is self.program.args[-1]) + self._hinted(function)
        declarator = self.declarator(function.type, function_name(name + self.suffix, function))
        head = " ".join([*specifiers, f"{declarator}({', '.join(parameters) or 'void'})"])
        text = "\n".join([head + " {", *indented([*first]), *self.body(function.args[1]), "}\n"])
        is_internal = any(hint in _INTERNAL and hint not in self.ignored for hint in function.hints)
        return Definition(text, "" if is_internal else head + ";\n", "kernel" in specifiers)

    def _program_scope(self, variable: Resource) -> Definition:
        head = f"{variable.space} {self._array(variable, variable.name + self.suffix)}"
        value = ""
        if variable.role in INITIALIZED:
            data = repeated(self.data[variable.name], self.geometry.bytes_of(variable))
            value = " = " + _constant(Type("array", variable.count, (variable.type,)), data)
        return Definition(f"{head}{value};\n", f"extern {head};\n")

    def _array(self, array: Resource, name: str) -> str:
        count = self.geometry.bytes_of(array) // layout.size_of(array.type)
        return "atomic_" * bool(array.scope) + self.declarator(array.type, f"{name}[{count}]")

    def _own_parameter(self, given: Node, helper: Node) -> str:
        restrict = given.type.kind == "pointer" and "restrict" in helper.hints
        return self.declarator(given.type, "restrict " * restrict + given.text)

    def _parameter(self, given: Resource, restrict: bool = False) -> str:
        if given.role == "image":
            return f"read_only image2d_t {given.name}, sampler_t {given.name}_sampler"
        if given.scope:
            return f"{given.space} atomic_{given.type.kind} *{given.name}"
        # Whether `restrict` allows another work-item to write the same memory is disputed.
        name = f"restrict {given.name}" if restrict and given.role in ("input", "output") else given.name
        return self.declarator(pointer_to(given.type, given.role) if given.space else given.type, name)

    def declaration(self, node: Node) -> str:
        return " ".join([*self._hinted(node), super().declaration(node)])

    def statement(self, node: Node) -> list[str]:
        if node.op == "async":
            self.events += 1
            function = "async_work_group_strided_copy" if len(node.args) > 3 else "async_work_group_copy"
            event, arguments = f"event{self.events}", ", ".join(map(self.tested, node.args))
            return [f"event_t {event} = {function}({arguments}, 0);", f"wait_group_events(1, &{event});"]
        if "goto" in node.hints:
            self.labels += 1
            label, (condition, body) = f"again{self.labels}", node.args
            return [f"{label}:;", *self.body(body), f"if ({self.tested(condition)}) goto {label};"]
        return (self._hinted(node) if node.op in LOOPS else []) + super().statement(node)

    def action(self, node: Node) -> str:
        if node.op == "collective":
            return self.expression(node)
        if node.op in ("barrier", "fence"):
            flags = " | ".join(f"CLK_{space.upper()}_MEM_FENCE" for space in node.fences)
            (form,) = node.hints or ("barrier" if node.op == "barrier" else "mem_fence",)
            if (order := form.removesuffix(" fence")) != form:
                return f"atomic_work_item_fence({flags}, memory_order_{order}, memory_scope_work_group)"
            return f"{form}({flags})"
        place, operands = node.args[0], node.args[1:]
        if place.op == "index" and place.args[0].type.scope:
            return self._on_c11_atomic(node, place, list(map(self.expression, operands)))
        if node.op == "atomic":
            return f"atomic_{node.text}({', '.join([self.address(place), *map(self.expression, operands)])})"
        if place.op == "vload":
            pointer, position = self.expression(place.args[0]), self.tested(place.args[1])
            return f"vstore{place.type.count}({self.expression(operands[0])}, {position}, {pointer})"
        return self._assignment(place, operands[0])

    def _on_c11_atomic(self, node: Node, place: Node, operands: list[str]) -> str:
        if node.op == "atomic":
            operation = {"inc": "add", "dec": "sub"}.get(node.text, node.text)
            return self.atomic_call(f"fetch_{operation}", place, operands or ["1u"], *node.hints)
        if node.hints:
            return self.atomic_call("store", place, operands, *node.hints)
        return f"atomic_init({self.address(place)}, {operands[0]})"

    def _assignment(self, place: Node, value: Node) -> str:
        target = self.expression(place)
        operation = OPERATIONS[value.text] if value.op == "apply" and len(value.args) == 2 else None
        symbol = "+" if value.op == "offset" else operation.symbol if operation and operation.result == "same" else ""
        if symbol and value.args[0] == place:
            operand = self.bare_integer(value.args[1]) or self.expression(value.args[1])
            if operand == "1" and symbol in "+-" and place.op != "deref":
                return target + 2 * symbol
            return f"{target} {symbol}= {operand}"
        return f"{target} = {self.stored(value)}"


def _constant(type_: Type, data: bytes) -> str:
    """The initializer that gives an object these bytes."""
    if type_.is_value:
        lanes = ", ".join(_numbers(type_.scalar, data[: type_.count * type_.scalar.size]))
        return f"({type_.vector.name})({lanes})" if type_.count > 1 else lanes
    parts = [_constant(part, data[start:]) for start, part in layout.parts_of(type_)]
    return f"{{{', '.join(parts[: 1 if type_.kind == 'union' else None])}}}"


def _numbers(scalar: Scalar, data: bytes) -> Iterator[str]:
    """Constant expressions, which a call of `as_type` is not. That is how clang has defined `NAN`."""
    for bits in scalar.unpack(data):
        value, cast = scalar.value(bits), f"({scalar.name})" * (scalar != FLOAT)
        if not math.isfinite(value):
            yield cast + ("(0.0f / 0.0f)" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY")
        else:
            yield cast + FLOAT.literal(FLOAT.encode(value)) if scalar == HALF else scalar.literal(bits)
