"""Holds a Case's final buffers, and what it printed, against its expectations."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest.model.case import POISON, Buffer, Case
from difftest.model.data import repeated
from difftest.model.expectations import PRINTED, Bits, Intervals, Printed, SerialOrder, Tuples
from difftest.model.finding import Failure, Mismatch
from difftest.model.types import SCALARS, Scalar
from difftest.reference import calls, printed
from difftest.reference.serial import Operations

Results = Mapping[str, NDArray[np.uint8]]
MAX_MISMATCHES = 8
NEVER_WRITTEN = "never written"


def judge(case: Case, results: Results) -> tuple[Failure | None, int]:
    """How the results fail, if they do, and how many were compared."""
    mismatches: list[Mismatch] = []
    compared = 0
    if case.calls:
        outcome = calls.judge(case, results)
        if outcome.failure or not outcome.complete:
            return outcome.failure, outcome.compared
        compared = outcome.compared
    for index, expectation in enumerate(case.expectations):
        match expectation:
            case Bits():
                found, count = _bits(index, expectation, case, results)
            case Intervals():
                found, count = _intervals(index, expectation, case, results)
            case Tuples():
                found, count = _tuples(index, expectation, case, results)
            case SerialOrder():
                found, count = _serial_order(index, expectation, case, results)
            case Printed():
                found, count = printed.compare(index, expectation, results[PRINTED].tobytes().decode())
            case _:
                continue
        mismatches += found
        compared += count
    if not mismatches:
        return None, compared
    first = mismatches[0]
    summary = f"{first.where} is {first.actual}, expected {first.expected}"
    return Failure("wrong-result", summary, mismatches=tuple(mismatches[:MAX_MISMATCHES])), compared


def manner(case: Case, mismatch: Mismatch) -> str:
    """How a value is wrong, to follow the name of a function; "" if there is nothing short to say."""
    expectation, scalar = case.expectations[mismatch.expectation], SCALARS[case.buffer(mismatch.buffer).type]
    if mismatch.actual == NEVER_WRITTEN:
        return "stores nothing"
    if mismatch.bits is None or not isinstance(expectation, Bits | Intervals):
        return ""
    first = expectation.data if isinstance(expectation, Bits) else expectation.spans[0].low
    if len(first) != scalar.size:
        return ""
    wanted, got = scalar.value(scalar.unpack(first)[0]), scalar.value(mismatch.bits)
    ratio = got / wanted if wanted and scalar.is_float else math.nan
    if math.isclose(ratio, -1, rel_tol=0.01):
        return "has the wrong sign"
    if 1.5 < ratio < 1e4 or 1e-4 < ratio < 1 / 1.5:
        return f"is {ratio:.3g}\u00d7 too large" if ratio > 1 else f"is {1 / ratio:.3g}\u00d7 too small"
    if mismatch.error_ulp and 0.99 < ratio < 1.01:
        return f"is {mismatch.error_ulp:,.0f} ulp off"
    return f"gives {got:.6g}, not {wanted:.6g}" if scalar.is_float else f"gives {got}, not {wanted}"


def elements(data: bytes | NDArray[np.uint8], scalar: Scalar) -> NDArray[Any]:
    """The bit pattern of each whole element."""
    return np.frombuffer(data, scalar.unsigned.code, len(data) // scalar.size)


def within(scalar: Scalar, actual: NDArray[Any], low: NDArray[Any], high: NDArray[Any]) -> NDArray[np.bool_]:
    """Which bit patterns lie in a `Span`."""
    inside = (rank(scalar, low) <= rank(scalar, actual)) & (rank(scalar, actual) <= rank(scalar, high))
    if not scalar.is_float:
        return inside
    magnitude = scalar.sign_bit - 1
    return np.where(low & magnitude > scalar.infinity, actual & magnitude > scalar.infinity, inside)


def describe_allowed(scalar: Scalar, bounds: list[tuple[int, int]]) -> str:
    texts = (
        "NaN" if scalar.is_nan(low) else " to ".join(map(scalar.describe, dict.fromkeys((low, high))))
        for low, high in bounds
    )
    return " or ".join(dict.fromkeys(texts))


def error_ulp(scalar: Scalar, actual: int, exact: Fraction) -> float | None:
    """The error by the specification's definition, where a power of two has the smaller spacing below it."""
    value = scalar.value(actual)
    if not math.isfinite(value):
        return None
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length() if exact else scalar.min_exponent
    exponent -= abs(exact) <= Fraction(2) ** exponent
    exponent = min(max(exponent, scalar.min_exponent), scalar.max_exponent)
    error = abs(Fraction(value) - exact) / Fraction(2) ** (exponent - scalar.precision + 1)
    return float(min(error, Fraction(10) ** 300))


def rank(scalar: Scalar, bits: NDArray[Any]) -> NDArray[Any]:
    """Integers that order as the values do, with -0 just below +0."""
    if not scalar.is_float:
        return bits.view(scalar.code)
    signed = bits.view(scalar.signed.code)
    ranks: NDArray[Any] = signed ^ ((signed >> (scalar.bits - 1)) & (scalar.sign_bit - 1))
    return ranks


