"""Makes a failing example smaller: fewer lanes and work-items, shorter buffers, and the simplest values."""

import functools
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest.engine.reduce import Oracle, Pass, Reducer, Sweep, in_shorter_runs
from difftest.engine.values import simpler
from difftest.model.finding import Failure
from difftest.suites.kernels.example import Example
from difftest.suites.kernels.generate.inputs import reshaped
from difftest.suites.kernels.generate.shape import LANES
from difftest.suites.kernels.generate.space import Space
from difftest.suites.kernels.layout import Field
from difftest.suites.kernels.oracle.checker import Checker
from difftest.suites.kernels.oracle.diagnosis import Diagnosis

WINDOWS = (1, 2, 4, 8, 16, 64, 1024, 16384)
MAX_SIMPLIFIED = 64  # values of a field, beyond which they are only zeroed


def reducer_for(space: Space, checker: Checker, start: Diagnosis, deadline: float) -> Reducer[Diagnosis]:
    """A candidate is the best diagnosis with another example. It passes the same checks as one that was drawn."""

    def admit(candidate: Diagnosis, _: Diagnosis) -> Diagnosis | None:
        example, shape = reshaped(space, candidate.example.arrays, candidate.example.sizes)
        return None if shape.misfit(example.parameters, checker.worker.device) else candidate._replace(example=example)

    def run(batch: Sequence[Diagnosis]) -> Iterator[tuple[Diagnosis, Failure | None]]:
        found = _again(checker, batch[0])
        if found and not (found.failure or found.example.independent):
            clear_local_memory(space, checker, found.example)
            found = _again(checker, batch[0])
        yield (found, start.as_failure) if found else (batch[0], None)

    return Reducer(start, start.as_failure, Oracle(run), deadline, _key, admit, keeps_history=False)


def clear_local_memory(space: Space, checker: Checker, example: Example) -> None:
    """Launches on zeros. What an earlier launch left in local memory can hide a failure, or be all that causes it."""
    checker.check(reshaped(space, [np.zeros_like(array) for array in example.arrays], example.sizes)[0])


def sizes(space: Space) -> list[Pass[Diagnosis]]:
    return [around_the_lane, _fewer_lanes, functools.partial(_lower_sizes, space)]


def values(start: Diagnosis) -> list[Pass[Diagnosis]]:
    longest = max((len(places) for _, _, places in _nonzero(start.example)), default=0)
    return [*in_shorter_runs(longest, _zeroed), Sweep(_simpler_values)]


def around_the_lane(best: Diagnosis) -> Iterator[Diagnosis]:
    """The narrowest window first. Some failures need neighbours, or a large index."""
    lane, lanes = best.lane, best.example.lanes
    if lane is not None and lanes > 1:
        for start, count in (*((lane - lane % width, width) for width in WINDOWS if width < lanes), (0, lane + 1)):
            yield _lanes(best, start, min(count, lanes - start))


def _fewer_lanes(best: Diagnosis) -> Iterator[Diagnosis]:
    if best.example.independent and (half := best.example.lanes // 2):
        yield from (_lanes(best, 0, 1), _lanes(best, 0, half), _lanes(best, half, best.example.lanes - half))


def _lower_sizes(space: Space, best: Diagnosis) -> Iterator[Diagnosis]:
    """Failures seldom depend on a size monotonically, so the smallest are each tried, and then ever nearer ones."""
    example = best.example
    options = reshaped(space, example.arrays, example.sizes)[1].options
    for name, size in example.sizes.items():
        at = options[name].index(size)
        for lower in (*range(min(at, 8)), *(at - (at >> shift) for shift in range(1, at.bit_length()))):
            yield best._replace(example=replace(example, sizes=example.sizes | {name: options[name][lower]}))


def _zeroed(best: Diagnosis, length: int) -> Iterator[Diagnosis]:
    for index, field, places in _nonzero(best.example):
        for start in range(0, len(places), length):
            yield _with_value(best, index, field, places[start : start + length], 0)


def _simpler_values(best: Diagnosis) -> Iterator[Diagnosis]:
    for index, field, places in _nonzero(best.example):
        old = best.example.parameters[index].layout.view(field, best.example.arrays[index]).ravel()
        for place in places[:MAX_SIMPLIFIED]:
            yield from (
                _with_value(best, index, field, [place], bits) for bits in simpler(field.scalar, int(old[place]))
            )


def _nonzero(example: Example) -> Iterator[tuple[int, Field, NDArray[Any]]]:
    """Each field of each input, by its parameter's index, with the places at which it is not zero."""
    for index, parameter in enumerate(example.parameters):
        for field in parameter.layout.fields if parameter.is_input else ():
            if parameter.name + field.name not in example.sizes:
                yield index, field, np.flatnonzero(parameter.layout.view(field, example.arrays[index]))


def _lanes(best: Diagnosis, start: int, count: int) -> Diagnosis:
    example = best.example
    arrays = example.rows(example.arrays, np.arange(start, start + count))
    return best._replace(example=replace(example, arrays=arrays, sizes=example.sizes | {LANES: count}))


def _with_value(best: Diagnosis, index: int, field: Field, places: NDArray[Any] | list[int], bits: int) -> Diagnosis:
    arrays = list(best.example.arrays)
    arrays[index] = arrays[index].copy()
    best.example.parameters[index].layout.view(field, arrays[index]).flat[places] = bits
    return best._replace(example=replace(best.example, arrays=arrays))


def _again(checker: Checker, candidate: Diagnosis) -> Diagnosis | None:
    for found in checker.check(candidate.example).diagnoses:
        # With simple values there are fewer roundings, and an undecided difference may become a proven fault.
        if candidate.as_failure.same_way(found.as_failure) or (candidate.cause, found.cause) == ("rounding", "device"):
            return found
    return None


def _key(diagnosis: Diagnosis) -> tuple[object, ...]:
    example = diagnosis.example
    return *example.sizes.values(), hashlib.sha256(b"".join(array.tobytes() for array in example.arrays)).digest()
