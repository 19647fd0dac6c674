"""Operands whose results are hard to get right. Each generator fills one segment of a batch."""

import functools
from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np

from difftest.inputs.edges import Lanes, to_bits
from difftest.inputs.regions import Region, binades, jitter
from difftest.inputs.values import Values
from difftest.model.types import Scalar
from difftest.spec.builtins.overload import Overload
from difftest.suites.builtins.reference import screen

type Generator = Callable[[Overload, Values, int], list[Lanes]]
CROSSINGS = 512


def independent(overload: Overload, values: Values, count: int) -> list[Lanes]:
    return [values.segment(kind, count) for kind in overload.operands]


def generators_for(overload: Overload) -> list[Generator]:
    kinds = overload.operands
    generators: list[Generator] = [_thresholds]
    if len(kinds) > 1 and kinds[0] == kinds[1]:
        generators += [_related_floats if kinds[0].is_float else _related_integers] * 2
    if overload.components:
        generators.append(_zero_components)
    if overload.name in ("fma", "mad", "multiply_add"):
        generators += [_cancelling_addend, _product_near_a_tie] * 2
    if overload.name.removeprefix("half_") in ("sin", "cos", "tan", "sincos"):
        generators.append(_quarter_turns)
    return generators


def around(parents: list[Lanes], overload: Overload, values: Values, count: int) -> list[Lanes]:
    """Neighbours of these lanes, at a distance from one step to a whole binade."""
    chosen, moved = values.rng.integers(len(parents[0]), size=count), []
    for kind, lanes in zip(overload.operands, parents, strict=True):
        reach = 1 << int(values.rng.integers(kind.precision or 3)) >> 1
        moved.append(jitter(lanes[chosen], reach, values.rng))
    return moved


def _thresholds(overload: Overload, values: Values, count: int) -> list[Lanes]:
    parents = _crossings(overload, values.seed, int(values.rng.integers(2)))
    return around(parents, overload, values, count) if len(parents[0]) else independent(overload, values, count)


@functools.lru_cache(16)
def _crossings(overload: Overload, seed: int, turn: int) -> list[Lanes]:
    """Bisects the reference for operands where the result overflows, saturates, turns denormal or changes sign."""
    values, scalar = Values(seed, turn), overload.results[0].scalar
    if scalar.is_float:
        sizes = np.array([scalar.value(bits) for bits in (0, 1, 1 << scalar.precision - 1, scalar.infinity - 1)])
        levels = values.rng.choice([*sizes, *-sizes, 1, -1, 2, 0.5], CROSSINGS)
    else:
        levels = values.rng.choice(np.array([scalar.low + 1, 0, 1, scalar.high], scalar.code), CROSSINGS)
    operands = [values.mixed(kind, CROSSINGS) for kind in overload.operands]
    moving = (seed + turn) % len(operands)
    kind = overload.operands[moving]

    def from_rank(ranks: Lanes) -> Lanes:
        flipped = ranks ^ (kind.sign_bit if kind.is_signed else 0)
        return np.where(ranks < kind.sign_bit, ~ranks, flipped) if kind.is_float else flipped

    def reaches(ranks: Lanes) -> Any:
        operands[moving] = from_rank(ranks)
        with np.errstate(invalid="ignore"):
            return screen.reference_values(overload, operands) >= levels

    low, high = np.sort([values.mixed(kind.unsigned, CROSSINGS) ^ kind.sign_bit, values.mixed(kind, CROSSINGS)], axis=0)
    at_low = reaches(low)
    crosses = at_low != reaches(high)
    for _ in range(kind.bits):
        middle = low + (high - low) // 2
        same = reaches(middle) == at_low
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return [lanes[crosses] for lanes in operands]


def _related_floats(overload: Overload, values: Values, count: int) -> list[Lanes]:
    operands, kind, rng = independent(overload, values, count), overload.operands[0], values.rng
    source, target = rng.permutation(len(operands) if overload.components else 2)[:2]
    x = operands[source].view(kind.code)
    with np.errstate(all="ignore"):
        related = (
            lambda: x,
            lambda: -x,
            lambda: x * (rng.integers(-300, 300, count) / 2),  # ties and exact multiples for a remainder
            lambda: np.spacing(x) * (rng.integers(-5, 6, count) / 2),  # ties for a sum
            lambda: 1 / x,
        )[rng.integers(5)]()
    operands[target] = jitter(to_bits(kind, related), int(rng.integers(3)), rng)
    return operands


