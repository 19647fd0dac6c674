"""Makes a failing example smaller: fewer lanes and work-items, shorter buffers, and the simplest values."""

import math
import time
from collections.abc import Iterator, Sequence

import numpy as np

from difftest.inputs.edges import to_bits
from difftest.model.types import Scalar
from difftest.suites.kernels.example import Arrays, Example
from difftest.suites.kernels.generate.inputs import reshaped
from difftest.suites.kernels.generate.space import LANES, Space
from difftest.suites.kernels.layout import Field
from difftest.suites.kernels.oracle.checker import Checker
from difftest.suites.kernels.oracle.diagnosis import Diagnosis

WINDOWS = (1, 2, 4, 8, 16, 64, 1024, 16384)
MAX_SIMPLIFIED = 64  # values of a field, beyond which they are only zeroed


class Shrinker:
    """Every example that it tries lies within the space, and passes the same checks as one that was drawn."""

    def __init__(self, space: Space, checker: Checker, diagnosis: Diagnosis, deadline: float) -> None:
        self.space, self.checker, self.best, self.deadline = space, checker, diagnosis, deadline

    @property
    def example(self) -> Example:
        return self.best.example

    def run(self) -> bool:
        """Whether it finished in time."""
        try:
            self.isolate()
            passes = (self._halve_lanes, self._lower_sizes, self._zero_values, self._simplify_values)
            before = None
            while before is not self.best:
                before = self.best
                for step in passes[: 2 if self.best.kind in ("hang", "build-error") else None]:
                    step()
        except TimeoutError:
            return False
        return True

    def isolate(self) -> None:
        """Keeps the narrowest window around the failing lane. Some failures need neighbours, or a large index."""
        lane, lanes = self.best.lane, self.example.lanes
        if lane is not None and lanes > 1:
            windows = [(lane - lane % width, width) for width in WINDOWS if width < lanes]
            any(self._try_lanes(start, min(count, lanes - start)) for start, count in (*windows, (0, lane + 1)))

    def _try(self, arrays: Arrays, sizes: dict[str, int] | None = None) -> bool:
        if time.monotonic() > self.deadline:
            raise TimeoutError
        example, shape = reshaped(self.space, arrays, sizes or self.example.sizes)
        unchanged = (
            all(map(np.array_equal, example.arrays, self.example.arrays)) and example.sizes == self.example.sizes
        )
        if unchanged or shape.misfit(example.parameters, self.checker.worker.device):
            return False
        found = self._same_failure(example)
        if found and not (found.failure or example.independent):
            scrub(self.space, self.checker, example)
            found = self._same_failure(example)
        self.best = found or self.best
        return bool(found)

    def _same_failure(self, example: Example) -> Diagnosis | None:
        subject = self.checker.subject
        for found in self.checker.examine(example).diagnoses:
            # With simple values there are fewer roundings, and an undecided difference may become a proven fault.
            decided = self.best.cause == "rounding" and found.cause == "device"
            if decided or found.signature(subject) == self.best.signature(subject):
                return found
        return None

    def _try_lanes(self, start: int, count: int) -> bool:
        arrays = self.example.rows(self.example.arrays, np.arange(start, start + count))
        return self._try(arrays, self.example.sizes | {LANES: count})

    def _halve_lanes(self) -> None:
        if self.example.independent:
            self._try_lanes(0, 1)
        while self.example.independent and (half := self.example.lanes // 2):
            if not (self._try_lanes(0, half) or self._try_lanes(half, self.example.lanes - half)):
                return

    def _lower_sizes(self) -> None:
        for name in list(self.example.sizes):
            options = reshaped(self.space, self.example.arrays, self.example.sizes)[1].options[name]
            low, high, attempt = 0, options.index(self.example.sizes[name]), 0
            while low < high:
                if self._try(self.example.arrays, self.example.sizes | {name: options[attempt]}):
                    high = attempt
                else:
                    low = attempt + 1
                # Failures seldom depend on a size monotonically, so the smallest ones are each tried.
                attempt = low if low < 8 else (low + high) // 2

    def _fields(self) -> Iterator[tuple[int, Field]]:
        for index, parameter in enumerate(self.example.parameters):
            if parameter.is_input and parameter.name not in self.example.sizes:
                yield from ((index, field) for field in parameter.layout.fields)

    def _values(self, index: int, field: Field) -> Sequence[int]:
        return self.example.parameters[index].layout.view(field, self.example.arrays[index]).ravel()  # type: ignore[return-value]

    def _try_values(self, index: int, field: Field, places: Sequence[int], bits: int) -> bool:
        arrays = list(self.example.arrays)
        arrays[index] = arrays[index].copy()
        self.example.parameters[index].layout.view(field, arrays[index]).flat[places] = bits
        return self._try(arrays)

    def _zero_values(self) -> None:
        for index, field in self._fields():
            chunks = [np.flatnonzero(self._values(index, field)).tolist()]
            while chunks:
                chunk = chunks.pop(0)
                if chunk and not self._try_values(index, field, chunk, 0) and len(chunk) > 1:
                    chunks += [chunk[: len(chunk) // 2], chunk[len(chunk) // 2 :]]

    def _simplify_values(self) -> None:
        for index, field in self._fields():
            for place in np.flatnonzero(self._values(index, field))[:MAX_SIMPLIFIED].tolist():
                seen = set()
                while (bits := int(self._values(index, field)[place])) not in seen:
                    seen.add(bits)
                    any(self._try_values(index, field, [place], simpler) for simpler in _simpler(field.scalar, bits))


def scrub(space: Space, checker: Checker, example: Example) -> None:
    """Launches on zeros. What an earlier launch left in local memory can hide a failure, or be all that causes it."""
    checker.examine(reshaped(space, [np.zeros_like(array) for array in example.arrays], example.sizes)[0])


def _simpler(scalar: Scalar, bits: int) -> list[int]:
    value = scalar.value(bits)
    if not scalar.is_float:
        size, sign = abs(int(value)), -1 if value < 0 else 1
        nearer = (sign * (size - (size >> shift)) for shift in range(1, size.bit_length()))
        candidates = [scalar.encode(one) for one in (1, size, sign * (1 << size.bit_length() >> 1), *nearer)]
    else:
        numbers = [1.0, 2.0, abs(value)] + ([round(value), value / 2, value * 2] if math.isfinite(value) else [])
        fraction, exponent = math.frexp(value)
        numbers[3:3] = [math.ldexp(fraction, exponent - (exponent >> shift)) for shift in range(4)]
        candidates = to_bits(scalar, np.array(numbers, float)).tolist()
        candidates += [bits >> cut << cut for cut in range(scalar.precision - 1, 0, -1)]
    return [one for one in dict.fromkeys(candidates) if _weight(scalar, one) < _weight(scalar, bits)]


def _weight(scalar: Scalar, bits: int) -> tuple[int, ...]:
    if not scalar.is_float:
        return abs(int(scalar.value(bits))), scalar.value(bits) < 0
    magnitude, one = bits & ~scalar.sign_bit, 1 << (scalar.precision - 1)
    digits = scalar.precision - ((magnitude | one) & -(magnitude | one)).bit_length()
    return bool(magnitude), digits, abs(magnitude // one - scalar.max_exponent), bits >= scalar.sign_bit
