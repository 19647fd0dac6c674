"""The rules against a real driver: each finds a planted fault, and none minds what the specification allows."""

from difftest.model.types import Vector
from difftest.model.work import Job, Request
from difftest.suites.builtins import suite


def replaced(bodies):
    """A prelude for PoCL, whose built-ins are macros. Each body changes the right result `r`, given x, y and z."""
    lines = []
    for (name, type_, arity), body in bodies.items():
        names = "xyz"[:arity]
        parameters, call = ", ".join(f"{type_} {each}" for each in names), f"_cl_{name}({', '.join(names)})"
        returns = Vector.parse(type_).scalar.name if name in ("length", "distance", "dot") else type_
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


def test_a_signalling_nan_from_nan_is_found_and_a_quiet_one_is_not(worker, plant):
    plant("compiler", prelude="#undef nan\n#define nan(x) as_float(0x7f800001u | (x))")
    (found,) = visit(worker, [("nan", "float", 1)]).values()
    assert worker.run(found.case).failure.kind == "wrong-result"
    plant("compiler", prelude="#undef nan\n#define nan(x) as_float(0x7fc00000u | (x))")
    sound = worker.fresh()
    assert sound.run(found.case).failure is None
    assert visit(sound, [("nan", "float", 1)]) == {}
