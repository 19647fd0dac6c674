"""Exit 0 means that what was asked for was tested, and that nothing unexplained was seen."""

import signal
import subprocess
from xml.etree import ElementTree

import pytest

from difftest.device.failures import from_build_log, upgraded
from difftest.engine.routes import Source
from difftest.model.finding import Failure
from difftest.model.program import Definition
from difftest.reference import clang
from difftest.store.reader import Store
from tests.campaign.conftest import TWIST, wait_until

ABS = ("--only", "builtins/abs/int", "--jobs", 1)
BYTES = ("--exhaustive", "--jobs", 1, "--only", "builtins/hadd/uchar", "--only", "builtins/rhadd/uchar")
ADD = "kernel void k{}(global const uint *a, global uint *out) {{ int i = get_global_id(0); out[i] = a[i] + 1; }}\n"


def reasons(done):
    return {one["reason"] for one in done.json["inconclusive"] if not one["known"]}


def stored_case(folder, finding):
    with Store(folder / "difftest.db") as store:
        return store.cases(finding["id"])[0].case


def known(folder, *entries):
    (folder / "known.toml").write_text("".join(f"[[known]]\n{entry}\n" for entry in entries))
    return "--known", "known.toml"


def test_a_crash_of_large_launches_is_minimized_to_the_smallest_that_shows_it(cli, plant, tmp_path):
    plant("unreliable", mode="big launch", count=1000, when="abs(")
    (finding,) = cli("run", *ABS, "--time", "5m", "--json").json["findings"]  # it ends when nothing is left to test
    assert (finding["kind"], stored_case(tmp_path, finding).commands[0].global_size) == ("crash", (1024,))


@pytest.mark.parametrize(("mode", "count"), [("after launches", 40), ("after builds", 1)])
@pytest.mark.slow
def test_a_crash_that_builds_up_has_a_case_that_repeats(toy, plant, tmp_path, monkeypatch, mode, count):
    plant("unreliable", mode=mode, count=count)
    monkeypatch.setenv("TOY_GROUPS", "1")
    monkeypatch.setenv("TOY_VISITS", "25")
    (finding,) = toy("run", "--time", "5m", "--json").json["findings"]
    assert (finding["kind"], finding["title"]) == ("crash", f"any kernel fails after many {mode.split()[1]}")
    assert stored_case(tmp_path, finding).trials > count
    assert toy("reproduce", finding["id"]).returncode == 1
    source = toy("export", finding["id"], "--format", "c", "-o", "out").out.strip()
    subprocess.run(["cc", source, "-lOpenCL", "-o", "repro"], cwd=tmp_path, check=True)
    assert subprocess.run(["./repro"], cwd=tmp_path, capture_output=True, check=False).returncode == 1


@pytest.mark.slow
def test_each_trial_of_a_build_failure_builds_afresh(toy, plant, monkeypatch):
    monkeypatch.setenv("TOY_GROUPS", "1")
    plant("unreliable", mode="odd signal")
    (finding,) = toy("run", "--only", "toy/op0/int", "--json").json["findings"]
    plant("unreliable", mode="after builds", count=3)  # which one build, however often it is launched, never meets
    assert toy("reproduce", finding["id"], "--json").json["devices"][0]["trials"] == 4
    assert toy("run", "--only", "toy/op0/int", "--json").json["fixed"] == []


@pytest.mark.slow
def test_an_exhaustive_run_tries_every_input_though_the_driver_wears_out(cli, plant):
    plant("unreliable", mode="after launches", count=14)
    only = [word for name in ("abs", "clz", "popcount") for word in ("--only", f"builtins/{name}/ushort")]
    done = cli("run", "--exhaustive", "--jobs", 1, *only, "--only", "builtins/hadd/uchar*", "--json")
    assert done.json["findings"]
    is_whole = (done.json["status"], done.json["checked"]) == ("finished", (3 + 6) << 16)
    assert is_whole or (done.json["status"], "incomplete" in reasons(done)) == ("interrupted", True)


@pytest.mark.slow
def test_a_target_that_cannot_be_tested_is_inconclusive_until_it_is_excused(cli, plant, tmp_path):
    plant("unreliable", mode="no memory", when="rhadd")
    done = cli("run", *BYTES, "--junit", "out.xml", "--json")
    assert (done.returncode, reasons(done), done.json["status"]) == (3, {"out-of-memory", "incomplete"}, "interrupted")
    errors = ElementTree.parse(tmp_path / "out.xml").findall(".//error")
    assert {error.get("type") for error in errors} == reasons(done)
    elsewhere = known(tmp_path, 'reason = "out-of-memory"\ntarget = "builtins/sin/*"', 'reason = "incomplete"')
    done = cli("run", *BYTES, *elsewhere)
    assert (done.returncode, "No findings" in done.stdout, "lower --jobs" in done.stdout) == (3, False, True)
    assert cli("run", *BYTES, *known(tmp_path, 'reason = "out-of-memory"', 'reason = "incomplete"')).returncode == 0
    plant("unreliable", mode="")
    assert cli("run", "--resume", "--json").json["status"] == "finished"


