"""What runs inside a worker process, beside the driver."""

from importlib import import_module
from typing import Any


class _Pyopencl:
    """Imports pyopencl on first use, so that the main process can name a worker's functions and never load it."""

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(import_module("pyopencl"), name))
        return value


cl = _Pyopencl()
