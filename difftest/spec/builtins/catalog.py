"""Every overload, in groups that are small enough to compile as one program in a second or two."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from difftest.model.types import HALF, Scalar
from difftest.spec.builtins import common, conversions, geometric, integer, math, operators
from difftest.spec.builtins.overload import Overload


class Section(NamedTuple):
    name: str
    rows: Callable[[], Iterator[Overload]]
    group_size: int  # in overloads; smaller where each one expands to more code
    heading: str  # in the specification of OpenCL C
    surveyed: int = 0  # groups that share a survey, or 0 if its bugs are too rare to be worth one
    survey_widths: tuple[int, ...] = (1, 2)  # they show most bugs, and compile in a third of the time of all six


# Sections are first visited in this order, which starts with those that find the most bugs in a second.
SECTIONS = (
    Section("exact-math", math.exact, 18, "Math Functions", 3, (1, 2, 8)),
    Section("math", math.approximate, 9, "Math Functions", 4),
    Section("common", common.common, 27, "Common Functions", 1),
    Section("integer", integer.integer, 40, "Integer Functions", 5),
    Section("geometric", geometric.geometric, 33, "Geometric Functions", 2),
    Section("half-memory", conversions.half_memory, 11, "Vector Data Load and Store Functions"),
    Section("fast-math", math.fast, 14, "Math Functions"),
    Section("relational", common.relational, 70, "Relational Functions"),
    Section("arithmetic", operators.arithmetic, 70, "Operators"),
    Section("conversions", conversions.conversions, 53, "Explicit Conversions"),
    Section("logical", operators.logical, 110, "Operators"),
)


class Group(NamedTuple):
    rank: int  # of its section
    overloads: tuple[Overload, ...]
    survey: str


@functools.cache
def groups() -> dict[str, Group]:
    found: dict[str, Group] = {}
    for rank, section in enumerate(SECTIONS):
        # Overloads that share a target stay together.
        alike: dict[tuple[str, str], list[Overload]] = {}
        for overload in section.rows():
            alike.setdefault((overload.name, overload.subject.name), []).append(overload)
        chunks: list[list[Overload]] = [[]]
        for overloads in alike.values():
            if len(chunks[-1]) >= section.group_size:
                chunks.append([])
            chunks[-1] += overloads
        for index, chunk in enumerate(chunks):
            # Named so that each section's first survey sorts before any second one.
            survey = f"{index // section.surveyed}.{rank}-{section.name}" if section.surveyed else ""
            found[f"{section.name}-{index}"] = Group(rank, tuple(chunk), survey)
    return found


@functools.cache
def overloads() -> dict[str, Overload]:
    return {overload.key: overload for group in groups().values() for overload in group.overloads}


@functools.cache
def by_target() -> dict[str, list[Overload]]:
    found: dict[str, list[Overload]] = {}
    for overload in overloads().values():
        for width in overload.widths:
            found.setdefault(overload.target(width), []).append(overload)
    return found


@functools.cache
def group_of(overload: Overload) -> str:
    return next(name for name, group in groups().items() if overload in group.overloads)


def section_of(overload: Overload) -> Section:
    return SECTIONS[groups()[group_of(overload)].rank]


def is_extended(overload: Overload) -> bool:
    """Whether its references need long double: to hold a 64-bit integer, or to be more exact than a double."""
    result = overload.results[0].scalar
    converts_long = overload.family and result.is_float and overload.subject.size == 8 and not overload.subject.is_float
    return bool(converts_long) or (result.size == 8 and overload.ulps > 0)


def c_value(kind: Scalar, operand: str) -> str:
    """The C expression for an operand's value. C holds a half as its bits."""
    return f"half_value({operand})" if kind == HALF else operand


def reference_call(overload: Overload, result: int, choice: int, operands: list[str]) -> str:
    """The C expression for a result, given one for each operand (a half as its bits). Needs `ref_c/builtins/*.h`.

    An integer result still has to be narrowed to its type, and a floating one rounded to it.
    """
    reference = overload.results[result].references[choice]
    values = list(map(c_value, overload.operands, operands, strict=True))
    arguments = ["0" if index is None else values[index] for index in overload.arguments(reference)]
    floating = any(scalar.is_float for scalar in (*overload.operands, overload.results[result].scalar))
    function = f"real_{reference.function}{'l' * is_extended(overload)}" if floating else f"ref_{reference.function}"
    described = f"REF_{(overload.computes_in or overload.subject).name.upper()}"
    return f"{'-' * overload.results[result].negated}{function}({', '.join([described, *arguments])})"
