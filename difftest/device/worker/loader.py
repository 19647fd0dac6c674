"""Calls the OpenCL loader directly, for what pyopencl does not offer."""

import ctypes
import functools
from typing import Any

from difftest.device.worker import cl


def call(function: str, *arguments: object) -> None:
    """An int is passed as a size_t, a tuple as an array of those, and an object of pyopencl's as its handle."""
    check(function, entry(function)(*map(_converted, arguments)))


def create(function: str, *arguments: object) -> int:
    """For a function that returns a pointer, and its status through a last argument."""
    pointer, status = attempt(function, *arguments)
    check(function, status)
    return pointer


def attempt(function: str, *arguments: object) -> tuple[int, int]:
    """Like `create`, but gives the status too, and 0 for a null pointer."""
    status = ctypes.c_int()
    return entry(function, ctypes.c_void_p)(*map(_converted, arguments), ctypes.byref(status)) or 0, status.value


def entry(function: str, result: Any = ctypes.c_int) -> Any:
    found = _library()[function]
    found.restype = result
    return found


def extension(platform: Any, function: str) -> int:
    """The address of a function of an extension that the device has."""
    lookup = entry("clGetExtensionFunctionAddressForPlatform", ctypes.c_void_p)
    address: int = lookup(_converted(platform), function.encode())
    check(function, 0 if address else cl.status_code.INVALID_OPERATION)
    return address


def _converted(argument: Any) -> object:
    if isinstance(argument, tuple):
        return (ctypes.c_size_t * len(argument))(*argument)
    if isinstance(argument, int):
        return ctypes.c_size_t(argument)
    return ctypes.c_void_p(argument.int_ptr) if hasattr(argument, "int_ptr") else argument


def check(function: str, status: int) -> None:
    if status:
        raise cl.RuntimeError(cl._cl._ErrorRecord(routine=function, code=status, msg=f"{function} failed"))


@functools.cache
def _library() -> ctypes.CDLL:
    """A name that pyopencl's extension lacks is looked up in the libraries that it links to."""
    return ctypes.CDLL(cl._cl.__file__)
