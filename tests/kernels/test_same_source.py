import msgspec
import pytest

from difftest.device.device_worker import DeviceWorker
from difftest.model.work import Request
from difftest.spec import atomics
from difftest.suites.kernels.generate.inputs import ExampleGenerator
from difftest.suites.kernels.oracle.checker import Checker
from difftest.suites.kernels.setup import setup_for
from tests.suites import Suite

suite = Suite("kernels")
pytestmark = pytest.mark.usefixtures("with_clang")

FLOATS = """kernel void k(global const float *x, global const float *y, global float *out) {
  size_t i = get_global_id(0); %s; }"""
GROUP = "kernel void k(global uint *x) { local uint t[8]; uint me = get_local_id(0); %s; }"
ONE_GROUP = "global_size = 8\nlocal_size = 8"


def test_contraction_and_ulp_bounds_are_never_a_finding(write, sound_worker, fuzz):
    body = "float p = x[i] * y[i]; out[i] = exp(x[i]) * y[i] + (p - x[i] / y[i])"
    body += " + as_float(as_int(sqrt(y[i])) & 0x80000001)"
    report = fuzz(sound_worker, write(k_cl=FLOATS % body), jobs=3)
    assert report.checked["kernels/k"] > 1000
    assert not report.suspects + report.problems


def test_a_twin_that_does_not_fuse_is_no_finding(write, sound_worker, fuzz):
    twin = "float cpu(float x, float y) { return x * y + x; }"
    report = fuzz(sound_worker, write(k_cl=FLOATS % "out[i] = x[i] * y[i] + x[i]", k_c=twin), jobs=2)
    assert report.checked["kernels/k"] > 1000
    assert not report.suspects


@pytest.mark.parametrize(("ulps", "kinds"), [(1, []), (12, ["wrong-result"])])
@pytest.mark.slow
def test_a_built_in_is_held_to_its_bound(ulps, kinds, write, worker, plant, fuzz):
    plant("compiler", prelude=f"#undef cos\n#define cos(x) as_float(as_int((float)_cl_cos((double)(x))) + {ulps})")
    path = write(k_cl=FLOATS % "out[i] = cos(x[i]) * 2 + y[i] * y[i]", k_toml="args.x.range = [-1, 1]")
    assert [suspect.signature.kind for suspect in fuzz(worker, path, jobs=3).suspects] == kinds


@pytest.mark.parametrize(("factor", "kind"), [("1.000008f", "difference"), ("1.001f", "wrong-result")])
@pytest.mark.slow
def test_a_tolerance_is_advised_only_where_rounding_could_be_the_cause(factor, kind, write, worker, plant, fuzz):
    plant("compiler", prelude=f"#undef exp\n#define exp(x) (_cl_exp(x) * {factor})")
    kernel = FLOATS % "float sum = 0; for (int k = 0; k < 12; k++) sum += exp(x[i] + k / 16.0f); out[i] = sum"
    (suspect,) = fuzz(worker, write(k_cl=kernel, k_toml="args.x.range = [0, 1]")).suspects
    assert (suspect.signature.kind, "Tolerance" in dict(suspect.facts)) == (kind, kind == "difference")
    assert not fuzz(worker, write(k_cl=kernel, k_toml="args.x.range = [0, 1]\ntolerance.relative = 2e-3")).suspects


def test_subnormals_may_be_flushed_when_the_options_say_so(write, sound_worker, fuzz):
    path = write(
        k_cl=FLOATS % "out[i] = x[i] * y[i] < x[i] ? x[i] + y[i] : 1", k_toml='options = "-cl-denorms-are-zero"'
    )
    report = fuzz(sound_worker, path, jobs=2)
    assert report.checked["kernels/k"] > 500
    assert not report.suspects


@pytest.mark.parametrize(
    ("body", "flaw"),
    [
        (
            "t[me] = x[me]; barrier(CLK_LOCAL_MEM_FENCE); x[me] = t[7 - me]; atomic_max(x + 8, me)",
            "writes out of bounds",
        ),
        ("t[me] = x[me]; barrier(CLK_LOCAL_MEM_FENCE); local uint *p = t; x[me] = p[me + 1]", "reads out of bounds"),
        ("x[me] = *(global uint *)((global char *)x + 1)", "misaligned"),
        ("x[0] += me", "data race"),
        ("x[0] = me == 3", "data race"),
        ("t[me] = x[me]; barrier(CLK_GLOBAL_MEM_FENCE); x[me] = t[7 - me]", "data race"),
        (
            "if (me < 4) barrier(CLK_LOCAL_MEM_FENCE); else barrier(CLK_LOCAL_MEM_FENCE); x[me] = 1",
            "only some work-items",
        ),
        ("t[0] = 0; barrier(CLK_LOCAL_MEM_FENCE); x[me] = atomic_inc(t)", "order of work-items"),
        ("x[me] = t[me]", "uninitialized local memory"),
        ("uint own[2]; own[me & 1] = 1; x[me] = own[0]", "uninitialized variable"),
        ("if (me == 0) *(global uint3 *)x = (uint3)(x[4], x[5], 7)", "uninitialized variable"),
        ("x[me] = mul24(x[me] | 1u << 30, 2u)", "more than 24 bits"),
        ("x[me] = ((uint3)(x[me]) / (uint3)(1, 1, me)).z", "divides by zero"),
        ("x[me] = ((int2)(1, INT_MIN + me) % (int2)(1, me - 1 | 1)).y", "overflows in a division"),
        ("x[me] = ((char2)(-128, me) / (char2)(me + 1, -1)).x", None),
        ("t[me] = x[me]; barrier(CLK_LOCAL_MEM_FENCE); x[me] = t[7 - me]; t[7 - me] = 1", None),
    ],
)
def test_the_host_sees_what_is_wrong_with_a_kernel(body, flaw, write, sound_worker):
    (target,) = suite.targets(sound_worker.device, Request((write(k_cl=GROUP % body, k_toml=ONE_GROUP),)))
    plan = setup_for(target.spec, sound_worker.device)
    oracle = Checker(plan.subject, None, sound_worker).oracle
    found = oracle.flaw(ExampleGenerator(plan.space, 1).example("mixed", {})[0])
    assert flaw in found.fault.what if flaw else found is None


