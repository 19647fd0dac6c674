"""Each suite finds a planted fault, and the export of its Case tells the faulty driver from the sound one."""

import pytest

from difftest.model.work import Job, Request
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
@pytest.mark.sampled(4)
def test_the_exports_of_a_planted_finding(name, worker, plant, monkeypatch, export_all):
    plant("compiler", prelude=FAULTS[name]) if FAULTS[name] else plant("runtime", runtime="short copy")
    suite = Suite(name.split("/")[0])
    target = next(target for target in suite.targets(worker.device, Request()) if target.name == name)
    reports = (suite.explore(Job((target,), seed, 0, 0.2 * 1.5**seed), worker) for seed in range(15))
    suspect = next(suspect for report in reports for suspect in report.suspects)
    run = export_all(suspect, worker.run(suspect.case).failure)
    assert run().returncode == 1
    monkeypatch.delenv("OPENCL_LAYERS")
    assert run().returncode == 0
