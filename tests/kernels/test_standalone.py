"""A Case of one launch is judged by its own source."""

import numpy as np
import pytest
from msgspec.structs import replace

from difftest.device.process import WorkerProcess
from difftest.model.case import Buffer, Case
from difftest.model.commands import BufferArg, Launch, ValueArg
from difftest.reference.emulator import launch
from difftest.reference.emulator.case import run_case
from difftest.suites.kernels import emit, standalone
from difftest.suites.kernels.case_example import example_of, subject_of
from difftest.suites.kernels.oracle.host_oracle import HostOracle
from difftest.suites.kernels.runner import Runner
from difftest.suites.kernels.standalone import Options, checked, judged

pytestmark = pytest.mark.usefixtures("with_clang")

HEAD = "kernel void k(global const float *in, global int *out, global uint *count, int which) {\n"
FLOATS = """float sum = 0; global float *result = (global float *)out;
for (int j = 0; j < 200; j++) sum += %s(in[(i + j) %% 256]) * (j & 1 ? 0.3f : -0.3f);
%s"""


def case_of(body, which=0, size=256, options=""):
    data = np.random.default_rng(1).random(256, np.float32).tobytes()
    buffers = Buffer("in", "float", 1024, data), Buffer("out", "int", 4 * size), Buffer("count", "uint", 4, b"\0")
    arguments = (*(BufferArg(buffer.name) for buffer in buffers), ValueArg("int", which.to_bytes(4, "little")))
    source = f"{HEAD}int i = get_global_id(0);\n{body}\n}}"
    return Case(source, buffers, (Launch("k", arguments, (size,), (16,)),), options=options)


def test_the_expectations_are_those_of_the_source(sound_worker):
    body = "out[i] = which * i;"
    case, failure = checked(case_of(body, 3), sound_worker)
    assert (failure, sound_worker.run(case).failure) == (None, None)
    assert sound_worker.run(replace(case, commands=case_of(body, 2).commands)).failure


def test_a_kernel_that_is_at_fault_is_refused_with_its_lines(sound_worker):
    body = "int next = which ? 0 : out[i ^ 1];\nout[i + which] = next + 1;"
    assert "data race at out[0] (kernel.cl:4 and kernel.cl:3)" in checked(case_of(body), sound_worker)
    assert "writes out of bounds at out[256] (kernel.cl:4)" in checked(case_of(body, 1), sound_worker)
    assert "expected expression" in checked(case_of("out[i] = ;"), sound_worker)


def test_a_long_computation_is_wrong_only_beyond_all_rounding(worker, plant):
    """Each `exp` is nearly 3 ULP off, in the direction that adds up. Then every second one is off by a thousandth."""
    errors = "(which ? (j & 1) * 1e-3 : j & 1 ? 1.4e-7 : -1.4e-7)"
    plant("compiler", prelude=f"#undef exp\n#define exp(x) (float)(_cl_exp((double)(x)) * (1 + {errors}))")
    allowed, wrong = (checked(case_of(FLOATS % ("exp", "result[i] = sum;"), which), worker) for which in range(2))
    assert "worst case of rounding" in allowed
    assert wrong[1].kind == "wrong-result"
    assert worker.run(replace(wrong[0], commands=case_of("", 0).commands)).failure is None


def test_an_output_must_be_written_even_if_its_value_is_open(worker, plant):
    plant("compiler", prelude="#undef prefetch\n#define prefetch(p, n) if (which && i == 9) return")
    body = FLOATS % ("native_exp", "prefetch(in, 1); result[i] = sum;")
    assert checked(case_of(body), worker)[1] is None
    assert checked(case_of(body, 1), worker)[1].summary.startswith("out[9] is")


def test_an_atomic_append_may_come_in_any_order_but_must_count(worker, plant):
    plant(
        "compiler",
        prelude="#undef atomic_inc\n#define atomic_inc(p) (255 - _cl_atomic_add(p, 1 + (which && i == 255)) % 256)",
    )
    body = "out[atomic_inc(count)] = i;"
    assert checked(case_of(body), worker)[1] is None
    assert checked(case_of(body, 1), worker)[1].summary.startswith("count[0] is 257")


@pytest.mark.slow
def test_a_sample_of_a_large_launch_finds_a_fault_and_a_stray_write(worker, plant, monkeypatch):
    monkeypatch.setattr(standalone, "SAMPLE_SECONDS", 0.001)
    plant(
        "compiler", prelude="#undef clz\n#define clz(x) (which == 2 ? out[1 << 20] = 0 : 0, _cl_clz(x) + (which == 1))"
    )
    cases = (case_of("out[i] = clz(i);", which, 1 << 20) for which in range(3))
    right, wrong, stray = (judged(case, worker, Options(sample=1, guarded=True)) for case in cases)
    assert (right.failure, right.reason, right.is_whole) == (None, "", False)
    assert (wrong.failure.kind, wrong.is_whole) == ("wrong-result", True)
    assert "past the end" in stray.case.expectations[stray.failure.mismatches[0].expectation].rule


