"""Simplifies a failing call. Each round tries all its candidates at once, and takes the simplest that fails alike."""

import functools
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator

import msgspec
import numpy as np

from difftest.model.types import Scalar
from difftest.spec.builtins.rules import Rule
from difftest.suites.builtins.emit.cases import FailingCall
from difftest.suites.builtins.recipe import Vectors

# Says of each call how it fails in the failing's lane, or "" if it passes. It may stop after a failure.
Tester = Callable[[list[Vectors]], Iterable[str]]

_GENERAL = ("wrong", "inaccurate")
_ORDINARY = (0.71875, 1.375, 2.625)
_SIMPLE = (0, 1, -1, 2, 3, -2, 0.5, -0.5, 1.5, 10, 100)


def generalise(failing: FailingCall, rule: Rule, tester: Tester) -> FailingCall:
    """If normal values fail in place of the special ones, the bug is not about those, and takes the other class."""
    if failing.fault in _GENERAL:
        return failing
    kinds, operands = rule.overload.operands, failing.operands
    sizes = {at: abs(kind.value(operands[at])) for at, kind in enumerate(kinds) if kind.is_float}
    special = [at for at, size in sizes.items() if not 2.0 ** kinds[at].min_exponent <= size < math.inf]

    def ordinary(at: int, value: float) -> int:
        return kinds[at].encode(value + at)

    def next_door(at: int, value: float) -> int:
        kind = kinds[at]
        scale = kind.min_exponent + kind.precision if sizes[at] < 1 else kind.max_exponent - 2
        return kind.encode(math.ldexp(value, scale)) | operands[at] & kind.sign_bit

    for stand_in in (ordinary, next_door) if special else (ordinary,):
        calls = [failing.call] * len(_ORDINARY)
        for at in special or sizes:
            calls = [
                _replacing(call, operands[at], stand_in(at, x), [at]) for call, x in zip(calls, _ORDINARY, strict=True)
            ]
        calls = _defined(rule, calls)
        faults = list(tester(calls)) if len(calls) > 1 else []
        if faults and all(fault in _GENERAL for fault in faults):
            return msgspec.structs.replace(failing.with_call(calls[0]), fault=faults[0])
    return failing


def shrink(
    failing: FailingCall, rule: Rule, tester: Tester, *, rounds: int = 60, most: int = 1000, deadline: float = math.inf
) -> FailingCall:
    """Tries at most `most` candidates a round. Every step lowers the cost, so it ends."""
    kinds, wanted = rule.overload.operands, failing.fault or "broken"
    for _ in range(rounds):
        cost = functools.partial(_cost, kinds)
        limit = cost(failing.call)
        calls = _defined(
            rule, sorted((call for call in set(_candidates(kinds, failing)) if cost(call) < limit), key=cost)
        )
        calls = calls[:: -(-len(calls) // most) or 1]
        if not calls or time.monotonic() > deadline:
            break
        simpler = next((call for call, fault in zip(calls, tester(calls), strict=False) if fault == wanted), None)
        if simpler is None:
            break
        failing = failing.with_call(simpler)
    return failing


def without_undefined_lanes(failing: FailingCall, rule: Rule) -> FailingCall:
    """A reproducer must not depend on undefined behaviour in its other lanes, so those repeat the failing one."""
    defined = rule.defined(_columns(rule, [failing.call]))
    if defined is None or not defined[failing.lane]:
        return failing
    call = (
        tuple(bits if good else lanes[failing.lane] for bits, good in zip(lanes, defined, strict=True))
        for lanes in failing.call
    )
    return failing.with_call(tuple(call))


def _columns(rule: Rule, calls: list[Vectors]) -> list[np.ndarray]:
    return [
        np.array([call[at] for call in calls], kind.unsigned.code).ravel()
        for at, kind in enumerate(rule.overload.operands)
    ]


def _defined(rule: Rule, calls: list[Vectors]) -> list[Vectors]:
    defined = rule.defined(_columns(rule, calls)) if calls else None
    return calls if defined is None else list(itertools.compress(calls, defined.reshape(len(calls), -1).all(axis=1)))


def _replacing(call: Vectors, old: int, new: int, operands: list[int]) -> Vectors:
    return tuple(
        tuple(new if bits == old else bits for bits in lanes) if at in operands else lanes
        for at, lanes in enumerate(call)
    )


def _candidates(kinds: tuple[Scalar, ...], failing: FailingCall) -> Iterator[Vectors]:
    call, width = failing.call, failing.width

    for lane in range(width) if failing.failure else [failing.lane]:
        yield tuple((lanes[lane],) * width for lanes in call)
    for at, (kind, lanes) in enumerate(zip(kinds, call, strict=True)):
        alike = [index for index, other in enumerate(kinds) if other == kind]
        distinct = set(lanes)
        for old in distinct:
            thorough = old == lanes[failing.lane] or len(distinct) <= 2
            for new in _simpler(kind, old) if thorough else (lanes[failing.lane], kind.encode(1)):
                yield _replacing(call, old, new, [at])
                yield _replacing(call, old, new, alike)


@functools.lru_cache(4096)
def _simpler(kind: Scalar, bits: int) -> set[int]:
    found = {kind.encode(value) for value in _SIMPLE}
    if not kind.is_float:
        value = int(kind.value(bits))
        size, sign = abs(value), -1 if value < 0 else 1
        for shift in range(size.bit_length()):
            found |= {
                kind.encode(sign * part) for part in (size >> shift, size >> shift << shift, size & ~(1 << shift))
            }
        return found | {kind.encode(size), kind.encode(value - sign)}
    fraction = kind.precision - 1
    found |= {kind.sign_bit, kind.quiet_nan, kind.infinity, kind.sign_bit | kind.infinity, bits & ~kind.sign_bit}
    found |= {(bits >> cut) + up << cut & kind.all_ones for cut in range(1, fraction + 1) for up in (0, 1)}
    exponent = ((bits & kind.infinity) >> fraction) - kind.max_exponent
    steps = {exponent >> shift for shift in range(12)} | {exponent - (1 if exponent > 0 else -1)}
    return found | {
        bits - (step << fraction)
        for step in {exponent, *steps, *(exponent - step for step in steps)}
        if abs(step) <= abs(exponent)
    }


def _cost(kinds: tuple[Scalar, ...], call: Vectors) -> float:
    return sum(1 + _value_cost(kind, bits) for kind, lanes in zip(kinds, call, strict=True) for bits in set(lanes))


@functools.lru_cache(1 << 14)
def _value_cost(kind: Scalar, bits: int) -> float:
    """Roughly the digits that it takes to write the value."""
    value, negative = kind.value(bits), 0.5 * (kind.is_signed and bits >= kind.sign_bit)
    if isinstance(value, int):
        return value.bit_length() + value.bit_count() / 100 + negative
    if value == 0 or not math.isfinite(value):
        return negative + (0 if value == 0 else 5 if math.isinf(value) else 6 if bits == kind.quiet_nan else 60)
    fraction, exponent = math.frexp(value)
    return negative + fraction.as_integer_ratio()[0].bit_length() + math.log2(1 + abs(exponent - 1))
