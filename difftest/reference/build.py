"""Compiles C for the host, and loads it through cffi."""

import contextlib
import fcntl
import functools
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cffi

from difftest import paths
from difftest.errors import HarnessError, SetupError

# Contraction would change results, and linking with -ffast-math would flush denormals in the whole process.
FLAGS = ("-std=gnu11", "-shared", "-fPIC", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing")
# Vectorising the last few rounds of each loop as well would triple the time to compile.
OPTIMIZED: tuple[str, ...] = ("-O3", "-march=native", "--param=vect-epilogues-nomask=0")
OPTIMIZED += ("-mprefer-vector-width=512",) * (platform.machine() == "x86_64")
CACHED_LIBRARIES = 500
COMPILE_SECONDS = 300


class CompileError(HarnessError):
    """The message is the compiler's."""


@functools.cache
def compiler() -> tuple[str, ...]:
    """gcc comes first, because it shares no code with the drivers under test."""
    for command in (shlex.split(os.environ.get("CC", "")), ["gcc"], ["cc"], ["clang"]):
        if command and shutil.which(command[0]):
            return tuple(command)
    raise SetupError("no C compiler was found. Install one (on Debian or Ubuntu: apt install gcc libc6-dev) or set CC")


def compile_library(source: str, output: Path, flags: Sequence[str] = OPTIMIZED) -> None:
    command = [*compiler(), *FLAGS, f"-I{paths.shipped('ref_c')}", "-x", "c", "-", "-x", "none", *flags, "-lm"]
    done = subprocess.run(
        [*command, "-o", output], input=source.encode(), capture_output=True, timeout=COMPILE_SECONDS, check=False
    )
    if done.returncode:
        raise CompileError(done.stderr.decode(errors="replace"))


def cached_library(source: str, flags: Sequence[str] = OPTIMIZED) -> Path:
    """Compiles once for each source, set of shipped headers, compiler, flags and CPU, and again after damage."""
    folder = paths.cache("references")
    library = folder / (hashlib.sha256(repr((source, FLAGS, flags, _toolchain())).encode()).hexdigest()[:32] + ".so")
    if _is_whole(library):
        with contextlib.suppress(OSError):
            os.utime(library)
        return library
    shard = library.name[:2]
    with (folder / f"{shard}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # workers that start together all want the same one
        for abandoned in folder.glob(f"{shard}-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        if not _is_whole(library):
            with tempfile.TemporaryDirectory(prefix=f"{shard}-", dir=folder) as building:
                new = Path(building, "new")
                compile_library(source, new, flags)
                new.write_bytes(_sealed(new.read_bytes()))
                new.replace(library)
    with contextlib.suppress(FileNotFoundError):  # another process is trimming the cache
        for stale in sorted(folder.glob("*.so"), key=os.path.getmtime)[:-CACHED_LIBRARIES]:
            stale.unlink()
    return library


def load(library: Path, declarations: str) -> tuple[cffi.FFI, Any]:
    ffi = cffi.FFI()
    ffi.cdef(declarations)
    return ffi, ffi.dlopen(str(library))


def _sealed(code: bytes) -> bytes:
    """The library and then its hash, which the dynamic loader ignores. Loading a damaged one can kill the process."""
    return code + hashlib.sha256(code).digest()


def _is_whole(library: Path) -> bool:
    try:
        data = library.read_bytes()
    except OSError:
        return False
    return data == _sealed(data[: -hashlib.sha256().digest_size])


@functools.cache
def _toolchain() -> tuple[object, ...]:
    version = subprocess.run([*compiler(), "--version"], capture_output=True, check=False).stdout
    cpu = re.findall(r"(?m)^(?:flags|Features)\s*:.*", Path("/proc/cpuinfo").read_text())[:1]
    headers = b"".join(header.read_bytes() for header in sorted(paths.shipped("ref_c").rglob("*.h")))
    return compiler(), version, platform.machine(), platform.libc_ver(), cpu, hashlib.sha256(headers).digest()