def _related_integers(overload: Overload, values: Values, count: int) -> list[Lanes]:
    operands, kind, rng = independent(overload, values, count), overload.operands[0], values.rng
    x = operands[0].view(kind.code)
    limit = np.array((kind.low, kind.high, 0)[rng.integers(3)], kind.code)
    with np.errstate(all="ignore"):
        related = (x, limit - x, x - limit, limit // (x | 1), x * rng.integers(9, size=count, dtype=kind.code))
    operands[1] = jitter(to_bits(kind, related[rng.integers(len(related))]), 1, rng)
    if overload.operands[2:] == (kind,) and rng.integers(2):
        operands[2] = jitter(to_bits(kind, limit) - operands[0] * operands[1], 1, rng)
    return operands


def _zero_components(overload: Overload, values: Values, count: int) -> list[Lanes]:
    """Vectors in which each component is as likely as not a zero, of either sign."""
    sign, operands = overload.subject.sign_bit, independent(overload, values, count)
    return [np.where(values.rng.integers(2, size=count), lanes, lanes & sign) for lanes in operands]


def _cancelling_addend(overload: Overload, values: Values, count: int) -> list[Lanes]:
    kind = overload.subject
    x, y = (Region(*binades(kind, -7, 7)).fill(kind, count, values.rng), values.segment(kind, count))
    with np.errstate(all="ignore"):
        return [x, y, jitter(to_bits(kind, -x.view(kind.code) * y.view(kind.code)), 2, values.rng)]


def _product_near_a_tie(overload: Overload, values: Values, count: int) -> list[Lanes]:
    """The exact sum is very close to a tie, so that rounding twice gives the wrong result."""
    kind, rng = overload.subject, values.rng
    with np.errstate(all="ignore"):
        if rng.integers(2):
            addend = values.segment(kind, count)
            hair = np.ldexp(1.0, -rng.integers(kind.precision // 2, kind.precision, count))
            half_step = np.spacing(addend.view(kind.code)).astype(float) * rng.choice((-0.5, 0.5), count)
            return [to_bits(kind, 1 + hair), to_bits(kind, (1 - hair) * half_step), addend]
        # Two odd numbers whose product has one bit too many, plus almost nothing.
        bits = rng.integers(2, kind.precision, count)
        x, y = (rng.integers(1 << size - 1, 1 << size) | 1 for size in (bits, kind.precision + 1 - bits))
        tiny = Region(*binades(kind, kind.min_exponent - 1, -kind.precision // 2)).fill(kind, count, rng)
        return [to_bits(kind, x / 16), to_bits(kind, y), tiny]


def _quarter_turns(overload: Overload, values: Values, count: int) -> list[Lanes]:
    kind, rng = overload.subject, values.rng
    if rng.integers(2):
        return [rng.choice(_closest_to_quarter_turns(kind), count) | rng.choice(to_bits(kind, [0.0, -0.0]), count)]
    turns = np.rint(np.ldexp(rng.uniform(-1, 1, count), rng.integers(1, kind.precision, count)))
    return [jitter(to_bits(kind, turns * (np.pi / 2)), 2, rng)]


@functools.cache
def _closest_to_quarter_turns(kind: Scalar) -> Lanes:
    """In each binade, the values that cancel worst in range reduction: convergents of 2^exponent / (pi/2)."""
    found, scale = [], kind.max_exponent + 4 * kind.precision
    with gmpy2.context(precision=2 * scale):
        two_over_pi = int(gmpy2.exp2(scale + 1) / gmpy2.const_pi())
    for exponent in range(1 - kind.precision, kind.max_exponent + 2 - kind.precision):
        denominator = 1 << 3 * kind.precision
        rest = (two_over_pi >> scale - 3 * kind.precision - exponent) % denominator
        before, best = 0, 1
        while rest and (better := denominator // rest * best + before) < 1 << kind.precision:
            before, best, denominator, rest = best, better, rest, denominator % rest
        found += [np.ldexp(float(multiple), exponent) for multiple in (before, best)]
    return to_bits(kind, found)
