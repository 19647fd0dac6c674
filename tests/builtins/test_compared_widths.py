"""A device that is not a CPU compares the widths of a large batch itself, and cannot hide a difference by that."""

import pytest
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.model.work import Job, Request
from tests.builtins.planted import Fault
from tests.suites import Suite

suite = Suite("builtins")
ONE_LANE = Fault("popcount", "int8", 1, "if (x.s3 == 3000003) r.s3 ^= 4").prelude
BLIND = {"from": "if (difference)", "to": "if (0)"}
FAULTS = {
    "none": ({}, set()),
    "one lane of one width": ({"prelude": ONE_LANE}, {"int8"}),
    "every width alike": (
        {"prelude": "#undef popcount\n#define popcount(x) _cl_popcount(x == 3000003 ? 0 : x)"},
        {"int", "int8"},
    ),
    "a comparison that sees nothing": (BLIND, set()),
    "operands counted from the wrong number": ({"from": "first + (uint)", "to": "first + 1 + (uint)"}, {"int", "int8"}),
    "both": ({"prelude": ONE_LANE} | BLIND, {"int8"}),
}


@pytest.mark.parametrize(("fault", "wrong"), FAULTS.values(), ids=FAULTS)
@pytest.mark.sampled(4)
def test_exactly_the_wrong_widths_are_found(device, plant, monkeypatch, fault, wrong):
    plant("compiler", **fault)
    monkeypatch.setattr("difftest.suites.builtins.suite.EXHAUSTIVE_SLICE", {"gpu": 1 << 21})
    gpu, names = replace(device, type="gpu"), ("builtins/popcount/int", "builtins/popcount/int8")
    targets = tuple(one for one in suite.targets(gpu, Request(exhaustive=True)) if one.name in names)
    with DeviceWorker(gpu) as worker:
        report = suite.explore(Job(targets, seed=0, visit=1, exhaustive=True), worker)
    assert (report.problems, report.checked) == ([], dict.fromkeys(names, 1 << 21))
    assert {one.target.rpartition("/")[2] for one in report.suspects} == wrong
