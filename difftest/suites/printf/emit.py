"""Turns recipes into OpenCL C and Cases."""

import string
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from difftest import templates
from difftest.model import capabilities
from difftest.model.case import Buffer, Case, guarded_output
from difftest.model.commands import BufferArg, Finish, Launch, ValueArg
from difftest.model.device import Device
from difftest.model.expectations import Bits, Intervals, Printed, Span
from difftest.model.types import INT, UINT, string_literal
from difftest.suites.printf.recipe import INTEGER, Calls, Concurrent, Directive, Overflow, Recipe
from difftest.suites.printf.reference import exact
from difftest.suites.printf.targets import LANGUAGE

KERNEL = "test"
SLOT = 128  # bytes for each loaded argument of a fused kernel, which is the size of the largest vector
SMALL_TEXT = 256  # bytes that fit, with a driver's own records, in the 1 KB buffer of the embedded profile
FUSED_SECONDS = 60.0  # as some drivers compile at the first launch
_LENGTHS = {1: "hh", 2: "h", 4: "hl", 8: "l"}  # by the size of a lane
_RETURNS = "printf returns 0 if it was executed successfully, and -1 otherwise."
_FLUSHED = "When a kernel completes, the output of all its printf calls is flushed to the stream."
_TEMPLATES = templates.environment(Path(__file__).with_name("templates"))


def case_of(recipe: Recipe, device: Device) -> Case:
    if isinstance(recipe, Concurrent):
        return _concurrent(recipe)
    if isinstance(recipe, Overflow):
        return _overflow(recipe)
    members = (*recipe.before, recipe, *recipe.after)
    case = launch_of(recipe, source_of(members), len(recipe.before) if members[1:] else None)
    printed = printed_by(recipe, device.capabilities)
    optional = (name for name in exact.OPTIONAL if printed_by(recipe, device.capabilities - {name}) != printed)
    requires = (LANGUAGE, *_extensions(members), *optional, *_room_for(printed.text))
    return replace(expecting(case, printed), requires=tuple(dict.fromkeys(requires)))


def printed_by(test: Calls, capabilities: frozenset[str]) -> Printed:
    parts = [exact.allowed(one, capabilities) for one in test.directives]
    allowed = exact.Allowed.joined([*parts, exact.Allowed.only("\n")])
    return Printed(allowed.text, "" if allowed.is_unique else allowed.pattern, rule=_rule(test))


def expecting(case: Case, printed: Printed) -> Case:
    return replace(case, expectations=(printed, *case.expectations[1:]))


def source_of(members: Sequence[Calls]) -> str:
    """One member's kernel, or a fused kernel whose first argument chooses among them."""
    pragmas = capabilities.pragmas(_extensions(members))
    if members[1:]:
        bodies = [[*_pointers(member), *_statements(member)] for member in members]
        return pragmas + _TEMPLATES.get_template("fused.cl").render(bodies=bodies)
    parameters = [f"global const {one.vector.name} *{name}" for name, one in _loaded(members[0])]
    parameters += ["global int *out"] * members[0].checks_result
    body = textwrap.indent("\n".join(_statements(members[0])), "  ")
    return f"{pragmas}kernel void {KERNEL}({', '.join(parameters) or 'void'}) {{\n{body}\n}}\n"


def launch_of(test: Calls, source: str, which: int | None) -> Case:
    """The test as member `which` of a fused kernel, or alone. Its `Printed` is a blank, for `expecting` to fill."""
    data = {name: one.scalar.pack(*one.values).ljust(one.vector.size, b"\0") for name, one in _loaded(test)}
    if which is None:
        buffers = [Buffer.holding(name, one.scalar, data[name]) for name, one in _loaded(test)]
    else:
        slots = b"".join(one.ljust(SLOT, b"\0") for one in data.values())
        buffers = [Buffer("in", "uchar", len(slots) or SLOT, slots or b"\0")]
    out, guard = guarded_output("out", INT, len(test.calls))
    buffers += [out] * (test.checks_result or which is not None)
    chosen = [] if which is None else [ValueArg("uint", UINT.pack(which))]
    launch = Launch(KERNEL, (*chosen, *(BufferArg(buffer.name) for buffer in buffers)), (1,), (1,))
    results = (Bits("out", b"\0", guard.offset, rule=_RETURNS), guard) if test.checks_result else ()
    case = Case(source, tuple(buffers), (launch,), (Printed(""), *results))
    return case if which is None else replace(case, timeout=FUSED_SECONDS)


