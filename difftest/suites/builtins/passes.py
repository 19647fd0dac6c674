"""Simplifies a failing call. All the candidates of a step run at once, and the simplest that fails is taken."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from difftest.engine import values
from difftest.engine.reduce import Oracle, Reducer, runs_of
from difftest.model.finding import Failure
from difftest.model.types import Scalar
from difftest.spec.builtins.rules import Rule
from difftest.suites.builtins.recipe import FailingCall, FusedCall, Vectors

# Says how each call fails in the lane at issue. It may stop after a failure.
type Tester = Callable[[Sequence[Vectors]], Iterable[Failure | None]]

_GENERAL = ("wrong", "inaccurate")
_ORDINARY = (0.71875, 1.375, 2.625)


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
        faults = [failure.cause if failure else "" for failure in tester(calls)] if len(calls) > 1 else []
        if faults and all(fault in _GENERAL for fault in faults):
            return replace(failing.with_call(calls[0]), fault=faults[0])
    return failing


def simplest_call(
    failing: FailingCall, rule: Rule, tester: Tester, *, steps: int = 60, most: int = 1000, deadline: float = math.inf
) -> FailingCall:
    """Tries at most `most` candidates in each step."""
    kinds = rule.overload.operands
    cost = functools.partial(_cost, kinds)

    def simpler(best: Vectors) -> list[Vectors]:
        limit = cost(best)
        calls = [call for call in set(_candidates(kinds, failing.with_call(best))) if cost(call) < limit]
        calls = _defined(rule, sorted(calls, key=cost))
        return calls[:: -(-len(calls) // most) or 1]

    oracle = Oracle[Vectors](lambda calls: zip(calls, tester(calls), strict=False), most)
    reducer = Reducer(failing.call, failing.as_failure, oracle, deadline)
    reducer.apply(simpler, steps)
    return failing.with_call(reducer.best)


def fewer_groups(fused: FusedCall) -> Iterator[FusedCall]:
    """The failing work-item in the first work-group, and then in ever later ones."""
    size = len(fused.group[0]) // fused.failing.width
    before = fused.item // size
    return (replace(fused, item=fused.item - (before >> halvings) * size) for halvings in range(before.bit_length()))


def fewer_members(fused: FusedCall, length: int) -> Iterator[FusedCall]:
    for dropped, _ in runs_of([probe for probe in fused.members if probe != fused.failing.probe], length):
        yield replace(fused, members=tuple(probe for probe in fused.members if probe not in dropped))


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
            for new in values.simpler(kind, old) if thorough else (lanes[failing.lane], kind.encode(1)):
                yield _replacing(call, old, new, [at])
                yield _replacing(call, old, new, alike)


def _cost(kinds: tuple[Scalar, ...], call: Vectors) -> float:
    return sum(1 + values.cost(kind, bits) for kind, lanes in zip(kinds, call, strict=True) for bits in set(lanes))
