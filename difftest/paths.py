"""Where difftest's own files are."""

import os
import re
import shutil
import socket
import tempfile
from pathlib import Path
from typing import Literal

import platformdirs
import psutil

from difftest.errors import SetupError, UsageError

_PACKAGE = Path(__file__).parent


def shipped(folder: Literal["corpus", "ref_c", "db"]) -> Path:
    """A data folder: inside the package in a wheel, beside it in a checkout."""
    inside = _PACKAGE / folder
    return inside if inside.is_dir() else _PACKAGE.parent / folder


def expanded(path: str | Path) -> Path:
    """A path from the user, with a leading `~` or `~name` replaced."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise UsageError(f"cannot use {path}: {Path(path).parts[0]} has no home folder") from None


def cache(name: str) -> Path:
    """A folder that exists and can be written."""
    advice = "set XDG_CACHE_HOME to the absolute path of a folder that you can write to"
    folder = platformdirs.user_cache_path("difftest") / name
    if not folder.is_absolute():
        raise SetupError(f"there is no home folder for difftest's cache; {advice}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"cannot make the cache folder {folder}: {error.strerror}; {advice}") from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise SetupError(f"cannot write to the cache folder {folder}; {advice}")
    return folder


def new_scratch() -> Path:
    """An empty folder for the caller to remove. Those that killed processes left behind are removed here."""
    root, prefix = cache(f"scratch-{socket.gethostname()}"), ""
    if re.search(r"\s", str(root)):  # drivers put their cache's path into build options, unquoted
        root, prefix = Path(tempfile.gettempdir()), f"difftest-{root.name}-"
    for folder in root.glob(f"{prefix}[0-9]*-*"):
        pid = folder.name.removeprefix(prefix).split("-")[0]
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(folder, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f"{prefix}{os.getpid()}-", dir=root))
