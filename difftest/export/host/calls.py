"""A Case's calls as C, with the meaning that `device.worker.calls` and `reference.calls` give them."""

import re
from collections import defaultdict
from contextlib import nullcontext

from difftest import paths
from difftest.export import text
from difftest.export.host.memory import Buffers, constant
from difftest.export.host.writer import Writer, listed
from difftest.model.calls import GIVEN, Call, Callback, New, Ref, Text, Value, sections
from difftest.model.case import Case
from difftest.model.commands import ValueArg
from difftest.model.expectations import Compare, Element, OfCall, Returns, Says, Term
from difftest.model.holdings import Holdings
from difftest.spec.api.constants import CONSTANTS, names_in
from difftest.spec.api.functions import OBJECTS, Function, Parameter
from difftest.spec.api.queries import QUERIES

PROGRAM = "the_program"

# What the headers of OpenCL 2.0, which Beignet has, lack.
_RECENT_VERSIONS = ("2.1", "2.2", "3.0")
_RECENT_CONSTANT = re.compile(r".*_KHR|CL_COMMAND_SVM_MIGRATE_MEM|CL_INVALID_SPEC_ID")
_HANDLES = OBJECTS.keys() - {"platform", "svm", "mapping"}  # each is held in a variable of its own type
_STRUCTS = {"window": "{{{}}}", "format": "{{{}}}", "description": "{{{}, 0, 0, 0, 0, {{NULL}}}}"}
_MATCHES = {"is": "IS", "starts with": "STARTS_WITH", "contains": "CONTAINS"}


