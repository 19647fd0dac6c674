"""The catalog's domains and allowances, in C. They may leave more open than the catalog, and never less.

A test holds them against the catalog's, which are NumPy. `values` are C expressions, one for each operand.
"""

import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

from difftest.model.types import HALF
from difftest.spec.builtins.overload import Overload

Row = TypeVar("Row")

# Each key is a pattern of names. {0} is the first operand, and {all} is every one.
_UNDEFINED = {
    "clamp": ("{1} > {2}", "with a lower limit above the upper"),
    "mul24|mad24": ("!FITS_24_BITS({0}) || !FITS_24_BITS({1})", "with a factor of more than 24 bits"),
    "mix": ("!({2} >= 0 && {2} <= 1)", "with a weight outside 0 to 1"),
    "smoothstep": ("!({0} < {1})", "with edges that are out of order"),
    "bitfield_.*": ("(cl_ulong){before_last} + {last} > 8 * {size}", "with a field that does not fit"),
    "convert_.*": ("!({0} >= {low}.0L && {0} <= {high}.0L)", "on a value that overflows the type"),
}
_OPEN = {
    "max|min|length|distance": "LARGEST({all}) == INFINITY",
    "mix|smoothstep": "LARGEST({all}) >= FLT_MAX / 2",
    "dot|cross|fast_.*": "LARGEST({all}) >= ldexp(1, {max_exponent} / 2 - 2)",
    "fast_distance": "{any_tiny_difference}",
    "half_(sin|cos|tan)": "!(fabs({0}) <= 0x1p16)",
    "remquo": "!(fabs({0} / {1}) < 127)",
}
_ALLOWANCES = {
    "mix": "fmax(1e-3, 2 * FLT_EPSILON * (fabs({0}) + fabs({1})))",
    "smoothstep": "1e-5",
    "dot|cross": "({roundings} * (LARGEST({all}) * LARGEST({all}) * {epsilon} + 0x1p{min_exponent}))",
}


def checks(overload: Overload, values: list[str]) -> Iterator[str]:
    """Statements that end the launch if the operands are outside the domain."""
    name, subject = overload.name, overload.subject
    if overload.domain or overload.composite:
        for condition, what in _rows(_UNDEFINED, name):
            yield f'UNDEFINED_IF({_filled(condition, overload, values)}, "calls {name} {what}");'
    if any(scalar.is_float for scalar in overload.operands):
        yield from (f"OPEN_IF({_filled(condition, overload, values)});" for condition in _rows(_OPEN, name))
    if overload.may_flush or overload.composite:
        flushes = "1" if overload.may_flush or "fast" in name else f"dt_launch.flushed_sizes & {subject.size}"
        # No half is tiny, but below this the difference between two may be a denormal.
        least = f"0x1p{HALF.min_exponent + HALF.precision}"
        small = (f"({x} != 0 && fabs({x}) < {least})" if subject == HALF else f"IS_TINY({x})" for x in values)
        yield f"OPEN_IF(({flushes}) && ({' || '.join(small)}));"


def allowance(overload: Overload, values: list[str]) -> str:
    """The absolute tolerance, or "" if there is none."""
    return next((_filled(row, overload, values) for row in _rows(_ALLOWANCES, overload.name)), "")


def _rows(table: Mapping[str, Row], name: str) -> Iterator[Row]:
    return (row for pattern, row in table.items() if re.fullmatch(pattern, name))


def _filled(template: str, overload: Overload, values: list[str]) -> str:
    subject, gives = overload.subject, overload.results[0].scalar
    pairs = zip(values, values[overload.components :], strict=False)
    return template.format(
        *values,
        all=", ".join(values),
        last=values[-1],
        before_last=values[-2:][0],
        any_tiny_difference=" || ".join(f"IS_TINY((double){a} - {b})" for a, b in pairs),
        size=subject.size,
        low=gives.low,
        high=gives.high,
        min_exponent=subject.min_exponent if subject.is_float else 0,
        max_exponent=subject.max_exponent if subject.is_float else 0,
        epsilon="0x1p-10" if subject == HALF else "0x1p-23",
        roundings=3 if overload.name == "cross" else 2 * overload.components - 1,
    )
