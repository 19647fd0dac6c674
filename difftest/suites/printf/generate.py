"""Draws calls whose behaviour is defined. It runs in a worker, since Hypothesis is slow to import."""

import functools
import math
import random
from collections.abc import Iterator

from hypothesis import strategies as st
from msgspec.structs import replace

from difftest.inputs.draw import examples
from difftest.inputs.edges import all_edges, core_edges, to_bits
from difftest.model import capabilities
from difftest.model.device import Device
from difftest.model.types import INT, WIDTHS, Scalar
from difftest.suites.printf import targets
from difftest.suites.printf.recipe import BARE_PERIOD, FLOATING, Calls, Concurrent, Directive

MOST_LINES = 4096  # of a concurrent launch, which is far below the 1 MB that the full profile's buffer holds
# Where the digits carry or tie, and where %g changes its style.
_DECIMALS = (
    0.1,
    0.15,
    0.05,
    0.045,
    0.125,
    0.375,
    0.95,
    0.9999996,
    9.5,
    9.995,
    99.5,
    99.99,
    999999.5,
    123456.789,
    1 / 3,
)
# Drivers parse a format, and some pass it on within a text of their own.
_WORDS = (
    *(b"", b"a", b"word", b" ", b"%", b"%d", b"%%", b"v4", b"hl", b"0", b",", b":", b";", b"|", b"\\", b"\\n"),
    *(b'"', b"'", b"??/", b"\n", b"\t", b"\r", b"\a\b\f\v", b"\x01", b"\x7f", "é".encode(), b"long " * 60),
)
_TEXTS = st.lists(st.sampled_from(_WORDS), max_size=3).map(b"".join)
_FIELD_WIDTHS = st.just(0) | st.integers(1, 12) | st.sampled_from((20, 33, 70))


