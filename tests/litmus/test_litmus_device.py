import time
from collections import Counter

import msgspec
import numpy as np
import pytest

from difftest import paths
from difftest.device.device_worker import DeviceWorker
from difftest.model.work import Job, Known, Request
from difftest.reference import clang
from difftest.suites.litmus import generate, log
from difftest.suites.litmus.emit.harness import Harness
from difftest.suites.litmus.histogram import OutcomeCounter
from difftest.suites.litmus.recipe import Origin, Subject, load_files
from difftest.suites.litmus.run import run_test
from difftest.suites.litmus.stress import Settings
from tests.suites import Suite

suite = Suite("litmus")
# Loads miss every store. That is coherent in SB and R, and no schedule hides it.
STALE_LOADS = "#undef atomic_load\n#define atomic_load(p) 0"
SB = (paths.shipped("corpus") / "litmus/SB.litmus").read_text()
PLAIN_SB = SB.replace("_explicit", "").replace(", memory_order_relaxed", "")
COLUMNS = """RACE_OPENCL mixed
{ x = 3; }
 P0          | P1                   | P2        ;
 ST [x], 1   | LD r0, [x]           | LD r0, [y] ;
 membar.gl   | atom.cas r1,[y],0,2  |           ;
(device (kernel (cta (warp P0 P1)) (cta (warp P2))))
forall (1:r1=0 /\\ y=2 /\\ x=1)
"""


def subject_of(name, text=""):
    return Subject.load(Origin(f"litmus/{name}", text))


def job_for(device, *names, known=()):
    targets = tuple(each for each in suite.targets(device, Request()) if each.name.removeprefix("litmus/") in names)
    return Job(targets, seed=1, seconds=0.05, known=known)


def test_the_tally_is_exact():
    rows = np.random.default_rng(1).geometric(0.15, (2, 140_000)).astype(np.int32) - 2
    assert OutcomeCounter().count(list(rows)) == Counter(zip(*rows.tolist(), strict=True))


@pytest.mark.skipif(not clang.find(), reason="needs clang")
@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_built_in_kernels_are_valid(device, kind):
    sources = [
        Harness(variant.test(), msgspec.structs.replace(device, type=kind)).source
        for variant in list(generate.built_in_tests().values())[:: 4 if kind == "cpu" else 5]
    ]
    renamed = (each.replace("litmus(", f"k{at}(").replace("scramble", f"s{at}") for at, each in enumerate(sources))
    assert clang.rejects("".join(renamed), "-cl-std=CL3.0", device.capabilities) == ""


def test_a_sound_device_has_no_finding(worker):
    job = job_for(worker.device, "SB+fence_seq_cst+device", "RMW-cas+rel_acq+group", "MP-data+barrier+local")
    report = suite.explore(job, worker)
    assert (report.suspects, report.skipped, len(report.checked)) == ([], {}, 3)
    for name, notes in report.notes.items():
        assert sum(notes.histogram.values()) == report.checked[name] > 1000
        assert "settings" in notes.memory


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_every_instance_runs_once_under_every_switch(worker, kind):
    subject = subject_of("mixed", COLUMNS)
    harness = Harness(subject.test, msgspec.structs.replace(worker.device, type=kind))
    for settings in (Settings(), Settings(2, 1, 3, 4, 1), Settings(shuffle=1, spread=4)):
        verdict = worker.run(harness.case(settings, 12345, subject.model.tolerated))
        assert (verdict.failure, verdict.checked) == (None, harness.instances)


def test_a_test_fits_itself_to_its_kernels_group_limit(plant, worker):
    plant("../litmus/narrow_kernels", group_limit=3)
    report = suite.explore(job_for(worker.device, "WRC+fence_acq_rel+group", "IRIW+fence_acq_rel+group"), worker)
    assert (report.suspects, list(report.checked)) == ([], ["litmus/WRC+fence_acq_rel+group"])
    assert report.skipped == {"litmus/IRIW+fence_acq_rel+group": "the device cannot run 4 work-items in a group"}


def test_never_seen_is_no_evidence_without_a_twin_that_fires(worker):
    # PoCL runs the work-items of a group in turn, so it cannot reorder them, but it can run them in either order.
    assert log.verdict(run_test(subject_of("MP+rel_acq+local"), worker, 0.05, 1)) == "no evidence"
    assert log.verdict(run_test(subject_of("CoWW+relaxed+local"), worker, 0.05, 1)) == "ok"


def test_weak_store_buffering_shows_and_is_no_bug(worker):
    if worker.device.compute_units < 2:
        pytest.skip("needs two cores")
    for seed in range(12):
        study = run_test(subject_of("SB+relaxed+device"), worker, 0.5, seed)
        assert log.verdict(study) == "ok"
        if study.positive:
            return
    if study.seen.histogram[1, 1] < 20:
        pytest.skip("the machine is too busy to run two work-groups at once")
    pytest.fail("the work-groups overlapped, but no store was buffered")


def test_one_bug_is_one_finding_and_shrinks(plant, worker):
    plant("compiler", prelude=STALE_LOADS)
    job = job_for(worker.device, "SB+plain+device", "SB+plain+group", "SB-exchange+plain+device")
    suspects = suite.explore(job, worker).suspects
    assert [each.signature.operation for each in suspects] == ["seq_cst"] * 3
    small = suite.minimize(suspects[0], worker, time.monotonic() + 200)
    assert not small.recipe
    assert "stress" not in small.case.source
    assert len(msgspec.json.encode(small.case)) < 3000
    assert worker.run(small.case).failure.kind == "wrong-result"
    known = (Known(suspects[0].signature, "litmus/SB+plain+device"),)
    assert suite.explore(job_for(worker.device, "SB+plain+device", known=known), worker).suspects == []


