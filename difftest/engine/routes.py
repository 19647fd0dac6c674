"""The ways other than plain source by which a suite can send a program to the compiler. Each keeps its meaning."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from msgspec.structs import replace

from difftest.model.case import Case
from difftest.model.device import Device
from difftest.model.program import Constant, Definition, Header, Program, Route, Unit
from difftest.model.types import SCALARS
from difftest.reference import spirv

Family = Literal["linked", "options", "reloaded", "spirv"]
# Each specialization constant's type, its value in the module, and the value that it is set to.
_CONSTANTS = (
    ("uint", 1, 0x80000007),
    ("uchar", 2, 200),
    ("ushort", 3, 40000),
    ("uint", 4, None),
    ("ulong", 5, 7 << 40),
)


class Source(NamedTuple):
    definitions: Sequence[Definition]
    options: str
    capabilities: frozenset[str]

    @property
    def text(self) -> str:
        return "".join(definition.text for definition in self.definitions)

    @property
    def header(self) -> str:
        """A header's name that depends on the text, so that a driver's cache cannot mix up two programs by chance.

        The digits are decimal, because a failure's cause leaves out numbers, and would keep hexadecimal letters.
        """
        return f"shared_{zlib.crc32(self.text.encode())}.h"


class Row(NamedTuple):
    family: Family
    words: str  # that follow "when"
    program: Callable[[Source], Program]
    simpler: str = ""  # the routes that it adds one thing to, with spaces between; none stands for plain source
    requires: tuple[str, ...] = ()
    decoy: Callable[[Source], Program] | None = None  # is built first, and a careless cache takes it for the program


def _with(source: Source, options: str) -> str:
    return f"{source.options} {options}" if source.options else options


def _linked(source: Source, *, library: bool = False, inline: bool = False) -> Program:
    """The kernels in one unit and all else in another, with a header for both."""
    header, others, kernels = list[str](), list[str](), list[str]()
    for one in source.definitions:
        if not one.declaration:
            header.append(one.text)
        elif inline and not one.is_kernel and not one.declaration.startswith("extern "):
            # The header has C99's inline definition, and one unit's `extern` makes the external one.
            header.append(f"inline {one.text}")
            others.append(f"extern inline {one.declaration}")
        else:
            header.append(one.declaration)
            (kernels if one.is_kernel else others).append(one.text)
    if library and not others:
        others, kernels = kernels, []
    include = f'#include "{source.header}"\n'
    units = (Unit(include + "".join(others), source.options, library),) if others else ()
    route = Route(headers=(Header(source.header, "".join(header)),), units=units)
    return Program(include + "".join(kernels), source.options, route)


def _included(source: Source, option: str = "-I headers", folder: str = "headers", name: str = "") -> Program:
    file = Header(f"{folder}/{name or source.header}", source.text)
    return Program(f'#include "{name or source.header}"\n', _with(source, option), Route(files=(file,)))


def _with_macros(source: Source, options: str, condition: str) -> Program:
    check = f"#if !({condition})\n#error the build options were not applied\n#endif\n"
    return Program(check + source.text, _with(source, options))


def _idle(source: Source) -> Source:
    """The same kernels, with nothing in them."""
    definitions = [
        one._replace(text=one.declaration.removesuffix(";\n") + " {}\n") if one.is_kernel else one
        for one in source.definitions
    ]
    return source._replace(definitions=definitions)


def _chosen_by_macro(source: Source, choice: int = 1) -> Program:
    return Program(
        f"#if CHOICE\n{source.text}#else\n{_idle(source).text}#endif\n", _with(source, f"-D CHOICE={choice}")
    )


def _reused(source: Source, reuse: Literal["binary", "cache"], inner: str = "") -> Program:
    own = Definition("typedef int built_twice;\n" * (reuse == "cache"))  # so that plain source never finds it warm
    program = program_for(inner, source._replace(definitions=[*source.definitions, own]))
    return replace(program, route=replace(program.route, reuse=reuse))


def _module(source: Source, *, optimised: bool = False) -> Program:
    module = spirv.translated(source.text, source.options, source.capabilities, optimised=optimised)
    return Program(source.text, source.options, Route(spirv=module))


def _specialized(source: Source) -> Program:
    """Each kernel returns at once unless every constant has its value."""
    constants = [row for row in _CONSTANTS if row[0] != "ulong" or "int64" in source.capabilities]
    checks = " && ".join(
        f"__spirv_SpecConstant({number}, ({name}){default}) == {value or default}"
        for number, (name, default, value) in enumerate(constants)
    )
    declarations = "".join(
        f"{name} __attribute__((overloadable)) __spirv_SpecConstant(int, {name});\n"
        for name in dict.fromkeys(name for name, _, _ in constants)
    )
    definitions = [
        one._replace(text=one.text.replace("{\n", "{\n  if (!specialized()) return;\n", 1)) if one.is_kernel else one
        for one in source.definitions
    ]
    guard = Definition(f"{declarations}int specialized(void) {{ return {checks}; }}\n")
    program = _module(source._replace(definitions=[guard, *definitions]))
    values = (Constant(at, SCALARS[name].pack(value)) for at, (name, _, value) in enumerate(constants) if value)
    return replace(program, route=replace(program.route, constants=tuple(values)))


_LINKER, _IL = ("opencl-1.2", "opencl-c-1.2", "linker"), ("opencl-2.1", "64-bit-addresses")
# Their names are stored in recipes and signatures.
ROUTES = {
    "linked": Row("linked", "its units are compiled and linked", _linked, "", _LINKER),
    "library": Row("linked", "a unit is in a library", partial(_linked, library=True), "linked", _LINKER),
    "inline": Row("linked", "its helpers are C99 inline functions", partial(_linked, inline=True), "linked", _LINKER),
    "include": Row("options", "it is found through -I", _included),
    "quoted-include": Row(
        "options", "the folder of -I is quoted", partial(_included, option='-I "headers"'), "include"
    ),
    "spaced-include": Row(
        "options",
        "the folder of -I has a space in its name",
        partial(_included, option='-I "my headers/of.kernels"', folder="my headers/of.kernels"),
        "quoted-include",
    ),
    "macros": Row(
        "options",
        "it needs macros from -D",
        partial(
            _with_macros,
            options="-D ONE -D SUM=(ONE+2)*3 -D NEGATIVE=-5 -D EMPTY= -D SAME=ONE==1",
            condition="ONE == 1 && SUM == 9 && NEGATIVE == -5 && EMPTY + 1 == 1 && (SAME)",
        ),
    ),
    "spaced-options": Row(
        "options",
        "its options have extra spaces",
        partial(_with_macros, options="  -D  ONE   -w  -D TWO=2 ", condition="ONE == 1 && TWO == 2"),
    ),
    "many-options": Row(
        "options",
        "its options are kilobytes long",
        partial(_with_macros, options=" ".join(f"-D MACRO_{n}={n}" for n in range(300)), condition="MACRO_299 == 299"),
        "macros",
    ),
    "binary": Row("reloaded", "it is loaded from a binary", partial(_reused, reuse="binary")),
    "linked-binary": Row(
        "reloaded",
        "it is linked, and loaded from a binary",
        partial(_reused, reuse="binary", inner="linked"),
        "binary linked",
        _LINKER,
    ),
    "cache": Row("reloaded", "another process has built it before", partial(_reused, reuse="cache")),
    "changed-header": Row(
        "reloaded",
        "a header has changed since an earlier build",
        lambda source: _included(source, name=f"changing_{source.header}"),
        "include",
        decoy=lambda source: _included(_idle(source), name=f"changing_{source.header}"),
    ),
    "changed-macro": Row(
        "reloaded",
        "a macro has changed since an earlier build",
        _chosen_by_macro,
        "macros",
        decoy=partial(_chosen_by_macro, choice=0),
    ),
    "spirv": Row("spirv", "it is SPIR-V", _module, "", _IL),
    "optimised-spirv": Row("spirv", "it is optimised SPIR-V", partial(_module, optimised=True), "spirv", _IL),
    "specialized-spirv": Row("spirv", "it has specialization constants", _specialized, "spirv", (*_IL, "opencl-2.2")),
}


def why_not(name: str, device: Device) -> str:
    """Why this device or machine cannot take the route, or "" if it can."""
    row = ROUTES[name]
    if row.family != "spirv":
        return device.lacks(row.requires)
    return device.lacks(row.requires) or device.lacks(["SPIR-V_1.0"]) or spirv.missing()


def simpler(name: str) -> Iterator[str]:
    """The routes on which a failure is more likely to have its cause, plain source ("") first."""
    if not name:
        return
    for other in ROUTES[name].simpler.split() or [""]:
        yield from simpler(other)
        yield other


def is_linked(name: str) -> bool:
    """Whether the route splits a program into units, each of which gets every definition that has no declaration."""
    return bool(name) and "linker" in ROUTES[name].requires


def program_for(name: str, source: Source) -> Program:
    """Raises `spirv.TranslationError` if the tools make no valid module of it."""
    return ROUTES[name].program(source) if name else Program(source.text, source.options)


def translatable[M](name: str, members: Sequence[M], source_of: Callable[[Sequence[M]], Source]) -> list[M]:
    """The members of a fused program that can take the route. Only SPIR-V's tools refuse any."""

    def is_translated(some: Sequence[M]) -> bool:
        try:
            program_for(name, source_of(some))
        except spirv.TranslationError:
            return False
        return True

    if not members or not name or is_translated(members):
        return list(members)
    kept = [member for member in members if len(members) > 1 and is_translated([member])]
    return kept if len(kept) < 2 or is_translated(kept) else kept[:1]


def routed(case: Case, name: str, source: Source) -> Case:
    """The Case, with this as its program, sent by this route."""
    program, row = program_for(name, source), ROUTES.get(name)
    module = [spirv.version_of(program.route.spirv)] if program.route.spirv else []
    return replace(
        case,
        source=program.source,
        options=program.options,
        route=program.route,
        programs=(row.decoy(source),) if row and row.decoy else (),
        requires=tuple(dict.fromkeys((*case.requires, *(row.requires if row else ()), *module))),
    )
