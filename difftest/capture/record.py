"""Runs a command under the capture layer."""

import contextlib
import os
import shutil
import signal
import subprocess
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from difftest import paths
from difftest.capture import cases, programs, records
from difftest.capture.folder import Folder
from difftest.errors import SetupError, UsageError
from difftest.reference import build

# They are compiled as one unit, in which each part uses the static names of those before it.
_PARTS = ("opencl.h", "files.c", "objects.c", "programs.c", "kernels.c", "memory.c", "launches.c", "layer.c")
# A binary from an earlier run has no source that the layer could see, so the caches of these libraries are off.
_NO_CACHES = {"OPENCV_OPENCL_CACHE_ENABLE": "0", "PYOPENCL_NO_CACHE": "1"}


class Recording(NamedTuple):
    status: int  # the command's, as a shell gives it
    was_loaded: bool  # some process loaded the layer
    kernels: list[cases.Kernel]
    size: int


def record(command: Sequence[str], path: Path, launches: int, most_bytes: int) -> Recording:
    """Keeps up to this many `launches` of each kernel. An earlier capture in `path` is replaced."""
    if not shutil.which(command[0]):
        raise UsageError(f"{command[0]} is not a program that can be run")
    layers = filter(None, (os.environ.get("OPENCL_LAYERS"), str(_layer())))  # the last is nearest to the application
    _begin(path, Path(command[0]).name)
    environment = {
        "OPENCL_LAYERS": os.pathsep.join(layers),
        "DIFFTEST_CAPTURE": str(path.absolute()),
        "DIFFTEST_CAPTURE_LIMITS": f"{launches} {most_bytes} {records.LAUNCH_BYTES}",
    }
    status = _wait(subprocess.Popen(command, env=_NO_CACHES | dict(os.environ) | environment, close_fds=False))
    was_loaded = (path / "drafts" / "used").exists()
    _complete(Folder(path))
    size = sum(file.stat().st_size for file in (path / "data").iterdir())
    kernels = cases.kernels(Folder(path))
    for kernel in kernels:
        if kernel.program:
            _write(path / "sources" / kernel.file[-200:], kernel.program.source.encode())
    return Recording(status, was_loaded, kernels, size)


def _layer() -> Path:
    source = "\n".join((paths.shipped("ref_c") / "capture" / part).read_text() for part in _PARTS)
    # Drivers call it back as late as the process's exit, so it must never be unloaded.
    library = build.cached_library(source, ("-O2", "-D_GNU_SOURCE", "-pthread", "-Wl,-z,nodelete"))
    if os.pathsep in str(library):
        raise SetupError(f"the loader cannot take a layer from {library.parent}; set XDG_CACHE_HOME to a plainer path")
    return library


def _begin(path: Path, command: str) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
        held = {file.name for file in path.iterdir()}
        if held and not (records.INDEX in held and held <= {records.INDEX, *records.PARTS}):
            raise UsageError(f"{path} holds other files; give an empty or new folder")
        path.chmod(0o700)
        for part in records.PARTS:
            shutil.rmtree(path / part, ignore_errors=True)
            (path / part).mkdir(0o700)
        _write(path / records.INDEX, msgspec.json.encode(records.Index(records.VERSION, command)))
    except OSError as error:
        raise UsageError(f"cannot write to {path}: {error.strerror}") from None


def _wait(process: subprocess.Popen[bytes]) -> int:
    """A signal ends the command, and the capture is still completed. The terminal sends Ctrl-C to both."""
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda number, _: process.send_signal(number))
    status = process.wait()
    return status if status >= 0 else 128 - status


def _complete(folder: Folder) -> None:
    """Adds the headers, which another machine will lack, and what shows later damage."""
    sources, data = {}, folder.path / "data"
    for name in {launch.program for launch in folder.launches().values()}:
        with contextlib.suppress(programs.LeftOutError, UsageError, ValueError):  # checking it will say why
            for step, _ in programs.builds(folder, name):
                text = programs.with_headers(folder, step).encode()
                if not (data / (whole := f"{step[:16]}-{len(text)}")).exists() and b"#line" in text:
                    _write(data / whole, text)
                    sources[step] = whole
    checksums = {file.name: zlib.crc32(file.read_bytes()) for file in data.iterdir()}
    index = msgspec.structs.replace(folder.index, sources=sources, checksums=checksums)
    _write(folder.path / records.INDEX, msgspec.json.encode(index))


def _write(path: Path, data: bytes) -> None:
    path.touch(0o600)
    path.write_bytes(data)
