"""A worker's context on its device."""

import functools
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from difftest.device.failures import DriverError, from_build_log
from difftest.device.state import State
from difftest.device.worker import cl, images, info, query, watchdog
from difftest.device.worker.kernel import Kernel
from difftest.errors import GroupTooLargeError, HarnessError, MemoryLimitError
from difftest.model.case import Case
from difftest.model.commands import Launch, ValueArg
from difftest.model.device import Device
from difftest.model.finding import Failure
from difftest.model.image import Format, ImageType

BUILD_SECONDS = 120
CACHED_PROGRAMS = 32
LONG_CHAIN = 64  # commands, beyond which `Kernel.declare_values` pays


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
        # Drivers drop debug files where they run. Not sooner, as a driver may be named by a relative path.
        os.chdir(watchdog.scratch())
        with self.driver("setup", query.QUERY_SECONDS):
            self.context = cl.Context([self.handle])
            self.queue = cl.CommandQueue(self.context)
        self.state = State()  # lasts as long as this process
        self.build_seconds: float = BUILD_SECONDS
        self.program = functools.lru_cache(CACHED_PROGRAMS)(self._build)
        self.formats = functools.cache(self._formats)
        self.kernel = functools.lru_cache(4 * CACHED_PROGRAMS)(self._kernel)

    @contextmanager
    def driver(self, phase: str, seconds: float) -> Iterator[None]:
        """Surrounds every driver call, so that a hang ends the worker and an error becomes a `DriverError`."""
        try:
            with watchdog.watched(phase, seconds):
                yield
        except cl.Error as error:
            cause = f"{error.routine} returns CL_{cl.status_code.to_string(error.code, 'error %d')}"
            # The specification lets any call fail for lack of memory or resources.
            codes = cl.status_code
            if error.code in (codes.OUT_OF_HOST_MEMORY, codes.OUT_OF_RESOURCES, codes.MEM_OBJECT_ALLOCATION_FAILURE):
                raise MemoryLimitError(cause) from None
            raise DriverError(Failure("api-error", cause, cause, phase=phase)) from None

    @contextmanager
    def building_within(self, seconds: float) -> Iterator[None]:
        """For a caller that would rather split its program than wait for it."""
        self.build_seconds = seconds
        try:
            yield
        finally:
            self.build_seconds = BUILD_SECONDS

    def kernels_of(self, case: Case) -> dict[str, Kernel]:
        """Builds the Case's program. Raises `GroupTooLargeError` if the driver cannot run one of its launches.

        Raises `HarnessError` if it does not list the format of an image.
        """
        for buffer in case.buffers:
            image = buffer.image
            if image and image.format not in self.formats(image.type, getattr(cl.mem_flags, buffer.access.upper())):
                raise HarnessError(f"the device has no {buffer.access} {image.type} images of {image.format}")
        if case.source:
            self.program(case.source, case.options)
        kernels = {}
        launches = {(one.kernel, one.local_size): one for one in case.commands if isinstance(one, Launch)}
        for (name, group), launch in launches.items():
            kernel = kernels[name] = self.kernel(case.source, case.options, name)
            if len(case.commands) > LONG_CHAIN:  # now, because a pause between commands could hide a race
                kernel.declare_values([len(one.data) if isinstance(one, ValueArg) else 0 for one in launch.args])
            if group and math.prod(group) > kernel.group_limit:
                raise GroupTooLargeError(name, group, kernel.group_limit)
        return kernels

    def pinned(self, size: int) -> Any:
        """Host bytes that a GPU can transfer at full speed. Call it within `driver`."""
        buffer = cl.Buffer(self.context, cl.mem_flags.ALLOC_HOST_PTR, size)
        return cl.enqueue_map_buffer(self.queue, buffer, cl.map_flags.READ | cl.map_flags.WRITE, 0, size, "u1")[0]

    def _formats(self, image_type: ImageType, flags: int) -> list[Format]:
        with self.driver("setup", query.QUERY_SECONDS):
            return images.formats(self.context, image_type, flags)

    def _build(self, source: str, options: str) -> Any:
        # pyopencl has no public way to build with exactly these options: `cl.Program` adds its own.
        with self.driver("build", self.build_seconds), warnings.catch_warnings(action="ignore"):
            program = cl._cl._Program(self.context, source)
            try:
                program._build(options=options.encode(), devices=[self.handle])
            except cl.Error as error:
                if error.code != cl.status_code.BUILD_PROGRAM_FAILURE:
                    raise
                raise DriverError(from_build_log(info.build_log(program, self.handle))) from None
        return program

    def _kernel(self, source: str, options: str, name: str) -> Kernel:
        program = self.program(source, options)
        with self.driver("build", self.build_seconds):
            return Kernel(program, name, self.handle)


@functools.cache
def open_session(device: Device) -> Session:
    return Session(device)
