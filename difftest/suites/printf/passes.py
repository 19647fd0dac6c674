"""Smaller tests, in order of payoff. None changes a test's target."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from difftest.engine.reduce import Pass, runs_of
from difftest.engine.values import simpler
from difftest.model.types import WIDTHS
from difftest.suites.printf.recipe import Calls, Concurrent, Directive


def fewer_members(test: Calls) -> Iterator[Calls]:
    for side in ("before", "after"):
        members = getattr(test, side)
        for halvings in range(len(members).bit_length()):
            yield from (replace(test, **{side: rest}) for _, rest in runs_of(members, len(members) >> halvings))


def fewer_directives(test: Calls) -> Iterator[Calls]:
    yield from (replace(test, calls=(call,)) for call in test.calls)
    yield from (replace(test, calls=rest) for _, rest in runs_of(test.calls, 1) if rest)
    for index, call in enumerate(test.calls):
        for length in (4, 2):  # the spaces between arguments go with them
            for shorter in filter(None, (rest for _, rest in runs_of(call, length))):
                yield replace(test, calls=(*test.calls[:index], shorter, *test.calls[index + 1 :]))


def _for_each_directive(smaller: Callable[[Directive], Iterator[Directive]]) -> Pass[Calls]:
    def candidates(test: Calls) -> Iterator[Calls]:
        directives = test.directives
        for at, directive in enumerate(directives):
            yield from (
                test.with_directives([*directives[:at], one, *directives[at + 1 :]]) for one in smaller(directive)
            )

    return candidates


def _plainer(directive: Directive) -> Iterator[Directive]:
    """Each candidate costs a share of a build, so the most changes come first."""
    plain: dict[str, Any] = {"flags": "", "width": 0, "precision": None, "literal": False}
    plain["conversion"] = directive.conversion.lower().replace("i", "d")
    changes = [(name, value) for name, value in plain.items() if getattr(directive, name) != value]
    for count in range(len(changes), 0, -1):
        yield from (replace(directive, **dict(some)) for some in itertools.combinations(changes, count))
    yield from (replace(directive, flags=directive.flags.replace(flag, "")) for flag in directive.flags)


def _fewer_lanes(directive: Directive) -> Iterator[Directive]:
    values = directive.values
    for lanes in (lanes for lanes in WIDTHS if lanes < len(values)):
        yield from (
            replace(directive, values=values[at : at + lanes]) for at in range(0, len(values) - lanes + 1, lanes)
        )


def _smaller_numbers(directive: Directive) -> Iterator[Directive]:
    yield from (replace(directive, width=width) for width in (2, 4, 8, 16) if width < directive.width)
    yield from (replace(directive, precision=one) for one in (1, 2, 4, 8, 16) if one < (directive.precision or 0))


def _shorter_text(directive: Directive) -> Iterator[Directive]:
    text = directive.text
    for halvings in range(1, min(len(text).bit_length(), 4)):
        yield from (replace(directive, text=bytes(rest)) for _, rest in runs_of(text, len(text) >> halvings))


def _simpler_values(directive: Directive) -> Iterator[Directive]:
    values = directive.values
    for at, bits in enumerate(values):
        for other in simpler(directive.scalar, bits)[: None if directive.is_loaded else 8]:
            yield replace(directive, values=(*values[:at], other, *values[at + 1 :]))


def fewer_work_items(test: Concurrent) -> Iterator[Concurrent]:
    yield from (replace(test, barrier=False), replace(test, lines=1))
    yield from (replace(test, groups=groups) for groups in (1, 2, test.groups // 2) if 0 < groups < test.groups)
    yield from (replace(test, group_size=size) for size in (1, 2, test.group_size // 2) if 0 < size < test.group_size)


CALLS: tuple[Pass[Calls], ...] = (
    fewer_members,
    fewer_directives,
    *map(_for_each_directive, (_fewer_lanes, _plainer, _shorter_text, _simpler_values, _smaller_numbers)),
)
