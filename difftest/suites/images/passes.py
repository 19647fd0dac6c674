"""Smaller tests, in order of payoff. `admit` rules out those that are not valid."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from difftest.engine.reduce import Pass, runs_of
from difftest.engine.values import simpler
from difftest.errors import InvalidCaseError
from difftest.model.commands import CopyImage, MapImage, SamplerArg
from difftest.model.device import Device
from difftest.model.image import TYPES, Extent
from difftest.model.validate import validate
from difftest.reference import texels
from difftest.spec import images
from difftest.suites.images import coordinates
from difftest.suites.images.emit import case_of
from difftest.suites.images.recipe import IMAGE, OTHER, Action, Color, Fill, Filled, ImageTest, Move, Query, Read, Write


def admit(device: Device, test: ImageTest, _best: ImageTest) -> ImageTest | None:
    if not _is_defined(test):
        return None
    try:
        validate(case_of(test, device))
    except InvalidCaseError:
        return None
    return test


def _is_defined(test: ImageTest) -> bool:
    """In what `validate` does not look at: coordinates, negative origins, and a copy that overlaps itself."""
    match action := test.action:
        case Read():
            return coordinates.are_defined(test.image, action)
        case Write():
            return all(0 <= at[axis] < test.image.shape[axis] for at in action.positions for axis in range(3))
        case Fill(origin=origin) | Move(MapImage(origin=origin)):
            return min(origin) >= 0
        case Move(CopyImage(source, target, region, start, end)):
            return min(*start, *end) >= 0 and (source != target or start[0] + region[0] <= end[0])
    return True


def fewer_work_items(test: ImageTest) -> Iterator[ImageTest]:
    action = test.action
    if isinstance(action, Read | Write) and action.items > 1:
        for length in (action.items // 2, 1):
            yield from (replace(test, action=action.keeping(kept)) for kept, _ in runs_of(range(action.items), length))


def plainer_images(test: ImageTest) -> Iterator[ImageTest]:
    yield from (replace(test, filled=one) for one in _plainer(test.filled))
    if isinstance(test.action, Move) and test.action.other:
        yield from (replace(test, action=replace(test.action, other=one)) for one in _plainer(test.action.other))


def _plainer(filled: Filled) -> Iterator[Filled]:
    yield replace(filled, memory="device")
    if not filled.on_buffer:
        yield replace(filled, image=replace(filled.image, row_pitch=0, slice_pitch=0))
        yield replace(filled, image=replace(filled.image, slice_pitch=0))


def plainer_action(test: ImageTest) -> Iterator[ImageTest]:
    return (replace(test, action=action) for action in _plainer_actions(test))


def _plainer_actions(test: ImageTest) -> Iterator[Action]:
    match action := test.action:
        case Read():
            yield replace(action, declared="")
            if action.sampler:
                yield replace(action, sampler=replace(action.sampler, addressing="none"))
        case Query():
            yield replace(action, orders=(test.image.format.order,), data_types=(test.image.format.data_type,))
        case Fill():
            yield from (replace(action, region=region) for region in _less(action.region))
        case Move(CopyImage() | MapImage() as command):
            if isinstance(command, CopyImage):
                changes = (
                    replace(command, offset=0),
                    replace(command, row_pitch=0, slice_pitch=0),
                    replace(command, slice_pitch=0),
                )
                yield from (replace(action, command=one) for one in changes)
            yield from (replace(action, command=replace(command, region=region)) for region in _less(command.region))


def smaller_images(test: ImageTest) -> Iterator[ImageTest]:
    """Cuts texels from either end of an axis, and moves whatever points into the image along."""
    action = test.action
    for name, filled in ((IMAGE, test.filled), (OTHER, action.other if isinstance(action, Move) else None)):
        if filled is None:
            continue
        for axis, size in enumerate(filled.image.shape):
            for cut in (size - 1, size // 2, size // 8, 1):
                for start in (0, cut) if 0 < cut < size else ():
                    smaller = _cropped(filled, axis, start, size - cut)
                    moved = _moved(test, name, axis, start, size - cut)
                    if name == IMAGE:
                        yield replace(test, filled=smaller, action=moved)
                    elif isinstance(moved, Move):
                        yield replace(test, action=replace(moved, other=smaller))


def _cropped(filled: Filled, axis: int, start: int, length: int) -> Filled:
    shape = _with(filled.image.shape, axis, length)
    kept = texels.part(filled.texels(), _with((0, 0, 0), axis, start), shape)
    return replace(filled, image=replace(filled.image, shape=shape), data=kept.tobytes())


def _moved(test: ImageTest, name: str, axis: int, start: int, length: int) -> Action:
    def back(point: tuple[int, int, int]) -> tuple[int, int, int]:
        return _with(point, axis, point[axis] - start)

    match action := test.action:
        case Read():
            is_scaled = (action.sampler or SamplerArg()).normalized and axis < TYPES[test.image.type].axes
            size, new = (test.image.shape[axis], length) if is_scaled else (1, 1)
            points = (
                _with(at, axis, coordinates.as_given((at[axis] * size - start) / new, action))
                for at in action.coordinates
            )
            return replace(action, coordinates=tuple(points))
        case Write():
            return replace(action, positions=tuple(map(back, action.positions)))
        case Fill():
            return replace(action, origin=back(action.origin))
        case Move(MapImage() as command):
            return replace(action, command=replace(command, origin=back(command.origin)))
        case Move(CopyImage() as command):
            source = back(command.source_origin) if command.source == name else command.source_origin
            target = back(command.target_origin) if command.target == name else command.target_origin
            return replace(action, command=replace(command, source_origin=source, target_origin=target))
    return action


def simpler_coordinates(test: ImageTest) -> Iterator[ImageTest]:
    action = test.action
    if isinstance(action, Read) and len(action.coordinates) == 1:
        (point,) = action.coordinates
        for axis, value in enumerate(point):
            options = (0, 1, -1, 2, 0.5, -0.5, 1.5, round(value), round(value * 2) / 2, round(value * 8) / 8)
            for other in sorted({coordinates.as_given(one, action) for one in options}, key=_cost):
                if _cost(other) < _cost(value):
                    yield replace(test, action=replace(action, coordinates=(_with(point, axis, other),)))


def simpler_colors(test: ImageTest) -> Iterator[ImageTest]:
    action = test.action
    if isinstance(action, Fill):
        yield from (replace(test, action=replace(action, color=one)) for one in _simpler(test, action.color))
    elif isinstance(action, Write) and len(action.colors) == 1:
        yield from (replace(test, action=replace(action, colors=(one,))) for one in _simpler(test, action.colors[0]))


def _simpler(test: ImageTest, color: Color) -> Iterator[Color]:
    is_grey = len(set(images.lanes(test.image.format)) - {None}) == 1 and test.image.format.order not in ("R", "A")
    for lane, bits in enumerate(color):
        for other in simpler(test.color_type, bits)[:24]:
            yield (other,) * len(color) if is_grey else (*color[:lane], other, *color[lane + 1 :])


def simpler_texels(test: ImageTest) -> Iterator[ImageTest]:
    """Channels that count up, so that a reader can tell where each came from."""
    scalar, count = test.image.format.scalar, test.image.size // test.image.format.scalar.size
    lanes = test.image.format.size // scalar.size
    data = scalar.pack(*(scalar.encode(1 + at % 100) for at in range(min(count, 100 * lanes))))
    yield replace(test, filled=replace(test.filled, data=data))


def _less(region: Extent) -> Iterator[Extent]:
    for axis, size in enumerate(region):
        yield from (_with(region, axis, less) for less in (1, size // 2, size - 1) if 0 < less < size)


def _with[N: (int, float)](point: tuple[N, N, N], axis: int, value: N) -> tuple[N, N, N]:
    x, y, z = (value if at == axis else one for at, one in enumerate(point))
    return x, y, z


def _cost(value: float) -> tuple[float, ...]:
    return value.as_integer_ratio()[1].bit_length() + math.log2(1 + abs(value)), value < 0


ALL: tuple[Pass[ImageTest], ...] = (
    fewer_work_items,
    plainer_images,
    plainer_action,
    simpler_coordinates,
    smaller_images,
    simpler_colors,
    simpler_texels,
)
