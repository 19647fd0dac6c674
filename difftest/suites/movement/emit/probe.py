"""A probe is one use of one operation: a few statements, their operands, and what they must leave in `out`.

Values are bit patterns, in arrays with a row for each work-item and a column for each lane.
In the statements, `i` is the work-item's row.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from difftest.inputs.edges import Lanes, core_edges, is_nan, to_bits
from difftest.model import capabilities
from difftest.model.case import POISON
from difftest.model.device import Device
from difftest.model.types import Scalar, Vector
from difftest.spec.versions import selectable
from difftest.suites.movement.recipe import EVERYTHING, Recipe
from difftest.suites.movement.table import OPERATIONS, Operation, requirements, scalar_of

ROWS = 64  # the fewest rows of operands that are drawn, so that a reduced launch still gets the same values


class NotApplicableError(Exception):
    """The recipe describes nothing that is valid on this device."""


class Operand(NamedTuple):
    text: str
    bits: Lanes
    is_literal: bool = False


class Storage(NamedTuple):
    name: str
    type: Vector
    bits: Lanes
    space: Literal["global", "constant"] = "global"


@dataclass
class Probe:
    """A writer, which `Operation.writer` names, takes its operands from this and ends by calling `expect`."""

    recipe: Recipe
    device: Device
    language: str
    requires: set[str]
    choices: list[str] = field(default_factory=list)
    inputs: list[Storage] = field(default_factory=list)
    tile: tuple[Vector, int] | None = None  # the type and length of the local array of that name
    index: str = ""  # the expression for `i`, if that is not the place in the launch
    assumes_sub_group_size: bool = False
    statements: Sequence[str] = field(init=False)
    output: Storage = field(init=False)
    mask: Lanes = field(init=False)
    rule: str = field(init=False)

    @property
    def operation(self) -> Operation:
        return OPERATIONS[self.recipe.operation]

    @property
    def type(self) -> Vector:
        return Vector.parse(self.recipe.type) or Vector(scalar_of(self.recipe.type))

    @property
    def items(self) -> int:
        return self.recipe.geometry.items

    @property
    def options(self) -> str:
        standard = f"-cl-std=CL{self.language}" if self.language else ""
        return f"{standard} {'' if self.recipe.optimize else '-cl-opt-disable'}".strip()

    def need(self, *requires: str, only_if: object = True) -> None:
        """Gives up on the probe unless the device has these capabilities and `only_if` holds."""
        self.requires.update(requires)
        if not only_if or self.device.lacks(requires):
            raise NotApplicableError

    def pick[T](self, name: str, options: Sequence[T]) -> T:
        """One of the options, of which the first is the simplest."""
        return options[0 if self._is_plain(name) else int(self._random(name).integers(len(options)))]

    def numbers(self, name: str, bound: int, lanes: int = 1, plain: ArrayLike = 0) -> Lanes:
        drawn = self._random(name).integers(bound, size=(max(ROWS, self.items), lanes), dtype=np.uint64)
        return self._rows(name, drawn, np.array(plain, np.uint64))

    def values(self, name: str, scalar: Scalar, lanes: int, *, shared: bool = False) -> Lanes:
        """Hostile values among random ones, which tell lanes apart. `shared` gives one row for all work-items."""
        random, shape = self._random(name), (1 if shared else max(ROWS, self.items), lanes)
        drawn = random.integers(scalar.all_ones, size=shape, dtype=scalar.unsigned.code, endpoint=True)
        drawn = np.where(random.random(shape) < 0.3, random.choice(core_edges(scalar), shape), drawn)
        start = 20 * sum(map(ord, name)) - 20 * ord("a")
        plain = to_bits(scalar, (start + np.arange(self.items * lanes).reshape(-1, lanes)) % 100 + 1)
        return self._rows(name, self.supported(scalar, drawn), plain)[: 1 if shared else None]

    def supported(self, scalar: Scalar, bits: Lanes, *, literal: bool = False) -> Lanes:
        """Makes NaNs quiet, and makes normal the floats that the device need not keep or that have no literal."""
        if not scalar.is_float:
            return bits
        bits = np.where(is_nan(scalar, bits), bits | scalar.quiet_nan, bits)
        for capability, unusual in _unusual(scalar, bits).items():
            if literal or self.device.lacks([capability]):
                bits = np.where(unusual, bits ^ scalar.sign_bit >> 1, bits)
        return bits

    def is_literal(self, name: str) -> bool:
        form = self.recipe.form
        return form == "literal" or (form == "mixed" and self.pick(f"form of {name}", (False, True)))

    def operand(self, name: str, vector: Vector, bits: Lanes | None = None, *, loaded: bool = False) -> Operand:
        """A value for each work-item, loaded from a buffer. In a literal form, all get the first one's instead."""
        bits = self.values(name, vector.scalar, vector.width) if bits is None else bits
        bits = bits.astype(vector.scalar.unsigned.code)
        if loaded or not self.is_literal(name):
            self.array(name, vector, bits)
            return Operand(f"{name}[i]", bits)
        row = self.supported(vector.scalar, bits[0], literal=True)
        self.need(*capabilities.for_types([vector.scalar]))
        lanes = ", ".join(literal(vector.scalar, lane) for lane in row.tolist())
        return Operand(lanes if vector.width == 1 else f"({vector.name})({lanes})", np.tile(row, (len(bits), 1)), True)

    def uniform(self, name: str, scalar: Scalar, value: int) -> str:
        """An integer that is the same for every work-item."""
        if self.is_literal(name):
            return scalar.literal(scalar.encode(value))
        self.array(name, Vector(scalar), np.array([scalar.encode(value)], scalar.unsigned.code))
        return f"{name}[0]"

    def array(self, name: str, vector: Vector, bits: Lanes, space: Literal["global", "constant"] = "global") -> None:
        self.inputs.append(self._array(name, vector, bits)._replace(space=space))

    def expect(
        self,
        statements: str | Sequence[str],
        vector: Vector,
        bits: Lanes,
        rule: str,
        pinned: ArrayLike = True,
        *,
        exact: bool = False,
    ) -> None:
        """`out` must hold `bits` where `pinned`. Unless `exact`, one quiet NaN is as good as another."""
        scalar = vector.scalar
        self.statements, self.rule = [statements] if isinstance(statements, str) else statements, rule
        self.output = self._array("out", vector, bits)
        mask = np.where(pinned, np.full(bits.shape, scalar.all_ones, scalar.unsigned.code), 0)
        self.mask = _stored(vector, mask)
        if scalar.is_float and not exact:
            self.mask[is_nan(scalar, self.output.bits)] &= scalar.quiet_nan

    def _array(self, name: str, vector: Vector, bits: Lanes) -> Storage:
        self.need(*capabilities.for_types([vector.scalar]))
        stored = _stored(vector, bits)
        if vector.scalar.is_float:
            unusual = _unusual(vector.scalar, stored)
            self.need(*(capability for capability, found in unusual.items() if found.any()))
        return Storage(name, vector, stored)

    def _is_plain(self, name: str) -> bool:
        self.choices.append(name)
        return EVERYTHING in self.recipe.plain or name in self.recipe.plain

    def _random(self, name: str) -> np.random.Generator:
        """Each choice has its own stream, so that simplifying one leaves the others as they were."""
        return np.random.default_rng(self.recipe.seed << 32 | zlib.crc32(name.encode()))

    def _rows(self, name: str, drawn: Lanes, plain: Lanes) -> Lanes:
        rows = drawn[(self.recipe.first_row + np.arange(self.items)) % len(drawn)]
        whole, lanes = self._is_plain(name), rows.shape[1]
        return np.where([whole or (lanes <= 16 and self._is_plain(f"{name}.{k}")) for k in range(lanes)], plain, rows)