class Calls:
    """Declares the arrays and the objects as it is made."""

    def __init__(self, out: Writer, case: Case) -> None:
        self.out, self.case, self.memory = out, case, Buffers(out, case, set())
        out.declare('#pragma GCC diagnostic ignored "-Wdeprecated-declarations"', file_scope=True)
        self.checks: dict[int, list[OfCall]] = defaultdict(list)
        for expectation in case.expectations:
            if isinstance(expectation, OfCall):
                self.checks[expectation.call].append(expectation)
        self.holdings = Holdings()
        for index, call in enumerate(case.calls):
            self.holdings.apply(call, succeeded="CL_SUCCESS" in self._allowed(index))
        self.variables = {name: name for name in GIVEN} | {"platform": "the_platform()", "program": PROGRAM}
        for call in case.calls:
            for names in (value.names for value in call.args if isinstance(value, New) and value.names[1:]):
                self._declare(names, f"[{len(names)}]")
            for name, _ in call.made():
                if name not in self.variables:
                    self._declare((name,), "")

    def write_all(self) -> None:
        self.out.gap()
        for section in sections(self.case.calls):
            if 0 in section:
                self.write(section[0])
                continue
            self.out.need("wrong")
            self.out.need("threads")
            self.out.add(f"RUN_AT_ONCE({listed(*(self._thread(*pair) for pair in section.items()))});")

    def write(self, indexes: list[int]) -> None:
        for index in indexes:
            self._call(self.case.calls[index], self._allowed(index))
            for check in self.checks[index]:
                self._check(check)

    def release(self) -> None:
        for call in self.holdings.closing():
            self.out.add(f"{call.function}({listed(*self._arguments(call))});")

    def _allowed(self, index: int) -> tuple[str, ...]:
        return next((one.allowed for one in self.checks[index] if isinstance(one, Returns)), ("CL_SUCCESS",))

    def _declare(self, names: tuple[str, ...], dimension: str) -> None:
        kind, variable = OBJECTS[self.holdings.kinds[names[0]]].type, self.out.name(names[0])
        declaration = f"static {kind}{'' if kind.endswith('*') else ' '}{variable}{dimension};"
        self.out.declare(declaration, file_scope=self.case.has_threads)
        self.variables |= {name: f"{variable}[{at}]" if dimension else variable for at, name in enumerate(names)}

    def _thread(self, number: int, indexes: list[int]) -> str:
        out, outer, name = self.out, self.out.lines, self.out.name(f"thread{number}")
        out.lines = []
        out.add("cl_int status __attribute__((unused));")
        self.write(indexes)
        out.declare(f"static void {name}(void)\n{{\n{out.take()}\n}}", file_scope=True)
        out.lines = outer
        return name

    def _call(self, call: Call, allowed: tuple[str, ...]) -> None:
        out, row, arguments = self.out, call.row, self._arguments(call)
        target = f"{self.variables[call.result]} = " if call.result else ""
        invocation = f"{call.function}({listed(*arguments, *['&status'] * row.has_errcode)})"
        if call.function == "assume_within":
            value, least, most = arguments
            out.skip_unless(f"(*{value} - {least} <= (cl_ulong){most} - {least})", "what the test assumes")
        elif row.result == "void":
            out.add(f"{invocation};")
        elif allowed == ("CL_SUCCESS",) and not row.result:
            out.call(call.function, *arguments)
        elif allowed == ("CL_SUCCESS",) and row.has_errcode and call.result:
            out.create("", self.variables[call.result], call.function, *arguments)
        else:
            out.need("wrong")
            out.need("expect_status")
            if row.result in ("svm", "address"):
                invocation = f"({target}{invocation}) ? CL_SUCCESS : NO_POINTER"
            elif row.result:
                invocation = f"({target}{invocation}, status)"
            statuses = ["NO_POINTER" if name == "NULL" else self._number(name) for name in allowed]
            macro = "MAY_FAIL" if "CL_SUCCESS" in allowed and allowed[1:] else "EXPECT_STATUS"
            out.add(f"{macro}({invocation}, {listed(*statuses)});")

    def _check(self, check: OfCall) -> None:
        if isinstance(check, Returns):
            return
        self.out.need("wrong")
        self.out.comment(check.rule)
        if isinstance(check, Says):
            self.out.need("expect_text")
            self.out.add(
                f"EXPECT_TEXT({self.memory.pointer(check.buffer)}, {_MATCHES[check.how]}, {text.c_string(check.text)});"
            )
        elif isinstance(check, Compare):
            self.out.need("expect_value")
            left, right = self._term(check.left), self._term(check.right)
            terms = (f"{left} & ({right})", "==", right) if check.relation == "has" else (left, check.relation, right)
            self.out.add(f"EXPECT({listed(*terms)});")

    def _term(self, term: Term) -> str:
        if isinstance(term, Element):
            return f"{self.memory.pointer(term.buffer)}[{term.index}]"
        return self._ref(term) if isinstance(term, Ref) else self._number(term)

    def _number(self, number: int | str) -> str:
        if isinstance(number, int):
            return "CL_LONG_MIN" if number == -(1 << 63) else hex(number) if number >> 28 > 0 else str(number)
        for name in names_in(number):
            if _RECENT_CONSTANT.fullmatch(name) or (name in QUERIES and QUERIES[name].since in _RECENT_VERSIONS):
                self.out.declare(f"#ifndef {name}\n#define {name} ({CONSTANTS[name]})\n#endif", file_scope=True)
        return number

    def _ref(self, ref: Ref) -> str:
        if ref.name in self.memory.buffers:
            return self.memory.pointer(ref.name, ref.offset)
        if ref.name == "platform":
            self.out.need("platform")
        return f"(char *){self.variables[ref.name]} + {ref.offset}" if ref.offset else self.variables[ref.name]

    def _arguments(self, call: Call) -> list[str]:
        self._declare_function(call.row)
        return [self._argument(*pair) for pair in zip(call.args, call.row.parameters.values(), strict=True)]

    def _argument(self, value: Value, parameter: Parameter) -> str:
        kind = parameter.kind
        match value:
            case None:
                return "NULL"
            case int() | str():
                return ("(size_t)" if isinstance(value, int) and value < -0xFFFF else "") + self._number(value)
            case Ref(name, offset):
                own = self.memory.buffers.get(name)
                same = own and not offset and kind.type in (f"cl_{own.type}", "size_t" * (own.type == "ulong"))
                pointee = kind.type if kind.takes == "memory" and not same else ""
                return f"({pointee} *)({self._ref(value)})" if pointee else self._ref(value)
            case Text(words):
                return text.c_string(words)
            case Callback():
                return parameter.tag
            case ValueArg(type_name, data):
                return constant(self.out, type_name, parameter.name, data)
            case New(names):
                return f"&{self.variables[names[0]]}"
        return self._list(value, parameter)

    def _list(self, values: tuple[Value, ...], parameter: Parameter) -> str:
        kind, items = parameter.kind, [self._argument(value, parameter) for value in values]
        if parameter.tag in _STRUCTS:
            return self.out.array(kind.type, parameter.name, [_STRUCTS[parameter.tag].format(listed(*items))])
        if kind.takes == "words":
            items = [item if item.isdecimal() or item.startswith("CL_") else f"({kind.type}){item}" for item in items]
            return self.out.array(kind.type, f"{parameter.name.removesuffix('_list')}_list", items)
        if isinstance(first := values[0], Ref) and not values[1:] and self.holdings.kinds.get(first.name) in _HANDLES:
            return f"&{items[0]}"
        item_type = "size_t" if isinstance(values[0], int) else _item_type(parameter)
        name = self.out.name(f"{parameter.name.removesuffix('_list')}_list")
        self.out.table(f"{item_type}{'' if item_type.endswith('*') else ' '}{name}[]", items)
        return name

    def _declare_function(self, row: Function) -> None:
        """Finds at run time one that the headers or the loader may lack."""
        out, version = self.out, row.needs.removeprefix("opencl-")
        if row.name == "await_callback" or any(one.kind.takes == "callback" for one in row.parameters.values()):
            out.declare((paths.shipped("ref_c") / "runtime" / "callbacks.c").read_text().strip(), file_scope=True)
        if not row.is_extension and version not in _RECENT_VERSIONS:
            return
        if row.is_extension:
            for helper in ("platform", "extension"):
                out.need(helper)
        if row.least_version:
            least = f"VERSION_OF({listed(*row.least_version)})"
            out.skip_unless(f'(extension_version("{row.needs}") >= {least})', row.name)
        result = OBJECTS[row.result].type if row.result else "cl_int"
        types = [*map(_c_type, row.parameters.values()), *["cl_int *"] * row.has_errcode]
        tags = [parameter.tag for parameter in row.parameters.values()]
        template = text.TEMPLATES.get_template("helpers/function.jinja")
        declared = template.render(
            row=row, result=result, types=types, optional="new_properties" in tags, version=version
        )
        out.declare(declared.strip(), file_scope=True)


