"""Where difftest's own files are."""

import os
import shutil
import socket
import tempfile
from pathlib import Path
from typing import Literal

import platformdirs
import psutil

_PACKAGE = Path(__file__).parent


def shipped(folder: Literal["corpus", "ref_c", "db"]) -> Path:
    """A data folder: inside the package in a wheel, beside it in a checkout."""
    inside = _PACKAGE / folder
    return inside if inside.is_dir() else _PACKAGE.parent / folder


def cache(name: str) -> Path:
    folder = platformdirs.user_cache_path("difftest") / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def new_scratch() -> Path:
    """An empty folder for the caller to remove. Those that killed processes left behind are removed here."""
    root = cache(f"scratch-{socket.gethostname()}")
    for folder in root.glob("[0-9]*-*"):
        if not psutil.pid_exists(int(folder.name.split("-")[0])):
            shutil.rmtree(folder, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=root))
