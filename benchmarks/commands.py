"""Times each command that reads a database, on a copy of one from a real run on this device and on a far larger one.

python benchmarks/commands.py difftest.db
"""

import argparse
import itertools
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from difftest.store.finding_writer import FindingWriter
from difftest.store.reader import Store
from difftest.store.records import Confirmed

LARGE_FINDINGS, REPEATS = 5000, 3
COMMANDS = (
    "list --db {db}",
    "show {id} --db {db}",
    *(f"export {{id}} -f {form} --db {{db}}" for form in ("c", "beignet", "piglit", "markdown", "json")),
    "reproduce {id} --db {db}",
    "runs --db {db}",
    "diff 1 latest --db {db}",
    "baseline -o known.toml --db {db}",
    "report --db {db}",
    "merge {db} --db new.db",
    "export --all -f c --db {db}",
)


def grow(path: Path, count: int) -> str:
    """Adds a run that has this many copies of the findings. Gives the id of a built-in's wrong result."""
    with Store(path) as store:
        findings, writer = store.findings(), FindingWriter.begin(store)
        originals = [store.cases(finding.id, limit=1)[0] for finding in findings]
        for number, stored in zip(range(count), itertools.cycle(originals)):
            signature = replace(stored.signature, operation=f"{stored.signature.operation} {number}")
            writer.keep(Confirmed(replace(stored.suspect, signature=signature), stored.failure), stored.build)
        writer.end("finished")
    return next(one.finding for one in originals if one.target.startswith("builtins/") and one.failure.mismatches)


def seconds(command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "difftest", *shlex.split(command)], cwd=folder, capture_output=True, check=False
        )
        if done.returncode > 1:  # which is for a finding that reproduces
            sys.exit(f"difftest {command}: {done.stderr.decode()}")
        return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        small, large = (Path(shutil.copy(parser.parse_args().database, Path(folder, name))) for name in "ab")
        finding, _ = grow(small, 0), grow(large, LARGE_FINDINGS)
        print(" small   large  (median seconds)")
        for command in COMMANDS:
            lines = (command.format(id=finding, db=shlex.quote(str(path))) for path in (small, large))
            medians = (statistics.median(seconds(line) for _ in range(REPEATS)) for line in lines)
            print(*(f"{median:6.2f} " for median in medians), command, flush=True)


if __name__ == "__main__":
    main()
