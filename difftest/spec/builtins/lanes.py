"""Domains and tolerances are functions that take a NumPy array for each operand, and give one value for each lane.

The host emulator prints the same functions as C. So they may use only operators, the ufuncs that it knows, `astype`
and `view`. Convert a half to float before computing with it, as C does.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from difftest.model.types import Scalar

type LaneFunction = Callable[..., Any]


def every(masks: Iterable[Any]) -> Any:
    return reduce(np.bitwise_and, masks)


def some(masks: Iterable[Any]) -> Any:
    return reduce(np.bitwise_or, masks)


def largest(operands: Iterable[Any]) -> Any:
    """The greatest magnitude as a double, or NaN if an operand is NaN."""
    return reduce(np.maximum, map(abs, operands)).astype(float)


def highest(scalar: Scalar) -> float:
    """The greatest finite value of a floating type."""
    return scalar.value(scalar.infinity - 1)


def clear_of_underflow(scalar: Scalar, *operands: Any) -> Any:
    """No difference between two such operands is a denormal."""
    least = 2.0 ** (scalar.min_exponent + scalar.precision)
    return every((x == 0) | ~(abs(x) < least) for x in operands)
