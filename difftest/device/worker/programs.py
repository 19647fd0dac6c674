"""The OpenCL calls that build a program, by each route. Call them within `Session.driver`.

They use pyopencl's private class, since `cl.Program` adds build options of its own.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from difftest.device.failures import DriverError, from_build_log
from difftest.device.worker import cl, info, loader
from difftest.device.worker.watchdog import scratch
from difftest.model.program import Header, Program, Unit, write_headers


class Builder:
    def __init__(self, context: Any, device: Any) -> None:
        self.context, self.device = context, device

    def build(self, program: Program) -> Any:
        """In this process, whatever its route says of reuse."""
        route = program.route
        with _among(route.files):
            if route.is_linked:
                return self._linked(program)
            if not route.spirv:
                return self._built(cl._cl._Program(self.context, program.source), program.options)
            handle = cl._cl._create_program_with_il(self.context, route.spirv)
            for constant in route.constants:
                handle.set_specialization_constant(constant.id, constant.data)
            return self._built(handle, program.options)

    def load(self, binary: bytes, options: str) -> Any:
        return self._built(cl._cl._Program(self.context, [self.device], [binary]), options)

    def _built(self, handle: Any, options: str) -> Any:
        self._checked(lambda: handle._build(options.encode(), [self.device]), handle)
        return handle

    def _linked(self, program: Program) -> Any:
        headers = [(header.name, cl._cl._Program(self.context, header.text)) for header in program.route.headers]

        def compiled(unit: Unit) -> Any:
            handle = cl._cl._Program(self.context, unit.source)
            self._checked(lambda: handle.compile(unit.options.encode(), [self.device], headers), handle)
            return handle

        objects = [compiled(unit) for unit in program.units if not unit.in_library]
        if members := [compiled(unit) for unit in program.units if unit.in_library]:
            objects.append(self._link(members, "-create-library"))
        return self._link(objects, program.route.link_options)

    def _link(self, objects: list[Any], options: str) -> Any:
        # pyopencl would retain the program of a failed link, of which there may be none.
        inputs = (len(objects), tuple(one.int_ptr for one in objects))
        arguments = (self.context, 1, (self.device.int_ptr,), options.encode(), *inputs, None, None)
        pointer, status = loader.attempt("clLinkProgram", *arguments)
        handle = cl._cl._Program.from_int_ptr(pointer, retain=False) if pointer else None
        self._checked(lambda: loader.check("clLinkProgram", status), handle)
        return handle

    def _checked(self, step: Callable[[], object], handle: Any) -> None:
        """A rejection becomes a `DriverError` with the log."""
        codes = cl.status_code
        rejections = (codes.BUILD_PROGRAM_FAILURE, codes.COMPILE_PROGRAM_FAILURE, codes.LINK_PROGRAM_FAILURE)
        try:
            with warnings.catch_warnings(action="ignore"):
                step()
        except cl.Error as error:
            if error.code not in rejections:
                raise
            raise DriverError(from_build_log(info.build_log(handle, self.device) if handle else "")) from None


@contextmanager
def _among(files: Sequence[Header]) -> Iterator[None]:
    """Works in a folder that holds just these files."""
    if not files:
        yield
        return
    with TemporaryDirectory(dir=scratch()) as folder, chdir(folder):
        write_headers(files, Path(folder))
        yield
