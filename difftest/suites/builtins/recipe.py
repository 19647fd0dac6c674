"""One overload in one form: the unit that is compiled, launched and blamed."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from difftest.inputs.edges import Lanes
from difftest.model.data import Record
from difftest.model.device import Device
from difftest.spec.builtins import catalog
from difftest.spec.builtins.overload import Overload
from difftest.spec.builtins.rules import Rule, rule_for

Space = Literal["", "private", "global", "local"]
Vectors = tuple[tuple[int, ...], ...]  # the operands of one call: for each, the bits of its lanes

# Every width divides this many lanes, so that one array of operands serves them all.
RUN = 48


class Probe(Record, frozen=True):
    key: str
    widths: tuple[int, ...]
    options: str = ""
    scalars: tuple[int, ...] = ()  # operands that are passed as scalars
    literals: tuple[tuple[int, tuple[int, ...]], ...] = ()  # operand and its lanes; only with a single width
    space: Space = ""  # of its pointer argument; by default the one that is simplest to write

    @property
    def overload(self) -> Overload:
        return catalog.overloads()[self.key]

    @property
    def is_all_literal(self) -> bool:
        return len(self.literals) == len(self.overload.operands)

    def rule(self, device: Device) -> Rule:
        return rule_for(self.overload, device.capabilities, self.options)

    def form(self) -> str:
        """What sets it apart from the plain form."""
        parts = [
            self.literals and ("literal operands" if self.is_all_literal else "a literal operand"),
            set(self.scalars) - set(self.overload.always_scalar) and "a scalar operand",
            self.space and f"a {self.space} pointer",
            self.options,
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
