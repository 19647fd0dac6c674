"""The C reference for atomics, and the test of whether contended ones fit a serial order.

Each operation is an edge from the value that it found to the value that it stored. The operations on a cell have a
serial order exactly when their edges form an Euler trail from the cell's initial value to its final one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest.errors import UsageError
from difftest.model.expectations import AtomicOperation
from difftest.model.types import Scalar
from difftest.reference import runtime
from difftest.spec.atomics import OPERATIONS

Values = NDArray[Any]  # contiguous bit patterns, of the scalar's unsigned type


@dataclass(frozen=True)
class Operations:
    """Operation i works on cell `i % cell_count`. Where `succeeded` is false, it stores nothing."""

    operation: AtomicOperation
    scalar: Scalar
    cell_count: int
    operands: Values
    compares: Values | None = None
    succeeded: NDArray[np.bool_] | None = None

    def run_in_order(self, initial: Values) -> tuple[Values, Values]:
        """The final cells and the old values."""
        self._require(initial, self.cell_count)
        cells, olds = initial.copy(), np.empty_like(self.operands)
        self._call("run_in_order", cells, olds)
        return cells, olds

    def cell_without_order(self, olds: Values, initial: Values, final: Values) -> int | None:
        self._require(olds, len(self.operands))
        self._require(initial, self.cell_count)
        self._require(final, self.cell_count)
        ffi, _ = runtime.library("atomics")
        table = np.empty((2 * -(-len(olds) // self.cell_count) + 4) * ffi.sizeof("vertex"), np.uint8)
        cell: int = self._call("cell_without_order", olds, initial, final, table)
        return cell if cell >= 0 else None

    def explain(self, cell: int, olds: Values, initial: Values, final: Values) -> str:
        """Why a cell has no serial order, in terms of one value."""
        stored = np.empty_like(olds)
        self._call("stored_values", olds, stored)
        found = np.append(olds[cell :: self.cell_count], final[cell])
        stored = np.append(stored[cell :: self.cell_count], initial[cell])
        changed = np.append(found[:-1] != stored[:-1], True)
        left, entered = np.sort(found[changed]), np.sort(stored[changed])
        if (left != entered).any():
            at = np.argmax(left != entered)
            value = min(left[at], entered[at])
            is_final, shown = bool(value == final[cell]), self.scalar.describe(int(value))
            taken, given_up = _times((entered == value).sum()), _times((left == value).sum() - is_final)
            ending = " and ends with it" if is_final else ""
            return f"inconsistent: it takes the value {shown} {taken}, but gives it up {given_up}{ending}"
        strays = found[~np.isin(found, entered)]
        if len(strays):
            return f"inconsistent: an operation finds {self.scalar.describe(int(strays[0]))}, which it never holds"
        return "inconsistent: some operations find only values that they store for each other"

    def _require(self, values: NDArray[Any] | None, count: int) -> None:
        if values is None or len(values) != count:
            raise UsageError("the Case's serial order names a buffer that is missing or too small")

    def _call(self, function: str, *arrays: NDArray[Any]) -> Any:
        count = len(self.operands)
        if self.scalar.is_float or self.scalar.size < 4:
            raise UsageError(f"the Case asks for a serial order on {self.scalar.name}, which has no integer atomics")
        if self.operation == "cmpxchg":
            self._require(self.compares, count)
        if self.succeeded is not None:
            self._require(self.succeeded, count)
        ffi, library = runtime.library("atomics")
        inputs = [
            ffi.NULL if array is None else ffi.from_buffer(array)
            for array in (self.operands, self.compares, self.succeeded)
        ]
        kind = (OPERATIONS.index(self.operation), self.scalar.size, self.scalar.is_signed)
        batch = ffi.new("batch *", (*kind, count, self.cell_count, *inputs))
        return getattr(library, function)(batch, *(ffi.cast("void *", array.ctypes.data) for array in arrays))


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
