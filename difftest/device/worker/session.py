"""A worker's context on its device."""

import functools
import os
import pickle
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyopencl as cl

from difftest.device.failures import DriverError, from_build_log
from difftest.device.worker import query, watchdog
from difftest.errors import HarnessError
from difftest.model.device import Device
from difftest.model.finding import Failure

BUILD_SECONDS = 120
CACHED_PROGRAMS = 32
# These say that the machine or device is too small for the request, which the specification allows.
_EXHAUSTED = (cl.status_code.OUT_OF_HOST_MEMORY, cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE)


class Session:
    def __init__(self, device: Device) -> None:
        self.device = device
        wanted = (device.ordinal, device.name, device.platform_version)
        matches = [
            handle
            for ordinal, handle in query.handles()
            if (ordinal, handle.name.strip(), handle.platform.version.strip()) == wanted
        ]
        if not matches:
            raise HarnessError(f"{device.label} has disappeared")
        self.handle = matches[0]
        os.chdir(
            watchdog.scratch()
        )  # drivers drop debug files where they run; not sooner, as one may have a relative path
        with self.driver("setup", query.QUERY_SECONDS):
            self.context = cl.Context([self.handle])
            self.queue = cl.CommandQueue(self.context)
        self.build_seconds: float = BUILD_SECONDS
        self.program = functools.lru_cache(CACHED_PROGRAMS)(self._build)
        self.kernel = functools.lru_cache(4 * CACHED_PROGRAMS)(self._kernel)

    @contextmanager
    def driver(self, phase: str, seconds: float) -> Iterator[None]:
        """Surrounds every driver call, so that a hang ends the worker and an error becomes a `DriverError`."""
        try:
            with watchdog.watched(phase, seconds):
                yield
        except cl.Error as error:
            cause = f"{error.routine} returns CL_{cl.status_code.to_string(error.code, 'error %d')}"
            if error.code in _EXHAUSTED:
                raise HarnessError(f"out of memory: {cause}") from None
            raise _with_breadcrumb(Failure("api-error", cause, cause, phase=phase)) from None

    @contextmanager
    def building_within(self, seconds: float) -> Iterator[None]:
        """For a caller that would rather split its program than wait for it."""
        self.build_seconds = seconds
        try:
            yield
        finally:
            self.build_seconds = BUILD_SECONDS

    def work_group_limit(self, kernel: Any) -> int:
        """The largest group that this kernel can be launched with, which may be below the device's."""
        with self.driver("run", query.QUERY_SECONDS):
            return int(kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.handle))

    def _build(self, source: str, options: str) -> Any:
        # `cl.Program` would cache binaries and add an include path to the options.
        with self.driver("build", self.build_seconds), warnings.catch_warnings(action="ignore"):
            program = cl._cl._Program(self.context, source)
            try:
                program._build(options=options.encode(), devices=[self.handle])
            except cl.Error as error:
                if error.code != cl.status_code.BUILD_PROGRAM_FAILURE:
                    raise
                log = program.get_build_info(self.handle, cl.program_build_info.LOG)
                raise _with_breadcrumb(from_build_log(log)) from None
        return program

    def _kernel(self, source: str, options: str, name: str) -> Any:
        program = self.program(source, options)
        with self.driver("build", self.build_seconds):
            return cl.Kernel(program, name)


@functools.cache
def open_session(device: Device) -> Session:
    return Session(device)


def _with_breadcrumb(failure: Failure) -> DriverError:
    return DriverError(failure, pickle.loads((watchdog.scratch() / "breadcrumb").read_bytes()))
