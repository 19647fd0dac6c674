"""Turns a test into OpenCL C and a Case that has no expectations yet."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from difftest import templates
from difftest.model import capabilities
from difftest.model.case import GUARD_BYTES, POISON, Access, Buffer, Case, guarded_output, image_buffers
from difftest.model.commands import Argument, BufferArg, CopyImage, FillImage, Finish, Launch, ValueArg
from difftest.model.data import repeated
from difftest.model.device import Device
from difftest.model.image import TYPES, Format, Image
from difftest.model.types import FLOAT, INT, Scalar, Vector
from difftest.reference import texels
from difftest.spec import images
from difftest.suites.images import targets
from difftest.suites.images.recipe import IMAGE, OTHER, Color, Fill, Filled, ImageTest, Move, Query, Read, Write
from difftest.suites.images.reference import exact

GROUP = 16  # work-items, so that a CPU driver uses its vector code
_IGNORED = 7  # the fourth coordinate of a 3D image
_SUFFIXES = {"float": "f", "half": "h", "int": "i", "uint": "ui"}
_WITH_PRAGMA = ("cl_khr_fp16", "cl_khr_3d_image_writes", "cl_khr_depth_images")
_TEMPLATE = templates.environment(Path(__file__).with_name("templates")).get_template("test.cl")


def case_of(test: ImageTest, device: Device) -> Case:
    action, needs = test.action, needs_of(test, device)
    buffers = _image(IMAGE, replace(test.filled, data=b"\0") if _is_written(test) else test.filled, access_of(test))
    if isinstance(action, Fill):
        color = test.color_type.pack(*action.color).ljust(16, b"\0")
        return Case("", buffers, (FillImage(IMAGE, color, action.region, action.origin),), requires=needs)
    if isinstance(action, Move):
        return Case("", (*buffers, *_other_side(test, action)), (action.command or Finish(),), requires=needs)
    others, values = _kernel_buffers(test, action)
    arguments = (BufferArg(IMAGE), *values, *(BufferArg(one.name) for one in others))
    items = 1 if isinstance(action, Query) else action.items
    group = GROUP if items % GROUP == 0 and device.max_work_group_size >= GROUP else 1
    language = next((name.removeprefix("opencl-c-") for name in needs if name.startswith("opencl-c-")), "")
    source = capabilities.pragmas(name for name in needs if name in _WITH_PRAGMA) + _source(test, action)
    launch = Launch("test", arguments, (items,), (group,))
    return Case(source, (*buffers, *others), (launch,), (), f"-cl-std=CL{language}" * bool(language), requires=needs)


def needs_of(test: ImageTest, device: Device) -> tuple[str, ...]:
    action, image, needs = test.action, test.image, [*images.NEEDS_OF_IMAGES]
    sides = (test.filled, action.other if isinstance(action, Move) else None)
    if any(one and one.on_buffer and one.image.type == "2d" for one in sides):
        needs += targets.on_buffer_needs(device)
    if isinstance(action, Fill | Move):
        return tuple(needs)
    needs += capabilities.for_types([test.color_type])
    needs += images.needs_to_write(image, device.capabilities) if access_of(test) != "read_only" else ()
    language = targets.newer_language(device)
    if access_of(test) == "read_write":
        needs += targets.read_write_needs(device)
    if image.format.order == "DEPTH":
        needs.append("opencl-c-2.0" if language == "2.0" else "cl_khr_depth_images")
    if isinstance(action, Query) and set(action.orders) & set(images.SINCE_OPENCL_C_2):
        needs.append(f"opencl-c-{language or '2.0'}")
    sampler = action.sampler if isinstance(action, Read) else None
    if sampler and sampler.filter == "linear" and image.format.kind == "float":
        needs.append("full-profile")
    if isinstance(action, Read) and test.color_type.is_float:  # a device without these is allowed more
        needs += sorted(device.capabilities & {"full-profile", *["half-denormals"] * action.half})
    return tuple(dict.fromkeys(needs))


def access_of(test: ImageTest) -> Access:
    """A format that a device lists for reading may also be moved and filled."""
    if isinstance(test.action, Write):
        return "write_only"
    return "read_write" if _is_written(test) else "read_only"


def queries(image: Image) -> dict[str, int]:
    """Each expression that the kernel stores, with its right value."""
    (width, height, depth, layers), axes = image.described, TYPES[image.type].axes
    sizes = {"width": width, "height": height, "depth": depth, "array_size": layers}
    found = {f"get_image_{name}(image)": size for name, size in sizes.items() if size}
    dimensions = {1: (), 2: (width, height), 3: (width, height, depth, 0)}[axes]
    found |= {f"get_image_dim(image).{lane}": size for lane, size in zip("xyzw", dimensions, strict=False)}
    return found | {
        "get_image_channel_order(image) == orders[order]": 1,
        "get_image_channel_data_type(image) == data_types[data_type]": 1,
    }


def other_size(test: ImageTest, move: Move) -> int:
    """The bytes of host memory or of a buffer that the command reaches."""
    command = move.command
    if isinstance(command, CopyImage):
        return command.offset + test.image.layout(command.region, command.row_pitch, command.slice_pitch).size
    return test.image.layout(command.region).size if command else 0


def _is_written(test: ImageTest) -> bool:
    return isinstance(test.action, Read) and test.action.written


def _image(name: str, filled: Filled, access: Access) -> tuple[Buffer, ...]:
    image, element = filled.image, filled.image.format.scalar.name
    layout, data = image.layout(image.shape, image.row_pitch, image.slice_pitch), filled.data
    if layout.size > image.size:
        padded = bytearray(POISON * layout.size)
        texels.view(padded, image.shape, layout.strides)[...] = filled.texels()
        data = bytes(padded)
    buffer = Buffer(name, element, layout.size, data[: layout.size], access, filled.memory)
    return tuple(image_buffers(buffer, image, on_buffer=filled.on_buffer))


def _other_side(test: ImageTest, move: Move) -> tuple[Buffer, ...]:
    if move.other or not move.command:
        return _image(OTHER, move.other, "read_only") if move.other else ()
    if OTHER not in (move.command.source, move.command.target):
        return ()
    # The image's own texels, since they are sure to be valid ones, in another order.
    size, texel = other_size(test, move) + GUARD_BYTES, test.image.format.size
    theirs = np.frombuffer(repeated(test.filled.data, len(test.filled.data) + texel), np.uint8).reshape(-1, texel)
    data = POISON if move.command.target == OTHER else theirs[::-1].tobytes()[:size]
    return (Buffer(OTHER, test.image.format.scalar.name, size, data, memory="host" if move.to_host else "device"),)


def _kernel_buffers(test: ImageTest, action: Read | Write | Query) -> tuple[list[Buffer], list[Argument]]:
    """The buffers that follow the image, and the values that come between."""
    image, scalar = test.image, test.color_type
    if isinstance(action, Query):
        indexes = (action.orders.index(image.format.order), action.data_types.index(image.format.data_type))
        return [guarded_output("out", INT, len(queries(image)))[0]], [ValueArg("int", INT.pack(at)) for at in indexes]
    if isinstance(action, Write):
        return [_coordinates(image, INT, action.positions), _colors(scalar, action.colors)], []
    buffers = [_coordinates(image, INT if action.integers else FLOAT, action.coordinates)]
    if action.written:
        buffers.append(
            _colors(scalar, [exact.color_of(test, (int(x), int(y), int(z))) for x, y, z in action.coordinates])
        )
    out, _ = guarded_output("out", scalar, len(action.coordinates) * len(images.lanes(image.format)))
    return [*buffers, out], [action.sampler] if action.sampler and not action.declared else []


def _coordinates(image: Image, scalar: Scalar, points: Any) -> Buffer:
    lanes = np.full((len(points), 4), _IGNORED * (image.type == "3d"), scalar.code)
    lanes[:, :3] = points
    return Buffer.holding("at", scalar, lanes[:, : Vector(scalar, image.axes).stored_lanes].tobytes())


def _colors(scalar: Scalar, colors: tuple[Color, ...] | list[Color]) -> Buffer:
    return Buffer.holding("color", scalar, np.array(colors, scalar.unsigned.code).tobytes())


def _source(test: ImageTest, action: Read | Write | Query) -> str:
    """Rendering is slow, so what the text does not depend on is left out of the cache's key."""
    image_format = test.image.format
    plain = Image(test.image.type, Format("DEPTH" if image_format.order == "DEPTH" else "RGBA", "FLOAT"), (1, 1, 1))
    return _rendered(
        plain, action if isinstance(action, Query) else action.keeping(()), test.color_type, access_of(test)
    )


@functools.lru_cache(256)
def _rendered(image: Image, action: Read | Write | Query, scalar: Scalar, access: Access) -> str:
    coordinate = FLOAT if isinstance(action, Read) and not action.integers else INT
    return _TEMPLATE.render(
        function=type(action).__name__.lower(),
        image=image,
        action=action,
        access=access,
        coordinate=Vector(coordinate, Vector(coordinate, image.axes).stored_lanes).name,
        color=Vector(scalar, len(images.lanes(image.format))).name,
        suffix=_SUFFIXES[scalar.name],
        queries=queries(image),
    )
