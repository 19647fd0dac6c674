import math
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from difftest.export import piglit
from difftest.export.piglit_expected import fits
from difftest.model.case import Buffer, Case, guarded_output
from difftest.model.commands import BufferArg, Launch, LocalArg, ValueArg
from difftest.model.expectations import Bits
from difftest.model.types import DOUBLE, FLOAT, HALF, INT, LONG
from difftest.reference.judge import judge, within
from tests.export.samples import ATOMIC, EVERYTHING, HOSTILE, SQRT, exported, floats, unary

TESTER = next(Path("/usr/lib").glob("*/piglit/bin/cl-program-tester"), None)

_out, _guard = guarded_output("out", INT, 8)
THREES = Case(
    """kernel void k(global int3 *out, int2 n, local int *spare, global int *none) {
         out[get_global_id(0) - 5] = sqrt((float)(n.x + n.y));
       }""",
    (_out,),
    (
        Launch(
            "k", (BufferArg("out"), ValueArg("int", INT.pack(4, 5)), LocalArg(12), BufferArg(None)), (2,), None, (5,)
        ),
    ),
    (Bits("out", INT.pack(3), 32, mask=INT.pack(*[INT.all_ones] * 3, 0)), _guard),
)
ONE_LANE = Case(
    "kernel void k(global int *out) { vstore3(convert_int3((float3)(sqrt(9.0f))), 0, out); }",
    (_out,),
    (Launch("k", (BufferArg("out"),), (1,), (1,)),),
    (Bits("out", INT.pack(3), 4), _guard),
)
# Each Case, what its faulty `sqrt` returns, and the line that checks it.
CASES = {
    "ulp": (SQRT, "1.414215f", "float[1] 1.41421366 tolerance 3 ulp"),
    "zero": (unary("sqrt(x[0])", 0.0, (0.0, 0.0)), "-0.0f", "uint[1] 0x00000000"),
    "nan": (unary("sqrt(x[0])", -1.0, (math.nan, math.nan)), "1.0f", "uint[1] 0xbfc00000 tolerance"),
    "infinity": (unary("sqrt(x[0])", math.inf, (math.inf, math.inf)), "1.0f", "uint[1] 0x7f800000"),
    "3-vector": (THREES, "4.0f", "int3[2] repeat 3"),
    "one lane": (ONE_LANE, "4.0f", "int[1] 3"),
}


def failed(case, result):
    """The exported of a device that leaves `result` at the start of `out`."""
    results = {buffer.name: np.frombuffer(buffer.contents(), np.uint8).copy() for buffer in case.buffers}
    results["out"][: len(result)] = list(result)
    return exported(case, judge(case, results)[0], title=HOSTILE)


def found(case, wrong):
    value = float(wrong.rstrip("f"))
    return failed(case, INT.pack(int(value)) * 8 if case is THREES else floats(value))


@pytest.mark.parametrize(("case", "wrong", "line"), CASES.values(), ids=CASES)
def test_floats_are_checked_by_their_bits_only_where_the_tester_is_blind(case, wrong, line):
    assert re.search(rf"arg_out: \d buffer {re.escape(line)}", piglit.render(found(case, wrong)))


@pytest.mark.skipif(not TESTER, reason="needs cl-program-tester (apt install piglit)")
@pytest.mark.parametrize(("case", "wrong", "line"), CASES.values(), ids=CASES)
@pytest.mark.sampled(4)
def test_the_tester_fails_it_only_on_the_faulty_driver(device, plant, tmp_path, case, wrong, line):
    (tmp_path / "test.cl").write_text(piglit.render(found(case, wrong)))

    def result():
        done = subprocess.run([TESTER, tmp_path / "test.cl"], capture_output=True, text=True, check=False)
        return re.findall(r'"result": "(\w+)"', done.stdout), "Error at" in done.stdout

    assert result() == (["pass"], False)
    plant("compiler", prelude=f"#undef sqrt\n#define sqrt(v) {wrong}")
    assert result() == (["fail"], True)


@given(st.sampled_from([HALF, FLOAT, DOUBLE, LONG]), st.data())
def test_a_fit_accepts_every_allowed_result(scalar, data):
    anything = st.integers(0, scalar.all_ones)
    actual = data.draw(anything)
    near = st.integers(-4, 4).map(lambda step: (actual + step) & scalar.all_ones)
    ranges = data.draw(st.lists(st.tuples(near | anything, near | anything), max_size=2))
    ranges = [(low, high) for low, high in ranges if not scalar.is_nan(high)] + [(actual, actual)]
    for fit in fits(scalar, [ranges]):
        for bits in (actual, *(end for bounds in ranges for end in bounds), scalar.sign_bit, 0):
            arrays = [[np.array([item], scalar.unsigned.code) for item in (bits, *bounds)] for bounds in ranges]
            if any(within(scalar, *three)[0] for three in arrays):
                assert fit.accepts(0, bits) or (fit.scalar.is_nan(bits) and fit.scalar.is_nan(fit.centres[0]))


def test_it_skips_devices_that_may_lack_a_capability():
    text = piglit.render(exported(replace(SQRT, requires=("cl_khr_fp64", "float-denormals", "int64"))))
    assert "require_device_extensions: cl_khr_fp64\n" in text
    assert "platform_regex: Portable Computing Language\n" in text


def test_it_says_why_it_cannot():
    results = {buffer.name: np.frombuffer(buffer.contents(), np.uint8) for buffer in ATOMIC.buffers}
    shared = replace(SQRT, buffers=(Buffer("x", "float", 4, memory="use_host_ptr"), SQRT.buffers[1]))
    refused = {
        "single kernel launch": exported(EVERYTHING),
        "allows several": exported(ATOMIC, judge(ATOMIC, results)[0]),
        "plain buffers": exported(shared),
        "one tolerance": failed(unary("x[0]", 1.0, (1.0, 1.0), (3.0, 3.0)), floats(2.0)),
    }
    for why, one in refused.items():
        with pytest.raises(piglit.InexpressibleError, match=why):
            piglit.render(one)
