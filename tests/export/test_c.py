import pytest
from msgspec.structs import replace

from difftest.export import c
from difftest.model import capabilities
from difftest.model.case import Case
from difftest.model.commands import Launch
from difftest.model.expectations import Printed
from difftest.model.finding import Failure
from tests.export.samples import ATOMIC, EVERYTHING, HOSTILE, ONE_LAUNCH, PRINTS, SQRT, exported

SPIN = "#undef sqrt\n#define sqrt(v) ({ while (*(volatile global const float *)x > 0); v; })"
NOT_ATOMIC = "#undef atomic_add\n#define atomic_add(p, v) (*(p) + (v))"
FAULTS = {
    "value": (SQRT, "wrong-result", {"prelude": "#undef sqrt\n#define sqrt(v) 1.5f"}, "actual 1.5"),
    "guard": (
        SQRT,
        "wrong-result",
        {"prelude": "#undef sqrt\n#define sqrt(v) out[1] = 1.4142135f"},
        "no write",
    ),
    "atomics": (ATOMIC, "wrong-result", {"prelude": NOT_ATOMIC}, "expected a serial order"),
    "commands": (EVERYTHING, "wrong-result", {"prelude": "#undef STEP\n#define STEP 1"}, "expected 82, actual 61"),
    "crash": (SQRT, "crash", {"action": "crash"}, "Aborted"),
    "hang": (SQRT, "hang", {"prelude": SPIN}, "does not return"),
    "build": (Case(SQRT.source, (), ()), "build-error", {"prelude": "#error planted"}, "planted"),
    "api": (SQRT, "api-error", {"prelude": "#define test(a, b) test(a, b, int c)"}, "clEnqueueNDRangeKernel"),
}


@pytest.mark.parametrize(("case", "kind", "fault", "printed"), FAULTS.values(), ids=FAULTS)
@pytest.mark.sampled(4)
def test_it_fails_on_the_faulty_driver_and_passes_on_a_sound_one(build_c, plant, case, kind, fault, printed):
    found = exported(case, Failure(kind, "it fails"))
    run = build_c(found)
    sound = run()
    assert (sound.returncode, sound.stdout.splitlines()[-1]) == (0, "PASS"), sound.stdout
    if kind == "hang":
        run = build_c(replace(found, case=replace(case, timeout=1)))
    plant("compiler", **fault)
    faulty = run()
    assert (faulty.returncode, printed in faulty.stdout) == (1, True), faulty.stdout


def test_another_failure_or_a_missing_device_is_125(build_c, plant):
    run = build_c(exported(SQRT))
    assert [run(name).returncode for name in ("0", "PORTABLE", "7", "no such")] == [0, 0, 125, 125]
    plant("compiler", prelude="#error planted")
    assert run().returncode == 125


def test_it_skips_exactly_where_the_device_lacks_a_capability(build_c, device):
    lacking = ("cl_khr_fp", "opencl-3.1", "opencl-c-2.0", "opencl-c-3.1", "__opencl_c_pipes")
    names = sorted({*device.capabilities, *capabilities.FLAGS, *lacking})
    program = c.render(exported(Case("kernel void k(void) {}", (), (), requires=tuple(names))))
    printed = build_c(program.replace('quit(125, "SKIP', 'puts("SKIP'))().stdout
    skips = [set(line.split(" lacks ")[1].split(" or ")) for line in printed.splitlines() if "SKIP" in line]
    assert all(group - device.capabilities for group in skips)
    assert set(names) - device.capabilities <= set().union(*skips)


def test_a_work_group_that_is_too_large_is_a_skip(build_c):
    huge = Case("kernel void k(void) {}", (), (Launch("k", (), (1 << 20,), (1 << 20,)),))
    done = build_c(exported(huge, Failure("api-error", "it fails")))()
    assert (done.returncode, "lacks work-groups" in done.stdout) == (125, True)


def test_hostile_text_stays_text(build_c):
    source = SQRT.source + '// "quotes" \\ ??/ é\r\nconstant char text[] = "a\\tb";\n'
    case = replace(SQRT, source=source, expectations=(replace(SQRT.expectations[0], rule=HOSTILE),))
    found = exported(case, Failure("wrong-result", HOSTILE), operation=HOSTILE)
    assert build_c(replace(found, origin=replace(found.origin, name=HOSTILE)))().returncode == 0


def test_a_built_in_gets_typed_values_and_its_rule():
    program = c.render(exported(SQRT))
    assert "cl_float x[1] = {2.0f};" in program
    assert "/* It is exact enough. */" in program


@pytest.mark.parametrize("name", ONE_LAUNCH)
def test_a_finding_of_one_launch_is_under_80_lines(name, build_c):
    found = ONE_LAUNCH[name]
    assert len(c.render(found).splitlines()) < 80
    assert build_c(found)().returncode == 0


@pytest.mark.parametrize(
    ("printed", "code"),
    [
        (Printed(" 5\\x01\n"), 0),
        (Printed(" 5\n"), 1),
        (Printed("5\\x01\n", r" ?5\\x01" + "\n"), 0),
        (Printed("5\\x01\n", r"\+?5\\x01" + "\n"), 1),
        (Printed("\n5\\x01 ", compare="any_order"), 0),
        (Printed("\n5\\x015", compare="any_order"), 1),
        (Printed("01\n", compare="end"), 0),
        (Printed("a longer text\n", compare="end"), 1),
    ],
)
@pytest.mark.sampled(3)
def test_printed_text_is_judged_in_each_trial(build_c, printed, code):
    done = build_c(exported(replace(PRINTS, expectations=(printed,), trials=2)))()
    assert (done.returncode, done.stdout.splitlines()[-1]) == (code, "FAIL" if code else "PASS")
