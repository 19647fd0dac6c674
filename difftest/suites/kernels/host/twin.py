"""Finds the function in a C file that mirrors a kernel, and compiles it with sanitizers."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from difftest.errors import UsageError
from difftest.model.types import HALF, SCALARS, WIDTHS, Vector
from difftest.reference import build, clang
from difftest.suites.kernels.host import runtime
from difftest.suites.kernels.layout import Parameter
from difftest.suites.kernels.read import ctext
from difftest.suites.kernels.read.kernel import Kernel
from difftest.suites.kernels.read.typemap import first_number

_SANITIZERS = "signed-integer-overflow,integer-divide-by-zero,float-cast-overflow,shift-exponent,bounds,builtin"
# The runtime handles the sanitizer's calls, so the compiler's own library for them is left out.
_FLAGS = (
    *("-O2", "-march=native", "-w", "-fsigned-char", "-fvisibility=hidden", "-Wl,--no-undefined", "-Dexit=dt_exit"),
    *(f"-fsanitize={_SANITIZERS}", "-fno-sanitize-recover=all", "-nodefaultlibs"),
)
_START = "dt_twin_starts_here"


class NoTwinError(UsageError):
    """The C file has no function for this kernel."""


class Twin(NamedTuple):
    text: str  # with all that must come before it
    definitions: tuple[str, ...]
    function: ctext.Function
    # `plain` returns one element. Otherwise it is called for each work-item if it asks which one it is, or else once.
    form: Literal["plain", "work-item", "launch"]
    arguments: tuple[int, ...]  # the kernel's parameter for each of its own
    result: int | None
    barriers: bool


def find(text: str, file: str, kernel: Kernel, options: str, name: str | None) -> Twin:
    definitions = tuple(clang.definitions(options, ("-D", "-U")))
    text = _prelude(text) + f"typedef int {_START};\n" + ctext.marked(text.replace("\N{NO-BREAK SPACE}", " "), file)
    preprocessed = ctext.preprocess(text, ("-std=gnu11", *definitions))
    unit, own = ctext.read(preprocessed), preprocessed.partition(_START)[2]
    functions = [function for function in unit.functions if not function.name.startswith("__")]
    named = [function for function in functions if function.name == (name or kernel.name)]
    called = "".join(function.body for function in functions if function.name != "main")
    matches = [
        Twin(text, definitions, function, form, arguments, result, bool(re.search(r"\bbarrier\s*\(", own)))
        for function in named or ([] if name else functions)
        for form, arguments, result in list(_forms(function, kernel, unit, own))[:1]
    ]
    outermost = [twin for twin in matches if not re.search(rf"\b{twin.function.name}\s*\(", called)] or matches
    if len(outermost) == 1:
        return outermost[0]
    _compile(text, definitions)  # the compiler's message says more, if it has one
    if outermost:
        names = " and ".join(twin.function.name for twin in outermost)
        raise UsageError(f'{file}: {names} each fit the kernel {kernel.name}; choose with function = "..." in its TOML')
    wanted = ", ".join(
        f"{p.layout.fields[0].type}{' *' if p.space != 'value' else ' '}{p.name}" for p in kernel.parameters
    )
    which = f"{named[0].name} does not fit" if named else f"no function {name + ' ' if name else ''}fits"
    raise (UsageError if named else NoTwinError)(
        f"{file}: {which} the kernel {kernel.name}({wanted}). A reference has the kernel's name and parameters, "
        "or takes one element of each input and returns one of the output"
    )


def compiled(twin: Twin, kernel: Kernel, *, independent: bool) -> runtime.Compiled:
    """A twin for the whole launch is given an element-wise kernel's lanes one at a time, so that a fault costs one."""
    by_lane = independent and twin.form == "launch"
    lines, passed = [], []
    for at, (declared, index) in enumerate(zip(twin.function.parameters, twin.arguments, strict=True)):
        parameter = kernel.parameters[index]
        address = (
            f"(void *)({_element(parameter, index) if by_lane or twin.form == 'plain' else f'dt_arguments[{index}]'})"
        )
        if declared.is_pointer:
            passed.append(address)
            continue
        lines.append(f"{declared.type} dt_{at}; {_same_size(f'dt_{at}', parameter)}")
        lines.append(f"__builtin_memcpy(&dt_{at}, {address}, sizeof dt_{at});")
        passed.append("1" if by_lane and parameter.name == kernel.bound else f"dt_{at}")
    call = f"{twin.function.name}({', '.join(passed)});"
    if twin.result is not None:
        output = kernel.parameters[twin.result]
        call = f"__auto_type dt_result = {call} {_same_size('dt_result', output)}"
        call += f"__builtin_memcpy({_element(output, twin.result)}, &dt_result, sizeof dt_result);"
    text = (
        twin.text.replace(f"typedef int {_START};", "#define get_global_size(d) ((size_t)1)") if by_lane else twin.text
    )
    entry = f"#define DT_INDEX get_global_id(0)\n#define DT_CALL {' '.join(lines)} {call}\n" + runtime.text(
        "twin_entry.c"
    )
    library = _compile(text + ctext.marked(entry, "the call of the reference"), twin.definitions)
    return runtime.Compiled(library, twin.form == "launch" and not by_lane, twin.barriers)


