"""Reductions, scans and votes over any groups of work-items, with operands that are exact in every order."""

from typing import Any

import numpy as np

from difftest.inputs.edges import Lanes, is_nan, to_bits
from difftest.model.types import INT, Scalar, Vector
from difftest.suites.movement.emit.probe import Operand, Probe
from difftest.suites.movement.table import LOGICAL

_OPERATORS: dict[str, tuple[Any, str]] = {
    "add": (np.add, "sum"),
    "mul": (np.multiply, "product"),
    "min": (np.minimum, "least"),
    "max": (np.maximum, "greatest"),
    **{name: (getattr(np, f"bitwise_{name}"), f"bitwise {name}") for name in ("and", "or", "xor")},
    **{f"logical_{name}": (getattr(np, f"bitwise_{name}"), f"logical {name}") for name in ("and", "or", "xor")},
}
_SCOPES = {
    "reduce": "every operand",
    "scan_inclusive": "the operands up to and including the work-item's own",
    "scan_exclusive": "the operands before the work-item's own",
}
_FACTORS = 4  # of 2 or 3 in a product, which then fits a char


def fold(probe: Probe, groups: list[Lanes], within: str, extra: str = "") -> tuple[str, Lanes, str]:
    """The call, its results and its rule. Each group lists its rows in the order of a scan."""
    name, scalar = probe.recipe.operation, probe.type.scalar
    kind, operator = probe.operation.fold, probe.operation.variant
    function, noun = _OPERATORS[operator]
    logical = operator in LOGICAL
    a = predicate(probe) if logical else _operand(probe, operator)
    numbers = a.bits.view(scalar.code)[:, 0]
    numbers = (numbers != 0).astype(scalar.code) if logical else numbers
    results = np.zeros_like(numbers)
    for group in groups:
        scan = function.accumulate(numbers[group], dtype=numbers.dtype)
        if kind == "scan_exclusive":
            scan = np.concatenate([np.array([_identity(operator, scalar)], scan.dtype), scan[:-1]])
        results[group] = scan[-1] if kind == "reduce" else scan
    rule = f"{name} gives the {noun} of {_SCOPES[kind]} in {within}."
    return f"{name}({a.text}{extra}){' != 0' if logical else ''}", to_bits(scalar, results)[:, None], rule


def free_zero_signs(probe: Probe) -> None:
    """Lets a floating sum of zero have either sign, because the identity of a sum may be either zero."""
    scalar = probe.type.scalar
    if scalar.is_float and probe.operation.variant == "add":
        probe.mask[probe.output.bits == 0] &= scalar.sign_bit - 1


def predicate(probe: Probe) -> Operand:
    """Mostly true or mostly false, so that a vote can go either way. True is any value but zero."""
    rarity = probe.pick("rarity", (2, 8, 64, 1 << 20))
    truth = (probe.numbers("exception", rarity, plain=1) == 0) ^ probe.pick("majority", (True, False))
    return probe.operand("a", Vector(INT), np.maximum(probe.values("a", INT, 1), 1) * truth)


def _operand(probe: Probe, operator: str) -> Operand:
    scalar, members = probe.type.scalar, probe.recipe.geometry.group_items
    if operator == "add" and scalar.is_signed:
        # No partial sum overflows or is rounded.
        limit = (1 << scalar.precision if scalar.is_float else scalar.high) // members
        plain = limit + np.minimum(np.arange(1, probe.items + 1), limit)[:, None].astype(np.uint64)
        bits = to_bits(scalar, (probe.numbers("a", 2 * limit + 1, plain=plain) - limit).astype(np.int64))
    elif operator == "mul" and scalar.is_signed:
        sizes = probe.numbers("a", 3, plain=1).astype(int) + 1
        sizes[np.cumsum(sizes > 1) > _FACTORS] = 1
        signs = 1 - 2 * probe.numbers("sign", 2).astype(int)
        return probe.operand("a", probe.type, to_bits(scalar, sizes * signs), loaded=True)
    else:
        bits = probe.values("a", scalar, 1)
        if operator == "mul":
            bits |= 1  # or the product soon wraps to zero
        elif scalar.is_float:
            # The order of the zeros, and the least of a NaN and a number, are left open.
            bits = np.where(is_nan(scalar, bits) | (bits == scalar.sign_bit), 0, bits)
    return probe.operand("a", probe.type, bits)


def _identity(operator: str, scalar: Scalar) -> float:
    low, high = (-np.inf, np.inf) if scalar.is_float else (scalar.low, scalar.high)
    ones = -1 if scalar.is_signed else scalar.high
    return {"mul": 1, "min": high, "max": low, "and": ones, "logical_and": 1}.get(operator, 0)
