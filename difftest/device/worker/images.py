"""The OpenCL calls for images. pyopencl's own refuse 1D images, and cannot map one with the driver's pitches."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest.device.worker import cl, loader
from difftest.model import commands
from difftest.model.image import DATA_TYPES, ORDERS, TYPES, Format, Image, ImageType
from difftest.reference import texels

KERNEL_READ_AND_WRITE = 1 << 12  # a flag that only asks for formats
_ORIGIN = (0, 0, 0)


class _Description(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_uint),
        *((name, ctypes.c_size_t) for name in ("width", "height", "depth", "layers", "row_pitch", "slice_pitch")),
        ("mip_levels", ctypes.c_uint),
        ("samples", ctypes.c_uint),
        ("buffer", ctypes.c_void_p),
    )


def formats(context: Any, image_type: ImageType, flags: int) -> list[Format]:
    """Those that the device lists and difftest knows, the plainest first."""
    listed = cl.get_supported_image_formats(context, flags, TYPES[image_type].code)
    codes = {(one.channel_order, one.channel_data_type) for one in listed}
    known = (Format(order, data_type) for order in ORDERS for data_type in DATA_TYPES)
    return [one for one in known if one.is_valid and _codes(one) in codes]


def create(context: Any, image: Image, flags: int, host: NDArray[np.uint8] | None, parent: Any = None) -> Any:
    sizes = image.described
    description = _Description(TYPES[image.type].code, *sizes, image.row_pitch, image.slice_pitch)
    description.buffer = parent.int_ptr if parent else None
    codes, pointer = (ctypes.c_uint * 2)(*_codes(image.format)), None if host is None else host.ctypes.data
    handle = loader.create("clCreateImage", context, flags, codes, ctypes.byref(description), pointer)
    return cl.MemoryObject.from_int_ptr(handle, retain=False)


def sampler(context: Any, argument: commands.SamplerArg) -> Any:
    """Through the function that the exports call. pyopencl would choose one by the platform's version."""
    modes = getattr(cl.addressing_mode, argument.addressing.upper()), getattr(cl.filter_mode, argument.filter.upper())
    return cl.Sampler.from_int_ptr(loader.create("clCreateSampler", context, argument.normalized, *modes), retain=False)


def read(queue: Any, memory: Any, image: Image, result: NDArray[np.uint8]) -> None:
    loader.call(
        "clEnqueueReadImage", queue, memory, True, _ORIGIN, image.shape, 0, 0, result.ctypes.data, 0, None, None
    )


def fill(queue: Any, wait: list[Any] | None, command: commands.FillImage, memory: Any) -> Any:
    return _enqueue("clEnqueueFillImage", queue, wait, memory, command.color, command.origin, command.region)


def copy(
    queue: Any, wait: list[Any] | None, command: commands.CopyImage, sides: tuple[Any, Any], images: tuple[bool, bool]
) -> Any:
    """`sides` are the memory of the source and the target, and `images` says which of them are images."""
    source, target = sides
    outward, inward = (command.source_origin, command.region), (command.target_origin, command.region)
    pitches = (command.row_pitch, command.slice_pitch)
    if isinstance(target, np.ndarray):
        host = target.ctypes.data + command.offset
        return _enqueue("clEnqueueReadImage", queue, wait, source, False, *outward, *pitches, host)
    if isinstance(source, np.ndarray):
        host = source.ctypes.data + command.offset
        return _enqueue("clEnqueueWriteImage", queue, wait, target, False, *inward, *pitches, host)
    if all(images):
        return _enqueue("clEnqueueCopyImage", queue, wait, *sides, command.source_origin, *inward)
    if images[0]:
        return _enqueue("clEnqueueCopyImageToBuffer", queue, wait, *sides, *outward, command.offset)
    return _enqueue("clEnqueueCopyBufferToImage", queue, wait, *sides, command.offset, *inward)


def map_and_copy(
    queue: Any, wait: list[Any] | None, command: commands.MapImage, sides: tuple[Any, Any], image: Image
) -> Any:
    reading = isinstance(sides[1], np.ndarray)
    memory, host = sides if reading else sides[::-1]
    writing = cl.map_flags.WRITE_INVALIDATE_REGION if command.invalidate else cl.map_flags.WRITE
    row_pitch, slice_pitch = ctypes.c_size_t(), ctypes.c_size_t()
    where = (command.origin, command.region, ctypes.byref(row_pitch), ctypes.byref(slice_pitch))
    flags = cl.map_flags.READ if reading else writing
    pointer = loader.create("clEnqueueMapImage", queue, memory, True, flags, *where, *_wait_list(wait), None)
    # The pitches are taken as the driver gives them, as an application would.
    strides = (image.format.size, slice_pitch.value if image.type == "1d_array" else row_pitch.value, slice_pitch.value)
    size = sum(stride * (extent - 1) for stride, extent in zip(strides, command.region, strict=True)) + strides[0]
    mapped = texels.view((ctypes.c_ubyte * size).from_address(pointer), command.region, strides)
    ours = texels.view(host, command.region, image.layout(command.region).strides)
    np.copyto(*((ours, mapped) if reading else (mapped, ours)))
    return _enqueue("clEnqueueUnmapMemObject", queue, None, memory, pointer)


def _enqueue(function: str, queue: Any, wait: list[Any] | None, *arguments: object) -> Any:
    event = ctypes.c_void_p()
    loader.call(function, queue, *arguments, *_wait_list(wait), ctypes.byref(event))
    return cl.Event.from_int_ptr(event.value, retain=False)


def _wait_list(wait: list[Any] | None) -> tuple[int, tuple[int, ...] | None]:
    return (len(wait), tuple(event.int_ptr for event in wait)) if wait else (0, None)


def _codes(image_format: Format) -> tuple[int, int]:
    return ORDERS[image_format.order].code, DATA_TYPES[image_format.data_type].code