COLLECTIVES = """local int shared[16]; int me = get_local_id(0), own = 1, *any_space = me & 1 ? (int *)shared : &own;
shared[me] = i; if (which != 9) sub_group_barrier(CLK_LOCAL_MEM_FENCE);
if (which == 0 || which == 9) out[i] = shared[me ^ 1];
if (which == 1) out[i] = sub_group_scan_exclusive_add(me) + 100 * get_sub_group_size();
if (which == 2) out[i] = get_sub_group_id() == 1 ? sub_group_broadcast(me, 2) : -1;
if (which == 3) out[i] = sub_group_shuffle_xor(me, 1);
if (which == 4) out[i] = work_group_reduce_max(me * 0.5f) + work_group_scan_inclusive_add(1.0f);
if (which == 5) out[i] = to_local(any_space) != 0;
if (which == 6) out[i] = sub_group_reduce_max(~0u - me);
if (which == 7 && me & 1) out[i] = sub_group_reduce_add(me);
if (which == 8) out[i] = shared[15 - me];"""


def test_the_host_runs_sub_groups_collectives_and_generic_pointers(sound_worker):
    features = ("subgroups", "work_group_collective_functions", "generic_address_space")
    capabilities = sound_worker.device.capabilities | {f"__opencl_c_{name}" for name in features}
    capabilities |= {"cl_khr_subgroups", "cl_khr_subgroup_shuffle"}

    def run(which):
        case, runner = case_of(COLLECTIVES, which, 16, "-cl-std=CL3.0"), sound_worker.state[Runner]
        oracle = HostOracle(subject_of(case, "k.cl"), capabilities, runner)
        example = example_of(case, oracle, sound_worker.device)[1]
        done = runner.on_host(oracle.compiled(), example, launch.Policy(order=2), sub_group_size=6)
        return done.faults[0].kind if done.faults else done.arrays[1].view("i4").tolist()

    assert run(0) == run(3) == [me ^ 1 for me in range(16)]
    assert run(1) == [sum(range(me - me % 6, me)) + (600 if me < 12 else 400) for me in range(16)]
    assert run(2) == [-1] * 6 + [8] * 6 + [-1] * 4
    assert run(4) == list(range(8, 24))
    assert run(5) == [0, 1] * 8
    assert run(6) == [-1] * 6 + [-7] * 6 + [-13] * 4
    assert [run(7), run(8), run(9)] == [launch.DIVERGENCE, launch.RACE, launch.RACE]


def test_code_for_one_vendor_is_not_held_against_it(worker, plant):
    plant("compiler", prelude="#define __VENDOR__")
    assert "defines __VENDOR__" in checked(case_of("#if A || defined(__VENDOR__)\nout[i] = 1;\n#endif"), worker)


def test_the_host_runs_a_repeated_launch_on_a_sub_buffer(device):
    buffers = Buffer("whole", "uchar", 256, b"\1"), Buffer("part", "uchar", 128, parent="whole", origin=128)
    command = Launch("k", (BufferArg("part"),), (128,), repeat=3)
    case = Case("kernel void k(global uchar *x) { x[get_global_id(0)] *= 2; }", buffers, (command,))
    with WorkerProcess() as process:
        assert process.call(run_case, case, device.capabilities)["whole"].tolist() == [1] * 128 + [8] * 128


@pytest.mark.slow
def test_an_output_that_a_sample_never_stores_to_is_still_judged(worker, plant, monkeypatch):
    """Only the first work-item shows that `in` is written, and that `count` holds a float."""
    monkeypatch.setattr(standalone, "SAMPLE_SECONDS", 0.001)
    plant("compiler", prelude="#undef clz\n#define clz(x) 99")
    body = "out[i] = clz(i); if (!i) *(global float *)in = *(global float *)count = 2;"
    found = judged(case_of(body, size=1 << 20), worker, Options(sample=1, guarded=True))
    assert {one.buffer for one in found.failure.mismatches} == {"out"}


@pytest.mark.parametrize("store", ["out[i] = clz(i);", "((global float *)out)[i] = clz(i);"])
@pytest.mark.parametrize("wrong", [100, 255])
def test_a_large_output_is_expected_only_around_its_first_wrong_result(worker, plant, monkeypatch, store, wrong):
    monkeypatch.setattr(emit, "MAX_EXPECTED_BYTES", 64)
    plant("compiler", prelude="#undef clz\n#define clz(x) (_cl_clz(x) + 50 * (x == which))")
    case, failure = checked(case_of(store, wrong), worker)
    assert [one.element for one in worker.run(case).failure.mismatches] == [failure.mismatches[0].element] == [wrong]
    assert worker.run(replace(case, commands=case_of("", 999).commands)).failure is None
    assert worker.run(replace(case, commands=case_of("", 5).commands)).failure is None


def test_the_results_of_a_quick_disagreement_are_judged_though_it_does_not_recur(sound_worker, worker, plant):
    plant("compiler", prelude="#undef clz\n#define clz(x) (_cl_clz(x) + 1)")
    case = case_of("out[i] = clz(i);")
    with pytest.raises(standalone.DisagreementError) as caught:
        judged(case, worker, Options(guarded=True, quick=True))
    assert judged(case, sound_worker, Options(guarded=True)).failure is None
    assert judged(case, sound_worker, Options(guarded=True, results=caught.value.results)).failure