def draw_calls(device: Device, target: str, seed: int, count: int, *, plain: bool) -> list[Calls]:
    """With `plain`, it starts with each conversion at each vector size, with no flag, width or precision."""
    if target in targets.NUMBERS:
        conversions, scalar = targets.NUMBERS[target]
        forms = ((conversions[index % len(conversions)], lanes) for index, lanes in enumerate(WIDTHS if plain else ()))
        directives = [Directive(one, scalar.name, (scalar.encode(1),) * lanes) for one, lanes in forms]
        directives += examples(_numbers(device, conversions, scalar), seed, count)
        return [Calls(target, ((directive,),)) for directive in directives]
    if target == targets.MIXED:
        calls = st.lists(st.lists(_arguments(device), min_size=1, max_size=6).map(_spaced), min_size=1, max_size=3)
        return [Calls(target, tuple(one)) for one in examples(calls, seed, count)]
    if target == targets.RESULT:
        calls = st.lists(st.tuples(_arguments(device) | _text()), min_size=1, max_size=2)
        return [Calls(target, tuple(one), checks_result=True) for one in examples(calls, seed, count // 2)]
    strategy = {targets.CHARACTER: _character(), targets.STRING: _string(), targets.TEXT: _text()}[target]
    tests = [Calls(target, ((one,),)) for one in examples(strategy, seed, count)]
    plainest = (Directive(text=b"a"), Directive("d", values=(1,), literal=True)) if target == targets.TEXT else ()
    return tests + [Calls(target, ((one,),), excess_argument=True) for one in plainest]


def with_other_values(test: Calls, device: Device, seed: int) -> Iterator[Calls]:
    """The test, and if it has one loaded argument, the same with ever more values."""
    yield test
    (directive, *others), rng = test.directives, random.Random(seed)
    while directive.is_loaded and not others and test.target not in (targets.MIXED, targets.RESULT):
        pool = rng.choice(_pools(device, directive.scalar))
        yield test.with_directives([replace(directive, values=tuple(rng.choices(pool, k=len(directive.values))))])


def draw_concurrent(device: Device, seed: int) -> Concurrent:
    rng = random.Random(seed)
    lines, most = rng.choice((1, 3)), MOST_LINES if "full-profile" in device.capabilities else 8
    sizes = (1, 2, 7, 32, 64, 96, 256)
    largest = min(device.max_work_group_size, device.max_work_item_sizes[0], most // (lines + 1))
    size = rng.choice([size for size in sizes if size <= largest])
    return Concurrent(rng.randint(1, most // (lines + 1) // size), size, lines, rng.random() < 0.5)


@functools.cache
def _pools(device: Device, scalar: Scalar) -> list[list[int]]:
    """The core edges, all edges, values near powers of ten, everyday values, and random bits."""
    rng = random.Random(0)
    if scalar.is_float:
        tens = to_bits(scalar, [*_DECIMALS, *(10.0**power for power in range(-6, 23)), 1e-100, 1e100]).tolist()
        everyday = [round(rng.uniform(0, 10 ** rng.randint(-2, 4)), rng.randint(1, 6)) for _ in range(2000)]
        decimal = [bits + step for bits in tens for step in (-1, 0, 0, 1) if bits], to_bits(scalar, everyday).tolist()
        signed = [[sign | bits for bits in pool for sign in (0, scalar.sign_bit)] for pool in decimal]
    else:
        signed = [
            [scalar.encode(sign * 10**power - step) for power in range(20) for step in (0, 1) for sign in (1, -1)]
        ]
    pools = [core_edges(scalar).tolist(), all_edges(scalar).tolist(), *signed]
    pools.append([rng.getrandbits(scalar.bits) for _ in range(4000)])
    if scalar.name in ("half", "float") and f"{scalar.name}-inf-nan" not in device.capabilities:
        return [[bits for bits in pool if math.isfinite(scalar.value(bits))] for pool in pools]
    return pools


def _lanes(device: Device, scalar: Scalar, sizes: tuple[int, ...]) -> st.SearchStrategy[tuple[int, ...]]:
    value = st.one_of([st.sampled_from(pool) for pool in _pools(device, scalar)])
    # A few values, repeated, since Hypothesis takes a millisecond for each dozen.
    return st.builds(lambda few, lanes: (few * lanes)[:lanes], st.tuples(value, value, value), st.sampled_from(sizes))


def _numbers(device: Device, conversions: str, scalar: Scalar) -> st.SearchStrategy[Directive]:
    flags = "-+ 0" + "#" * (conversions[0] not in "du")
    precisions = (
        st.none() | st.integers(BARE_PERIOD, 17) | st.sampled_from((0, 1, 2) if "g" in conversions else (0, 1, 40))
    )
    drawn = st.builds(
        Directive,
        st.sampled_from(conversions),
        st.just(scalar.name),
        _lanes(device, scalar, (1, 1, 1, 1, *WIDTHS)),
        st.lists(st.sampled_from(flags), max_size=3, unique=True).map("".join),
        _FIELD_WIDTHS,
        precisions,
        literal=_rarely(),
    )
    return st.builds(_of_either_sign, drawn, _rarely())


def _of_either_sign(directive: Directive, other: bool) -> Directive:
    """With hh and h, a scalar is converted to the conversion's type, so it may have either."""
    scalar = directive.scalar
    if not other or directive.conversion in FLOATING or scalar.size > 2 or directive.values[1:]:
        return directive
    return replace(directive, type=(scalar.unsigned if scalar.is_signed else scalar.signed).name)


def _arguments(device: Device) -> st.SearchStrategy[Directive]:
    """Plain conversions of small, distinct values: these tests are about where each argument lies."""

    def number(target: str, lanes: int, first: int, literal: bool) -> Directive:
        conversions, scalar = targets.NUMBERS[target]
        values = tuple(scalar.encode((first + lane) * (-1) ** (lane * scalar.is_signed)) for lane in range(lanes))
        return Directive(conversions[0], scalar.name, values, literal=literal)

    usable = [
        target
        for target, (conversions, scalar) in targets.NUMBERS.items()
        if conversions[0] in "duf" and not device.lacks(capabilities.for_types([scalar]))
    ]
    numbers = st.builds(
        number, st.sampled_from(usable), st.sampled_from((1, *WIDTHS)), st.integers(1, 99), st.booleans()
    )
    others = (Directive("s", text=b"odd"), Directive("s"), Directive("c", values=(ord("c"),)), Directive("p"))
    return st.builds(lambda one, other, rare: other if rare else one, numbers, st.sampled_from(others), _rarely())


def _spaced(directives: list[Directive]) -> tuple[Directive, ...]:
    return tuple(part for one in directives for part in (one, Directive(text=b" ")))


def _character() -> st.SearchStrategy[Directive]:
    values = st.integers(32, 126) | st.integers(0, INT.all_ones)
    flags = st.sampled_from(("", "-"))
    return st.builds(
        Directive, st.just("c"), values=st.tuples(values), flags=flags, width=_FIELD_WIDTHS, literal=_rarely()
    )


def _string() -> st.SearchStrategy[Directive]:
    flags, precisions = st.sampled_from(("", "-")), st.none() | st.integers(BARE_PERIOD, 9)
    return st.builds(Directive, st.just("s"), flags=flags, width=_FIELD_WIDTHS, precision=precisions, text=_TEXTS)


def _text() -> st.SearchStrategy[Directive]:
    return st.builds(Directive, text=_TEXTS)


def _rarely() -> st.SearchStrategy[bool]:
    return st.sampled_from((False, False, False, True))
