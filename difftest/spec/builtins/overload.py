"""One built-in at one set of scalar types. It works lane by lane, so all its widths share one reference value."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from difftest.model.types import WIDTHS, Scalar, Vector
from difftest.spec.builtins.lanes import LaneFunction

ANY_ACCURACY = math.inf
VECTOR_WIDTHS = WIDTHS[1:]


class Reference(NamedTuple):
    """Names a function that computes a result. `ref_c/builtins/` and the exact judge each implement it."""

    function: str
    arguments: tuple[int | None, ...] | None = None  # operand indexes, with None for a zero; by default all, in order
    when_flushing: bool = False  # allowed only where denormals may be flushed


class Precondition(NamedTuple):
    """A kernel that breaks it has undefined behaviour, which is the kernel's fault."""

    holds: LaneFunction
    violation: str  # completes the message "calls NAME ..."


@dataclass(frozen=True)
class Result:
    scalar: Scalar
    references: tuple[Reference, ...]  # the device may agree with any of them
    negated: bool = False  # a vector's "true" is -1
    domain: LaneFunction | None = None  # outside it, this result alone may be anything
    pinned: LaneFunction | None = None  # where it holds, the result must be exact, whatever the function's accuracy
    quiet_nan: bool = False  # it must be a quiet NaN, where otherwise any NaN matches another
    read_as: str = "{}"  # keeps only the part of a pointer result that is specified


def result(scalar: Scalar, *functions: str, negated: bool = False) -> Result:
    return Result(scalar, tuple(map(Reference, functions)), negated)


@dataclass(frozen=True, eq=False)
class Overload:
    name: str
    subject: Scalar  # the type that names its targets
    operands: tuple[Scalar, ...]
    results: tuple[Result, ...]  # the return value, then what it stores through a pointer
    call: str = ""  # has {0}... for the operands and {n} for the width; by default the name with all operands
    widths: tuple[int, ...] = WIDTHS
    computes_in: Scalar | None = None  # the type that is passed to its references; by default the subject
    ulps: float = 0  # 0 is exact, or correctly rounded
    embedded_ulps: float | None = None
    precondition: Precondition | None = None
    domain: LaneFunction | None = None  # outside it the call is valid, but its result may be anything
    flushing_domain: LaneFunction | None = None  # a further limit, where denormals may be flushed
    allowance: LaneFunction | None = None  # an absolute tolerance
    loose: bool = False  # zeros, infinities and NaNs as operands do not take its tolerance away
    either_zero: bool = False  # an exact zero may have either sign
    embedded_plus_zero: bool = False  # the embedded profile lets it give +0 for -0, on float
    stays_finite: bool = False  # it must not overflow on the way to a finite result, whatever its accuracy
    composite: bool = False  # it is defined by a formula of several operations
    may_flush: bool = False  # even on a device with denormals
    scalar_forms: tuple[tuple[int, ...], ...] = ()  # operands that may be scalars beside vectors
    always_scalar: tuple[int, ...] = ()
    components: int = 0  # a geometric function takes each component as an operand, and gives each as a result
    half_memory: Literal["", "load", "store"] = ""  # its half values are only stored, which every device can do
    language: str = "1.0"
    extension: str = ""
    family: str = ""  # failures within one family are one finding

    @cached_property
    def key(self) -> str:
        return f"{self.name}({','.join(scalar.name for scalar in self.operands)})/{self.subject.name}{self.widths[0]}"

    def target(self, width: int) -> str:
        return f"builtins/{self.name}/{Vector(self.subject, self.components or width).name}"

    @property
    def is_floating(self) -> bool:
        return any(scalar.is_float for scalar in self.scalars)

    @property
    def scalars(self) -> tuple[Scalar, ...]:
        return (self.subject, *self.operands, *(result.scalar for result in self.results))

    def arguments(self, reference: Reference) -> tuple[int | None, ...]:
        return tuple(range(len(self.operands))) if reference.arguments is None else reference.arguments
