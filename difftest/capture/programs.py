"""Puts a captured program together from the steps that made it."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import msgspec

from difftest.capture.folder import DamagedError, Folder
from difftest.errors import DifftestError
from difftest.model.program import FileName, Header, Program, Route, Unit
from difftest.reference import clang, includes

MAX_STEPS = 1000


class LeftOutError(DifftestError):
    """The launch cannot be replayed. The message says why."""


def program_of(folder: Folder, name: str) -> Program:
    units: list[Unit] = []
    headers: dict[str, str] = {}
    for build, in_library in builds(folder, name):
        step = folder.step(build)
        source = folder.index.sources.get(build) or folder.step(step.inputs[0]).source
        units.append(Unit(folder.text(source), includes.without_folders(folder.text(step.options)), in_library))
        headers |= {folder.text(file): folder.text(folder.step(header).source) for file, header in step.headers}
    try:
        listed = tuple(Header(msgspec.convert(file, FileName), text) for file, text in headers.items())
        for unit in units:
            shlex.split(unit.options)
    except msgspec.ValidationError, ValueError:
        raise LeftOutError("its options or the names of its headers are of a form that a Case cannot hold") from None
    last = folder.step(name)
    link_options = folder.text(last.options).strip() if last.linked else ""
    own = next((unit for unit in units if not unit.in_library), units[0])
    units.remove(own)
    return Program(own.source, own.options, Route(headers=listed, units=tuple(units), link_options=link_options))


def builds(folder: Folder, name: str) -> Iterator[tuple[str, bool]]:
    """The step that compiled each of the program's sources, and whether it went into a library."""
    waiting = [(name, False)]
    for _ in range(MAX_STEPS):
        if not waiting:
            return
        name, in_library = waiting.pop(0)
        step = folder.step(name)
        if step.binary and (builder := folder.builder_of(step.binary)):
            waiting.append((builder, in_library))
        elif step.binary:
            raise LeftOutError("it was loaded from a binary that was built earlier; clear the application's cache")
        elif not step.inputs:
            raise LeftOutError("its program has no OpenCL C source")
        elif not step.linked and folder.step(step.inputs[0]).source:
            yield name, in_library
        else:
            waiting += [(one, in_library or "-create-library" in folder.text(step.options)) for one in step.inputs]
    raise DamagedError(folder.path / "data" / name, "a program is made from itself")


def with_headers(folder: Folder, build: str) -> str:
    """A build's source, with the headers that it finds on this machine pasted in."""
    step = folder.step(build)
    working, source = Path(folder.text(step.folder)), folder.text(folder.step(step.inputs[0]).source)
    places = [working / flag[2:] for flag in clang.definitions(folder.text(step.options), ("-I",))]
    return includes.pasted(source, working / "source", places)