def _where(buffer: Buffer, scalar: Scalar, index: int) -> str:
    return buffer.name + (buffer.image.place_of(index * scalar.size) if buffer.image else f"[{index}]")


def _described(buffer: Buffer, scalar: Scalar, bits: int, poison: str = NEVER_WRITTEN) -> str:
    """One byte may equal the poison by chance."""
    is_poison = buffer.data == POISON and scalar.size > 1 and scalar.pack(bits) == POISON * scalar.size
    return poison if is_poison else scalar.describe(bits)


def _bits(index: int, bits: Bits, case: Case, results: Results) -> tuple[list[Mismatch], int]:
    scalar = SCALARS[case.buffer(bits.buffer).type]
    if bits.offset % scalar.size or bits.size % scalar.size:
        scalar = SCALARS["uchar"]
    actual = elements(results[bits.buffer][bits.offset :][: bits.size], scalar)
    expected, mask = (elements(repeated(pattern, bits.size), scalar) for pattern in (bits.data, bits.mask))
    return [
        Mismatch(
            index,
            _where(case.buffer(bits.buffer), scalar, bits.offset // scalar.size + int(at)),
            _described(case.buffer(bits.buffer), scalar, int(expected[at]), "no write")
            + (f" under mask {mask[at]:#x}" if mask[at] != scalar.all_ones else ""),
            _described(case.buffer(bits.buffer), scalar, int(actual[at])),
            buffer=bits.buffer,
            element=bits.offset // scalar.size + int(at),
            bits=int(actual[at]),
        )
        for at in np.flatnonzero((actual ^ expected) & mask)[:MAX_MISMATCHES]
    ], int(np.count_nonzero(mask))


def _intervals(index: int, intervals: Intervals, case: Case, results: Results) -> tuple[list[Mismatch], int]:
    scalar = SCALARS[case.buffer(intervals.buffer).type]
    spans = [(elements(span.low, scalar), elements(span.high, scalar)) for span in intervals.spans]
    actual = elements(results[intervals.buffer], scalar)[intervals.first :][: len(spans[0][0])]
    allowed = np.logical_or.reduce([within(scalar, actual, low, high) for low, high in spans])
    mismatches = []
    for at in np.flatnonzero(~allowed)[:MAX_MISMATCHES]:
        exact, got = intervals.exact[at] if intervals.exact else "", int(actual[at])
        mismatches.append(
            Mismatch(
                index,
                _where(case.buffer(intervals.buffer), scalar, intervals.first + int(at)),
                describe_allowed(scalar, [(int(low[at]), int(high[at])) for low, high in spans]),
                _described(case.buffer(intervals.buffer), scalar, got),
                error_ulp(scalar, got, Fraction(exact)) if exact else None,
                intervals.buffer,
                intervals.first + int(at),
                got,
            )
        )
    return mismatches, len(actual)


def _tuples(index: int, tuples: Tuples, case: Case, results: Results) -> tuple[list[Mismatch], int]:
    columns = []
    for column in tuples.columns:
        scalar = SCALARS[case.buffer(column.buffer).type]
        values = elements(results[column.buffer], scalar).view(scalar.code)
        columns.append(values[column.first :: column.stride][: tuples.rows])
    allowed = np.zeros(tuples.rows, bool)
    for row in tuples.allowed:
        allowed |= np.logical_and.reduce([column == value for column, value in zip(columns, row, strict=True)])
    names = ", ".join(column.name for column in tuples.columns)
    expected = "one of " + " ".join(map(str, tuples.allowed))
    return [
        Mismatch(index, f"({names}) of row {at}", expected, str(tuple(int(column[at]) for column in columns)))
        for at in np.flatnonzero(~allowed)[:MAX_MISMATCHES]
    ], tuples.rows


def _serial_order(index: int, order: SerialOrder, case: Case, results: Results) -> tuple[list[Mismatch], int]:
    scalar = SCALARS[order.type]

    def given(name: str, count: int = order.count) -> NDArray[Any]:
        return elements(case.buffer(name).contents(), scalar)[:count]

    succeeded = None
    if order.succeeded:
        succeeded = elements(results[order.succeeded], SCALARS[case.buffer(order.succeeded).type])[: order.count] != 0
    compares = given(order.compares) if order.compares else None
    operations = Operations(order.operation, scalar, order.cell_count, given(order.operands), compares, succeeded)
    olds = elements(results[order.olds], scalar)[: order.count]
    seen = (olds, given(order.cells, order.cell_count), elements(results[order.cells], scalar)[: order.cell_count])
    cell = operations.cell_without_order(*seen)
    if cell is None:
        return [], order.count
    where = f"the history of {order.cells}[{cell}]"
    return [
        Mismatch(index, where, "a serial order", operations.explain(cell, *seen), None, order.cells, cell)
    ], order.count
