"""What a program is run on: a launch geometry, and the bytes of its inputs."""

import math

import msgspec
import numpy as np

from difftest.engine.recipes import RecipeFormat
from difftest.inputs.edges import core_edges
from difftest.inputs.regions import random_bits
from difftest.model.data import Record
from difftest.model.types import Scalar
from difftest.suites.programs import layout
from difftest.suites.programs.tree import FEW, INITIALIZED, Node, Resource, resources

DEBUGGING = "-g"
LARGE_GROUP = 128  # a work-group of more work-items is large


class Geometry(Record, frozen=True):
    local: tuple[int, ...]
    groups: tuple[int, ...]
    offset: int = 0  # in every dimension
    short: int = 0  # work-items that the last group lacks, in a launch of one dimension. Buffers still have theirs.

    @property
    def size(self) -> int:
        return math.prod(self.local)

    @property
    def total(self) -> int:
        return self.size * math.prod(self.groups)

    def bytes_of(self, resource: Resource) -> int:
        count = resource.count or {"global": self.total, "local": self.size, "": 1}[resource.space]
        return count * layout.size_of(resource.type)


class Sample(Record, frozen=True):
    """One launch of a program. Data repeats to fill its buffer, so it fits any geometry."""

    program: Node
    geometry: Geometry
    data: dict[str, bytes] = msgspec.field(default_factory=dict)
    options: str = ""
    route: str = ""  # how it reaches the compiler; empty for plain source


def with_inputs(sample: Sample, rng: np.random.Generator) -> Sample:
    """Initializers that the sample has are part of its source, and stay."""
    data = {
        used.name: sample.data[used.name]
        if used.role in INITIALIZED and used.name in sample.data
        else _data(used, sample.geometry, rng)
        for used in resources(sample.program)
        if used.role not in ("output", "static") and used.space != "local"
    }
    return msgspec.structs.replace(sample, data=data)


def _data(resource: Resource, geometry: Geometry, rng: np.random.Generator) -> bytes:
    promised = {
        "zero": (0, 0),
        "few": (0, FEW),
        "some": (0, geometry.size),
        "many": (geometry.total + 1, geometry.total + 9),
    }
    if resource.role in promised:
        return resource.type.scalar.pack(int(rng.integers(*promised[resource.role], endpoint=True)))
    elements = np.zeros(geometry.bytes_of(resource), np.uint8).reshape(-1, layout.size_of(resource.type))
    for scalar, columns in layout.columns(resource.type).items():
        values = _values(scalar, len(elements) * len(columns) // scalar.size, rng)
        elements[:, columns] = np.frombuffer(values, np.uint8).reshape(len(elements), -1)
    return elements.tobytes()


def _values(scalar: Scalar, count: int, rng: np.random.Generator) -> bytes:
    # Small numbers meet in comparisons, and hostile ones find the edges of arithmetic.
    small = rng.integers(-4 * scalar.is_signed, 12, count).astype(scalar.code).view(scalar.unsigned.code)
    hostile = np.where(rng.random(count) < 0.5, rng.choice(core_edges(scalar), count), random_bits(scalar, count, rng))
    return np.where(rng.random(count) < rng.choice((0.1, 0.5, 1)), hostile, small).astype(small.dtype).tobytes()


class Recipe(msgspec.Struct):
    sample: Sample
    first_lines: int  # of the program as it was drawn
    seconds: float  # spent on reducing it so far
    tried: frozenset[int] = frozenset()  # the keys of candidates that have run


RECIPE = RecipeFormat(Recipe)
