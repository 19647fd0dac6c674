"""A differential fuzzer for OpenCL implementations. `difftest.fuzz` is its Python interface."""

lazy from difftest.api import Result, fuzz  # every worker imports this package, and needs neither

__all__ = ["Result", "fuzz"]