def test_a_broken_barrier_is_found_with_no_configuration(write, worker, plant, fuzz):
    plant("compiler", prelude="#undef barrier\n#define barrier(flags)")
    # Without barriers it reads what the first work-item wrote too late, so stale local memory plays no part.
    steps = ("t[me] = x[me]", "x[me] = ((volatile local int *)t)[0]", "t[me] = ~t[me]")
    body = "; barrier(CLK_LOCAL_MEM_FENCE); ".join(steps)
    (suspect,) = fuzz(worker, write(k_cl=GROUP % body), jobs=20).suspects
    assert (suspect.signature.kind, suspect.case.commands[0].global_size) == ("wrong-result", (2,))


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ({"action": "crash"}, "crash"),
        ({"prelude": "#error planted"}, "build-error"),
        (
            {"prelude": "#undef fabs\n#define fabs(v) (out[i + 1] = _cl_fabs(v), out[i + 1] = 0, _cl_fabs(v))"},
            "wrong-result",
        ),
    ],
)
@pytest.mark.slow
def test_a_failing_driver_is_reported_as_what_it_does(fault, kind, write, worker, plant, fuzz):
    plant("compiler", when="fabs", **fault)
    (suspect,) = fuzz(worker, write(k_cl=FLOATS % "out[i] = fabs(x[i])")).suspects
    assert (suspect.signature.kind, suspect.case.commands[0].global_size) == (kind, (1,))


def test_built_ins_that_move_data_agree_with_the_device(write, sound_worker, fuzz):
    kernel = """kernel void k(global const uint *x, global uint4 *out, global half *h, global int *cell) {
      local uint t[32];
      uint me = get_local_id(0);
      event_t copied = async_work_group_copy(t, x, 32, 0);
      wait_group_events(1, &copied);
      uint4 v = shuffle2(vload4(me, t), vload4(me, x).wzyx, (uint4)(me, 7, t[3], 2));
      v += convert_uint4(vload3(me, t).xyzz > 9u) + any(as_int4(v)) + 2 * all(as_char4(v.x));
      out[me] = bitselect(v, popcount(v), upsample(as_ushort8(v).lo, as_ushort8(v).odd));
      vstore_half2_rtp(convert_float2_rtz(v.xy) * 0x1p-17f, me, h);
      atomic_min(cell, (int)v.x), atomic_xor(cell + 1, v.y), atomic_add(cell + 2, v.z);
      if (v.x == 1 && v.y == 1234567) printf("%u", v.z);
    }"""
    report = fuzz(sound_worker, write(k_cl=kernel, k_toml=ONE_GROUP + "\n[args]\nx.length = 32\nh.length = 16"), jobs=4)
    assert report.checked["kernels/k"] > 100
    assert not report.suspects + report.problems


def test_every_atomic_function_agrees_with_the_device(write, sound_worker, fuzz):
    if lacking := sound_worker.device.lacks(["opencl-c-3.0", "__opencl_c_atomic_scope_device"]):
        pytest.skip(lacking)
    calls = ["atomic_load_explicit((global atomic_int *)p, memory_order_relaxed)"]
    for name, (family, operation) in atomics.FUNCTIONS.items():
        operands = {"inc": "", "dec": "", "cmpxchg": ", v & 1 ? *p : v, v"}.get(operation, ", v")
        if family != "c11":
            calls.append(f"{name}(p{operands})")
        elif operation != "cmpxchg":
            calls.append(f"{name}_explicit((global atomic_int *)p{operands}, memory_order_relaxed)")
    steps = "".join(f"sum = sum * 31 + {call}; v = rotate(v, 5) ^ sum;\n" for call in calls)
    kernel = f"""kernel void k(global int *cells, global const int *x, global uint *out) {{
      size_t i = get_global_id(0); global int *p = cells + i; int v = x[i]; uint sum = 0; {steps} out[i] = sum; }}"""
    report = fuzz(sound_worker, write(k_cl=kernel, k_toml=f'options = "-cl-std=CL3.0"\n{ONE_GROUP}'), jobs=2)
    assert report.checked["kernels/k"] > 8
    assert not report.suspects + report.problems


@pytest.mark.parametrize("name", ["guard-bypassed", "tree-reduction"])
def test_pocls_barrier_bugs_show_as_written_and_against_the_source(name, shared, sound_worker, fuzz):
    if "PoCL 3.1" not in sound_worker.device.platform_version:
        pytest.skip("needs PoCL 3.1")
    (suspect,) = fuzz(sound_worker, shared / "real-bugs" / f"{name}.cl").suspects
    assert suspect.signature.kind == "wrong-result"
    assert "agrees with its file's expected values" in dict(suspect.facts)["Cause"]


def test_a_second_device_shows_only_a_difference(write, device, plant, fuzz):
    path = write(k_cl=FLOATS % "out[i] = fabs(x[i])")
    with DeviceWorker(device) as worker:
        plant("compiler", prelude="#undef fabs\n#define fabs(x) (x)")
        worker.call(id)  # the second device's worker starts later, without the fault
        plant("compiler", prelude="")
        (suspect,) = fuzz(worker, path, against=msgspec.structs.replace(device, vendor="other")).suspects
    assert suspect.signature.kind == "difference"
    assert "does not show which is wrong" in suspect.title
