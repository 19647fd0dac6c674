"""The programs of a Case, and the routes by which they reach the compiler."""

from typing import NamedTuple


class Definition(NamedTuple):
    """A top-level piece of OpenCL C. The texts of a program's pieces, joined in order, are its source.

    One with a `declaration` has external linkage, and can be compiled in any unit. One without (a pragma, a type,
    anything static) must be seen by every unit.
    """

    text: str
    declaration: str = ""
    is_kernel: bool = False
