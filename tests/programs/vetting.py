"""Checks generated programs with tools that share no code with the generator.

The tests run a small sample. For a large one: `python -m tests.programs.vetting sanitizers|oclgrind COUNT [START]`.
"""

import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np

from difftest.device.device_worker import DeviceWorker
from difftest.device.discovery import discover
from difftest.device.process import WorkerProcess
from difftest.device.worker import watchdog
from difftest.inputs.draw import examples
from difftest.reference.build import compiler
from difftest.suites.programs.generate.policy import STYLES
from difftest.suites.programs.generate.programs import programs
from difftest.suites.programs.recipe import with_inputs
from difftest.suites.programs.reference import References, as_case

SANITIZERS = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
ROOT = str(Path(__file__).parents[2])  # workers import this module from there
BATCH = 100


def drawn(device, count, first_seed=0):
    found = []
    for seed in range(first_seed, first_seed + count):
        if len(found) < count:
            found += examples(programs(device, STYLES[seed % len(STYLES)]), seed, 5)[1:]
    rng = np.random.default_rng(first_seed)
    return [with_inputs(sample, rng) for sample in found[:count]]


def sanitized_worker():
    runtime = subprocess.check_output([*compiler(), "-print-file-name=libasan.so"], text=True).strip()
    return WorkerProcess({"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "PYTHONPATH": ROOT})


def run_sanitized(samples):
    """Dies at a sanitizer's first report, and raises where the reference's own checks object."""
    with References([sample.program for sample in samples], watchdog.scratch(), SANITIZERS) as references:
        return [references.run(sample).steps for sample in samples]


def _cases(session, samples):
    with References([sample.program for sample in samples], watchdog.scratch()) as references:
        return [as_case(sample, references.run(sample)) for sample in samples]


def under_oclgrind(samples=(), cases=()):
    """What Oclgrind reports, and how each run fails. Its environment must be `oclgrind_environment`."""
    (device,) = discover().devices
    log, reports, failures = Path(os.environ["OCLGRIND_LOG"]), "", []
    with DeviceWorker(device) as worker:
        for case in cases or worker.call(_cases, samples):
            if device.lacks(case.requires):
                continue
            failure = worker.run(case).failure
            if failure and failure.kind == "crash":  # the next process starts the log anew
                reports += log.read_text() if log.exists() else ""
            elif not failure or failure.kind == "wrong-result":  # it lacks some instructions that its compiler emits
                failures.append(failure)
    return reports + (log.read_text() if log.exists() else ""), failures


def oclgrind_environment(log):
    checks = dict.fromkeys(("OCLGRIND_DATA_RACES", "OCLGRIND_UNIFORM_WRITES", "OCLGRIND_NUM_THREADS"), "1")
    return checks | {
        "PYTHONPATH": ROOT,
        "OCL_ICD_VENDORS": str(OCLGRIND),
        "OCLGRIND_LOG": str(log),
        "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
    }


def main(tool, count, start=0):
    with tempfile.TemporaryDirectory() as folder:
        if tool == "oclgrind":
            os.environ |= oclgrind_environment(Path(folder, "log"))
        device = discover().devices[0]
        for first in range(start, count, BATCH):
            samples = drawn(device, BATCH, first)
            if tool == "oclgrind":
                log, failures = under_oclgrind(samples)
                wrong = [failure.summary for failure in failures if failure]
                print(f"{first + BATCH} programs: {len(failures)} ran, reports {log!r}, wrong {wrong}", flush=True)
            else:
                with sanitized_worker() as worker:
                    worker.call(run_sanitized, samples)
                print(f"{first + BATCH} programs: no report", flush=True)


if __name__ == "__main__":
    import_module("tests.programs.vetting").main(sys.argv[1], *map(int, sys.argv[2:]))  # workers cannot import __main__
