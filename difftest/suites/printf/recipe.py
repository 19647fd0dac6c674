"""Calls of `printf`, and launches in which many work-items call it."""

from msgspec.structs import replace

from difftest.engine.recipes import RecipeFormat
from difftest.model.data import Record
from difftest.model.types import SCALARS, Scalar, ScalarName, Vector

INTEGER, FLOATING = frozenset("diuoxX"), frozenset("fFeEgGaA")
BARE_PERIOD = -1  # as a precision, which then counts as 0


class Directive(Record, frozen=True):
    """A conversion with its argument, or with no `conversion`, ordinary text."""

    conversion: str = ""
    type: ScalarName = "int"
    values: tuple[int, ...] = ()  # the bits of each lane
    flags: str = ""
    width: int = 0
    precision: int | None = None
    text: bytes = b""  # the ordinary text, or the argument of %s
    literal: bool = False  # the values are in the source, and not in a buffer

    @property
    def scalar(self) -> Scalar:
        return SCALARS[self.type]

    @property
    def vector(self) -> Vector:
        return Vector(self.scalar, len(self.values))

    @property
    def is_loaded(self) -> bool:
        return bool(self.values) and not self.literal

    @property
    def modifiers(self) -> str:
        """The flags, width and precision, which are written as in C."""
        precision = "" if self.precision is None else "." if self.precision == BARE_PERIOD else f".{self.precision}"
        return f"{self.flags}{self.width or ''}{precision}"

    def integer(self, bits: int) -> int:
        """The conversion, and not the argument's type, says whether the bits have a sign."""
        return int((self.scalar.signed if self.conversion in "di" else self.scalar.unsigned).value(bits))


class Calls(Record, frozen=True):
    """One work-item makes these calls in turn. The last ends the line."""

    target: str
    calls: tuple[tuple[Directive, ...], ...]
    checks_result: bool = False
    excess_argument: bool = False
    # The other members of its kernel, if that is fused.
    before: tuple[Calls, ...] = ()
    after: tuple[Calls, ...] = ()

    @property
    def directives(self) -> list[Directive]:
        return [directive for call in self.calls for directive in call]

    @property
    def form(self) -> str:
        return "vector" if any(len(one.values) > 1 for one in self.directives) else ""

    @property
    def shape(self) -> Calls:
        """What its source depends on."""
        return self.with_directives(
            [replace(one, values=(0,) * len(one.values)) if one.is_loaded else one for one in self.directives]
        )

    def with_directives(self, directives: list[Directive]) -> Calls:
        rest = iter(directives)
        return replace(self, calls=tuple(tuple(next(rest) for _ in call) for call in self.calls))


class Concurrent(Record, frozen=True):
    """Work-item `id` prints `1 + id % lines` lines, and with `barrier` one more after a barrier."""

    groups: int
    group_size: int
    lines: int = 1
    barrier: bool = False


class Overflow(Record, frozen=True):
    """Each work-item of one group prints this many long lines, more than the buffer holds. Then one prints a word."""

    group_size: int
    lines: int


Recipe = Calls | Concurrent | Overflow
CALLS, CONCURRENT, OVERFLOW = RecipeFormat(Calls), RecipeFormat(Concurrent, b"C"), RecipeFormat(Overflow, b"O")
