"""Checks what a Case's types cannot say: that names and indexes resolve, and that ranges and sizes are sound."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from difftest.errors import InvalidCaseError, need
from difftest.model import commands
from difftest.model.case import Buffer, Case
from difftest.model.expectations import PRINTED_LIMIT, Bits, Expectation, Intervals, Printed, SerialOrder, Tuples
from difftest.model.image import TYPES, Extent, Image, Position
from difftest.model.program import FROM_SOURCE, Program
from difftest.model.types import SCALARS, Scalar
from difftest.model.validate_calls import CallChecker

MAX_BYTES = 2 << 30  # of all buffers together
MAX_ITEMS = 100_000  # buffers, commands or expectations
MAX_QUEUES = 256
MAX_PROGRAMS = 1_000  # and the units or headers of each
MAX_REPEATS = 100_000_000  # of a command, or trials
MAX_WORK_ITEMS = 1 << 48

# The options in the specification. Drivers pass others on to Clang, which can load a plugin.
# Drivers disagree on quoting, so an option is cut at every space and each piece must be harmless alone.
_OPTIONS = re.compile(r'-I ?"[^"]*"(?!\S)|(?:-[DI] )?\S+')
_OPTION = re.compile(
    r'-D ?[A-Za-z_][!-~]*|-I ?[\w./][\w./+-]*|-I ?"[\w./][\w./+-]*( \w[\w./+-]*)*"'
    r"|-cl-std=CL(C\+\+)?[\d.]*|-cl-[a-z0-9-]+|-w|-Werror|-g|-O[0-3]|-create-library|-enable-link-options",
    re.ASCII,
)
_CAPABILITY = re.compile(r"[\w.+-]+", re.ASCII)
# A longer exponent would take minutes to turn into a fraction.
_DECIMAL = re.compile(r"([+-]?\d{1,2000}(\.\d{0,2000})?([eE][+-]?\d{1,6})?|-?\d{1,2000}/[1-9]\d{0,2000})?", re.ASCII)
# What Python and POSIX read alike: characters and sets, which may repeat, and one level of alternatives.
_ATOM = r"(?:(?:\\[.[\\()*+?{|^$]|\[[-+. ~\w]+\]|[^.[\\()*+?{|^$])(?:[*+?]|\{\d{1,3}\})?)"
_PATTERN = re.compile(rf"(?:{_ATOM}|\((?:{_ATOM}|\|)*+\))*+", re.ASCII)
_EVENTLESS = commands.Flush | commands.Finish | commands.Release


def validate(case: Case) -> None:
    for name in case.requires:
        need(_CAPABILITY.fullmatch(name), f"{name[:80]!r} is not the name of a capability")
    need(len(case.programs) <= MAX_PROGRAMS, f"it has more than {MAX_PROGRAMS:,} programs")
    _program(Program(case.source, case.options, case.route))
    _each("further program", case.programs, _program)
    need(case.all_programs or case.commands or case.calls, "it has neither a program nor a command")
    need(1 <= len(case.queues) <= MAX_QUEUES, f"it needs 1 to {MAX_QUEUES} queues")
    need(case.trials <= MAX_REPEATS, f"it has more than {MAX_REPEATS:,} trials")
    longest = max(len(case.buffers), len(case.commands), len(case.calls), len(case.expectations))
    need(longest <= MAX_ITEMS, f"it has more than {MAX_ITEMS:,} buffers, commands, calls or expectations")
    need(sum(buffer.size for buffer in case.buffers) <= MAX_BYTES, f"its buffers exceed {MAX_BYTES >> 30} GiB")
    checker = _Checker(case)
    _each("buffer", case.buffers, checker.declare)
    _each("command", range(len(case.commands)), checker.command)
    _each("call", range(len(case.calls)), checker.calls.call)
    _each("expectation", case.expectations, checker.expectation)


def _each[T](noun: str, items: Iterable[T], check: Callable[[T], None]) -> None:
    for index, item in enumerate(items):
        try:
            check(item)
        except InvalidCaseError as error:
            raise InvalidCaseError(f"{noun} {index}: {error}") from None


def _options(options: str) -> None:
    need(options.isascii(), "the build options are not ASCII")
    for option in _OPTIONS.findall(" ".join(options.split())):
        need(_OPTION.fullmatch(option), f"the build option {option[:80]!r} is not one that OpenCL defines")


def _program(program: Program) -> None:
    route, headers = program.route, (*program.route.files, *program.route.headers)
    need(max(len(route.units), len(headers)) <= MAX_PROGRAMS, f"it has more than {MAX_PROGRAMS:,} units or headers")
    for options in (route.link_options, *(unit.options for unit in program.units)):
        _options(options)
    for text in (*(unit.source for unit in program.units), *(header.text for header in headers)):
        need("\0" not in text, "the source holds a NUL character")
    need(program.source or route == FROM_SOURCE, "it has a route and no source")
    need(not (route.spirv and (route.is_linked or route.files)), "a SPIR-V module has no units or headers")
    need(route.spirv or not route.constants, "only a SPIR-V module has specialization constants")
    need(len(route.spirv) % 4 == 0, "its SPIR-V module is not whole words")
    folders = {str(folder) for header in headers for folder in PurePosixPath(header.name).parents}
    need(folders.isdisjoint(header.name for header in headers), "a header has the name of a folder")


def _image(buffer: Buffer, image: Image) -> None:
    need(image.format.is_valid, f"difftest does not know the format {str(image.format)[:80]!r}")
    need(set(image.shape[image.axes :]) <= {1}, f"a {image.type} image has only {image.axes} dimensions")
    need(not buffer.on_host and not buffer.origin, "an image is neither host memory nor a sub-buffer")
    need(
        image.type in (("1d_buffer", "2d") if buffer.parent else set(TYPES) - {"1d_buffer"}),
        "a 1d_buffer image needs a parent, which only it and a 2d one can have",
    )
    _pitches(image, image.shape, image.row_pitch, image.slice_pitch)
    size = image.layout(image.shape, image.row_pitch, image.slice_pitch).size
    need(size <= buffer.size, f"its texels take {size} bytes, and it has {buffer.size}")


def _pitches(image: Image, region: Extent, row_pitch: int, slice_pitch: int) -> None:
    row = row_pitch or region[0] * image.format.size
    least = row * (1 if image.type == "1d_array" else region[1])
    need(row >= region[0] * image.format.size, "its row pitch is shorter than a row")
    need(not slice_pitch or (image.has_slices and slice_pitch >= least), "its slice pitch does not suit the image")


def _printed(printed: Printed) -> None:
    need(len(printed.text) + len(printed.pattern) < PRINTED_LIMIT, f"it has over {PRINTED_LIMIT:,} characters")
    need(re.fullmatch("[ -~\n]*", printed.text + printed.pattern), "it holds more than lines of printable ASCII")
    need(printed.compare == "all" or not printed.pattern, f"`{printed.compare}` takes no pattern")
    need(_PATTERN.fullmatch(printed.pattern), "its pattern is not of the simple kind that difftest writes")
    try:
        re.compile(printed.pattern)
    except re.error as error:
        raise InvalidCaseError(f"its pattern is invalid: {error}") from None


class _Checker:
    def __init__(self, case: Case) -> None:
        self.case, self.programs = case, case.all_programs
        self.buffers: dict[str, Buffer] = {}
        self.calls = CallChecker(case, _options)
        self.releases = Counter(command.event for command in case.commands if isinstance(command, commands.Release))

    def declare(self, buffer: Buffer) -> None:
        need(buffer.name not in self.buffers, f"the name {buffer.name} is taken")
        if buffer.image:
            _image(buffer, buffer.image)
        if buffer.parent:
            parent = self.plain(buffer.parent, buffer.origin, buffer.size)
            need(not parent.parent and not parent.on_host, f"{parent.name} cannot have sub-buffers")
        self.buffers[buffer.name] = buffer

    def range(self, name: str, offset: int = 0, size: int = 0) -> Buffer:
        need(name in self.buffers, f"there is no buffer {name}")
        buffer = self.buffers[name]
        need(offset + size <= buffer.size, f"it reaches byte {offset + size} of {name}, which has {buffer.size}")
        return buffer

    def plain(self, name: str, offset: int = 0, size: int = 0) -> Buffer:
        buffer = self.range(name, offset, size)
        need(not buffer.image, f"{name} is an image")
        return buffer

    def region(self, name: str, origin: Position, region: Extent) -> Image:
        image = self.range(name).image
        if image is None:
            raise InvalidCaseError(f"{name} is not an image")
        axes = zip(origin, region, image.shape, strict=True)
        need(all(start + length <= size for start, length, size in axes), f"its region is outside {name}")
        return image

    def image_command(self, command: commands.ImageCommand) -> None:
        if isinstance(command, commands.FillImage):
            self.region(command.image, command.origin, command.region)
            need(len(command.color) == 16, "its color is not of 16 bytes")
            return
        copy = command
        if isinstance(copy, commands.MapImage):
            need(self.range(copy.source).on_host or self.range(copy.target).on_host, "it has no host side")
            copy = copy.as_copy
        sides = [(copy.source, copy.source_origin), (copy.target, copy.target_origin)]
        (name, origin), (other, other_origin) = sides if self.range(copy.source).image else sides[::-1]
        image = self.region(name, origin, copy.region)
        if self.range(other).image:
            need(self.region(other, other_origin, copy.region).format == image.format, "the formats differ")
        else:
            _pitches(image, copy.region, copy.row_pitch, copy.slice_pitch)
            plain = self.range(other, copy.offset, image.layout(copy.region, copy.row_pitch, copy.slice_pitch).size)
            need(plain.on_host or not (copy.row_pitch or copy.slice_pitch), "a buffer has no pitches")

    def elements(self, name: str, count: int, scalar: Scalar | None = None) -> Scalar:
        scalar = scalar or SCALARS[self.range(name).type]
        self.range(name, 0, count * scalar.size)
        return scalar

    def command(self, index: int) -> None:
        command, earlier = self.case.commands[index], self.case.commands
        need(command.queue < len(self.case.queues), f"there is no queue {command.queue}")
        need(command.repeat <= MAX_REPEATS, f"it repeats more than {MAX_REPEATS:,} times")
        for waited in command.wait:
            need(waited < index, f"it waits for command {waited}, which does not come before it")
            need(not isinstance(earlier[waited], _EVENTLESS), f"it waits for command {waited}, which has no event")
        match command:
            case commands.Launch():
                self.launch(command)
            case commands.Copy() | commands.Map():
                source = self.plain(command.source, command.source_offset, command.size)
                target = self.plain(command.target, command.target_offset, command.size)
                need(not (source.on_host and target.on_host), "both sides are host memory")
                need(isinstance(command, commands.Copy) or source.on_host or target.on_host, "it has no host side")
            case commands.CopyRect():
                source = self.rectangle(command.source, command.source_rect, command.region)
                target = self.rectangle(command.target, command.target_rect, command.region)
                need(not (source.on_host and target.on_host), "both sides are host memory")
            case commands.Fill():
                need(not self.plain(command.buffer, command.offset, command.size).on_host, "it fills host memory")
            case commands.FillImage() | commands.CopyImage() | commands.MapImage():
                self.image_command(command)
            case commands.UserEvent():
                need(self.releases[index] == 1 == command.repeat, "a user event is made and released exactly once")
            case commands.Release():
                is_user_event = command.event < index and isinstance(earlier[command.event], commands.UserEvent)
                need(is_user_event, f"command {command.event} is not an earlier user event")

    def launch(self, launch: commands.Launch) -> None:
        need(launch.program in self.programs, "there is no program to launch")
        shapes = [shape for shape in (launch.global_size, launch.local_size, launch.offset) if shape is not None]
        need(
            {len(shape) for shape in shapes} in ({1}, {2}, {3}), "its sizes and offset need the same 1 to 3 dimensions"
        )
        largest = max(math.prod(max(extent, 1) for extent in shape) for shape in shapes[:2])
        need(largest <= MAX_WORK_ITEMS and max(shapes[-1]) < 1 << 64, "its range is too large")
        for argument in launch.args:
            if isinstance(argument, commands.BufferArg) and argument.buffer:
                buffer = self.range(argument.buffer)
                need(buffer.parent or buffer.memory != "host", f"a kernel cannot reach the host array {buffer.name}")
            elif isinstance(argument, commands.LocalArg):
                need(argument.size <= MAX_BYTES, "its local memory is too large")

    def rectangle(self, name: str, rect: commands.Rectangle, region: tuple[int, int, int]) -> Buffer:
        need(max(rect.row_pitch, rect.slice_pitch) <= MAX_BYTES, "a pitch is too large")
        x, y, z = (start + extent - 1 for start, extent in zip(rect.origin, region, strict=True))
        return self.plain(name, x + y * rect.row_pitch + z * rect.slice_pitch, 1)

    def expectation(self, expectation: Expectation) -> None:
        match expectation:
            case Bits():
                self.range(expectation.buffer, expectation.offset, expectation.size)
            case Intervals():
                self.intervals(expectation)
            case Tuples():
                need(expectation.columns, "it has no column")
                for column in expectation.columns:
                    need(column.stride <= MAX_BYTES, "a stride is too large")
                    scalar = self.elements(column.buffer, column.first + (expectation.rows - 1) * column.stride + 1)
                    need(not scalar.is_float, f"{column.buffer} does not hold integers")
                for row in expectation.allowed:
                    need(len(row) == len(expectation.columns), "an allowed tuple does not match the columns")
            case SerialOrder():
                self.serial_order(expectation)
            case Printed():
                _printed(expectation)
            case _:
                self.calls.expectation(expectation)

    def intervals(self, intervals: Intervals) -> None:
        sizes = {len(bound) for span in intervals.spans for bound in (span.low, span.high)}
        need(len(sizes) == 1, "it needs spans whose bounds all have one length")
        count, rest = divmod(sizes.pop(), self.elements(intervals.buffer, 0).size)
        need(not rest, "its bounds are not whole elements")
        self.elements(intervals.buffer, intervals.first + count)
        need(len(intervals.exact) in (0, count), "it needs an exact value for each element, or none")
        need(all(map(_DECIMAL.fullmatch, intervals.exact)), "an exact value is not a decimal number")

    def serial_order(self, order: SerialOrder) -> None:
        scalar = self.elements(order.cells, order.cell_count, SCALARS[order.type])
        need(not scalar.is_float and scalar.size >= 4, f"{scalar.name} has no integer atomics")
        for name in filter(None, (order.cells, order.operands, order.compares)):
            need(not self.range(name).parent, f"the sub-buffer {name} has no values of its own")
        need(order.compares or order.operation != "cmpxchg", "cmpxchg needs `compares`")
        for name in filter(None, (order.olds, order.operands, order.compares)):
            self.elements(name, order.count, scalar)
        if order.succeeded:
            self.elements(order.succeeded, order.count)
