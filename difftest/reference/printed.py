"""Holds what a trial printed against what it may print."""

import itertools
import re
from collections import Counter

from difftest.model.expectations import Printed
from difftest.model.finding import Mismatch

_AROUND = 50  # characters that are shown on each side of the first difference


def compare(index: int, printed: Printed, actual: str) -> tuple[list[Mismatch], int]:
    """The mismatch, if there is one, and the number of lines compared."""
    expected, count = printed.text, len(printed.text.splitlines())
    actual = actual[max(len(actual) - len(expected), 0) :] if printed.compare == "end" else actual
    if actual == expected or (printed.pattern and re.fullmatch(printed.pattern, actual)):
        return [], count
    wanted, got = expected.splitlines(keepends=True), actual.splitlines(keepends=True)
    if printed.compare == "any_order":
        if Counter(actual) == Counter(expected):
            return [], count
        missing, extra = Counter(wanted) - Counter(got), Counter(got) - Counter(wanted)
        return [Mismatch(index, "the output", _lines(wanted, missing), _lines(got, extra))], count
    pairs = enumerate(itertools.zip_longest(wanted, got, fillvalue=""), 1)
    number, lines = next((number, pair) for number, pair in pairs if pair[0] != pair[1])
    at = next(at for at, (one, other) in enumerate(itertools.zip_longest(*lines)) if one != other)
    where = "the end of the output" if printed.compare == "end" else f"printed line {number}"
    return [Mismatch(index, where, _shown(lines[0], at), _shown(lines[1], at))], count


def _lines(lines: list[str], only_here: Counter[str]) -> str:
    return f"{len(lines):,} lines" + (f", with {_shown(next(iter(only_here)), 0)}" if only_here else "")


def _shown(line: str, at: int) -> str:
    """Spaces are dots, since tables and HTML would close up a run of them."""
    start, end = max(at - _AROUND, 0), at + _AROUND
    part = line[start:end].replace(" ", "·").replace("\n", "\\n")
    return f'{"…" * bool(start)}"{part}"{"…" * (end < len(line))}'
