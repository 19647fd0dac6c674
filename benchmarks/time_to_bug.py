"""Times how soon a default run announces each cause, beside another installation of difftest.

python benchmarks/time_to_bug.py --beside OTHER_VENV/bin/difftest -d DEVICE --seconds 120 --seeds 3
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

HERE = (sys.executable, "-m", "difftest")

type Announced = dict[str, tuple[float, str]]  # by finding: when it was first announced under any id, and its line


def announced(lines: Iterable[tuple[float, str]]) -> Announced:
    found: Announced = {}
    for seconds, line in lines:
        match line.rpartition("  [")[0].split() or line.split():
            case ["new", key, *words]:
                found.setdefault(key, (seconds, " ".join(words)))
            case ["minimized", key, "was", old, *words] if old in found:
                first = found.pop(old)[0], " ".join(words)
                found[key] = min(first, found.get(key, first))
    return found


def campaign(command: Sequence[str], folder: str) -> Announced:
    began = time.monotonic()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        return announced((time.monotonic() - began, line) for line in run.stderr or ())


def causes_in(folder: str) -> dict[str, str]:
    listed = subprocess.run([*HERE, "list", "--json"], cwd=folder, capture_output=True, check=True).stdout
    return {key: one["cause"] for one in json.loads(listed) for key in (one["id"], *one["aliases"])}


def compare(theirs: Sequence[Announced], ours: Sequence[Announced], causes: Mapping[str, str]) -> None:
    def median(runs: Sequence[Announced], cause: str) -> float:
        times = ([at for key, (at, _) in run.items() if causes.get(key, key) == cause] for run in runs)
        return statistics.median(min(some, default=math.inf) for some in times)

    titles = {causes.get(key, key): title for run in (*theirs, *ours) for key, (_, title) in run.items()}
    rows = sorted((median(theirs, cause), median(ours, cause), title) for cause, title in titles.items())
    print("Median seconds, or inf if most runs miss it\nbeside   here")
    for before, now, title in rows:
        print(f"{before:6.0f} {now:6.0f}  {title[:100]}")
    if shared := [row for row in rows if row[0] < math.inf]:
        before, now = (statistics.median(row[side] for row in shared) for side in (0, 1))
        print(f"{before:6.0f} {now:6.0f}  the median of the {len(shared)} causes that the other finds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, required=True)
    parser.add_argument("-d", "--device", default="0")
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--seeds", type=int, default=3)
    given, theirs, ours, causes = parser.parse_args(), [], [], {}
    for seed in range(1, given.seeds + 1):
        arguments = ("run", "-d", given.device, "--time", f"{given.seconds}s", "--seed", str(seed))
        with tempfile.TemporaryDirectory() as other, tempfile.TemporaryDirectory() as own:
            theirs.append(campaign((str(given.beside.absolute()), *arguments), other))
            ours.append(campaign((*HERE, *arguments), own))
            causes |= causes_in(own)
    compare(theirs, ours, causes)


if __name__ == "__main__":
    main()
