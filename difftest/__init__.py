"""A differential fuzzer for OpenCL implementations. `difftest.fuzz` is its Python interface."""

TYPE_CHECKING = False  # importing `typing` would slow the start of every worker
if TYPE_CHECKING:
    from difftest.api import Result, fuzz

__all__ = ["Result", "fuzz"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'difftest' has no attribute {name!r}")
    from difftest import api

    return getattr(api, name)
