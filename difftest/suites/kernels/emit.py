"""Turns an example and the bounds on its outputs into a Case."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from difftest.model.case import GUARD_BYTES, POISON, Access, Buffer, Case, guarded_output, image_buffers
from difftest.model.commands import Argument, BufferArg, Launch, LocalArg, ValueArg
from difftest.model.expectations import Bits, Expectation, Intervals, Span
from difftest.model.image import Image
from difftest.model.types import UCHAR, UINT, Scalar
from difftest.spec.images import NEEDS_OF_IMAGES, SAMPLERS
from difftest.suites.kernels.example import Example
from difftest.suites.kernels.layout import Bytes, Field, Parameter
from difftest.suites.kernels.oracle.bounds import Bounds, FieldBounds, Mask, any_by_lane, unrank

MAX_INTERVALS = 8  # in a struct of mixed types, each inexact number is an expectation of its own
MAX_EXPECTED_BYTES = 8 << 20  # of each output of a failing launch, since a Case is copied often


class KernelProgram(NamedTuple):
    """A source, and the kernel in it that is under test."""

    source: str
    options: str
    kernel: str
    requires: tuple[str, ...] = ()
    timeout: float = 10.0


def launch_case(
    program: KernelProgram,
    example: Example,
    types: dict[str, Scalar] | None = None,
    expected: tuple[Expectation, ...] = (),
) -> Case:
    """Outputs end in guard bytes."""
    buffers: list[Buffer] = []
    arguments: list[Argument] = []
    for parameter, array in zip(example.parameters, example.arrays, strict=True):
        scalar = (types or {}).get(parameter.name) or common_type(parameter) or UCHAR
        if parameter.is_sampler:
            arguments.append(SAMPLERS[UINT.unpack(array.tobytes())[0]])
        elif parameter.image:
            arguments.append(BufferArg(parameter.name))
            buffers += _image(parameter, parameter.image, array)
        elif parameter.space == "value":
            arguments.append(ValueArg(scalar.name, array.tobytes()))
        elif parameter.space == "local":
            arguments.append(LocalArg(len(array)))
        elif not len(array):
            arguments.append(BufferArg(None))
        else:
            arguments.append(BufferArg(parameter.name))
            size = len(array) + GUARD_BYTES * parameter.is_output
            untouched = not parameter.is_input and (array == POISON[0]).all()
            data = POISON if untouched else b"".join((array.data, POISON * (size - len(array))))
            buffers.append(Buffer(parameter.name, scalar.name, size, data))
    launch = Launch(program.kernel, tuple(arguments), example.global_size, example.local_size, example.offset)
    return Case(
        program.source,
        tuple(buffers),
        (launch,) if program.kernel else (),
        expected,
        program.options,
        requires=(*program.requires, *NEEDS_OF_IMAGES * any(buffer.image for buffer in buffers)),
        timeout=program.timeout,
    )


def _image(parameter: Parameter, image: Image, array: Bytes) -> list[Buffer]:
    access: Access = "read_only" if not parameter.is_output else "read_write" if parameter.is_input else "write_only"
    return image_buffers(Buffer(parameter.name, image.format.scalar.name, len(array), array.tobytes(), access), image)


def expectations(
    example: Example, bounds: Bounds, actual: Bounds, rule: str
) -> tuple[list[Expectation], dict[str, Scalar]]:
    """Also gives the type that each buffer must have for them."""
    found: list[Expectation] = []
    types: dict[str, Scalar] = {}
    misses = bounds.misses(actual)
    fails, columns = any(missed.any() for missed in misses), zip(bounds.columns, misses, strict=True)
    for parameter, whole in zip(example.parameters, example.arrays, strict=True):
        if not parameter.is_output:
            continue
        parts = [(field, *next(columns)) for field in parameter.layout.fields]
        start, array = 0, whole
        if fails and len(whole) > MAX_EXPECTED_BYTES:
            start, array, parts = _around_first_miss(parameter, whole, parts)
        scalar = common_type(parameter)
        if scalar and (scalar.is_float or any((column.low != column.high).any() for _, column, _ in parts)):
            spans = _spans(_flattened(parameter, array, parts, scalar))
            found.append(Intervals(parameter.name, spans, start // scalar.size, rule=rule))
            continue
        found.append(_exact_part(parameter, start, array, parts, rule))
        if failing := next((field.scalar for field, _, missed in parts if missed.any()), None):
            types[parameter.name] = failing
            found += _inexact_parts(parameter, start, [part for part in parts if part[0].scalar == failing], rule)
    return found, types


def expecting(case: Case, example: Example, bounds: Bounds, actual: Bounds, rule: str) -> Case:
    """The Case with the `expectations` in the place of its own. Its buffers are named as the parameters are."""
    expected, types = expectations(example, bounds, actual, rule)
    types = {one.name: common_type(one) or UCHAR for one in example.parameters if not one.image} | types
    buffers = (replace(one, type=types[one.name].name) if one.name in types else one for one in case.buffers)
    return replace(case, buffers=tuple(buffers), expectations=tuple(expected))


def guards(example: Example) -> list[Expectation]:
    outputs = (pair for pair in zip(example.parameters, example.arrays, strict=True) if pair[0].is_guarded)
    return [guarded_output(parameter.name, UCHAR, len(array))[1] for parameter, array in outputs]


Parts = list[tuple[Field, FieldBounds, Mask]]


def common_type(parameter: Parameter) -> Scalar | None:
    first = parameter.layout.fields[0].scalar
    alike = all(field.scalar == first and not field.offset % first.size for field in parameter.layout.fields)
    return first if alike and not parameter.layout.size % first.size else None


def _around_first_miss(parameter: Parameter, array: Bytes, parts: Parts) -> tuple[int, Bytes, Parts]:
    """The offset and the bytes of as many elements as a Case may expect, and their bounds."""
    size, wrong = parameter.layout.size, any_by_lane([missed for _, _, missed in parts])
    count = MAX_EXPECTED_BYTES // size
    first = min(int(wrong.argmax()), len(wrong) - count)
    rows = slice(first, first + count)
    kept = [(field, column.rows(rows), missed[rows]) for field, column, missed in parts]
    return first * size, array[first * size :][: count * size], kept


def _flattened(parameter: Parameter, array: Bytes, parts: Parts, scalar: Scalar) -> FieldBounds:
    """One column for the whole buffer, in which padding may hold anything."""
    shape = (len(array) // parameter.layout.size, parameter.layout.size // scalar.size)
    whole = FieldBounds.exactly(scalar, np.zeros(shape, scalar.unsigned.code)).opened(np.ones(shape, bool))
    for field, column, _ in parts:
        for ours, theirs in zip(whole[1:], column[1:], strict=True):
            ours[:, field.offset // scalar.size : field.end // scalar.size] = theirs
    return whole


def _spans(column: FieldBounds) -> tuple[Span, ...]:
    low, high = unrank(column.scalar, column.low), unrank(column.scalar, column.high)
    masks = (column.low > column.high, column.nan) if column.nan.any() else (column.nan,)
    nan = column.scalar.quiet_nan if column.scalar.is_float else 0
    spans = (Span(*(np.where(mask, nan, end).astype(end.dtype).tobytes() for end in (low, high))) for mask in masks)
    return tuple(dict.fromkeys(spans))


def _exact_part(parameter: Parameter, start: int, array: Bytes, parts: Parts, rule: str) -> Bits:
    data, mask = np.zeros_like(array), np.zeros_like(array)
    for field, column, _ in parts:
        exact = (column.low == column.high) & ~column.nan
        parameter.layout.view(field, data)[exact] = unrank(field.scalar, column.low)[exact]
        parameter.layout.view(field, mask)[exact] = field.scalar.all_ones
    return Bits(parameter.name, data.tobytes(), len(data), start, b"\xff" if mask.all() else mask.tobytes(), rule)


def _inexact_parts(parameter: Parameter, start: int, parts: Parts, rule: str) -> Iterator[Intervals]:
    for field, column, missed in parts:
        for row, lane in np.argwhere(missed & ((column.low != column.high) | column.nan))[:MAX_INTERVALS].tolist():
            first, misaligned = divmod(start + row * parameter.layout.size + field.offset, field.scalar.size)
            one = FieldBounds(field.scalar, *(part[row, lane : lane + 1] for part in column[1:]))
            if not misaligned:
                yield Intervals(parameter.name, _spans(one), first + lane, rule=rule)
