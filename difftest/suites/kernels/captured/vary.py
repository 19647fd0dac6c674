"""Other data for a recorded launch. Its sizes and values stay, and the host discards data that breaks an index."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
lazy from hypothesis import strategies as st

from difftest.inputs.edges import to_bits
from difftest.inputs.values import Values
from difftest.model.case import POISON, Case
from difftest.model.types import Scalar
from difftest.reference.emulator.launch import WAS_READ, WAS_WRITTEN
from difftest.suites.kernels.example import Example, blocks
from difftest.suites.kernels.generate.inputs import confine
from difftest.suites.kernels.generate.shape import ValueLimits
lazy from difftest.inputs.draw import examples

Bits = NDArray[Any]


def _within(scalar: Scalar, old: Bits, values: Values) -> Bits:
    """Hostile numbers from the least to the greatest that the application had."""
    numbers = old.view(scalar.code)
    finite = numbers[np.isfinite(numbers)] if scalar.is_float else numbers
    limits = ValueLimits(range=(finite.min().item(), finite.max().item()) if len(finite) else (0, 1))
    return confine(scalar, values.mixed(scalar, len(old)), limits, values.rng)


def _scaled(scalar: Scalar, old: Bits, values: Values) -> Bits:
    with np.errstate(all="ignore"):
        return to_bits(scalar, old.view(scalar.code) * values.rng.normal(0, 4)) if scalar.is_float else old // 2


# Each gives new numbers for a block of one field. The first three keep to the application's own, as indexes need.
_WAYS: dict[str, Callable[[Scalar, Bits, Values], Bits]] = {
    "shuffled": lambda _, old, values: values.rng.permutation(old),
    "reversed": lambda _, old, values: old[::-1],
    "constant": lambda _, old, values: np.full_like(old, values.rng.choice(old)),
    "within": _within,
    "scaled": _scaled,
    "hostile": lambda scalar, old, values: values.mixed(scalar, len(old)),
}


class Change(NamedTuple):
    buffer: str
    way: str
    share: float  # of its numbers
    seed: int


def drawn(uses: dict[str, int], seed: int, count: int) -> list[list[Change]]:
    """Lists of changes to the buffers that the launch reads."""
    if not (inputs := [name for name, use in uses.items() if name and use & WAS_READ]):
        return []
    parts = (st.sampled_from(options) for options in (inputs, list(_WAYS), (1.0, 0.25, 0.01)))
    change = st.builds(Change, *parts, st.integers(0, 1 << 32))
    return examples(st.lists(change, min_size=1, max_size=3, unique_by=lambda one: one.buffer), seed, count)


def changed(case: Case, example: Example, changes: Sequence[Change]) -> Case:
    """`example` is the Case's, and tells the types."""
    new = {}
    for change in changes:
        index = next(at for at, one in enumerate(example.parameters) if one.name == change.buffer)
        layout, array, values = example.parameters[index].layout, example.arrays[index].copy(), Values(change.seed)
        for field in layout.fields if len(array) >= layout.size else ():
            whole = layout.view(field, array)
            for view in (whole[rows] for rows in blocks(whole)):
                numbers = _WAYS[change.way](field.scalar, view.flatten(), values).reshape(view.shape)
                np.copyto(view, numbers, where=values.rng.random((len(view), 1), np.float32) < change.share)
        new[case.buffer(change.buffer).parent or change.buffer] = array.tobytes()
    return with_data(case, new)


def poisoned(case: Case, uses: dict[str, int]) -> Case:
    """An output may hold its right values already, from an earlier launch, and so hide that it is never written."""
    outputs = [name for name, use in uses.items() if use & WAS_WRITTEN and not use & WAS_READ]
    return with_data(case, {case.buffer(name).parent or name: POISON for name in outputs})


def with_data(case: Case, data: dict[str, bytes]) -> Case:
    return replace(case, buffers=tuple(replace(one, data=data.get(one.name, one.data)) for one in case.buffers))
