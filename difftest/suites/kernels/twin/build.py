"""Compiles a twin with sanitizers, and with an entry through which the emulator calls it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from difftest.errors import UsageError
from difftest.model.types import HALF, SCALARS, WIDTHS, Vector
from difftest.reference import build, ctext
from difftest.reference.emulator import runtime
from difftest.suites.kernels.layout import Parameter
from difftest.suites.kernels.read.kernel import Kernel

_SANITIZERS = "signed-integer-overflow,integer-divide-by-zero,float-cast-overflow,shift-exponent,bounds,builtin"
# The emulator handles the sanitizer's calls, so the compiler's own library for them is left out.
_FLAGS = (
    *("-O2", "-march=native", "-w", "-fsigned-char", "-fvisibility=hidden", "-Wl,--no-undefined", "-Dexit=dt_exit"),
    *(f"-fsanitize={_SANITIZERS}", "-fno-sanitize-recover=all", "-nodefaultlibs"),
)
# This declaration lies between the prelude and the user's text. Unlike a comment, it outlasts preprocessing.
START = "typedef int dt_twin_starts_here;"

# `plain` returns one element. Otherwise it is called for each work-item if it asks which one it is, or else once.
Form = Literal["plain", "work-item", "launch"]


class Twin(NamedTuple):
    text: str  # the C file, after its prelude
    definitions: tuple[str, ...]  # the kernel's -D and -U options
    function: ctext.Function
    form: Form
    arguments: tuple[int, ...]  # the kernel's parameter for each of its own
    result: int | None  # the kernel's parameter that gets what a plain twin returns
    barriers: bool


def compiled(twin: Twin, kernel: Kernel, *, independent: bool) -> runtime.Compiled:
    """With `independent` lanes, even a twin for the whole launch is called for each, so a fault loses only one."""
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
    text = twin.text.replace(START, "#define get_global_size(d) ((size_t)1)") if by_lane else twin.text
    entry = f"#define DT_CALL {' '.join(lines)} {call}\n{_text('entry.c')}"
    library = compile_text(text + ctext.marked(entry, "the call of the reference"), twin.definitions)
    return runtime.Compiled(library, twin.form == "launch" and not by_lane, twin.barriers)


def compile_text(text: str, definitions: Sequence[str]) -> Path:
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


def prelude(text: str) -> str:
    """What comes before a twin. It has only the vector types that `text` uses and does not declare."""
    vectors = [Vector(scalar, width) for scalar in SCALARS.values() for width in WIDTHS[1:] if scalar != HALF]
    words = set(re.findall(r"\w+", text)) - set(re.findall(r"(\w+)\s*(?:;|__attribute)", text))
    typedefs = "".join(
        f"typedef {v.scalar.name} {v.name} __attribute__((vector_size({v.size}), aligned({v.size})));\n"
        for v in vectors
        if v.name in words
    )
    return f"{_text('prelude.h')}{runtime.text('work_items.h')}{typedefs}{START}\n"


def _text(name: str) -> str:
    return Path(__file__).with_name(name).read_text()
