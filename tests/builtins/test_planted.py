"""Faults planted in PoCL must be found, blamed on the right target, minimized and reproduced."""

import re
import time

import pytest

from difftest.model.types import FLOAT
from difftest.model.work import Job, Known, Request
from difftest.suites.builtins.emit.cases import standalone_case
from difftest.suites.builtins.generate.forms import CYCLE
from difftest.suites.builtins.recipe import FailingCall, Probe
from tests.builtins.planted import FAULTS, Fault
from tests.suites import Suite

suite = Suite("builtins")
VISITS = 48


def hunt(worker, names, visits=VISITS, known=()):
    """The suspects of the first visit that has any."""
    targets = tuple(target for target in suite.targets(worker.device, Request()) if target.name in names)
    for visit in range(visits):
        report = suite.explore(Job(targets, seed=visit, visit=visit, seconds=0.2, known=known), worker)
        assert not report.problems
        if report.suspects:
            return report.suspects
    return []


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.sampled(7)
def test_a_subtle_fault_is_found(name, worker, plant):
    plant("compiler", prelude=FAULTS[name].prelude)
    first = hunt(worker, [FAULTS[name].target])[0]
    assert (first.target, first.signature.kind) == (FAULTS[name].target, "wrong-result")
    assert worker.run(first.case).failure.kind == "wrong-result"


def test_a_failure_shrinks_to_the_simplest_value_and_passes_on_a_sound_driver(worker, plant, monkeypatch):
    plant("compiler", prelude=Fault("max", "int4", 2, "if (x.z > 1000) r.z++").prelude)
    (found,) = hunt(worker, [f"builtins/max/int{width}" for width in ("", 2, 4)])
    assert found.target == "builtins/max/int4"
    assert dict(found.facts)["Call"] == "max(1008 (0x000003f0), 0 (0x00000000)) on int4"
    assert found.case.commands[0].global_size == (1,)
    monkeypatch.delenv("OPENCL_LAYERS")
    assert worker.fresh().run(found.case).failure is None


def test_literals_shrink_through_the_compiler(worker, plant):
    plant("compiler", prelude=FAULTS["an integer only when folded"].prelude)
    found = hunt(worker, ["builtins/clz/int"])[0]
    small = suite.minimize(found, worker, time.monotonic() + 200)
    assert "clz(-1)" in small.case.source
    assert (small.signature, small.recipe) == (found.signature, b"")


def test_a_fault_at_every_input_is_one_finding(worker, plant):
    plant("compiler", prelude=Fault("exp2", "float", 1, "r = -r - 1").prelude)
    assert [found.signature.failure_class for found in hunt(worker, ["builtins/exp2/float"])] == ["wrong"]


def test_a_known_failure_does_not_hide_another_in_the_same_function(worker, plant):
    plant("compiler", prelude=Fault("log", "float", 1, "if (x == 1) r = -0.0f; if (x > 5 && x < 6) r += 1").prelude)
    first, second = hunt(worker, ["builtins/log/float"])
    assert {first.signature.failure_class, second.signature.failure_class} == {"wrong", "zero_sign"}
    again = hunt(worker, ["builtins/log/float"], known=(Known(first.signature, first.target),))
    assert [found.signature for found in again] == [second.signature]


@pytest.mark.slow
def test_a_hang_is_blamed_on_one_width_and_one_call(worker, plant):
    spin = "volatile int stuck = ilogb(x.s6) - ilogb(y.s6) > 600L && isnormal(x.s6) && isnormal(y.s6); while (stuck) {}"
    plant("compiler", prelude=Fault("fdim", "double8", 2, spin).prelude)
    (found,) = hunt(worker, ["builtins/fdim/double4", "builtins/fdim/double8", "builtins/fmax/double8"])
    assert (found.target, found.signature.kind) == ("builtins/fdim/double8", "hang")
    (launch,) = found.case.commands
    assert (launch.global_size, launch.repeat) == ((1,), 64)  # so that a call of some seconds fails under load too


