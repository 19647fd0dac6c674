"""How fast the launches of a capture are checked, and how fast Oclgrind runs them with race detection.

    python benchmarks/captured.py DIR [--oclgrind]

Takes each kernel's first launch on the first device. Times are CPU seconds of all processes, after a first run that
compiles. With --oclgrind, that must be the first device, and it only runs the launch.
"""

import math
import os
import sys
from pathlib import Path

import psutil
from msgspec.structs import replace

from difftest.capture import cases
from difftest.capture.folder import Folder
from difftest.device.device_worker import DeviceWorker
from difftest.device.discovery import discover
from difftest.suites.kernels.case_example import launch_of
from difftest.suites.kernels.standalone import Options, judged


def cpu_seconds() -> float:
    return sum(sum(one.cpu_times()[:4]) for one in (psutil.Process(), *psutil.Process().children(recursive=True)))


def main() -> None:
    folder, only_run = Folder(Path(sys.argv[1])), "--oclgrind" in sys.argv
    os.environ |= {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_NUM_THREADS": "1"}
    total_results, total_seconds = 0, 0.0
    with DeviceWorker(discover().devices[0]) as worker:
        for kernel in (one for one in cases.kernels(folder) if one.launches):
            case, options = replace(cases.case_of(folder, kernel.launches[0]), timeout=600), Options(despite_races=True)
            if only_run and math.prod(launch_of(case).local_size or ()) > worker.device.max_work_group_size:
                continue
            if only_run:
                worker.run(replace(case, commands=()))
            elif judged(case, worker, options).reason:
                continue
            start, repeats = cpu_seconds(), 1 if only_run else 5
            results = [
                worker.run(case).checked if only_run else judged(case, worker, options).results for _ in range(repeats)
            ]
            seconds = (cpu_seconds() - start) / repeats
            total_results, total_seconds = total_results + results[0], total_seconds + seconds
            print(f"{kernel.name:32} {results[0]:10,} results {seconds:8.3f} s", flush=True)
    print(f"{total_seconds:.2f} s in all" + f", {total_results / total_seconds:,.0f} results a second" * (not only_run))


if __name__ == "__main__":
    main()
