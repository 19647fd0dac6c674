"""Rewrites clang's unoptimized LLVM IR for a kernel into a module that runs on the emulator.

The IR is made for SPIR, whose address spaces say which accesses to check, and whose calls pass every value plainly.
"""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from difftest.reference.ctext import closing, split
from difftest.reference.emulator.runtime import Place

_TYPE = r'(?:<\d+ x \w+>|ptr addrspace\(\d\)|%"[^"]*"|[%\w.]+(?:\([^)]*\))?)'
_FLOATING = r"(?:<\d+ x )?(?:half|float|double)>?"
_SHARED = r"ptr addrspace\(([1-4])\)"
_ACCESS = re.compile(r"^  (?:%\S+ = (load)|store) (?:volatile )?(.*ptr addrspace.*), align (\d+)$")
_BLOCK_ACCESS = re.compile(r"^  call void @llvm\.mem(?:cpy|move|set)\.[\w.]+(\(.*)")
_ARITHMETIC = re.compile(rf"^  (%\S+) = (fadd|fsub|fmul|fdiv|fneg)(?: [a-z]+)*? ({_FLOATING}) (.*)")
_VECTOR_DIVISION = re.compile(r"^  %\S+ = ([su])(?:div|rem) (?:exact )?<(\d+) x i(\d+)> (.*)")
_READING = re.compile(rf"^  (%\S+) = (fcmp|fpext|fptrunc)(?: [a-z]+)*? ({_FLOATING}) (.*?)(?: to ({_FLOATING}).*)?$")
_VARIABLE = re.compile(r"^(@\S+) = [^\n\"]*?addrspace\(([123])\) (?:global|constant) (.*)")
_FUNCTION = re.compile(r"^(declare|define) (.*?)(@[\w.$]+|@\"[^\"]*\")(\(.*)")
_DECORATION = re.compile(r"\b(?:dso_local|spir_func|noundef|signext|zeroext|range\([^)]*\)|nofpclass\([^)]*\)) ")
_WIDENING = re.compile(r"<3 x (\w+)> (?:poison|undef), <4 x i32> <i32 0, i32 1, i32 2, i32 (?:poison|undef)>")
# The emulator defines these, so the kernel calls them directly.
_WORK_ITEM = re.compile(r"@_Z\d+(get_(?:work_dim|global_\w+?|local_\w+?|num_groups|group_id))[jv]\(")
_OPAQUE = re.compile(r'target\("spirv\.(?:Image|Sampler)"[^)]*\)')  # which are pointers before clang 17
_ATTACHMENTS = re.compile(r"(?:,? ![\w.]+ !\d+)+( \{)?$")
_LOCATION = re.compile(r"!dbg (!\d+)")
_DEFINITION = re.compile(r"(?ms)^define [^@\n]*(@[\w.$]+|@\"[^\"]*\")\(.*?^\}$|^declare [^@\n]*(@[\w.$]+)\([^\n]*")
_SYMBOL = re.compile(r'@[\w.$]+|@"[^"]*"')
_EFFECT = re.compile(r"^  (?:%\S+ = )?(?:load|store|[su](?:div|rem)|call(?! void @llvm\.lifetime)) ")
_FLOATING_STORE = re.compile(r"^  (?:store (?:volatile )?|call void @_Z\d+vstore\w+\()(?:<\d+ x )?(half|float|double)")
_MEETING = re.compile(r"call .*@_Z\d+(?:barrier|work_group_|sub_group_|intel_sub_group_)")
_MAX_PLACES = 1 << 16
_MODULE_END = """
@dt_place = external global i32
@dt_ran = external global [0 x i8]
@dt_site = external global i32
declare void @dt_access(i64, i64, i64, i32, i32)
declare void @dt_check_set(i32)
declare void @dt_check_division(i32)
declare void @dt_add_region(i64, i64, i32, i32)
define internal i32 @dt.printf(ptr addrspace(2) %format, ...) { ret i32 0 }
"""


@dataclass(frozen=True)
class Builtin:
    """A function that C code must define as `dt_builtin_N(result, arguments...)`, all by address."""

    symbol: str  # mangled, or an instruction's name
    returns: str
    parameters: tuple[str, ...]


@dataclass
class Module:
    text: str = ""
    builtins: list[Builtin] = field(default_factory=list)
    barriers: bool = False
    places: dict[Place, int] = field(default_factory=dict)  # each with its number
    has_state: bool = False


def rewrite(text: str, kernel: str, locations: Mapping[str, Place], *, exploring: bool) -> Module:
    """With `exploring`, each floating-point instruction becomes a built-in too. `locations` is by metadata node."""
    return _Rewriter(kernel, locations, exploring).run(text)


