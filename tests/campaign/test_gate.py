"""Severity, causes, `baseline` and `check`. PoCL 3.1's own bugs in sin and sinpi are the known ones."""

import tomllib

import pytest
from msgspec.structs import replace

from difftest.campaign.result import Reported
from difftest.model.case import Case, guarded_output
from difftest.model.commands import BufferArg, Launch
from difftest.model.expectations import Bits
from difftest.model.finding import Evidence, Signature
from difftest.model.types import INT
from difftest.report import terminal_run
from difftest.store.records import Finding, by_cause
from difftest.triage import causes
from difftest.triage.severity import severity_of

ONLY = [word for name in ("sinpi/float", "cospi/float", "abs/int") for word in ("--only", f"builtins/{name}")]


@pytest.mark.slow
def test_a_baseline_makes_the_check_green_until_something_new_breaks(cli, plant, tmp_path):
    first = cli("check", *ONLY, "--json")
    assert (first.returncode, {one["severity"] for one in first.json["findings"]}) == (1, {"minor"})
    assert [len({one[key] for one in first.json["findings"]}) for key in ("id", "cause")] == [2, 1]
    assert len(cli("list").stdout.splitlines()) == 2

    known = tmp_path / "known issues.toml"
    own = '# Ours\r\n\r\n# Café\r\n[[known]]\r\ntarget = "queue/*"\r\nnote = "by hand"\r\n'
    known.write_bytes(own.encode("utf-8-sig"))
    assert len(cli("baseline", "-o", known, "--json").json["added"]) == 2
    known.write_text(text := known.read_text() + 'link = "https://bugs.example.org/1"\n')
    assert (cli("baseline", "-o", known, "--json").json["added"], known.read_text()) == ([], text)
    assert text.startswith("# Ours\n\n# Café\n[[known]]") and len(tomllib.loads(text)["known"]) == 3

    shards = [
        cli("check", *ONLY, "--known", known, "--db", f"{at}.db", "--shard", f"{at}/2", "--json") for at in (1, 2)
    ]
    assert [(one.returncode, one.json["findings"]) for one in shards] == [(0, []), (0, [])]
    assert sum(len(one.json["expected"]) for one in shards) == 2
    assert all(one.json["checked"] for one in shards)

    plant("compiler", prelude="#undef abs\n#define abs(x) (x == 7 ? 8 : _cl_abs(x))")
    broken = cli("check", *ONLY, "--known", known, "--db", "3.db", "--fail-on", "major", "--json")
    assert (broken.returncode, [one["title"] for one in broken.json["findings"]]) == (1, ["abs(int) gives 8, not 7"])


@pytest.mark.slow
def test_a_known_bug_at_one_type_hides_no_new_one_at_another(cli, plant):
    only = ("--only", "builtins/abs/int", "--only", "builtins/abs/long")
    wrong_for = "#undef abs\n#define abs(x) (x == 7 && sizeof(x) {} ? 8 : _cl_abs(x))".format
    plant("compiler", prelude=wrong_for("== 4"))
    assert (cli("check", *only).returncode, cli("baseline", "-o", "known.toml").returncode) == (1, 0)
    assert cli("check", *only, "--known", "known.toml").returncode == 0

    plant("compiler", prelude=wrong_for(">= 4"))
    for database in ("difftest.db", "fresh.db"):
        spread = cli("check", *only, "--known", "known.toml", "--db", database)
        assert spread.returncode == 1 and "builtins/abs/long" in spread.stdout
    assert len(cli("baseline", "-o", "known.toml", "--json").json["added"]) == 1
    assert cli("check", *only, "--known", "known.toml").returncode == 0


