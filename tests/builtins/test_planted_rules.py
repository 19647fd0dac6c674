"""The rules against a real driver: each finds a planted fault, and none reports what the specification allows."""

import pytest

from difftest.device.device_worker import DeviceWorker
from difftest.device.discovery import discover
from difftest.model.work import Job, Request
from difftest.spec.builtins.rules import FAST_MATH
from difftest.suites.builtins.generate.forms import CYCLE
from tests.suites import Suite

suite = Suite("builtins")


def replaced(bodies):
    """A prelude for PoCL, whose built-ins are macros. Each body changes the right result `r`, given x, y and z."""
    lines = []
    for (name, type_, arity), body in bodies.items():
        names = "xyz"[:arity]
        parameters, call = ", ".join(f"{type_} {each}" for each in names), f"_cl_{name}({', '.join(names)})"
        returns = f"__typeof__(_cl_{name}({', '.join([f'({type_})0'] * arity)}))"
        lines += [f"#undef {name}", f"#define {name} planted_{name}"]
        lines += [f"{returns} planted_{name}({parameters}) {{ {returns} r = {call}; {body}; return r; }}"]
    return "\n".join(lines)


def visit(worker, bodies, number=0):
    """The suspects of one visit to the targets of these built-ins, by name and class of failure."""
    names = {f"builtins/{name}/{type_}" for name, type_, _ in bodies}
    targets = [target for target in suite.targets(worker.device, Request()) if target.name in names]
    suspects = []
    for group in sorted({target.group for target in targets}):
        chosen = tuple(target for target in targets if target.group == group)
        report = suite.explore(Job(chosen, seed=1, visit=number, seconds=0), worker)
        assert not report.problems
        names -= {name for name, count in report.checked.items() if count}
        suspects += report.suspects
    assert not names
    return {(each.signature.operation, each.signature.failure_class): each for each in suspects}


@pytest.mark.slow
def test_a_fault_in_each_pinned_result_is_found(worker, plant, monkeypatch):
    faults = {
        ("cross", "float4", 2): ("r.w = x.w * y.w - x.w * y.w", "edge_case"),
        ("normalize", "float4", 1): ("if (all(x == 0)) r = 0", "zero_sign"),
        ("length", "float2", 1): ("if (any(isinf(x))) r = NAN", "edge_case"),
        ("dot", "float2", 2): ("if (fabs(x.x) > 0x1p63f && isfinite(r)) r = NAN", "wrong"),
        ("smoothstep", "double", 3): ("r = fmin(r, 1 - 0x1p-53)", "inaccurate"),
        ("max", "float", 2): ("r += 0.0f", "zero_sign"),
        ("half_sin", "float", 1): ("if (isinf(x)) r = 0", "edge_case"),
    }
    plant("compiler", prelude=replaced({key: body for key, (body, _) in faults.items()}))
    found = visit(worker, faults)
    cases = [found[name, failure_class].case for (name, _, _), (_, failure_class) in faults.items()]
    assert [worker.run(case).failure.kind for case in cases] == ["wrong-result"] * len(cases)
    monkeypatch.delenv("OPENCL_LAYERS")
    sound = worker.fresh()
    assert [sound.run(case).failure for case in cases] == [None] * len(cases)


@pytest.mark.slow
def test_a_signalling_nan_from_nan_is_found_and_a_quiet_one_is_not(worker, plant):
    plant("compiler", prelude="#undef nan\n#define nan(x) as_float(0x7f800001u | (x))")
    (found,) = visit(worker, [("nan", "float", 1)]).values()
    assert worker.run(found.case).failure.kind == "wrong-result"
    plant("compiler", prelude="#undef nan\n#define nan(x) as_float(0x7fc00000u | (x))")
    sound = worker.fresh()
    assert sound.run(found.case).failure is None
    assert visit(sound, [("nan", "float", 1)]) == {}


FLUSHING_HALVES = """
#undef vload_half
#undef vstore_half
#define FLUSHED(x) (fabs(x) < 0x1p-14f ? copysign(0.0f, (float)(x)) : (x))
#define vload_half(i, p) FLUSHED(_cl_vload_half(i, p))
#define vstore_half(x, i, p) _cl_vstore_half(FLUSHED(x), i, p)
"""
EMBEDDED_FREEDOM = {
    ("sign", "float", 1): "r += 0.0f",
    ("sqrt", "double", 1): "if (isnormal(r) && x != 1) r = as_double(as_long(r) + 1)",
    ("length", "float2", 1): "r *= 0.5f",
}
HALF_TARGETS = [("vload_half", "float", 1), ("vstore_half", "float", 1)]


@pytest.fixture
def embedded(device, plant):
    """`embedded(prelude)` is a worker on PoCL as a device of the embedded profile."""

    def embedded(prelude):
        plant("embedded", prelude=prelude)
        (found,) = [each for each in discover().devices if each.key == device.key]
        assert "full-profile" not in found.capabilities
        return DeviceWorker(found)

    return embedded


@pytest.mark.slow
def test_what_only_the_embedded_profile_allows_is_a_finding_only_in_the_full_one(worker, plant, embedded):
    prelude, targets = FLUSHING_HALVES + replaced(EMBEDDED_FREEDOM), [*EMBEDDED_FREEDOM, *HALF_TARGETS]
    plant("compiler", prelude=prelude)
    found = visit(worker, targets)
    assert {name for name, _ in found} == {name for name, _, _ in targets}
    assert all("full-profile" in suspect.case.requires for suspect in found.values())
    with embedded(prelude) as small:
        assert visit(small, targets) == {}


def test_the_embedded_profile_keeps_its_edge_cases(embedded):
    faults = {("normalize", "float2", 1): "r = x * rsqrt(dot(x, x))", ("length", "float2", 1): "r = sqrt(dot(x, x))"}
    with embedded(replaced(faults)) as small:
        found = visit(small, faults)
        assert {name for name, _ in found} == {"normalize", "length"}
        assert all(small.run(suspect.case).failure.kind == "wrong-result" for suspect in found.values())


def test_relaxed_math_keeps_its_bounds_and_frees_the_edge_cases(worker, plant):
    bodies = {
        ("length", "float2", 1): "r *= 1 + 0x1p-18f",
        ("cbrt", "float", 1): "r *= 1 + 0x1p-9f",
        ("ilogb", "float", 1): "if (x == 0) r = -127",
    }
    plant("compiler", prelude=f"#ifdef __FAST_RELAXED_MATH__\n{replaced(bodies)}\n#endif")
    found = visit(worker, bodies, 1 + CYCLE.index("options"))
    assert {name for name, _ in found} == {"length", "cbrt"}
    assert all(FAST_MATH in suspect.case.options for suspect in found.values())
