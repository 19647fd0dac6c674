"""Each suite finds a planted fault, and the export of its Case tells the faulty driver from the sound one."""

import subprocess
from pathlib import Path

import pytest

from difftest.export import formats, json_case
from difftest.model.work import Job, Request
from tests.export.samples import exported
from tests.suites import Suite

FAULTS = {
    "builtins/mul_hi/int4": "#undef mul_hi\n#define mul_hi(a, b) ((a) * (b))",
    "kernels/soft_ldexp": "#undef clz\n#define clz(x) (_cl_clz(x) & 15)",
    "programs/sequential": "#define for(...) if (0) for (__VA_ARGS__)",
    "queue/transfers": None,
    "atomics/atomic_sub/int": "#undef atomic_sub\n#define atomic_sub(p, v) (_cl_atomic_sub(p, v) - (v))",
    "litmus/SB+plain+device": "#undef atomic_load\n#define atomic_load(p) 0",
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_exports_of_a_planted_finding(name, worker, plant, monkeypatch, build_c, tmp_path):
    plant("compiler", prelude=FAULTS[name]) if FAULTS[name] else plant("runtime", runtime="short copy")
    suite = Suite(name.split("/")[0])
    target = next(target for target in suite.targets(worker.device, Request()) if target.name == name)
    reports = (suite.explore(Job((target,), seed, 0, 0.2 * 1.5**seed), worker) for seed in range(15))
    suspect = next(suspect for report in reports for suspect in report.suspects)
    found = exported(suspect.case, worker.run(suspect.case).failure, signature=suspect.signature, title=suspect.title)
    for format_name in formats.FORMATS:
        formats.write(tmp_path, formats.export([found], format_name, tmp_path).files)
    assert json_case.load(tmp_path / f"{found.name}.json") == found
    flags = ["-std=c++0x", "-Wall", "-Werror", "-fsyntax-only", "-I", Path(__file__).parent]
    subprocess.run(["g++", *flags, tmp_path / "utests" / f"{found.name}.cpp"], check=True)
    run = build_c((tmp_path / "repro.c").read_text())
    assert run().returncode == 1
    monkeypatch.delenv("OPENCL_LAYERS")
    assert run().returncode == 0
