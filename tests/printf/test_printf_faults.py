import math
import time

import pytest

from difftest.engine.context import Context
from difftest.model.work import Job, Request
from difftest.suites.printf.recipe import Calls, Directive
from difftest.suites.printf.run import CallRunner
from tests.suites import Suite

SUITE = Suite("printf")
# The target, a change to the source, the finding's title, and the call that is left once it is minimized.
FAULTS = {
    "one flag": (
        "printf/x/uchar",
        ("%#", "%"),
        "an integer with the right value in the wrong notation",
        '"%#hhx\\n", *a',
    ),
    "one vector size": ("printf/u/ushort", ("v3hu", "v3hx"), "a vector wrongly", 'v3hu\\n", *a'),
    "one style": ("printf/a/float", ("%A", "%a"), "a floating-point number in the wrong case", '"%A\\n", *a'),
    "the result": (
        "printf/return_value",
        ("] = printf", "] = 6 + printf"),
        "returns a wrong value",
        "out[0] = printf(",
    ),
    "a second argument": ("printf/mixed", (", *b", ", *b - *b"), "several arguments wrongly", "*b"),
    "one work-item": ("printf/work_items", ("id * 0x9e", "(id == 5 ? 4 : id) * 0x9e"), "loses or repeats", "%u.0:%x"),
    "a full buffer": ("printf/full_buffer", ('"again', '"agai'), "once its buffer has been full", "again"),
}


def explore(worker, name, seed=0):
    (target,) = (target for target in SUITE.targets(worker.device, Request()) if target.name == name)
    return SUITE.explore(Job((target,), seed, seed, 0), worker)


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.sampled(4)
def test_a_subtle_fault_is_found_minimized_and_exported(name, worker, plant, monkeypatch, export_all):
    target, (before, after), title, call = FAULTS[name]
    plant("compiler", **{"from": before, "to": after})
    suspects = (suspect for seed in range(20) for suspect in explore(worker, target, seed).suspects)
    found = next(suspect for suspect in suspects if title in suspect.title and "v16l" not in suspect.case.source)
    found = SUITE.minimize(found, worker, time.monotonic() + 600)
    assert call in found.case.source
    assert found.case.source.count("\n") <= 8
    run = export_all(found, worker.run(found.case).failure)
    assert run().returncode == 1
    monkeypatch.delenv("OPENCL_LAYERS")
    assert run().returncode == 0


@pytest.mark.slow
def test_a_call_that_crashes_beside_others_and_is_wrong_alone_is_named_for_each(worker, plant):
    # Only a fused kernel has a `break`.
    plant("compiler", prelude="#define break *(volatile global int *)8 = 0", **{"from": "*a);", "to": "*a + 1);"})
    context = Context(worker, math.inf)
    CallRunner(context, 0, 1).run([Calls("printf/d/int", ((Directive(one, values=(5,)),),)) for one in "di"])
    crash, wrong = context.report.suspects
    assert wrong.title == "printf prints an integer with the wrong digits"
    assert [worker.run(one.case).failure.kind for one in (crash, wrong)] == ["crash", "wrong-result"]


def test_a_driver_that_prints_elsewhere_is_inconclusive(worker, plant):
    plant("compiler", **{"from": "printf(", "to": "(void)("})
    report = explore(worker, "printf/s")
    assert (report.suspects, [problem.reason for problem in report.problems]) == ([], ["not-tested"])
