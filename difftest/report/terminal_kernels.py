"""A run's line for each of a user's kernels."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

from difftest.campaign.result import DeviceCoverage
from difftest.report.terminal import counted, one_line, section, table

SHOWN_RANGES = 12
SHOWN_NOTE = 240


def as_json(tested: Sequence[DeviceCoverage]) -> list[dict[str, Any]]:
    return [
        {"device": one.device.label, "checked": one.checked.get(kernel.target, 0)}
        | kernel._asdict()
        | {"never_ran": [{"file": file, "line": line} for file, line in kernel.never_ran]}
        for one in tested
        for kernel in one.kernels
    ]


def sections(tested: DeviceCoverage) -> str:
    tally = ", ".join(f"{count} {name}" for name, count in Counter(one.verdict for one in tested.kernels).items())
    rows = (
        (one.verdict, one.target, counted(tested.checked.get(one.target, 0), "result"), one_line(one.note)[:SHOWN_NOTE])
        for one in tested.kernels
    )
    unrun = ((one.target, _ranges(one.never_ran)) for one in tested.kernels if one.never_ran and one.verdict == "right")
    heading = f"Kernels on {one_line(tested.device.label)}: {tally}"
    return section(heading, table(rows)) + section("Lines that never ran, and so were not tested", table(unrun))


def _ranges(places: Sequence[tuple[str, int]]) -> str:
    """As in "a.cl:3-5, 9, b.h:2"."""
    texts, last_file = [], None
    for (file, _), run in itertools.groupby(enumerate(places), lambda each: (each[1][0], each[1][1] - each[0])):
        first, *rest = (line for _, (_, line) in run)
        texts.append(f"{file}:" * (file != last_file) + str(first) + (f"-{rest[-1]}" if rest else ""))
        last_file = file
    return ", ".join(texts[:SHOWN_RANGES]) + f" and {len(texts) - SHOWN_RANGES} more" * (len(texts) > SHOWN_RANGES)