class _Plain(Writer):
    def call(self, function: str, *arguments: object) -> None:
        self.add(f"{function}({listed(*arguments)});")

    def create(self, kind: str, variable: str, function: str, *arguments: object) -> None:
        self.add(f"{variable} = {function}({listed(*arguments, '&status')});")

    def comment(self, paragraph: str) -> None:
        pass

    def skip_unless(self, condition: str, lacking: str) -> None:
        pass


def listing(case: Case) -> list[str]:
    """The calls and what they must answer, for people: with no declarations, and no checks that they succeed."""
    calls = Calls(out := _Plain(), case)
    out.take()
    for section in sections(case.calls):
        for thread, indexes in section.items():
            with out.block(f"thread {thread}:") if thread else nullcontext():
                calls.write(indexes)
    return [line.removeprefix("  ") for line in out.lines]


def _item_type(parameter: Parameter) -> str:
    if parameter.kind.takes == "objects":
        return "void *" if parameter.tag == "svm" else parameter.kind.type
    return "const char *" if parameter.tag == "texts" else "void *"


def _c_type(parameter: Parameter) -> str:
    """One that takes any argument for it. Each integer is passed in a register, or a slot, of 64 bits."""
    if parameter.kind.takes == "callback":
        return f"__typeof__({parameter.tag}) *"
    return parameter.kind.type if parameter.kind.takes in ("number", "object") else "const void *"