def spelled(directive: Directive) -> bytes:
    """As it stands in the format."""
    if not directive.conversion:
        return directive.text.replace(b"%", b"%%")
    lanes, length = len(directive.values), _LENGTHS[directive.scalar.size]
    size = f"v{lanes}{length}" if lanes > 1 else length * (directive.conversion in INTEGER and length != "hl")
    return f"%{directive.modifiers}{size}{directive.conversion}".encode()


def _statements(test: Calls) -> Iterator[str]:
    names = (name for name, _ in _loaded(test))
    for index, call in enumerate(test.calls):
        is_last = index == len(test.calls) - 1
        arguments = [string_literal(b"".join(map(spelled, call)) + b"\n" * is_last)]
        arguments += [f"*{next(names)}" if one.is_loaded else _literal(one) for one in call if one.conversion]
        arguments += ["7"] * (is_last and test.excess_argument)
        yield f"{f'out[{index}] = ' * test.checks_result}printf({', '.join(arguments)});"


def _pointers(test: Calls) -> Iterator[str]:
    for index, (name, one) in enumerate(_loaded(test)):
        yield f"global const {one.vector.name} *{name} = (global const {one.vector.name} *)(in + {index * SLOT});"


def _loaded(test: Calls) -> list[tuple[str, Directive]]:
    return list(zip(string.ascii_lowercase, (one for one in test.directives if one.is_loaded), strict=False))


def _literal(directive: Directive) -> str:
    if not directive.values:
        return string_literal(directive.text) if directive.conversion == "s" else "(global void *)0"
    lanes = ", ".join(map(directive.scalar.literal, directive.values))
    return f"({directive.vector.name})({lanes})" if directive.values[1:] else lanes


def _extensions(members: Sequence[Calls]) -> tuple[str, ...]:
    return capabilities.for_types(one.scalar for member in members for one in member.directives)


def _rule(test: Calls) -> str:
    formats = ", ".join(dict.fromkeys(spelled(one).decode() for one in test.directives if one.conversion))
    what = f"what {formats} prints" if formats else "that ordinary characters are copied unchanged"
    return f'OpenCL C, "printf Format String", says {what}.'


def _room_for(text: str) -> tuple[str, ...]:
    return ("full-profile",) * (len(text) > SMALL_TEXT)


def _concurrent(test: Concurrent) -> Case:
    items, lines = test.groups * test.group_size, []
    for item in range(items):
        lines += [f"{item}.{line}:{item * 0x9E3779B1 & UINT.all_ones:x}\n" for line in range(1 + item % test.lines)]
        lines += [f"{item} done\n"] * test.barrier
    printed = Printed("".join(lines), compare="any_order", rule=f"{_FLUSHED} It may be intermixed.")
    source = _TEMPLATES.get_template("concurrent.cl").render(test=test)
    launch = Launch(KERNEL, (), (items,), (test.group_size,))
    return Case(source, (), (launch,), (printed,), requires=(LANGUAGE, *_room_for(printed.text)))


def _overflow(test: Overflow) -> Case:
    out, guard = guarded_output("out", INT, test.group_size)
    fill = Launch(
        KERNEL, (ValueArg("uint", UINT.pack(test.lines)), BufferArg("out")), (test.group_size,), (test.group_size,)
    )
    statuses = Span(*(INT.pack(INT.encode(status)) * test.group_size for status in (-1, 0)))
    printed = Printed("again\n", compare="end", rule=_FLUSHED)
    return Case(
        _TEMPLATES.get_template("overflow.cl").render(),
        (out,),
        (fill, Finish(), Launch("again", (), (1,), (1,))),
        (printed, Intervals("out", (statuses,), rule=_RETURNS), guard),
        requires=(LANGUAGE,),
        timeout=FUSED_SECONDS,
    )
