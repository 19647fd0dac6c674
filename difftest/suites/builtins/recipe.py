"""What is tested, and what is kept of a failure so that it can be minimized."""

from collections.abc import Container, Sequence
from typing import Literal

import numpy as np
from msgspec import field
from msgspec.structs import replace

from difftest.engine.recipes import RecipeFormat
from difftest.inputs.edges import Lanes
from difftest.model.data import Record
from difftest.model.device import Device
from difftest.model.finding import Failure
from difftest.spec.builtins import catalog
from difftest.spec.builtins.overload import Overload
from difftest.spec.builtins.rules import Rule, rule_for

Space = Literal["", "private", "global", "local"]
Vectors = tuple[tuple[int, ...], ...]  # the operands of one call: for each, the bits of its lanes

# Every width divides this many lanes, so that one array of operands serves them all.
RUN = 48


OVERRUN = "overrun"


class Probe(Record, frozen=True):
    """One overload in one form: the unit that is compiled, launched and blamed."""

    key: str
    widths: tuple[int, ...]
    options: str = ""
    scalars: tuple[int, ...] = ()  # operands that are passed as scalars
    literals: tuple[tuple[int, tuple[int, ...]], ...] = ()  # operand and its lanes; only with a single width
    space: Space = ""  # of its pointer argument; by default the one that is simplest to write
    route: str = ""  # into the compiler, if not plain source

    def __post_init__(self) -> None:
        if self.key not in catalog.overloads():
            raise ValueError(f"there is no overload {self.key}")

    @property
    def overload(self) -> Overload:
        return catalog.overloads()[self.key]

    @property
    def is_all_literal(self) -> bool:
        return len(self.literals) == len(self.overload.operands)

    @property
    def targets(self) -> list[str]:
        return [self.overload.target(width) for width in self.widths]

    def at_width(self, width: int) -> Probe:
        return replace(self, widths=(width,))

    def at_each_width(self) -> list[Probe]:
        return [self.at_width(width) for width in self.widths]

    def without(self, targets: Container[str]) -> list[Probe]:
        """What is left of it, if anything, without the widths of these targets."""
        left = tuple(width for width in self.widths if self.overload.target(width) not in targets)
        return [replace(self, widths=left)] if left else []

    def rule(self, device: Device) -> Rule:
        return rule_for(self.overload, device.capabilities, self.options)

    def form(self) -> str:
        """What sets it apart from the plain form."""
        parts = [
            self.literals and ("literal operands" if self.is_all_literal else "a literal operand"),
            set(self.scalars) - set(self.overload.always_scalar) and "a scalar operand",
            self.space and f"a {self.space} pointer",
            self.options,
            self.route and f"the route {self.route}",
        ]
        return ", ".join(part for part in parts if isinstance(part, str) and part)

    def conform(self, operands: Sequence[Lanes]) -> list[Lanes]:
        """The operands as the kernel will see them."""
        shaped = [
            np.repeat(lanes[::RUN], RUN) if index in self.scalars else lanes for index, lanes in enumerate(operands)
        ]
        for index, bits in self.literals:
            shaped[index] = np.tile(np.array(bits, operands[index].dtype), len(operands[index]) // len(bits))
        return shaped


class FailingCall(Record, frozen=True):
    probe: Probe  # of a single width
    call: Vectors
    lane: int = 0
    result: int = 0
    fault: str = ""  # for a wrong result: a `Fault`'s name in lower case, or OVERRUN
    failure: Failure | None = None  # otherwise
    least_error: float = 0.0  # in ULP: a simpler call that is only just over the bound would convince nobody

    @property
    def width(self) -> int:
        return self.probe.widths[0]

    @property
    def operands(self) -> list[int]:
        return [lanes[self.lane] for lanes in self.call]

    @property
    def target(self) -> str:
        return self.probe.overload.target(self.width)

    @property
    def as_failure(self) -> Failure:
        """A wrong result has its class as the cause, so that only a call that is wrong in that way fails the same."""
        return self.failure or Failure("wrong-result", "", self.fault)

    def with_call(self, call: Vectors) -> FailingCall:
        literals = tuple((index, call[index]) for index, _ in self.probe.literals)
        return replace(self, call=call, probe=replace(self.probe, literals=literals))


class FusedCall(Record, frozen=True):
    """A call that fails in a kernel that it shares with others."""

    failing: FailingCall = field(name="sighting")
    members: tuple[Probe, ...]  # of the kernel, each at one width, with the failing one among them
    group: Vectors  # the operands of the failing work-group
    item: int


CALL, FUSED_CALL = RecipeFormat(FailingCall), RecipeFormat(FusedCall, b"company")
