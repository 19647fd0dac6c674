"""Asks a driver what pyopencl cannot: texts that are not UTF-8, and queries that it does not know."""

import contextlib
import ctypes
import struct
import sys
from typing import Any

from difftest.device.worker import cl, loader

PRINTF_BUFFER_SIZE, IMAGE_PITCH_ALIGNMENT, _EXTENSIONS_WITH_VERSION = 0x1049, 0x104A, 0x1060
_PLATFORM = ("name", "vendor", "version", "profile", "extensions")
_DEVICE = (*_PLATFORM, "driver_version", "opencl_c_version")


def allow_any_encoding() -> None:
    """Replaces the properties of pyopencl's platforms and devices, since it also reads them for its own ends."""
    for name in _PLATFORM:
        setattr(cl.Platform, name, _property("clGetPlatformInfo", getattr(cl.platform_info, name.upper())))
    for name in _DEVICE:
        setattr(cl.Device, name, _property("clGetDeviceInfo", getattr(cl.device_info, name.upper())))


def build_log(program: Any, device: Any) -> str:
    return _text("clGetProgramBuildInfo", [program, device], cl.program_build_info.LOG)


def number(function: str, objects: list[Any], query: int) -> int:
    return int.from_bytes(answer(function, objects, query), sys.byteorder)


def device_number(device: Any, query: int) -> int:
    return number("clGetDeviceInfo", [device], query)


def extension_version(device: Any, extension: str) -> tuple[int, ...]:
    """Its major, minor and patch numbers, or none if the device does not say."""
    with contextlib.suppress(cl.Error):
        for version, name in struct.iter_unpack("I64s", answer("clGetDeviceInfo", [device], _EXTENSIONS_WITH_VERSION)):
            if name.partition(b"\0")[0] == extension.encode():
                return version >> 22, version >> 12 & 0x3FF, version & 0xFFF
    return ()


def _property(function: str, query: int) -> property:
    return property(lambda owner: _text(function, [owner], query))


def _text(function: str, objects: list[Any], query: int) -> str:
    """A byte that is not UTF-8 becomes an escape, such as `\\xe9`."""
    return answer(function, objects, query).removesuffix(b"\0").decode(errors="backslashreplace")


def answer(function: str, objects: list[Any], query: int) -> bytes:
    size = ctypes.c_size_t()
    loader.call(function, *objects, query, 0, None, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    if size.value:
        loader.call(function, *objects, query, size.value, buffer, ctypes.byref(size))
    return buffer.raw[: size.value]
