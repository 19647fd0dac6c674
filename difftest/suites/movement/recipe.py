"""The small description from which a probe is written, the same each time. Reducing edits it."""

import math
from typing import Literal

from msgspec import field

from difftest.engine.recipes import RecipeFormat
from difftest.model.data import Record
from difftest.suites.movement.table import OPERATIONS

Form = Literal["loaded", "literal", "mixed"]
EVERYTHING = "*"


class Geometry(Record, frozen=True):
    size: tuple[int, ...] = (1,)
    local: tuple[int, ...] | None = (1,)
    offset: tuple[int, ...] | None = None

    @property
    def items(self) -> int:
        return math.prod(self.size)

    @property
    def group_items(self) -> int:
        return math.prod(self.local or ())

    @property
    def is_uniform(self) -> bool:
        return not self.local or all(size % local == 0 for size, local in zip(self.size, self.local, strict=True))

    @property
    def is_far(self) -> bool:
        """Whether a global id needs more than 32 bits."""
        return any(offset + size >= 1 << 32 for offset, size in zip(self.offset or (), self.size, strict=False))


class Recipe(Record, frozen=True):
    operation: str
    type: str
    shape: str = ""
    form: Form = "loaded"
    language: str = ""  # for -cl-std; an operation that needs a later one gets that
    optimize: bool = True
    geometry: Geometry = Geometry()
    seed: int = 0
    first_row: int = 0  # which of the drawn rows of operands the first work-item gets
    plain: frozenset[str] = frozenset()  # the choices that are made in the simplest way, not from the seed
    sub_group_size: int = 1  # as last seen on the device
    unjudged: bool = field(default=False, name="bystander")  # is in the kernel only for its effect on others

    def __post_init__(self) -> None:
        if self.operation not in OPERATIONS:
            raise ValueError(f"there is no operation {self.operation}")

    @property
    def target(self) -> str:
        return f"builtins/{self.operation}/{self.type}"


RECIPE = RecipeFormat(tuple[Recipe, ...], b"movement")  # all that share the failing kernel