def test_an_outcome_that_the_condition_omits_is_a_finding(plant, worker):
    plant("compiler", prelude=STALE_LOADS)
    [suspect] = run_test(subject_of("other", PLAIN_SB.replace(r"0:r0=0 /\ 1:r0=0", "0:r0=1")), worker, 0.01, 1).suspects
    assert ("Forbidden outcome", "0:r0=0; 1:r0=0;") in suspect.facts


def test_races_and_unadvertised_features_give_only_observations(plant, device):
    plant("compiler", prelude=STALE_LOADS)
    racy = PLAIN_SB.replace("*y)", "*y, global int *z)").replace("  int r0", "  *z = 1; int r0")
    modest = msgspec.structs.replace(device, capabilities=device.capabilities - {"atomic-order-seq-cst"})
    for text, claims, excuse in ((racy, device, "data race on z"), (PLAIN_SB, modest, "lacks atomic-order-seq-cst")):
        with DeviceWorker(claims) as worker:
            study = run_test(subject_of("file", text), worker, 0.01, 1)
        assert study.forbidden
        assert not study.suspects
        assert excuse in study.excuse


def test_bare_accesses_are_volatile_without_atomics(device):
    old = frozenset(name for name in device.capabilities if not name.startswith(("atomic", "fence", "opencl-c-3")))
    with DeviceWorker(msgspec.structs.replace(device, capabilities=old)) as worker:
        study = run_test(subject_of("mixed", COLUMNS), worker, 0.01, 1)
        assert (study.dialect, log.verdict(study), study.positive) == ("legacy", "observation", study.instances)
        assert "lacks" in run_test(subject_of("SB+plain+device"), worker, 0.01, 1).skipped


def test_a_compiler_crash_is_a_finding(plant, worker):
    plant("compiler", when="atomic_work_item_fence", action="crash")
    [suspect] = suite.explore(job_for(worker.device, "MP+fence_acq_rel+device"), worker).suspects
    assert suspect.signature.kind == worker.run(suspect.case).failure.kind == "crash"


def test_tests_that_share_a_program_are_blamed_one_by_one(plant, worker):
    plant("compiler", when="atomic_work_item_fence", action="crash")
    job = job_for(worker.device, "MP+relaxed+device", "MP+fence_acq_rel+device", "MP+rel_acq+device")
    report = suite.explore(job, worker)
    assert [suspect.target for suspect in report.suspects] == ["litmus/MP+fence_acq_rel+device"]
    assert set(report.checked) == {"litmus/MP+relaxed+device", "litmus/MP+rel_acq+device"}


def test_a_forbidden_outcome_in_a_shared_program_gives_a_case_of_one_kernel(plant, worker):
    plant("compiler", prelude=STALE_LOADS)
    [suspect] = suite.explore(job_for(worker.device, "SB+relaxed+device", "SB+plain+device"), worker).suspects
    assert suspect.case.source.count("kernel void") == 1
    assert worker.run(suspect.case).failure.kind == "wrong-result"


@pytest.mark.slow
def test_the_command_stores_a_finding_that_reproduces(plant, cli, tmp_path, monkeypatch):
    (tmp_path / "sb.litmus").write_text(PLAIN_SB)
    (tmp_path / "far.litmus").write_text(SB.replace("wg 1, dev 0", "wg 0, dev 1"))
    plant("compiler", prelude=STALE_LOADS)
    done = cli("litmus", "sb.litmus", "far.litmus", "--time", "0.1s", "--plain", "--json")
    bug, far = done.json
    assert (done.returncode, bug["allowed"], bug["racy"], bug["negative"]) == (1, False, False, 0)
    assert (far["verdict"], far["racy"], far["positive"]) == ("skipped", True, 0)
    assert "several devices" in far["reason"]
    assert cli("reproduce", bug["findings"][0]).returncode == 1
    monkeypatch.delenv("OPENCL_LAYERS")
    assert cli("reproduce", bug["findings"][0]).returncode == 0


def test_each_file_is_a_target(plant, worker, tmp_path):
    files = (tmp_path / "sb.litmus", tmp_path / "sb.txt", tmp_path / "kernel.cl")
    files[0].write_text(PLAIN_SB)
    files[1].write_text(SB.replace("global", "local"))
    runs, skipped = suite.targets(worker.device, Request(files))
    assert (skipped.name, skipped.skip) == ("litmus/sb~2", "x is in local memory, but several work-groups use it")
    plant("compiler", prelude=STALE_LOADS)
    assert [each.target for each in suite.explore(Job((runs,), 1, seconds=0.01), worker).suspects] == ["litmus/sb"]


def test_model_only_and_bad_input(cli, tmp_path):
    assert "States 3\n0:r0=1; 1:r0=0;" in cli("litmus", "--model-only", "SB+plain+device").stdout
    (tmp_path / "bad.litmus").write_text(SB.replace("{}", "{"))
    done = cli("litmus", "bad.litmus")
    assert (done.returncode, "bad.litmus: line 5, column" in done.stderr) == (2, True)


def test_the_published_log_and_ptx_tests_run(shared, worker):
    files = [shared / "origins/cowr-litmus-log.txt", *sorted((shared / "litmus/memalloy").glob("*.litmus"))]
    texts = [log.text(run_test(each, worker, 0.05, 1), worker.device) for each in load_files(files)]
    assert all(" Never 0 " in text and "outside the model" not in text for text in texts)
    assert "Observation CoWR Never 0" in texts[0]
