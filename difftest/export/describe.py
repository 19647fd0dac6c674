"""A Case's programs, inputs and commands in words, for reports."""

from collections.abc import Iterator
from typing import NamedTuple

from difftest.export import values
from difftest.export.host import calls
from difftest.model import commands
from difftest.model.case import POISON, Buffer, Case
from difftest.model.program import Program
from difftest.model.types import SCALARS, UINT, Scalar

MAX_VALUES = 16
MAX_ROWS = 60
MAX_CALL_LINES = 120
_REUSE = {"": "", "binary": "loaded from another process's binary", "cache": "after another process built it too"}


class Listing(NamedTuple):
    name: str
    note: str
    text: str


class Input(NamedTuple):
    name: str
    type: str
    values: str


def listings(case: Case) -> list[Listing]:
    """Every text that the compiler gets, with the Case's own program first."""
    return [
        listing
        for number, program in sorted(case.all_programs.items())
        for listing in _listings(f"Program {number}" if number else "Kernel", program)
    ]


def _listings(name: str, program: Program) -> Iterator[Listing]:
    def with_options(verb: str, options: str) -> str:
        return f"{verb} with {options}" if options else ""

    route, verb = program.route, "compiled" if program.route.is_linked else "built"
    constants = ", ".join(f"{one.id} set to the bytes {one.data.hex()}" for one in route.constants)
    notes = (
        route.spirv and f"as {len(route.spirv):,} bytes of SPIR-V",
        constants and f"with the constants {constants}",
        with_options(verb, program.options),
        route.is_linked and (with_options("linked", route.link_options) or "linked"),
        _REUSE[route.reuse],
    )
    yield Listing(name, ", ".join(note for note in notes if isinstance(note, str) and note), program.source)
    for unit in route.units:
        yield Listing("Unit in a library" if unit.in_library else "Unit", with_options(verb, unit.options), unit.source)
    yield from (Listing("Header", header.name, header.text) for header in route.headers)
    yield from (Listing("File", header.name, header.text) for header in route.files)


def inputs(case: Case) -> list[Input]:
    return [_input(buffer) for buffer in case.buffers[:MAX_ROWS]]


def steps(case: Case) -> list[str]:
    """One line for each command. Several are numbered, since wait lists refer to them by number. Calls are in C."""
    if case.calls:
        lines = calls.listing(case)
        return lines[:MAX_CALL_LINES] + [f"... and {len(lines) - MAX_CALL_LINES} more"] * (len(lines) > MAX_CALL_LINES)
    lines = [_step(case, command) for command in case.commands[:MAX_ROWS]]
    if len(lines) > 1:
        lines = [f"{index}: {line}" for index, line in enumerate(lines)]
    if len(case.commands) > MAX_ROWS:
        lines.append(f"... and {len(case.commands) - MAX_ROWS} more")
    return lines


def _input(buffer: Buffer) -> Input:
    scalar, elements, count = values.typed_contents(buffer)
    flags = [flag for flag in (buffer.access, buffer.memory) if flag not in ("read_write", "device")]
    if buffer.parent:
        contents = (
            f"those of {buffer.parent}"
            if buffer.image
            else f"a sub-buffer of {buffer.parent} from byte {buffer.origin}"
        )
    elif not buffer.data.strip(POISON):
        contents = "every byte 0xcd"
    else:
        contents = _listed(scalar, elements) + (", repeated" if len(elements) < count else "")
    return Input(buffer.name, " ".join([str(buffer.image or f"{scalar.name}[{count}]"), *flags]), contents)


def _listed(scalar: Scalar, elements: tuple[int, ...]) -> str:
    shown = elements[:MAX_VALUES]
    words = map(scalar.describe, shown) if scalar.is_float else (values.plain(scalar, bits) for bits in shown)
    return ", ".join(words) + (", ..." if len(elements) > MAX_VALUES else "")


def _step(case: Case, command: commands.Command) -> str:
    parts = [_action(command)]
    if len(case.queues) > 1 or case.queues[0].out_of_order:
        parts.append(f"on {'out-of-order ' if case.queues[command.queue].out_of_order else ''}queue {command.queue}")
    if command.wait:
        parts.append(f"after {' and '.join(map(str, command.wait))}")
    if command.repeat > 1:
        parts.append(f"{command.repeat} times")
    return ", ".join(parts)


def _action(command: commands.Command) -> str:
    match command:
        case commands.Launch():
            shapes = {"global size": command.global_size, "local size": command.local_size, "offset": command.offset}
            geometry = (f"{name} {' x '.join(map(str, shape))}" for name, shape in shapes.items() if shape)
            call = f"{command.kernel}({', '.join(map(_argument, command.args))})"
            return f"{call}{f' of program {command.program}' if command.program else ''}, {', '.join(geometry)}"
        case commands.Copy() | commands.Map():
            verb = "copy" if isinstance(command, commands.Copy) else "map and copy"
            sides = f"{command.source} + {command.source_offset} to {command.target} + {command.target_offset}"
            return f"{verb} {command.size} bytes from {sides}"
        case commands.CopyRect():
            source, target = (
                f"{name} at {rect.origin} with pitches {rect.row_pitch} and {rect.slice_pitch}"
                for name, rect in ((command.source, command.source_rect), (command.target, command.target_rect))
            )
            return f"copy the region {command.region} from {source} to {target}"
        case commands.Fill():
            return f"fill {command.size} bytes of {command.buffer} + {command.offset} with {command.pattern.hex(' ')}"
        case commands.FillImage():
            color = " ".join(f"{word:#010x}" for word in UINT.unpack(command.color))
            return f"fill the region {command.region} of {command.image} at {command.origin} with the color {color}"
        case commands.CopyImage():
            sides = f"{command.source} at {command.source_origin} to {command.target} at {command.target_origin}"
            others = {"offset": command.offset, "row pitch": command.row_pitch, "slice pitch": command.slice_pitch}
            details = "".join(f", {name} {value}" for name, value in others.items() if value)
            return f"copy the region {command.region} from {sides}{details}"
        case commands.MapImage():
            return f"map the region {command.region} at {command.origin}, and copy {command.source} to {command.target}"
        case commands.UserEvent():
            return "create a user event"
        case commands.Release():
            return f"complete user event {command.event}"
    return type(command).__name__.lower()


def _argument(argument: commands.Argument) -> str:
    match argument:
        case commands.ValueArg():
            scalar = values.element_type(argument.type, len(argument.data))
            words = _listed(scalar, scalar.unpack(argument.data))
            return words if len(argument.data) == SCALARS[argument.type].size else f"{{{words}}}"
        case commands.LocalArg():
            return f"{argument.size} local bytes"
        case commands.SamplerArg():
            return str(argument)
    return argument.buffer or "NULL"
