import os
from pathlib import Path

import pytest

from difftest.device.selftest import self_test
from difftest.errors import InternalError
from difftest.model.case import Buffer, Case, guarded_output
from difftest.model.commands import BufferArg, Launch, ValueArg
from difftest.model.expectations import Bits, Intervals, Span
from difftest.model.types import FLOAT, INT


def storing(statement, expectation, scalar=INT, timeout=30):
    output, guard = guarded_output("out", scalar, 1)
    source = f"kernel void k(global {scalar.name} *out, int n) {{ {statement} }}"
    launch = Launch("k", (BufferArg("out"), ValueArg("int", INT.pack(7))), (1,))
    return Case(source, (output,), (launch,), (expectation, guard), timeout=timeout)


SEVEN = Bits("out", INT.pack(7), 4)


def test_a_right_result_passes(worker):
    assert worker.run(storing("out[0] = n;", SEVEN)).failure is None


@pytest.mark.parametrize(
    ("statement", "where"), [("out[0] = n + 1;", "out[0]"), ("", "out[0]"), ("out[0] = out[1] = n;", "out[1]")]
)
def test_wrong_unwritten_and_overwritten_elements_show(worker, statement, where):
    failure = worker.run(storing(statement, SEVEN)).failure
    assert (failure.kind, failure.mismatches[0].where) == ("wrong-result", where)


def test_intervals_tell_the_zeros_apart_and_admit_any_nan(worker):
    zero_to_one = Span(FLOAT.pack(0), FLOAT.pack(FLOAT.encode(1.0)))
    allowed = Intervals("out", (zero_to_one, Span(FLOAT.pack(FLOAT.quiet_nan), FLOAT.pack(FLOAT.quiet_nan))))
    values = {"0.0f": True, "-0.0f": False, "as_float(0xffc00123)": True, "1.0000001f": False}
    assert {text: not worker.run(storing(f"out[0] = {text};", allowed, FLOAT)).hits for text in values} == values


def test_a_rejected_program_comes_with_its_log(worker):
    failure = worker.run(storing("out[0] = missing;", SEVEN)).failure
    assert failure.kind == "build-error"
    assert "missing" in failure.output


def test_a_bad_call_is_an_api_error(worker):
    case = Case("kernel void k(global int *p) {}", (Buffer("p", "int", 4),), (Launch("k", (), (1,)),))
    assert worker.run(case).failure.cause == "clEnqueueNDRangeKernel returns CL_INVALID_KERNEL_ARGS"


def test_the_bench_outlives_a_crash_and_a_hang(worker, plant):
    plant("compiler", when="boom", action="crash")
    crash = worker.run(storing("/* boom */", SEVEN)).failure
    assert (crash.kind, crash.phase, crash.cause) == ("crash", "build", "Assertion `planted fault' failed.")
    spin = "for (volatile global int *p = out; *p;) {}"
    assert worker.run(storing(spin, SEVEN, timeout=1)).failure.kind == "hang"
    assert worker.run(storing("out[0] = n;", SEVEN)).failure is None


@pytest.mark.parametrize(
    ("prelude", "outcome"),
    [("", "works"), ("#undef barrier\n#define barrier(flags)", "silently wrong"), ("#error broken", "error")],
)
def test_the_self_test_has_three_outcomes(worker, plant, prelude, outcome):
    plant("compiler", prelude=prelude)
    assert self_test(worker).outcome == outcome


def _process_id(_, fail=False):
    return os.getpid() // (not fail)


def test_a_worker_in_which_our_own_code_fails_is_replaced(worker, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    first = worker.call(_process_id)
    with pytest.raises(InternalError, match="ZeroDivisionError"):
        worker.call(_process_id, fail=True)
    assert worker.call(_process_id) != first