def write(recipe: Recipe, device: Device) -> Probe | None:
    operation, geometry = OPERATIONS[recipe.operation], recipe.geometry
    oldest = max(operation.language, "" if geometry.is_uniform else "2.0")
    later = [version for version in selectable(device.capabilities) if version >= oldest]
    language = recipe.language if recipe.language >= oldest else next(iter(later), oldest)
    probe = Probe(recipe, device, language, set())
    module, writer = operation.writer.split(".")
    try:
        probe.need(*requirements(operation, recipe.type), *([f"opencl-c-{language}"] if language else []))
        if not geometry.is_uniform:
            probe.need("non-uniform-work-groups")
        if geometry.is_far:
            probe.need("64-bit-addresses")
        getattr(import_module(f"{__package__}.{module}"), writer)(probe)
    except NotApplicableError:
        return None
    return probe


def poisoned(scalar: Scalar, *shape: int) -> Lanes:
    """What an output holds where nothing has been written."""
    return np.full(shape, scalar.unpack(POISON * scalar.size)[0], scalar.unsigned.code)


def literal(scalar: Scalar, bits: int) -> str:
    """A literal of the type. A half is a cast, because `as_half` is itself under test."""
    return f"(half){float(scalar.value(bits))!r}f" if scalar.name == "half" else scalar.literal(bits)


def _unusual(scalar: Scalar, bits: Lanes) -> dict[str, Lanes]:
    """Where the bits are floats that need each capability."""
    exponent = bits & scalar.infinity
    special = "cl_khr_fp64" if scalar.name == "double" else f"{scalar.name}-inf-nan"
    denormal = (exponent == 0) & (bits & scalar.sign_bit - 1 != 0)
    return {f"{scalar.name}-denormals": denormal, special: exponent == scalar.infinity}


def _stored(vector: Vector, bits: Lanes) -> Lanes:
    """The elements as they lie in memory, with a zero after each 3-vector."""
    lanes = bits.astype(vector.scalar.unsigned.code).reshape(-1, vector.width)
    return (np.pad(lanes, ((0, 0), (0, 1))) if vector.width == 3 else lanes).ravel()
