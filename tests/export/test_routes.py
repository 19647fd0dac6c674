"""Each route into the compiler, through the executor and the exports."""

import pytest
from msgspec.structs import replace

from difftest.engine import routes
from difftest.errors import InvalidCaseError
from difftest.export import describe, piglit
from difftest.model.case import Case, guarded_output
from difftest.model.commands import BufferArg, Launch
from difftest.model.expectations import Bits
from difftest.model.finding import Failure, Signature, Suspect
from difftest.model.program import Definition, Header, Program, Route, Unit
from difftest.model.types import INT
from difftest.model.validate import validate
from difftest.reference import clang, spirv
from difftest.triage.confirm import _blames_translator
from tests.export.samples import exported

DEFINITIONS = [
    Definition("typedef struct { int a, b; } pair;\n"),
    Definition("constant int table[2] = {5, 7};\n", "extern constant int table[2];\n"),
    Definition("int sum(pair p) {\n  return p.a + p.b;\n}\n", "int sum(pair p);\n"),
    Definition(
        "kernel void k(global int *out) {\n  pair p = {table[get_global_id(0)], 30};\n  *out = sum(p);\n}\n",
        "kernel void k(global int *out);\n",
        is_kernel=True,
    ),
]
OUT, GUARD = guarded_output("out", INT, 1)
CASE = Case("", (OUT,), (Launch("k", (BufferArg("out"),), (1,)),), (Bits("out", INT.pack(35), 4), GUARD))
# PoCL 3.1 does not take the quotes off a folder, and defines `inline` as nothing.
REJECTED = ("quoted-include", "spaced-include", "inline")
needs_translator = pytest.mark.skipif(bool(spirv.missing()), reason=spirv.missing())


def case_by(name, capabilities):
    return routes.routed(CASE, name, routes.Source(DEFINITIONS, "", capabilities))


@pytest.mark.slow
def test_every_route_keeps_the_meaning(worker, device):
    for name in routes.ROUTES:
        if not routes.why_not(name, device):
            case = case_by(name, device.capabilities)
            validate(case)
            assert not clang.rejects(case.source, case.options, device.capabilities, case.route)
            failure = worker.run(case).failure
            assert failure is None or (name in REJECTED and failure.kind == "build-error"), (name, failure)


@pytest.mark.parametrize("name", ["library", "changed-header", "linked-binary", "cache"])
@pytest.mark.slow
def test_the_c_export_takes_the_same_route(export_all, device, plant, name):
    suspect = Suspect(Signature("programs", name, "wrong-result", ""), name, "t", case_by(name, device.capabilities))
    run = export_all(suspect, Failure("wrong-result", "it fails"))
    assert run().returncode == 0
    if name in ("library", "linked-binary"):
        plant("compiler", **{"from": "p.a + p.b", "to": "p.a"})
        assert "expected 35, actual 5" in run().stdout
    with pytest.raises(piglit.InexpressibleError):
        piglit.render(exported(suspect.case))


def test_a_case_launches_kernels_of_one_name_from_several_programs(worker, export_all):
    adding, doubling = (f"kernel void k(global int *out) {{ *out {what}; }}" for what in ("= 35", "*= 2"))
    launch = CASE.commands[0]
    case = replace(CASE, source=doubling, programs=(Program(adding),), commands=(replace(launch, program=1), launch))
    failure = worker.run(case).failure
    assert failure.mismatches[0].actual.startswith("70")
    assert [one.name for one in describe.listings(case)] == ["Kernel", "Program 1"]
    done = export_all(Suspect(Signature("programs", "", "wrong-result", ""), "t", "t", case), failure)()
    assert (done.returncode, "actual 70" in done.stdout) == (1, True)


def test_a_failed_link_is_a_rejection_that_clang_agrees_with(worker, device):
    route = Route(units=(Unit("int other(void) { return 1; }"),))
    case = replace(CASE, source="int f(void);\nkernel void k(global int *out) { *out = f(); }", route=route)
    assert worker.run(case).failure.kind in ("build-error", "crash")
    assert "never defined: f" in clang.rejects(case.source, "", device.capabilities, route)


@needs_translator
@pytest.mark.parametrize("name", ["optimised-spirv", "specialized-spirv"])
def test_a_module_is_the_drivers_fault_only_if_it_runs_right_on_the_host(export_all, device, name):
    capabilities = device.capabilities | {"SPIR-V_1.4"}
    suspect = Suspect(Signature("programs", name, "wrong-result", ""), name, "t", case_by(name, capabilities))
    assert _blames_translator(suspect, capabilities) is None
    other = [one._replace(text=one.text.replace("30", "31")) for one in DEFINITIONS]
    route = routes.program_for(name, routes.Source(other, "", capabilities)).route
    problem = _blames_translator(replace(suspect, case=replace(suspect.case, route=route)), capabilities)
    assert ("translator is at fault" in problem.message, problem.reason) == (True, None)
    done = export_all(suspect, Failure("wrong-result", "it fails"))()
    assert done.returncode == (125 if device.lacks(suspect.case.requires) else 0)


@pytest.mark.parametrize(
    ("route", "options"),
    [
        (Route(), '-I "a -Xclang"'),
        (Route(units=(Unit("", "-fplugin=x"),)), ""),
        (Route(link_options="-Xclang"), ""),
        (Route(files=(Header("a", ""), Header("a/b", ""))), ""),
        (Route(spirv=b"12345"), ""),
    ],
)
def test_an_unsafe_route_is_refused(route, options):
    with pytest.raises(InvalidCaseError):
        validate(Case("kernel void k(void) {}", (), (), options=options, route=route))
