"""Planted faults are found, blamed on one operation, and shrunk."""

import math
from pathlib import Path

import pytest
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from tests.suites import Suite

suite = Suite("builtins", "movement/")


def instead(name, parameters, expression):
    """PoCL's built-ins are macros for functions whose names begin with _cl_."""
    return f"#undef {name}\n#define {name}({parameters}) ({expression})"


def overload(name, result, parameters, body, others):
    """Replaces one overload. `others` are the result, parameters and arguments of those that stay."""
    kept = "".join(f"__attribute__((overloadable)) {r} bad({p}) {{ return {name}({a}); }}\n" for r, p, a in others)
    faulty = f"__attribute__((overloadable)) {result} bad({parameters}) {{ {body} }}"
    return f"{kept}{faulty}\n#undef {name}\n#define {name} bad"


# Targets, visits, the fault, and then the operation, class and variant that it must be reported under.
FAULTS = {
    "an ignored mask bit counts": (
        "shuffle/int4",
        (0,),
        instead("shuffle", "x, m", "_cl_shuffle(x, m + (m >> 31))"),
        ("shuffle", "", ""),
    ),
    "only when folded": (
        "shuffle2/short2",
        (0, 1),
        instead("shuffle2", "x, y, m", "#m[0] == '(' ? _cl_shuffle2(y, x, m) : _cl_shuffle2(x, y, m)"),
        ("shuffle2", "with literal operands", "literal"),
    ),
    "one lane is not looked at": (
        "any/char16",
        (0,),
        instead("any", "x", "_cl_any((x).s0123456789abcdff)"),
        ("any", "", ""),
    ),
    "a NaN loses its payload": (
        "as_uint/float16",
        (0,),
        instead("as_uint16", "x", "__builtin_astype((x) != (x) ? (float16)NAN : (x), uint16)"),
        ("as_type", "", ""),
    ),
    "one address space is aligned down": (
        "vload4/int4",
        (0, 2),
        overload(
            "vload4",
            "int4",
            "size_t n, const constant int *p",
            "return ((const constant int4 *)((size_t)p & ~15UL))[n];",
            [("int4", f"size_t n, const {space} int *p", "n, p") for space in ("global", "local", "private")],
        ),
        ("vloadn", "", "constant"),
    ),
    "a fourth element is written": (
        "vstore3/short3",
        (0,),
        instead("vstore3", "v, n, p", "_cl_vstore4((short4)(v, 0), 0, (p) + 3 * (n))"),
        ("vstoren", "", ""),
    ),
    "a stride is ignored in one direction": (
        "async_work_group_strided_copy/uchar2",
        (0, 1),
        overload(
            "async_work_group_strided_copy",
            "event_t",
            "global uchar2 *to, const local uchar2 *from, size_t n, size_t stride, event_t e",
            "return async_work_group_copy(to, from, n, e);",
            [("event_t", "local uchar2 *t, const global uchar2 *f, size_t n, size_t s, event_t e", "t, f, n, s, e")],
        ),
        ("async_work_group_strided_copy", "", "to-global"),
    ),
    "the offset leaks into one dimension": (
        "get_group_id/*",
        (0,),
        "#define get_group_id(d) (get_group_id(d) + ((d) == 1 && get_global_offset(1)))",
        ("get_group_id", "", "dimension-1 offset"),
    ),
    "only in one language version": (
        "vec_step/float3",
        (0, 6),
        "#define vec_step(x) (vec_step(x) - (__OPENCL_C_VERSION__ == 110))",
        ("vec_step", "", "-cl-std=CL1.1"),
    ),
}


@pytest.mark.parametrize(("glob", "visits", "prelude", "wanted"), FAULTS.values(), ids=FAULTS)
@pytest.mark.sampled(4)
def test_a_subtle_fault_is_found_and_shrunk(device, worker, plant, explore, glob, visits, prelude, wanted):
    with DeviceWorker(device) as sound:
        plant("compiler", prelude=prelude, when="kernel void test(")
        (found,), _ = explore(worker, glob, visits=visits)
        assert (found.signature.operation, found.signature.failure_class, found.variant) == wanted
        small = suite.minimize(found, worker, math.inf)
        assert (small.signature, small.recipe) == (found.signature, b"")
        assert math.prod(small.case.commands[0].global_size) == 1
        assert worker.run(small.case).failure.kind == "wrong-result"
        plant("compiler", prelude="")
        assert sound.run(small.case).failure is None


@pytest.mark.parametrize(
    ("fault", "kind"), [({"action": "crash"}, "crash"), ({"prelude": "#error planted"}, "build-error")]
)
@pytest.mark.slow
def test_a_driver_failure_is_blamed_on_one_target_and_then_avoided(worker, plant, explore, fault, kind):
    plant("compiler", when="vload2(", **fault)
    suspects, checked = explore(worker, "vload[234]/int?")
    assert [(found.target, found.signature.kind) for found in suspects] == [("builtins/vload2/int2", kind)]
    assert suspects[0].case.source.count("vload") == 1
    assert checked["builtins/vload3/int3"] and checked["builtins/vload4/int4"]
    again, checked = explore(worker, "vload[23]/int?", known=suspects)
    assert not again
    assert checked["builtins/vload3/int3"]


def test_a_type_that_cannot_be_copied_is_one_finding_and_not_the_operations(worker, plant, explore):
    plant("compiler", when="ulong2 *", prelude="#error planted")
    suspects, _ = explore(worker, "shuffle/ulong2", "prefetch/ulong2")
    assert len(suspects) == 2
    assert {found.signature.operation for found in suspects} == {"load_store"}


def test_a_fault_that_needs_company_keeps_just_enough_of_it(worker, plant, explore):
    plant("compiler", when="all(", prelude=instead("any", "x", "!_cl_any(x)"))
    (found,), _ = explore(worker, "any/int2", "all/int2", "vec_step/int*")
    assert (found.target, found.signature.failure_class) == ("builtins/any/int2", "beside other operations")
    small = suite.minimize(found, worker, math.inf)
    assert "vec_step" in found.case.source and "vec_step" not in small.case.source
    assert worker.run(small.case).failure


@pytest.mark.parametrize("fault", [0, 1])
@pytest.mark.slow
def test_sub_groups_are_judged_at_the_size_that_the_device_chooses(device, plant, explore, fault):
    prelude = f"#define FAULT {fault}\n" + (Path(__file__).parent / "collectives.cl").read_text()
    plant("compiler", prelude=prelude)
    names = ("reduce_add", "scan_inclusive_max", "scan_exclusive_min", "any", "broadcast")
    with DeviceWorker(replace(device, capabilities=device.capabilities | {"__opencl_c_subgroups"})) as worker:
        suspects, checked = explore(worker, "get_sub_group_size/*", *(f"sub_group_{name}/int" for name in names))
        assert min(checked.values()) == 40
        assert [found.target for found in suspects] == ["builtins/sub_group_scan_exclusive_min/int"] * fault
        assert all(worker.run(found.case).failure for found in suspects)
    plant("compiler", prelude=prelude.replace("8", "4"))
    with DeviceWorker(device) as worker:
        assert not any(worker.run(found.case).failure for found in suspects)
