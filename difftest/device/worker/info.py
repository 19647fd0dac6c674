"""Asks a driver what pyopencl cannot: texts that are not UTF-8, and queries that it does not know."""

import ctypes
import functools
import sys
from typing import Any

from difftest.device.worker import cl

_PLATFORM = ("name", "vendor", "version", "profile", "extensions")
_PRINTF_BUFFER_SIZE = 0x1049
_DEVICE = (*_PLATFORM, "driver_version", "opencl_c_version")


def allow_any_encoding() -> None:
    """Replaces the properties of pyopencl's platforms and devices, since it also reads them for its own ends."""
    for name in _PLATFORM:
        setattr(cl.Platform, name, _property("clGetPlatformInfo", getattr(cl.platform_info, name.upper())))
    for name in _DEVICE:
        setattr(cl.Device, name, _property("clGetDeviceInfo", getattr(cl.device_info, name.upper())))


def build_log(program: Any, device: Any) -> str:
    return _text("clGetProgramBuildInfo", [program, device], cl.program_build_info.LOG)


def printf_buffer_size(device: Any) -> int:
    return int.from_bytes(_info("clGetDeviceInfo", [device], _PRINTF_BUFFER_SIZE), sys.byteorder)


def _property(function: str, query: int) -> property:
    return property(lambda owner: _text(function, [owner], query))


def _text(function: str, objects: list[Any], query: int) -> str:
    """A byte that is not UTF-8 becomes an escape, such as `\\xe9`."""
    return _info(function, objects, query).removesuffix(b"\0").decode(errors="backslashreplace")


def _info(function: str, objects: list[Any], query: int) -> bytes:
    size = ctypes.c_size_t()

    def ask(room: int, buffer: object) -> None:
        handles = (ctypes.c_void_p(one.int_ptr) for one in objects)
        if status := _loader()[function](*handles, query, ctypes.c_size_t(room), buffer, ctypes.byref(size)):
            raise cl.RuntimeError(cl._cl._ErrorRecord(routine=function, code=status, msg=f"{function} failed"))

    ask(0, None)
    buffer = ctypes.create_string_buffer(size.value)
    if size.value:
        ask(size.value, buffer)
    return buffer.raw[: size.value]


@functools.cache
def _loader() -> ctypes.CDLL:
    """A name that pyopencl's extension lacks is looked up in the libraries that it links to."""
    return ctypes.CDLL(cl._cl.__file__)