def test_a_suspect_that_is_seen_as_the_run_ends_is_confirmed(toy, plant, monkeypatch):
    plant("compiler", when="op", prelude=TWIST)
    monkeypatch.setenv("TOY_PAUSE", "5")
    assert toy("run", "--time", "1s").returncode == 1


def test_a_failure_that_does_not_recur_is_inconclusive(toy, plant, tmp_path):
    plant("unreliable", mode="once", when="op1", once=tmp_path / "once")
    done = toy("run", "--json")
    assert (done.returncode, reasons(done), done.json["checked"] > 0) == (3, {"not-reproduced"}, True)


def test_a_signal_makes_the_run_inconclusive(toy, monkeypatch):
    monkeypatch.setenv("TOY_VISITS", "0")
    run = toy.start("run", "--time", "1h", "--json")
    wait_until(lambda: len(toy.jobs) > 1)
    run.send_signal(signal.SIGTERM)
    done = toy.finish(run)
    assert (done.returncode, reasons(done)) == (3, {"interrupted"})


def test_every_kernel_of_a_file_gets_a_turn(cli, tmp_path):
    (tmp_path / "k.cl").write_text("".join(map(ADD.format, range(4))))
    done = cli("run", "k.cl", "--jobs", 1, "--time", "0.1s")
    assert ("4 targets tested\n" in done.stdout, done.returncode) == (True, 0)


def test_a_kernel_whose_results_can_hardly_be_checked_is_inconclusive(cli, tmp_path):
    (tmp_path / "k.cl").write_text(ADD.format("").replace("a[i] + 1", "1 / (a[i] - a[i])"))
    (tmp_path / "sound.cl").write_text(ADD.format(""))
    done = cli("run", "k.cl", "sound.cl", "--time", "1s", "--json")
    assert (done.returncode, [one["target"] for one in done.json["inconclusive"]]) == (3, ["kernels/k"])


@pytest.mark.slow
def test_a_known_issue_covers_only_the_targets_that_it_names(cli, plant, tmp_path):
    entry = known(tmp_path, 'target = "builtins/rhadd/*"')
    plant("compiler", when="rhadd", action="crash")
    assert cli("run", *BYTES, *entry).returncode == 0
    plant("compiler", when="hadd", action="crash")
    done = cli("run", *BYTES, *entry)
    assert (done.returncode, "now also at builtins/hadd/uchar" in done.stdout) == (1, True)
    plant("compiler", when="rhadd", action="crash")
    assert cli("run", *BYTES, *entry).returncode == 0


def test_a_known_issue_whose_targets_were_not_all_reached_is_not_stale(cli, tmp_path):
    entries = known(tmp_path, 'target = "builtins/hadd/*"', 'target = "builtins/rhadd/uchar"')
    stale = cli("run", *BYTES, *entries, "--json").json["stale_known_issues"]
    assert stale == [{"target": "builtins/rhadd/uchar"}]


@pytest.mark.skipif(not clang.find(), reason="needs clang")
def test_an_older_clang_vouches_for_a_program_in_the_newest_language():
    assert clang.rejects("kernel void k() {}", "-cl-std=CL3.1", frozenset()) == ""
    assert "nonsense" in clang.rejects("nonsense", "-cl-std=CL3.1", frozenset())


@pytest.mark.parametrize(
    "log",
    [
        "Error(s) while linking: \nCannot find symbol _Z7_cl_dotDhDh in kernel library\n",
        "Failed to lookup symbol k\nJIT session error: Symbols not found: [ _Z5ldexpDv2_Dhi, _Z3dotDhDh ]\n",
    ],
)
def test_a_missing_symbol_is_named_by_its_function_also_in_a_released_case(log):
    assert from_build_log(log).cause == "it has no definition of dot"
    assert upgraded(Failure("build-error", "", "(s) while linking:", log, "build")).same_way(from_build_log(log))


def test_a_missing_header_has_one_cause_and_a_title_with_no_path():
    logs = (
        f"error: /tmp/{name}.cl:1:10: '{Source([Definition(name)], '', frozenset()).header}' file not found"
        for name in ("first", "second")
    )
    first, second = map(from_build_log, logs)
    assert first.cause == second.cause
    assert "/tmp" not in first.summary