def _compile(text: str, definitions: Sequence[str]) -> Path:
    try:
        return build.cached_library(text, (*_FLAGS, *definitions, str(runtime.library()), "-lc", "-lgcc"))
    except build.CompileError as error:
        raise UsageError(str(error).strip()) from None


def _element(parameter: Parameter, index: int) -> str:
    return f"dt_arguments[{index}] + dt_index * {parameter.layout.size * parameter.is_buffer}"


def _same_size(variable: str, parameter: Parameter) -> str:
    end, size = parameter.layout.fields[-1].end, parameter.layout.size
    fits = f"{end} <= sizeof {variable} && sizeof {variable} <= {size}"
    return f'_Static_assert({fits}, "{parameter.name} has {size} bytes in the kernel");'


def _prelude(text: str) -> str:
    """Adds the vector types that the twin uses and does not declare."""
    vectors = [Vector(scalar, width) for scalar in SCALARS.values() for width in WIDTHS[1:] if scalar != HALF]
    words = set(re.findall(r"\w+", text)) - set(re.findall(r"(\w+)\s*(?:;|__attribute)", text))
    return "".join(
        [
            runtime.text("twin.h"),
            "#pragma GCC visibility push(default)\n",
            runtime.text("work_items.h"),
            "#pragma GCC visibility pop\n",
            *(
                f"typedef {v.scalar.name} {v.name} __attribute__((vector_size({v.size}), aligned({v.size})));\n"
                for v in vectors
                if v.name in words
            ),
        ]
    )


def _forms(
    function: ctext.Function, kernel: Kernel, unit: ctext.Unit, own: str
) -> Iterator[tuple[Literal["plain", "work-item", "launch"], tuple[int, ...], int | None]]:
    """Each way in which the function's parameters can be the kernel's."""
    parameters = kernel.parameters

    def fits(indexes: Sequence[int], *, pointers: bool) -> bool:
        return len(indexes) == len(function.parameters) and all(
            declared.is_pointer == (pointers and parameters[index].space != "value")
            and _alike(declared.type, parameters[index], unit)
            for declared, index in zip(function.parameters, indexes, strict=False)
        )

    everything = range(len(parameters))
    shared = [index for index in everything if parameters[index].space != "local"]
    if function.returns == "void":
        by_item = re.search(r"\bget_(?:global|local|group)(?:_linear)?_id\s*\(", own)
        for indexes in (everything, shared):
            if fits(indexes, pointers=True):
                yield "work-item" if by_item else "launch", tuple(indexes), None
        return
    outputs = [index for index in reversed(everything) if parameters[index].is_output]
    for result in (index for index in outputs if _alike(function.returns, parameters[index], unit)):
        uncounted = [index for index in shared if parameters[index].name != kernel.bound]
        for given in (uncounted, shared, [index for index in shared if parameters[index].is_buffer]):
            others = [index for index in given if index != result]
            for indexes in (given, others) if parameters[result].is_input else (others,):
                if fits(indexes, pointers=False):
                    yield "plain", tuple(indexes), result


def _alike(type_name: str, parameter: Parameter, unit: ctext.Unit) -> bool:
    """Signedness does not matter. Of structs the compiler checks the size, and a half travels as 16 bits."""
    theirs, ours = first_number(type_name, unit.declarations), parameter.layout.fields[0]
    if theirs is None or ours.name:
        return "*" not in type_name
    return theirs.scalar.size == ours.scalar.size and theirs.scalar.is_float == (
        ours.scalar.is_float and ours.type != "half"
    )