@pytest.mark.slow
def test_a_type_that_cannot_be_copied_is_one_finding(worker, plant):
    plant("compiler", when="double16", action="crash")
    found = hunt(worker, [f"builtins/{name}/double{width}" for name in ("ceil", "floor") for width in (8, 16)])
    assert [(item.target, item.signature.kind) for item in found] == [("builtins/copy/double16", "crash")]


def test_exhaustive_runs_check_each_input_once(worker, plant):
    plant("compiler", prelude=Fault("hadd", "uchar", 2, "r += x == 201 && y == 77").prelude)
    targets = [
        t for t in suite.targets(worker.device, Request(exhaustive=True)) if t.name.startswith("builtins/hadd/uchar")
    ]
    report = suite.explore(Job(tuple(targets), seed=0, exhaustive=True), worker)
    assert {target.visits for target in targets} == {1}
    assert report.checked == {target.name: 1 << 16 for target in targets}
    assert [dict(found.facts)["Call"] for found in report.suspects] == ["hadd(201 (0xc9), 77 (0x4d)) on uchar"]


def test_a_failure_that_needs_company_keeps_only_the_company_that_it_needs(worker, plant):
    plant("compiler", when="rint(", prelude=Fault("floor", "float", 1, "r += 1").prelude)
    (alone,) = hunt(
        worker, [f"builtins/{name}/float" for name in ("ceil", "floor", "rint", "round", "trunc")], visits=1
    )
    assert worker.run(alone.case).failure is None
    small = suite.minimize(alone.fallback, worker, time.monotonic() + 200)
    assert re.findall(r"= (\w+)\(a", small.case.source) == ["floor", "rint"]
    assert worker.run(small.case).failure.kind == "wrong-result"


def test_dividing_by_zero_on_the_device_is_no_crash(worker):
    # Beside a scalar operand, lanes outside the domain are left as they are.
    targets = tuple(
        target for target in suite.targets(worker.device, Request()) if target.name == "builtins/divide/int2"
    )
    report = suite.explore(Job(targets, seed=1, visit=1 + CYCLE.index("scalar"), seconds=0), worker)
    assert (report.problems, report.suspects) == ([], [])
    assert report.checked["builtins/divide/int2"] > 1000


def test_a_failure_that_needs_a_crowd_is_named_for_no_operation(worker, plant):
    plant("compiler", when="case 11:", prelude=Fault("floor", "float", 1, "r += 1").prelude)
    names = [f"builtins/{name}/float{width}" for name in ("floor", "rint") for width in ("", 2, 3, 4, 8, 16)]
    (alone,) = hunt(worker, names, visits=1)
    assert alone.fallback.title == "a kernel of many built-ins gives a wrong result"
    assert "floor" not in alone.fallback.signature.operation


def test_an_exhaustive_run_of_floats_finds_one_wrong_value_and_keeps_the_worst_errors(worker, plant):
    plant("compiler", prelude=Fault("exp", "float4", 1, "if (as_int(x.z) == 0x3c123456) r.z = NUDGE(r.z, 5)").prelude)
    targets = tuple(
        t for t in suite.targets(worker.device, Request(exhaustive=True)) if t.name == "builtins/exp/float4"
    )
    report = suite.explore(Job(targets, seed=0, visit=7, threads=2, exhaustive=True), worker)
    (found,) = report.suspects
    assert "0x3c123456" in dict(found.facts)["Call"]
    assert report.checked == {"builtins/exp/float4": 1 << 27}
    by_exponent = report.notes["builtins/exp/float4"].accuracy.by_exponent
    assert all(0.4 < error < 6 for error in by_exponent.values()) and len(by_exponent) == 4


def test_literals_stay_constants_in_a_kernel_of_like_calls(worker):
    """PoCL 3 folds `rint` of a large literal wrongly, which does not show if the optimizer has merged the calls."""
    probe = Probe("rint(float)/float1", (1,), literals=((0, (FLOAT.encode(1e30),)),))
    alone = standalone_case(FailingCall(probe, (probe.literals[0][1],), fault="wrong"), worker.device)
    if not worker.run(alone).failure:
        pytest.skip("this driver folds it rightly")
    assert hunt(worker, ["builtins/rint/float"], visits=2)
