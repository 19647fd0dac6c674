"""What a kernel's text says of its parameters and of how it wants to be launched. No driver or clang is needed."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from difftest.reference import clang, ctext
from difftest.suites.kernels.layout import AddressSpace, Parameter
from difftest.suites.kernels.read import images
from difftest.suites.kernels.read.declared import Declaration
from difftest.suites.kernels.read.typemap import UnknownTypeError, layout_of

_GLOBAL_ID = r"(?:\(\s*[\w ]+\)\s*)?get_global_id\s*\(\s*0[uU]?\s*\)"
_ASSIGNMENT = r"\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)"
_COOPERATION = re.compile(
    r"\b(?:get_(?:local|group|num|enqueued|sub)\w*|\w*barrier|(?:__)?local|(?:async_)?(?:work|sub)_group_\w+)\b"
)
_KERNEL_MACROS = ("-Dkernel_exec(size, type)=kernel", "-D__kernel_exec(size, type)=kernel")
_OPAQUE = re.compile(r"\b(?:image\w*msaa\w*_t|pipe|queue_t)\b")


class Kernel(NamedTuple):
    name: str
    parameters: tuple[Parameter, ...]
    dimensions: int
    group_size: tuple[int | str, ...] | None  # from reqd_work_group_size, as numbers or expressions
    cooperates: bool  # it uses local ids, local memory, barriers or anything else that depends on its work-group
    elementwise: bool  # work-item i touches only element i of each buffer
    uses_index: bool  # it uses the global id for more than subscripts and the bound check
    bound: str | None  # the parameter that the global id is compared with


@functools.lru_cache(16)
def read_unit(source: str, file: str, options: str, capabilities: frozenset[str]) -> ctext.Unit:
    flags = ["-undef", "-nostdinc", *_KERNEL_MACROS, *clang.macro_flags(options, capabilities)]
    return ctext.read(ctext.preprocess(ctext.marked(source, file), flags))


def kernel_functions(unit: ctext.Unit) -> dict[str, ctext.Function]:
    return {function.name: function for function in unit.functions if re.search(r"\b(__)?kernel\b", function.head)}


def space_of(declared: ctext.Declared) -> AddressSpace:
    spaces: tuple[AddressSpace, ...] = ("local", "constant", "global")
    named = (space for space in spaces if re.search(rf"\b(__)?{space}\b", declared.text))
    return next(named, "global") if declared.is_pointer else "value"


def cooperates(unit: ctext.Unit, function: ctext.Function) -> bool:
    """Whether the size of its work-groups may matter."""
    return bool(_COOPERATION.search("".join([function.body, *_called(unit, function, {function.name})])))


def describe(unit: ctext.Unit, function: ctext.Function, exact: Declaration | None = None) -> Kernel:
    """Types and attributes come from clang, if it gave them. Raises `UnknownTypeError` if it cannot be fuzzed."""
    if exact and exact.obstacle:
        raise UnknownTypeError(exact.obstacle)
    if any(_OPAQUE.search(declared.text) for declared in function.parameters):
        raise UnknownTypeError("it uses pipes, device queues or images with several samples")
    helpers = "".join(_called(unit, function, {function.name}))
    body = _with_plain_index(function.body)
    parameters = tuple(
        images.parameter_of(declared.name, declared.text, body + helpers)
        or _as_used(exact.parameters[index] if exact else _parameter(declared, unit), body)
        for index, declared in enumerate(function.parameters)
    )
    values = (p for p in parameters if p.space == "value" and not p.is_sampler)
    scalars = [p.name for p in values if p.layout.scalar and not p.layout.scalar.is_float]
    cast = r"(?:\([\w ]+\)\s*)?"
    guards = {name: rf"@\s*(?:<|>=)\s*{cast}{name}\s*[)?;&|]|[(&|]\s*{cast}{name}\s*(?:>|<=)\s*@" for name in scalars}
    bound = next((name for name, guard in guards.items() if re.search(guard, body)), None)
    buffers = "|".join(parameter.name for parameter in parameters if parameter.space != "value")
    # What is left of the body without each `buffer[id]` and the bound check.
    rest = re.sub(rf"(?<![\w.])(?<!&)(?:{buffers})\s*\[\s*@\s*\]", "", body.replace("&&", "&& "))
    rest = re.sub(guards[bound], "", rest) if bound else rest
    required = re.search(r"reqd_work_group_size\s*(\(.*)", function.head, re.S)
    group_size: tuple[int | str, ...] | None
    group_size = tuple(ctext.split(required[1][1 : ctext.closing(required[1], 0) - 1])) if required else None
    axes = re.findall(r"\bget_\w+_(?:id|size)\s*\(\s*([012])", function.body + helpers)
    dimensions, grouped = 1 + max(map(int, axes), default=0), cooperates(unit, function)
    if exact:
        dimensions, group_size = exact.dimensions, exact.group_size
    elementwise = dimensions == 1 and "@" in body and not (grouped or re.search(rf"(?<![\w.])(?:{buffers})\b", rest))
    uses_index = bool(re.search(r"@|get_global_", rest + helpers) or (bound and re.search(rf"\b{bound}\b", rest)))
    return Kernel(function.name, parameters, dimensions, group_size, grouped, elementwise, uses_index, bound)


def _called(unit: ctext.Unit, caller: ctext.Function, seen: set[str]) -> Iterator[str]:
    for function in unit.functions:
        if function.name not in seen and re.search(rf"\b{function.name}\s*\(", caller.body):
            seen.add(function.name)
            yield function.body
            yield from _called(unit, function, seen)


def _with_plain_index(body: str) -> str:
    """Writes "@" for the global id, and for each variable that never holds anything else."""
    wide = r"(?:size_t|u?int|u?long|unsigned|ptrdiff_t)"
    for found in list(re.finditer(rf"\b{wide}\s+(?:const\s+)?(\w+)\s*=\s*{_GLOBAL_ID}\s*[;,]", body)):
        name, rest = rf"(?<![\w.]){found[1]}\b", body.replace(found[0], ";", 1)
        if not re.search(rf"{name}{_ASSIGNMENT}|(?:\+\+|--|[(,=]\s*&)\s*{name}", rest):
            body = re.sub(name, "@", rest)
    return re.sub(_GLOBAL_ID, "@", body)


def _parameter(declared: ctext.Declared, unit: ctext.Unit) -> Parameter:
    space = space_of(declared)
    layout = layout_of("uchar" if declared.type == "void" else declared.type, unit.declarations)
    is_output = space == "global" and not re.search(r"\bconst\b", declared.text.partition("*")[0])
    return Parameter(declared.name, space, layout, space != "local", is_output)


def _as_used(parameter: Parameter, body: str) -> Parameter:
    if not parameter.is_output or parameter.image:
        return parameter
    uses = {_use(body, found) for found in re.finditer(rf"(?<![\w.]){parameter.name}\b\s*", body)}
    return replace(parameter, is_input=uses != {"write"}, is_output=bool(uses - {"read"}))


def _use(body: str, name: re.Match[str]) -> str:
    """Whether this mention of a buffer reads it, overwrites it, or may do both."""
    if body[name.end()] != "[" or re.search(r"(?:[(,=)?:]\s*&|\+\+|--)[\s(]*$", body[: name.start()][-40:]):
        return "both"
    after = body[ctext.closing(body, name.end()) :]
    if re.match(r"\s*=(?!=)", after):
        return "write"
    return "both" if re.match(rf"[\s)]*[.[]|[\s)]*{_ASSIGNMENT}", after) else "read"
