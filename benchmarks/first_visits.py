"""Times one visit to each target with the driver's caches empty, beside the Khronos CTS on the same targets.

python benchmarks/first_visits.py --cts BUILD_FOLDER -d DEVICE [ROW...]
"""

import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from versus_cts import CONVERSIONS, has_passed, parse_arguments, timed

from difftest.campaign.result import Observer, Progress
from difftest.campaign.run import run_campaign
from difftest.campaign.settings import Settings
from difftest.model.device import Device
from difftest.model.types import DOUBLE, FLOAT, INTEGERS

INTEGER_OPS = "test_conformance/integer_ops/test_integer_ops"
FUNCTIONS = (
    "abs abs_diff add_sat clamp clz hadd mad24 mad_hi mad_sat max min mul24 mul_hi rhadd rotate sub_sat upsample"
)
SOURCES = ("float", "int")  # the CTS would take half an hour over all


class Row(NamedTuple):
    only: tuple[str, ...]
    cts: tuple[str, ...] = ()


def conversion_names() -> list[str]:
    return [
        f"{target.name}{saturate}{mode}_{source}"
        for source in SOURCES
        for target in (*INTEGERS, FLOAT, DOUBLE)
        for saturate in ("", "_sat")[: 2 - target.is_float]
        for mode in ("", "_rte", "_rtz", "_rtp", "_rtn")
    ]


ROWS = {
    "integers": Row(
        tuple(f"builtins/{name}/[csilu]*" for name in FUNCTIONS.split()),  # the integer types
        (INTEGER_OPS, *(f"integer_{name}" for name in FUNCTIONS.split())),
    ),
    "conversions": Row(
        tuple(f"builtins/convert_*/{source}*" for source in SOURCES), (CONVERSIONS, "-w", *conversion_names())
    ),
    "builtins": Row(("builtins/*",)),
    "images": Row(("images/*",)),
    "printf": Row(("printf/*",), ("test_conformance/printf/test_printf",)),
}


class UntilCovered(Observer):
    def __init__(self) -> None:
        self.covered = threading.Event()

    def progress(self, progress: Progress) -> None:
        if progress.visited == progress.groups > 0:
            self.covered.set()


def cover(row: Row, device: Device) -> tuple[float, str]:
    """Includes confirming and minimizing what is found on the way."""
    observer, began = UntilCovered(), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(only=row.only, devices=(device.label,), seconds=3600, db=Path(folder, "db"))
        outcome = run_campaign(settings, observer, observer.covered)
    seconds, (tested,) = time.perf_counter() - began, outcome.tested
    counts = f"{len(tested.checked):,} targets, {tested.unreached} not reached, {len(outcome.findings)} findings"
    return seconds, f"{counts}, {outcome.checked / 1e6:,.0f} million results"


def main() -> None:
    device, cts, names = parse_arguments(__doc__)
    for name in names or ROWS:
        row = ROWS[name]
        ours, counts = cover(row, device)
        line = f"{name:12} difftest {ours:.1f} s ({counts})"
        if cts and row.cts:
            with tempfile.TemporaryDirectory() as folder:
                theirs, output = timed([str(cts / row.cts[0]), *row.cts[1:]], folder, device)
            verdict = "passed" if has_passed(output) else "did not pass"
            line += f"  CTS {theirs:.1f} s ({verdict})  {theirs / ours:.1f}x the CTS"
        print(line, flush=True)


if __name__ == "__main__":
    main()