def reachable(text: str, kernel: str) -> str:
    """The module without its metadata nodes, and without the functions that this kernel cannot call."""
    text = re.sub(r"(?m)^(?:!|  +(?:call void @llvm\.dbg\.|#dbg_)).*\n", "", text)
    functions = {found[1] or found[2]: found[0] for found in _DEFINITION.finditer(text)}
    rest = _DEFINITION.sub("", text)
    needed = [f"@{kernel}", *(name for name in dict.fromkeys(_SYMBOL.findall(rest)) if name in functions)]
    for name in needed:
        needed += sorted(functions.keys() & set(_SYMBOL.findall(functions[name])) - {*needed})
    return "\n".join([rest, *(functions[name] for name in dict.fromkeys(needed))])


def with_fourth_lanes(text: str, value: int) -> str:
    """Gives the undefined fourth lane of each 3-vector a value, so that runs with two values show who reads it."""

    def filled(found: re.Match[str]) -> str:
        lane = f"{found[1]} {value}{'' if found[1].startswith('i') else '.0'}"
        return f"<3 x {found[1]}> <{lane}, {lane}, {lane}>, <4 x i32> <i32 0, i32 1, i32 2, i32 3>"

    return _WIDENING.sub(filled, text)


class _Rewriter:
    def __init__(self, kernel: str, locations: Mapping[str, Place], exploring: bool) -> None:
        self.kernel, self.locations, self.exploring = kernel, locations, exploring
        self.marked = 0  # the place that the current block has last marked as run
        self.module = Module()
        self.functions: list[str] = []
        self.regions: list[str] = []
        self.numbers = itertools.count(1)

    def run(self, text: str) -> Module:
        text = re.sub(r"(?m)^target (?:triple|datalayout).*|\bspir_(?:func|kernel) ", "", text)
        # Clang marks built-ins as pure, but ours record faults and must not be optimized away.
        text = re.sub(r"(?m)^(attributes #\d+ = ).*", r"\1{ nounwind }", text)
        text = _OPAQUE.sub("ptr addrspace(1)", text).replace('target("spirv.Event")', "ptr")
        text = _WORK_ITEM.sub(r"@\1(", text).replace("@printf(", "@dt.printf(")
        text = text.replace("@llvm.fmuladd", "@dt.fmuladd") if self.exploring else text
        lines = [new for line in text.split("\n") for new in self.placed(line)]
        variables = re.findall(r'(?m)^(@\S+) = [^\n"]*addrspace\(1\) global ', text)
        self.module.has_state = any(_SYMBOL.findall(text).count(name) > 1 for name in variables)
        variables = ["define void @dt_add_variables() {", *self.regions, "  ret void", "}"]
        self.module.text = "\n".join([*lines, *self.functions, *variables, _MODULE_END])
        return self.module

    def placed(self, line: str) -> Iterator[str]:
        """Notes that the source line has run, and that it is the place of any fault."""
        location, places = _LOCATION.search(line), self.module.places
        line = _ATTACHMENTS.sub(r"\1", line)
        rewritten, place = self.rewritten(line), self.locations.get(location[1]) if location else None
        if not line.startswith("  "):
            self.marked = 0
        elif place and _EFFECT.match(line) and len(places) + 1 < _MAX_PLACES:
            number = places.setdefault(place, len(places) + 1)
            if number != self.marked:
                yield f"  store i8 1, ptr getelementptr (i8, ptr @dt_ran, i64 {number})"
            if any("call " in one for one in rewritten):
                stored = _FLOATING_STORE.match(line)
                size = 0 if not stored else 2 if "_half" in line else {"half": 2, "float": 4, "double": 8}[stored[1]]
                yield f"  store i32 {number + size * _MAX_PLACES}, ptr @dt_place"
            self.marked = number
        yield from rewritten

    def rewritten(self, line: str) -> list[str]:
        if found := _FUNCTION.match(line):
            return self.function(found)
        if found := _VARIABLE.match(line):
            kind = found[3][: closing(found[3], 0)] if found[3][0] in "[{<" else found[3].split()[0].rstrip(",")
            start = f"ptrtoint (ptr addrspace({found[2]}) {found[1]} to i64)"
            self.regions.append(
                f"  call void @dt_add_region(i64 {start}, {_size(kind)}, i32 {int(found[2] == '3')}, i32 -1)"
            )
        elif found := _ACCESS.match(line):
            value, pointer = split(found[2])
            return [*self.check(pointer, _size(_type(value)), int(found[3]), write=not found[1]), line]
        elif found := _BLOCK_ACCESS.match(line):
            target, source, size = split(found[1][1 : closing(found[1], 0) - 1])[:3]
            return [*self.check(source, size, 1, write=False), *self.check(target, size, 1, write=True), line]
        elif found := _VECTOR_DIVISION.match(line):
            return [*self.check_division(found), line]
        elif _MEETING.search(line):
            self.module.barriers = True
            return [f"  store volatile i32 {next(self.numbers)}, ptr @dt_site", line]
        elif self.exploring and (found := _ARITHMETIC.match(line)):
            return [f"  {found[1]} = {self.call(found[2], found[3], split(found[4])[:2])}"]
        elif self.exploring and (found := _READING.match(line)):
            operands = split(found[4])[: 1 + (found[2] == "fcmp")]
            lines = [f"  {self.name()} = {self.call('touch', found[3], [operand])}" for operand in operands]
            if not found[5]:
                return [*lines, line]
            converted = self.name()
            lines.append(line.replace(found[1], converted, 1))
            return [*lines, f"  {found[1]} = {self.call('touch', found[5], [converted])}"]
        return [line]

    def function(self, found: re.Match[str]) -> list[str]:
        keyword, before, name, rest = found.groups()
        parameters = [part for part in split(rest[1 : closing(rest, 0) - 1]) if part]
        if keyword == "define":
            if name == f"@{self.kernel}":
                self.entry(parameters)
            # Internal linkage keeps a user's function from replacing one of the emulator or libc.
            before = re.sub(r"\b(?:dso_local|internal|available_externally|linkonce_odr|weak|hidden) ", "", before)
            return [f"define internal {before}{name}{rest}"]
        if name == "@dt.printf":
            return []
        if name.startswith(("@get_", "@__ubsan", "@llvm.")):
            return [found[0]]
        kinds = tuple(_type(parameter) for parameter in parameters)
        self.define(name, Builtin(name[1:], _type(before), kinds))
        return []

    def entry(self, parameters: list[str]) -> None:
        lines, passed = ["define void @dt_entry(ptr %all) {"], []
        for index, parameter in enumerate(parameters):
            kind, slot, address, value = _type(parameter), *(f"%{name}{index}" for name in ("slot", "at", "value"))
            lines += [f"  {slot} = getelementptr ptr, ptr %all, i64 {index}"]
            if kind.startswith("ptr"):
                lines += [f"  {value} = load {kind}, ptr {slot}"]
            else:
                lines += [f"  {address} = load ptr, ptr {slot}", f"  {value} = load {kind}, ptr {address}, align 1"]
            passed.append(f"{parameter.rpartition(' ')[0]} {value}")
        self.functions += [*lines, f"  call void @{self.kernel}({', '.join(passed)})", "  ret void", "}"]

    def define(self, name: str, builtin: Builtin) -> None:
        target, returns = f"@dt_builtin_{len(self.module.builtins)}", builtin.returns
        self.module.builtins.append(builtin)
        kinds = list(enumerate(builtin.parameters))
        self.functions += [
            f"declare void {target}(ptr{', ptr' * len(kinds)})",
            f"define internal {returns} {name}({', '.join(f'{kind} %v{i}' for i, kind in kinds)}) {{",
            f"  %result = alloca {'i8' if returns == 'void' else returns}",
            *(f"  %a{i} = alloca {kind}\n  store {kind} %v{i}, ptr %a{i}" for i, kind in kinds),
            f"  call void {target}(ptr %result{''.join(f', ptr %a{i}' for i, _ in kinds)})",
            "  ret void" if returns == "void" else f"  %value = load {returns}, ptr %result\n  ret {returns} %value",
            "}",
        ]

    def call(self, instruction: str, kind: str, operands: list[str]) -> str:
        builtin, name = Builtin(instruction, kind, (kind,) * len(operands)), f'@"dt.{instruction} {kind}"'
        if builtin not in self.module.builtins:
            self.define(name, builtin)
        return f"call {kind} {name}({', '.join(f'{kind} {operand}' for operand in operands)})"

    def check(self, pointer: str, size: str, alignment: int, *, write: bool) -> list[str]:
        if not (shared := re.match(_SHARED, pointer)):
            return []
        address, plain = self.name(), re.sub(r"\b(?:align \d+|noundef) ", "", pointer)
        how = f"i64 {alignment}, i32 {int(write)}, i32 {int(shared[1] != '4')}"
        return [f"  {address} = ptrtoint {plain} to i64", f"  call void @dt_access(i64 {address}, {size}, {how})"]

    def check_division(self, found: re.Match[str]) -> list[str]:
        """Clang's sanitizer checks only scalars, and ARM's division does not trap."""
        width, bits, (dividend, divisor) = int(found[2]), int(found[3]), split(found[4])[:2]
        mask, lines = f"<{width} x i1>", list[str]()

        def value(instruction: str) -> str:
            lines.append(f"  {(name := self.name())} = {instruction}")
            return name

        def equals(operand: str, number: int) -> str:
            return value(f"icmp eq <{width} x i{bits}> {operand}, <{', '.join([f'i{bits} {number}'] * width)}>")

        bad = equals(divisor, 0)
        if found[1] == "s":
            bad = value(f"select {mask} {equals(divisor, -1)}, {mask} {equals(dividend, -1 << bits - 1)}, {mask} {bad}")
        lanes = value(f"bitcast {mask} {bad} to i{width}")
        lanes = value(f"zext i{width} {lanes} to i32")
        return [*lines, f"  call void @dt_check_division(i32 {lanes})"]

    def name(self) -> str:
        return f"%dt.{next(self.numbers)}"


def _type(text: str) -> str:
    found = re.match(_TYPE, _DECORATION.sub("", text))
    return found[0] if found else text


def _size(kind: str) -> str:
    return f"i64 ptrtoint (ptr getelementptr ({kind}, ptr null, i64 1) to i64)"
