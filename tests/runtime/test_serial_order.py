import itertools
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from difftest.model.expectations import AtomicOperation
from difftest.model.types import INT, LONG, UINT, ULONG
from difftest.reference.serial import Operations


def stores(operation, scalar, old, operand, compare):
    """A second opinion on the C reference."""
    return (
        scalar.all_ones
        & {
            "add": old + operand,
            "sub": old - operand,
            "and": old & operand,
            "or": old | operand,
            "xor": old ^ operand,
            "xchg": operand,
            "inc": old + 1,
            "dec": old - 1,
            "min": min(old, operand, key=scalar.value),
            "max": max(old, operand, key=scalar.value),
            "cmpxchg": operand if old == compare else old,
        }[operation]
    )


def array(scalar, values):
    return np.array(values, scalar.unsigned.code)


@settings(max_examples=600)
@given(st.sampled_from(get_args(AtomicOperation)), st.sampled_from([INT, UINT, LONG, ULONG]), st.data())
def test_the_judge_agrees_with_trying_every_order(operation, scalar, data):
    value = st.sampled_from([0, 1, scalar.sign_bit, scalar.all_ones])
    rows = data.draw(st.lists(st.tuples(value, value, st.booleans()), min_size=1, max_size=4))
    initial = cell = data.draw(value)
    olds = []
    for operand, compare, succeeded in rows:
        olds.append(cell)
        cell = stores(operation, scalar, cell, operand, compare) if succeeded else cell
    *olds, final = [data.draw(st.just(right) | st.just(right) | value) for right in (*olds, cell)]

    def explains(order):
        cell = initial
        for (operand, compare, succeeded), old in order:
            if old != cell:
                return False
            cell = stores(operation, scalar, cell, operand, compare) if succeeded else cell
        return cell == final

    operands, compares, succeeded = zip(*rows, strict=True)
    operations = Operations(operation, scalar, 1, array(scalar, operands), array(scalar, compares), np.array(succeeded))
    seen = array(scalar, olds), array(scalar, [initial]), array(scalar, [final])
    possible = any(map(explains, itertools.permutations(zip(rows, olds, strict=True))))
    assert (operations.cell_without_order(*seen) is None) == possible
    assert possible or operations.explain(0, *seen).startswith("inconsistent")


def test_balanced_operations_that_only_feed_each_other_have_no_order():
    swaps = Operations("xchg", UINT, 1, array(UINT, [1, 8, 7]))
    seen = array(UINT, [0, 7, 8]), array(UINT, [0]), array(UINT, [1])
    assert swaps.cell_without_order(*seen) == 0
    assert "each other" in swaps.explain(0, *seen)


@pytest.mark.parametrize("operation", ["add", "xor", "xchg"])
def test_one_lost_update_among_many_shuffled_ones_is_found_in_its_cell(operation):
    random = np.random.default_rng(1)
    operands, initial = random.integers(0, 2**64, (40_000, 5), np.uint64), array(ULONG, range(5))
    final, olds = Operations(operation, ULONG, 5, operands.ravel()).run_in_order(initial)
    order = random.permutation(len(operands))
    shuffled, olds = Operations(operation, ULONG, 5, operands[order].ravel()), olds.reshape(-1, 5)[order]
    assert shuffled.cell_without_order(olds.ravel(), initial, final) is None
    olds[123, 3] = olds[456, 3]
    assert shuffled.cell_without_order(olds.ravel(), initial, final) == 3
