"""Tells builds of a driver apart, since a rebuilt driver keeps its version string."""

import ctypes
import hashlib
import os
import re
import sysconfig
from pathlib import Path

from difftest import paths
from difftest.device.worker.watchdog import scratch
lazy from difftest.device.worker.session import Session

_RTLD_DI_LINKMAP = 2


class _Loaded(ctypes.Structure):
    """The start of the dynamic loader's `struct link_map`."""

    _fields_ = (
        ("base", ctypes.c_size_t),
        ("name", ctypes.c_char_p),
        ("dynamic", ctypes.c_void_p),
        ("next", ctypes.c_void_p),
    )


def hash_libraries(session: Session) -> str:
    """Of the libraries that the driver has loaded. Call it after the self-test, as some load their compiler late."""
    files = loaded_since(session.device.library)
    foreign = (str(scratch()), sysconfig.get_path("platlib"), sysconfig.get_path("stdlib"))
    own = [file for file in files[1:] if file.is_file() and not any(map(file.is_relative_to, foreign))]
    return hashlib.sha256("".join(sorted(map(_digest, files[:1] + own))).encode()).hexdigest()[:12]


def loaded_since(library: str) -> list[Path]:
    """The file that the dynamic loader found for this name, and then those that it has loaded after it."""
    link = ctypes.c_void_p()
    handle = ctypes.c_void_p(ctypes.CDLL(library)._handle)
    ctypes.CDLL("libdl.so.2").dlinfo(handle, _RTLD_DI_LINKMAP, ctypes.byref(link))
    files, address = [], link.value
    while address:
        loaded = _Loaded.from_address(address)
        files.append(Path(os.fsdecode(loaded.name)))
        address = loaded.next
    return files


def _digest(file: Path) -> str:
    """Remembered while the file is untouched, because a compiler's libraries run to hundreds of megabytes."""
    stat = file.stat()
    stamp = f"{stat.st_ino} {stat.st_size} {stat.st_ctime_ns} "
    memo = paths.cache("libraries") / hashlib.sha256(bytes(file)).hexdigest()[:32]
    if memo.exists() and (whole := re.fullmatch(stamp + "([0-9a-f]{64})", memo.read_text(errors="replace"))):
        return whole[1]
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    memo.write_text(stamp + digest)
    return digest
