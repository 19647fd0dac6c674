"""Each expectation as C, with the meaning that `reference.judge` gives it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from difftest.export import text, values
from difftest.export.host import compare
from difftest.export.host.memory import Buffers, repeating
from difftest.export.host.writer import Writer, listed
from difftest.model.case import POISON
from difftest.model.data import repeated
from difftest.model.expectations import Bits, Expectation, Intervals, Printed, SerialOrder, Tuples
from difftest.model.types import LONG, SCALARS, Scalar
from difftest.spec import atomics

_PIECE = 80  # characters of a string on one line


class _Place(NamedTuple):
    buffer: str
    at: str  # this and `value` are C
    value: str


def buffers_of(expectation: Expectation) -> set[str]:
    """The names of the buffers whose final contents the expectation checks."""
    match expectation:
        case Tuples():
            return {column.buffer for column in expectation.columns}
        case SerialOrder():
            return set(filter(None, (expectation.cells, expectation.olds, expectation.succeeded)))
        case Bits() | Intervals():
            return {expectation.buffer}
    return set()


def is_guard(expectation: Expectation) -> bool:
    return isinstance(expectation, Bits) and not expectation.data.strip(POISON)


def write_check(out: Writer, memory: Buffers, expectation: Expectation) -> None:
    if not isinstance(expectation, Bits | Intervals | Printed):
        out.need("wrong")
    match expectation:
        case Bits():
            _bits(out, memory, expectation)
        case Intervals():
            _intervals(out, memory, expectation)
        case Tuples():
            _tuples(out, memory, expectation)
        case SerialOrder():
            _serial_order(out, memory, expectation)
        case Printed():
            _printed(out, expectation)


@contextmanager
def _each(out: Writer, first: int, count: int, *, has_table: bool) -> Iterator[str]:
    """Opens a loop over `count` elements, unless there is only one, and yields the C expression for the index.

    With a table, `i` counts from 0.
    """
    if count == 1:
        yield str(first)
        return
    start = 0 if has_table else first
    with out.block(f"for (size_t i = {start}; i < {start + count}; i++)"):
        yield "i" if start == first else f"{first} + i"


def _expect(out: Writer, condition: str, scalar: Scalar, place: _Place, expected: str, *arguments: str) -> None:
    """`expected` is a format for printf, with its `arguments`."""

    def message() -> str:
        index, numbers = (place.at, ()) if place.at.isdigit() else ("%zu", (place.at,))
        shown, actual = compare.printed(out, scalar, place.value, with_bits="_bits(" in condition)
        return listed(
            f'"{place.buffer}[{index}]: expected {expected}, actual {shown}\\n"', *numbers, *arguments, actual
        )

    out.expect(condition, message)


def _bits(out: Writer, memory: Buffers, bits: Bits) -> None:
    scalar = values.element_type(memory.buffers[bits.buffer].type, bits.offset, bits.size)
    bits = _trimmed(bits, scalar)
    count, elements = bits.size // scalar.size, values.period(scalar, bits.data, bits.size)
    scalar = scalar.unsigned if is_guard(bits) else values.exact_type(scalar, elements)
    expected = repeating(out, scalar, f"{bits.buffer}_expected", elements, count)
    mask = ""
    if values.is_masked(bits):
        mask = repeating(
            out, scalar.unsigned, f"{bits.buffer}_mask", values.period(scalar, bits.mask, bits.size), count
        )
    with _each(out, bits.offset // scalar.size, count, has_table=len(elements) > 1 or bool(mask)) as at:
        place = _Place(bits.buffer, at, f"{memory.view(bits.buffer, scalar)}[{at}]")
        if len(elements) == 1 and not mask and not scalar.is_nan(elements[0]):
            shown = "no write" if is_guard(bits) else _shown(scalar, elements[0], elements[0])
            _expect(out, compare.within(out, scalar, place.value, elements[0], elements[0]), scalar, place, shown)
            return
        actual, wanted = (compare.bits_of(out, scalar, one) for one in (place.value, expected))
        condition = f"!(({actual} ^ {wanted}) & {mask})" if mask else f"{actual} == {wanted}"
        _expect(out, condition, scalar, place, *compare.printed(out, scalar, expected))


def _trimmed(bits: Bits, scalar: Scalar) -> Bits:
    """Without the elements at each end that the mask leaves out, which often leaves no need for a mask."""
    if not values.is_masked(bits) or not any(mask := repeated(bits.mask, bits.size)):
        return bits
    start = (len(mask) - len(mask.lstrip(b"\0"))) // scalar.size * scalar.size
    end = math.ceil(len(mask.rstrip(b"\0")) / scalar.size) * scalar.size
    data = repeated(bits.data, end)[start:]
    return replace(bits, data=data, size=end - start, offset=bits.offset + start, mask=mask[start:end])


def _intervals(out: Writer, memory: Buffers, intervals: Intervals) -> None:
    name, spans = intervals.buffer, list(dict.fromkeys(intervals.spans))
    scalar = SCALARS[memory.buffers[name].type]
    rows = list(zip(*(scalar.unpack(bound) for span in spans for bound in (span.low, span.high)), strict=True))
    if len(rows) == 1 and any(intervals.exact) and len(set(rows[0])) > 1:
        out.comment(f"The exact result is {intervals.exact[0]}.")
    table = out.name(f"{name}_bounds") if len(set(rows)) > 1 else ""
    if table:
        items = [f"{{{listed(*(values.c_literal(scalar, bits) for bits in row))}}}" for row in rows]
        out.table(f"static const cl_{scalar.name} {table}[][{2 * len(spans)}]", items)
    with _each(out, intervals.first, len(rows), has_table=bool(table)) as at:
        place = _Place(name, at, f"{memory.view(name, scalar)}[{at}]")
        if table:
            cells = [f"{table}[i][{column}]" for column in range(2 * len(spans))]
            tests = [compare.within_table(out, scalar, place.value, *pair) for pair in _pairs(cells)]
            shown, arguments = zip(*(compare.printed(out, scalar, cell) for cell in cells), strict=True)
            _expect(out, _any(tests), scalar, place, " or ".join(map(" to ".join, _pairs(shown))), *arguments)
        else:
            tests = [compare.within(out, scalar, place.value, *pair) for pair in _pairs(rows[0])]
            _expect(out, _any(tests), scalar, place, " or ".join(_shown(scalar, *pair) for pair in _pairs(rows[0])))


def _pairs[T](bounds: Sequence[T]) -> list[tuple[T, T]]:
    return list(zip(bounds[::2], bounds[1::2], strict=True))


def _any(tests: Sequence[str]) -> str:
    return (
        tests[0][1:-1]
        if len(tests) == 1 and tests[0].startswith("(") and tests[0].endswith(")")
        else " || ".join(tests)
    )


def _shown(scalar: Scalar, low: int, high: int) -> str:
    return " to ".join(dict.fromkeys(scalar.decimal(bits) for bits in (low, high)))


def _tuples(out: Writer, memory: Buffers, tuples: Tuples) -> None:
    out.need("tuples")
    scalars = [SCALARS[memory.buffers[column.buffer].type] for column in tuples.columns]
    items = [
        f"{{{listed(*(values.c_literal(LONG, LONG.encode(value)) for value in row))}}}"
        for row in tuples.allowed
        if all(scalar.low <= value <= scalar.high for scalar, value in zip(scalars, row, strict=True))
    ]
    table = out.name("allowed")
    if items:
        out.table(f"static const cl_long {table}[][{len(scalars)}]", items)
    cells = []
    for column, scalar in zip(tuples.columns, scalars, strict=True):
        index = f"{column.stride} * i" if column.stride > 1 else "i"
        index = f"{column.first} + {index}" if column.first else index
        cast = "(cl_long)" if scalar.name == "ulong" else ""
        cells.append(f"{cast}{memory.view(column.buffer, scalar)}[{index}]")
    names = text.c_string(text.one_line(listed(*(column.name for column in tuples.columns))))
    with out.block(f"for (size_t i = 0; i < {tuples.rows}; i++)"):
        out.add(f"const cl_long row[] = {{{listed(*cells)}}};")
        out.add(f"expect_one_of({names}, i, row, {len(cells)}, {table if items else 'NULL'}, {len(items)});")


def _serial_order(out: Writer, memory: Buffers, order: SerialOrder) -> None:
    out.need("serial")
    scalar = SCALARS[order.type]
    sources = {"old": order.olds, "operand": order.operands, "compare": order.compares}
    terms = {term: f"{memory.view(name, scalar)}[i]" for term, name in sources.items() if name}
    new = atomics.new_value(order.operation, **terms)
    if order.succeeded:
        flags = memory.view(order.succeeded, SCALARS[memory.buffers[order.succeeded].type])
        new = f"!{flags}[i] ? {terms['old']} : {new}"
    start = values.period(scalar, memory.buffers[order.cells].data, order.cell_count * scalar.size)
    initial = repeating(out, scalar, f"{order.cells}_initial", start, order.cell_count, "cell")
    with out.block(f"for (size_t cell = 0; cell < {order.cell_count}; cell++)"):
        out.add(f"static struct step steps[{order.count // order.cell_count + 2}];\nsize_t n = 0;")
        with out.block(f"for (size_t i = cell; i < {order.count}; i += {order.cell_count}, n++)"):
            out.add(f"steps[n].from = {terms['old']};\nsteps[n].to = (cl_{scalar.name})({new});")
        final = f"{memory.view(order.cells, scalar)}[cell]"
        out.add(f'expect_serial_order("{order.cells}", cell, {initial}, {final}, steps, n);')


def _printed(out: Writer, printed: Printed) -> None:
    expected, actual = out.name("expected"), "printed"
    out.add(f"const char *{expected} = {_long_string(printed.text)};")
    if printed.compare == "end":
        actual, length = out.name("end"), len(printed.text.encode())
        out.add(f"const char *{actual} = printed + (strlen(printed) > {length} ? strlen(printed) - {length} : 0);")
    condition = f"!strcmp({actual}, {expected})"
    if printed.compare == "any_order":
        out.need("printed_any_order")
        condition = f"same_characters({actual}, {expected})"
    if printed.pattern:
        styles, pattern = out.name("styles"), _long_string(f"^({printed.pattern})$")
        out.declare("#include <regex.h>", file_scope=True)
        out.add(f"regex_t {styles}; /* that an implementation may choose */")
        out.skip_unless(f"(regcomp(&{styles}, {pattern}, REG_EXTENDED | REG_NOSUB) == 0)", "a regex for this text")
        condition += f" || !regexec(&{styles}, {actual}, 0, NULL, 0)"
    out.verify(condition, listed(r'"expected to print \"%.2000s\"\nactually printed  \"%.2000s\"\n"', expected, actual))
    if printed.pattern:
        out.add(f"regfree(&{styles});")


def _long_string(string: str) -> str:
    return "\n    ".join(text.c_string(string[at : at + _PIECE]) for at in range(0, len(string) or 1, _PIECE))
