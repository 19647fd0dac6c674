"""Times how soon a default run announces each finding, beside another checkout of difftest.

python benchmarks/time_to_bug.py --beside CHECKOUT -d DEVICE --seconds 180 --seeds 3
"""

import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parents[1]


def announced(checkout: Path, arguments: list[str]) -> dict[str, tuple[float, str]]:
    """For each finding, when it was first announced under any of its ids, and its line."""
    found: dict[str, tuple[float, str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        command, began = [sys.executable, "-m", "difftest", "run", *arguments], time.monotonic()
        variables = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        with subprocess.Popen(
            command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as run:
            for line in run.stderr or ():
                match line.rpartition("  [")[0].split() or line.split():
                    case ["new", key, *words]:
                        found.setdefault(key, (time.monotonic() - began, " ".join(words)))
                    case ["minimized", key, "was", old, *words] if old in found:
                        first = found.pop(old)[0], " ".join(words)
                        found[key] = min(first, found.get(key, first))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, required=True)
    parser.add_argument("-d", "--device", default="0")
    parser.add_argument("--seconds", type=int, default=180)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    runs: dict[Path, list[dict[str, tuple[float, str]]]] = {given.beside: [], HERE: []}
    for seed in range(1, given.seeds + 1):
        for checkout, done in runs.items():
            done.append(announced(checkout, ["-d", given.device, "--time", f"{given.seconds}s", "--seed", str(seed)]))
    titles = {key: title for done in runs.values() for run in done for key, (_, title) in run.items()}
    theirs, ours = (
        {key: statistics.median(run.get(key, (math.inf,))[0] for run in done) for key in titles}
        for done in runs.values()
    )
    print("Median seconds, or inf if most runs miss it\nbeside   here")
    for key in sorted(titles, key=lambda key: (theirs[key], ours[key])):
        print(f"{theirs[key]:6.0f} {ours[key]:6.0f}  {key}  {titles[key][:100]}")
    if shared := [key for key in titles if theirs[key] < math.inf]:
        medians = (statistics.median(side[key] for key in shared) for side in (theirs, ours))
        print("{:6.0f} {:6.0f}".format(*medians), f" the median of the {len(shared)} that the other checkout finds")


if __name__ == "__main__":
    main()
