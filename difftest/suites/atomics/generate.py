"""Draws the forms of a call, and operands for them."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from msgspec.structs import replace

from difftest.inputs.edges import Lanes, core_edges
from difftest.inputs.regions import random_bits
from difftest.inputs.values import Values
from difftest.model.case import Memory
from difftest.model.device import Device
from difftest.model.types import SCALARS
from difftest.spec.atomics import FAILURE_ORDERS, ORDERS, SCOPES
from difftest.suites.atomics.recipe import MEMORIES, SUMS, AtomicTest, Call

DRAWN_LANES = 2048  # beside the pairs of edge values
LOOPING_WORK_ITEMS = 1 << 14
PERIOD = 1021  # of contended operands. It is prime, so that a cell meets them all whatever the number of cells
_MONOTONE = ("and", "or", "min", "max")
_SCOPES = [scope for scope in SCOPES if scope != "work_item"]
# `Call.requires` does not look at the failure order, and acquire needs other capabilities than seq_cst.
_FAILURE_ORDERS = FAILURE_ORDERS | {"seq_cst": ("seq_cst", "relaxed")}


class Generator:
    def __init__(self, device: Device, seed: int) -> None:
        self.device, self.values = device, Values(seed)
        self.rng = self.values.rng
        self.memories = [cast(Memory, name) for name, needs in MEMORIES.items() if not device.lacks(needs)]

    def pick[T](self, options: Sequence[T]) -> T:
        return options[int(self.rng.integers(len(options)))]

    def forms(self, plain: Call, count: int) -> list[Call]:
        """The first has the widest contention that the device promises, and no special form."""
        spellings = [plain]
        if plain.language:
            pairs = [("", ""), *((order, scope) for order in ORDERS for scope in ("", *_SCOPES))]
            spellings = [
                replace(plain, order=order, scope=scope, failure_order=self.pick(_FAILURE_ORDERS.get(order, ("",))))
                for order, scope in pairs
            ]
            spellings = [call for call in spellings if not self.device.lacks(call.requires)]
        widest = [call for call in spellings if call.scope not in ("work_group", "sub_group")] or [plain]
        forms = [self.pick(widest), *(self._special(self.pick(spellings)) for _ in range(count - 1))]
        if plain.operation in SUMS and not forms[0].confined:
            forms.append(replace(forms[0], discard=True, looped=True))
        return list(dict.fromkeys(forms))

    def uncontended(self, call: Call, group_size: int, most: int) -> AtomicTest:
        """Every pair of edge values and some drawn ones, or as many of them as `most` allows."""
        scalar = SCALARS[call.type]
        edges = core_edges(scalar)
        initial = np.append(np.repeat(edges, len(edges)), self.values.mixed(scalar, DRAWN_LANES))
        operands = np.append(np.tile(edges, len(edges)), self.values.mixed(scalar, DRAWN_LANES))
        order = self.rng.permutation(len(initial))[: max(most // call.repeats, 1)]
        initial, operands = initial[order], operands[order]
        # Half compare equal, and the rest miss by a single bit.
        misses = self.rng.integers(0, 2, len(order), initial.dtype) << self._bit_numbers(call, len(order))
        data = (initial.tobytes(), operands.tobytes(), (initial ^ misses).tobytes())
        return AtomicTest(call, -(-len(order) // group_size), group_size, 0, *data, self.pick(self.memories))

    def contended(self, call: Call, group_size: int, most: int) -> AtomicTest:
        """Operands that keep changing the cell, since a lost update shows only if it would have changed something."""
        scalar, operation = SCALARS[call.type], call.operation
        groups = max(2, most // call.repeats // group_size // (8 if call.confined else 1))
        sharing = group_size * (1 if call.confined else groups)
        # These soon reach their limit, so they mostly get many cells with a short history each.
        choices = (1, sharing // 16, sharing // 32, sharing // 128) if operation in _MONOTONE else (1, 1, 2, 3, 16)
        shared_cells = max(1, min(self.pick(choices), sharing // 2))
        test = AtomicTest(call, groups, group_size, shared_cells, b"", b"", b"", self.pick(self.memories))
        # An edge value that counting will pass.
        distance = test.count // test.cell_count // 2 * (1 if operation == "dec" else -1)
        initial = scalar.pack(
            *(scalar.encode(int(self.pick(core_edges(scalar).tolist())) + distance) for _ in range(3))
        )
        operands = compares = random_bits(scalar, PERIOD, self.rng)
        if operation == "cmpxchg":
            states = operands[: self.pick((2, 3, 5))]
            initial, operands, compares = states[:1].tobytes(), *self.rng.choice(states, (2, PERIOD))
        elif operation in _MONOTONE:
            start, ranked = self._ramp(call)
            initial, operands = scalar.pack(start), np.empty_like(operands)
            # A cell's next operation is `cell_count` further on, and gets the next rank.
            operands[np.arange(PERIOD) * (test.cell_count % PERIOD or 1) % PERIOD] = ranked
        compared = compares if operation == "cmpxchg" else compares[:1]
        return replace(test, initial=initial, operands=operands.tobytes(), compares=compared.tobytes())

    def looping(self, call: Call, group_size: int, most: int) -> AtomicTest:
        """Costs the host nothing for each operation, so it can last until threads overlap even on a busy machine."""
        test = self.contended(call, group_size, min(most, LOOPING_WORK_ITEMS))
        return replace(test, laps=most // test.count | 1)

    def _special(self, call: Call) -> Call:
        edges = core_edges(SCALARS[call.type]).tolist()
        constant = self.pick((None, None, 1, self.pick(edges))) if call.has_operands else None
        discard = call.operation not in ("xchg", "cmpxchg") and self.pick((False, True))
        return replace(call, constant=constant, discard=discard, repeats=self.pick((1, 1, 4)))

    def _bit_numbers(self, call: Call, count: int) -> Lanes:
        scalar = SCALARS[call.type]
        return self.rng.integers(0, scalar.bits, count, scalar.unsigned.code)

    def _ramp(self, call: Call) -> tuple[int, Lanes]:
        """A cell's initial value, and operands that each take it one step further from there."""
        scalar = SCALARS[call.type]
        if call.operation in ("and", "or"):
            start = scalar.all_ones if call.operation == "and" else 0
            steps = [start ^ 1 << rank % scalar.bits for rank in range(PERIOD)]
            return start, np.array(steps, scalar.unsigned.code)
        rising = np.sort(random_bits(scalar, PERIOD, self.rng).view(scalar.code)).view(scalar.unsigned.code)
        return (scalar.encode(scalar.low), rising) if call.operation == "max" else (scalar.high, rising[::-1])
