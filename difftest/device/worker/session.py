"""A worker's context on its device."""

import functools
import math
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from difftest.device import drivers
from difftest.device.failures import DriverError, error_for
from difftest.device.process import WorkerDiedError
from difftest.device.state import State
from difftest.device.worker import cl, images, query, watchdog
from difftest.device.worker.kernel import Kernel
from difftest.device.worker.programs import Builder
from difftest.errors import GroupTooLargeError, HarnessError, MemoryLimitError
from difftest.model.case import Case
from difftest.model.commands import Launch, ValueArg
from difftest.model.device import Device
from difftest.model.finding import Failure
from difftest.model.image import Format, ImageType
from difftest.model.program import FROM_SOURCE, Program, Route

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
        self.built = functools.lru_cache(CACHED_PROGRAMS)(self._build)
        self.formats = functools.cache(self._formats)
        self.kernel_in = functools.lru_cache(4 * CACHED_PROGRAMS)(self._kernel)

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

    def program(self, source: str, options: str, route: Route = FROM_SOURCE) -> Any:
        return self.built(Program(source, options, route))

    def kernel(self, source: str, options: str, name: str) -> Kernel:
        return self.kernel_in(Program(source, options), name)

    def kernels_of(self, case: Case) -> dict[tuple[int, str], Kernel]:
        """Builds the Case's programs. Raises `GroupTooLargeError` if the driver cannot run one of its launches.

        Raises `HarnessError` if it does not list the format of an image.
        """
        for buffer in case.buffers:
            image = buffer.image
            if image and image.format not in self.formats(image.type, getattr(cl.mem_flags, buffer.access.upper())):
                raise HarnessError(f"the device has no {buffer.access} {image.type} images of {image.format}")
        programs, kernels = case.all_programs, {}
        for program in programs.values():
            self.built(program)
        launches = {(one.callee, one.local_size): one for one in case.commands if isinstance(one, Launch)}
        for (callee, group), launch in launches.items():
            kernel = kernels[callee] = self.kernel_in(programs[launch.program], launch.kernel)
            if len(case.commands) > LONG_CHAIN:  # now, because a pause between commands could hide a race
                kernel.declare_values([len(one.data) if isinstance(one, ValueArg) else 0 for one in launch.args])
            if group and math.prod(group) > kernel.group_limit:
                raise GroupTooLargeError(launch.kernel, group, kernel.group_limit)
        return kernels

    def compile_by_launching(self, kernel: Kernel, geometry: Hashable, idle_launch: Callable[[], object]) -> None:
        """Some drivers compile at the first launch of each geometry, and a failure there is the build's."""
        if geometry not in kernel.compiled_for:
            with self.driver("build", self.build_seconds):
                idle_launch()
                self.queue.finish()
            kernel.compiled_for.add(geometry)

    def pinned(self, size: int) -> Any:
        """Host bytes that a GPU can transfer at full speed. Call it within `driver`."""
        buffer = cl.Buffer(self.context, cl.mem_flags.ALLOC_HOST_PTR, size)
        return cl.enqueue_map_buffer(self.queue, buffer, cl.map_flags.READ | cl.map_flags.WRITE, 0, size, "u1")[0]

    def _formats(self, image_type: ImageType, flags: int) -> list[Format]:
        with self.driver("setup", query.QUERY_SECONDS):
            return images.formats(self.context, image_type, flags)

    def _build(self, program: Program) -> Any:
        binary = self._built_elsewhere(program) if program.route.reuse else None
        with self.driver("build", self.build_seconds):
            builder = Builder(self.context, self.handle)
            return builder.build(program) if binary is None else builder.load(binary, program.options)

    def _built_elsewhere(self, program: Program) -> bytes | None:
        """Builds it in a new process. Gives the binary, if that is what its route reuses."""
        caches = watchdog.scratch() if program.route.reuse == "cache" else None
        with drivers.bound(drivers.new_worker(caches), self.device.library) as process:
            try:
                return process.call(_first_build, self.device, program, self.build_seconds)
            except WorkerDiedError as death:
                raise error_for(death) from None

    def _kernel(self, program: Program, name: str) -> Kernel:
        handle = self.built(program)
        with self.driver("build", self.build_seconds):
            return Kernel(handle, name, self.handle)


def _first_build(device: Device, program: Program, seconds: float) -> bytes | None:
    session = open_session(device)
    with session.building_within(seconds):
        handle = session.program(program.source, program.options, replace(program.route, reuse=""))
    with session.driver("build", seconds):
        return bytes(handle.get_info(cl.program_info.BINARIES)[0]) if program.route.reuse == "binary" else None


@functools.cache
def open_session(device: Device) -> Session:
    return Session(device)
