"""What a Case's buffers may hold at its end, what it may print, and what its calls may answer.

A Case with no expectation only has to complete. There are few kinds, so that an exporter can print each in C. `rule`
states what the specification demands.
"""

from typing import Literal

from difftest.model.calls import Number, Ref
from difftest.model.data import Count, Identifier, Index, Pattern, Record, Variant
from difftest.model.types import ScalarName


class Bits(Variant, frozen=True):
    """`size` bytes from byte `offset` equal `data` wherever `mask` is set. Both patterns repeat."""

    buffer: Identifier
    data: Pattern
    size: Count
    offset: Index = 0
    mask: Pattern = b"\xff"
    rule: str = ""


class Span(Record, frozen=True):
    """Inclusive bounds for each element. -0 orders below +0, and a NaN in `low` admits every NaN and nothing else."""

    low: Pattern
    high: Pattern


class Intervals(Variant, frozen=True):
    """Each element from index `first` lies within its bounds in at least one of the spans."""

    buffer: Identifier
    spans: tuple[Span, ...]
    first: Index = 0
    exact: tuple[str, ...] = ()  # each element's infinitely precise value in decimal, to state the error in ULP
    rule: str = ""
    bound_ulp: float | None = None  # that the spans come from


class Column(Record, frozen=True):
    """Row i is element `first + i * stride` of the buffer."""

    name: str
    buffer: Identifier
    first: Index = 0
    stride: Count = 1


class Tuples(Variant, frozen=True):
    """Each row across the integer columns is one of the allowed tuples."""

    columns: tuple[Column, ...]
    rows: Count
    allowed: tuple[tuple[int, ...], ...]
    rule: str = ""


AtomicOperation = Literal["add", "sub", "and", "or", "xor", "xchg", "inc", "dec", "min", "max", "cmpxchg"]


class SerialOrder(Variant, frozen=True):
    """Some serial order of the operations on each cell gives their old values and the cell's final value.

    Operation i works on cell `i % cell_count` with `operands[i]` (and `compares[i]`) and records `olds[i]`. A cell
    starts as its buffer does. Where `succeeded[i]` is 0, a weak compare-exchange changed nothing.
    """

    operation: AtomicOperation
    type: ScalarName
    count: Count
    cells: Identifier
    cell_count: Count
    olds: Identifier
    operands: Identifier
    compares: Identifier | None = None
    succeeded: Identifier | None = None
    rule: str = ""


class Printed(Variant, frozen=True):
    """The trial writes `text` to standard output, or else text that the POSIX extended expression `pattern` matches.

    Both are about the output as `as_printed` gives it. The other ways to `compare` take no pattern: with `any_order`
    the characters may come in any order, and with `end` anything may come before them.
    """

    text: str
    pattern: str = ""
    compare: Literal["all", "any_order", "end"] = "all"
    rule: str = ""


class Returns(Variant, frozen=True):
    """Call number `call` gives one of these statuses, where any other must succeed. Any other status ends the trial.

    If CL_SUCCESS is among them, the call is valid and may fail. The trial then ends there, and passes.
    """

    call: Index
    allowed: tuple[str, ...]
    rule: str = ""


class Element(Variant, frozen=True):
    buffer: Identifier
    index: Index = 0


Term = Number | Element | Ref
Relation = Literal["==", "!=", "<=", ">=", "has"]  # `has` every bit of


class Compare(Variant, frozen=True):
    """Holds from the end of call number `call` on. Terms are compared as signed 64-bit integers."""

    call: Index
    left: Term
    relation: Relation
    right: Term
    rule: str = ""


class Says(Variant, frozen=True):
    """From the end of call number `call` on, the buffer holds a C string that is, starts with or contains the text."""

    call: Index
    buffer: Identifier
    text: str
    how: Literal["is", "starts with", "contains"] = "is"
    rule: str = ""


OfCall = Returns | Compare | Says
Expectation = Bits | Intervals | Tuples | SerialOrder | Printed | OfCall

# These are in a trial's results, beside the names of its buffers.
PRINTED = "(printed)"
STATUSES, NOT_MADE = "(statuses)", 0x7FFF  # an int for each call
ADDRESS = "&{}"  # of each host array, or the handle of each object
PRINTED_LIMIT = 1 << 20  # bytes of output that are judged, from the end
_ESCAPES = {byte: f"\\x{byte:02x}" for byte in range(256) if (byte != 10 and not 32 <= byte < 127) or byte == 92}


def as_printed(output: bytes) -> str:
    r"""Lines of printable ASCII. Any other byte, and a backslash, is written as \xNN."""
    return output.decode("latin-1").translate(_ESCAPES)
