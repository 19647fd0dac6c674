"""Screens a test's results, and writes the exact expectations for whatever seems wrong."""

import itertools
from collections.abc import Iterator, Set
from typing import NamedTuple

import numpy as np

from difftest.model.case import GUARD_BYTES, POISON, Case, guarded_output
from difftest.model.commands import MapImage
from difftest.model.expectations import Bits, Expectation, Intervals, Span
from difftest.model.image import Format, Position
from difftest.model.types import INT, Scalar
from difftest.reference import texels
from difftest.reference.judge import Results
from difftest.spec import images
from difftest.suites.images import emit
from difftest.suites.images.recipe import IMAGE, OTHER, Color, Fill, ImageTest, Move, Query, Read, Write
from difftest.suites.images.reference import exact, screen

_ADDRESSING = 'OpenCL C, "Image Addressing and Filtering", says which texel is read, and its "Conversion Rules" how.'
_LOOSE = (
    " It sets no precision for this sampler. difftest allows at least what the conformance suite does: a tenth of a"
    " texel for the nearest filter, and for the linear one 1/32 of the channel's largest value and a step."
)
_CONVERSION = 'OpenCL C, "Conversion Rules": a normalized channel is within 0.6 of a step, and an integer saturates.'
_FILLED = " OpenCL 1.2 applies these rules to the colour of a fill."
_UNTOUCHED = "Nothing changes but the texels that are written."
_MOVED = "A transfer moves the texels of its region as they are, and changes nothing else."


class Doubt(NamedTuple):
    """Expectations that the results may fail. `item` is the work-item that they are about, if there is one."""

    expectations: tuple[Expectation, ...]
    item: int | None = None


def doubts(test: ImageTest, case: Case, results: Results, capabilities: Set[str]) -> Iterator[Doubt]:
    """If the results pass all of these, they are right. Each costs exact arithmetic, so they come one at a time."""
    match action := test.action:
        case Read():
            scalar, lanes = test.color_type, len(images.lanes(test.image.format))
            guard = guarded_output("out", scalar, action.items * lanes)[1]
            rule = _ADDRESSING + _LOOSE * (not images.is_exact(action.sampler))
            for item in screen.wrong_reads(test, action, results["out"][:-GUARD_BYTES], capabilities):
                spans = _spans(scalar, exact.read(test, action, item, capabilities))
                yield Doubt((Intervals("out", spans, item * lanes, rule=rule), guard), item)
            yield Doubt((guard,))
        case Write():
            yield from _written(test, list(action.positions), list(action.colors), results)
        case Fill():
            ranges = (range(start, start + size) for start, size in zip(action.origin, action.region, strict=True))
            positions = [(x, y, z) for x, y, z in itertools.product(*ranges)]
            yield from _written(test, positions, [action.color] * len(positions), results)
        case Query():
            right = INT.pack(*emit.queries(test.image).values())
            rule = "The query functions give the image's size and format."
            yield Doubt((Bits("out", right, len(right), rule=rule), Bits("out", POISON, GUARD_BYTES, len(right))))
        case Move():
            yield Doubt(tuple(_moved(test, action, case)))


def results_in(test: ImageTest) -> int:
    """The values that a test compares."""
    if isinstance(test.action, Read):
        return test.action.items * len(images.lanes(test.image.format))
    if isinstance(test.action, Query):
        return len(emit.queries(test.image))
    return test.image.size // test.image.format.scalar.size


def _written(test: ImageTest, positions: list[Position], colors: list[Color], results: Results) -> Iterator[Doubt]:
    image, before = test.image, test.filled.texels()
    after = texels.view(results[IMAGE], image.shape, image.layout(image.shape).strides)
    index, mask = tuple(np.array(positions).T[::-1]), np.empty_like(before)
    mask[...] = np.frombuffer(_mask(image.format), np.uint8)
    mask[index] = 0
    others = Bits(IMAGE, test.filled.data[: image.size], image.size, 0, mask.tobytes(), _UNTOUCHED)
    untouched = (others,) if mask.any() else ()
    if ((before ^ after) & mask).any():
        yield Doubt(untouched)
    for item in screen.wrong_writes(test, colors, after[index]):
        x, y, z = positions[item]
        first = ((z * image.shape[1] + y) * image.shape[0] + x) * image.format.size // image.format.scalar.size
        yield Doubt((*_texel(test, colors[item], first), *untouched), item)


def _texel(test: ImageTest, color: Color, first: int) -> Iterator[Intervals]:
    image_format, allowed = test.image.format, exact.stored(test, color)
    scalar, rule = image_format.scalar, _CONVERSION + _FILLED * isinstance(test.action, Fill)
    if not image_format.is_packed:
        fields = sorted(allowed, key=lambda field: field.offset)  # an ignored channel is the last
        yield Intervals(IMAGE, _spans(scalar, [allowed[field] for field in fields]), first, rule=rule)
        return
    used = sum(field.bits for field in allowed)
    choices = [[code << field.offset for code in range(low, high + 1)] for field, ((low, high),) in allowed.items()]
    words = map(sum, itertools.product(*choices, [spare << used for spare in range(1 << scalar.bits - used)]))
    yield Intervals(IMAGE, _spans(scalar, [[(word, word) for word in words]]), first, rule=rule)


def _spans(scalar: Scalar, lanes: list[exact.Bounds]) -> tuple[Span, ...]:
    rows = ([bounds[min(choice, len(bounds) - 1)] for bounds in lanes] for choice in range(max(map(len, lanes))))
    return tuple(Span(*(scalar.pack(*ends) for ends in zip(*row, strict=True))) for row in rows)


def _moved(test: ImageTest, move: Move, case: Case) -> Iterator[Bits]:
    image, command = test.image, move.command
    held = {IMAGE: test.filled.texels()} | ({OTHER: move.other.texels()} if move.other else {})
    if isinstance(command, MapImage):
        command = command.as_copy
    if command:
        is_plain = not move.other and OTHER in (command.source, command.target)
        plain = bytearray(case.buffer(OTHER).contents()) if is_plain else bytearray()
        strides = image.layout(command.region, command.row_pitch, command.slice_pitch).strides
        source, target = (
            texels.part(held[name], origin, command.region)
            if name in held
            else texels.view(plain, command.region, strides, command.offset)
            for name, origin in ((command.source, command.source_origin), (command.target, command.target_origin))
        )
        target[...] = source
        if is_plain:
            yield Bits(OTHER, bytes(plain), len(plain), 0, _mask(image.format), _MOVED)
    for name, block in held.items():
        yield Bits(name, block.tobytes(), block.size, 0, _mask(image.format), _MOVED)


def _mask(image_format: Format) -> bytes:
    """The bits of a texel that hold something."""
    bits = sum((1 << field.bits) - 1 << field.offset for field in image_format.fields)
    return bits.to_bytes(image_format.size, "little")