@pytest.mark.slow
def test_a_baseline_excuses_a_flake_only_at_its_target(cli, plant, tmp_path):
    def check(name, *more):
        plant("unreliable", mode="once", when=f"{name}(", once=tmp_path / "once")
        (tmp_path / "once").unlink(missing_ok=True)
        return cli("check", "--only", f"builtins/{name}/int", "--only", "builtins/sqrt/float", *more).returncode

    assert check("abs") == 3
    (excused,) = cli("baseline", "-o", "known.toml", "--json").json["excused"]
    assert (excused["reason"], excused["target"]) == ("not-reproduced", "builtins/abs/int")
    assert [check(name, "--known", "known.toml") for name in ("abs", "clz")] == [0, 3]


@pytest.mark.slow
def test_minor_findings_do_not_fail_a_run_that_gates_on_major_ones(cli, tmp_path):
    done = cli("check", "--only", "builtins/fract/float", "--fail-on", "major", "--junit", "a.xml", "--json")
    (finding,) = done.json["findings"]
    assert (done.returncode, "<failure" in (tmp_path / "a.xml").read_text()) == (0, False)
    shown = cli("show", finding["id"]).stdout
    assert "under review" in shown and "Additional Requirements Beyond C99" in shown


@pytest.mark.parametrize(
    ("signature", "severity"),
    [
        (Signature("builtins", "sin", "wrong-result", "wrong"), "major"),
        (Signature("builtins", "sin", "wrong-result", "inaccurate"), "minor"),
        (Signature("builtins", "lgamma_r", "crash", "run"), "major"),
        (Signature("programs", "program", "wrong-result", "a barrier in a loop"), "major"),
        (Signature("printf", "float", "wrong-result", "digits"), "major"),
        (Signature("printf", "float", "wrong-result", "padding"), "minor"),
    ],
)
def test_severity(signature, severity):
    assert severity_of(signature) == severity


@pytest.mark.slow
def test_findings_that_one_switch_cures_have_one_cause(worker, device, plant):
    plant("compiler", prelude="#define ONE 2", unless="POCL_WORK_GROUP_SPECIALIZATION", shared_cache="")
    out, _ = guarded_output("out", INT, 1)
    source = "#ifndef ONE\n#define ONE 1\n#endif\nkernel void k(global int *out) { *out = ONE; }"
    case = Case(source, (out,), (Launch("k", (BufferArg("out"),), (1,)),), (Bits("out", INT.pack(1), 4),))
    evidence = causes.investigate(case, worker.run(case).failure, worker)
    assert evidence.cures == ("POCL_WORK_GROUP_SPECIALIZATION=0",)
    findings = [Finding(key, Signature("programs", key, "wrong-result", ""), "", (), (), evidence) for key in "ab"]
    assert [len(cause) for cause in by_cause([*findings, replace(findings[0], id="c", evidence=Evidence())])] == [2, 1]
    assert causes.dumped_ir(case, device)["1.bc"].startswith(b"BC")


def test_a_summary_lists_thirty_causes_and_counts_the_rest():
    classes = ["wrong"] * 32 + ["inaccurate"] * 3
    signatures = (Signature("builtins", f"f{at}", "wrong-result", name) for at, name in enumerate(classes))
    findings = [Reported(Finding(one.id, one, one.operation, (), ()), "new", ()) for one in signatures]
    _, *rows, rest = terminal_run._findings(findings).splitlines()
    assert [row.split()[-1] for row in rows] == [f"f{at}" for at in range(30)]
    assert rest == "and 2 major findings and 3 minor findings, which `difftest list` shows"


@pytest.mark.slow
def test_a_failure_that_needs_the_optimiser_off_says_so(worker):
    out, _ = guarded_output("out", INT, 1)
    source = "kernel void k(global int *out) {\n#ifdef __OPTIMIZE__\n*out = 1;\n#endif\n}"
    case = Case(source, (out,), (Launch("k", (BufferArg("out"),), (1,)),), (Bits("out", INT.pack(1), 4),))
    case = replace(case, options="-cl-opt-disable")
    assert causes.investigate(case, worker.run(case).failure, worker).cures == ("leaving out -cl-opt-disable",)
