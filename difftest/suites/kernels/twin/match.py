"""Finds the C file and the function in it that mirror a kernel, and how their parameters correspond."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from difftest.errors import UsageError
from difftest.reference import clang, ctext, includes
from difftest.suites.kernels.layout import Parameter
from difftest.suites.kernels.read.kernel import Kernel
from difftest.suites.kernels.read.typemap import first_number
from difftest.suites.kernels.twin.build import START, Form, Twin, compile_text, prelude

_HOST_PROGRAM = re.compile(r"#\s*include\s*[<\"](?:CL|OpenCL)/|\bclBuildProgram\b")


class NoTwinError(UsageError):
    """The C file has no function for this kernel."""


def file_for(kernel: Path) -> Path | None:
    """Looks beside the kernel, then in a `ref_c` folder that is beside it or up to two levels above."""
    folders = [kernel.parent, *(folder / "ref_c" for folder in list(kernel.absolute().parents)[:3])]
    candidates = filter(Path.is_file, (folder / f"{kernel.stem}.c" for folder in folders))
    # The program that launches a kernel often has its name too.
    return next((file for file in candidates if not _HOST_PROGRAM.search(includes.read(file).text)), None)


def find(text: str, file: str, kernel: Kernel, options: str, name: str | None) -> Twin:
    """Takes the function called `name` or like the kernel. Failing that, the one that fits and that no other calls."""
    definitions = tuple(clang.definitions(options, ("-D", "-U")))
    text = prelude(text) + ctext.marked(text.replace("\N{NO-BREAK SPACE}", " "), file)
    preprocessed = ctext.preprocess(text, ("-std=gnu11", *definitions))
    unit, own = ctext.read(preprocessed), preprocessed.partition(START)[2]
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
    compile_text(text, definitions)  # the compiler's message says more, if it has one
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


def _forms(
    function: ctext.Function, kernel: Kernel, unit: ctext.Unit, own: str
) -> Iterator[tuple[Form, tuple[int, ...], int | None]]:
    """Each way in which the function fits the kernel, as the `form`, `arguments` and `result` of a `Twin`."""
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
    """Whether a C type fits the parameter. Sign is ignored, a half is 16 bits, and the compiler checks a struct."""
    theirs, ours = first_number(type_name, unit.declarations), parameter.layout.fields[0]
    if theirs is None or ours.name:
        return "*" not in type_name
    return theirs.scalar.size == ours.scalar.size and theirs.scalar.is_float == (
        ours.scalar.is_float and ours.type != "half"
    )
