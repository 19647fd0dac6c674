import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from sqlalchemy import Pool, event

from difftest import suites
from difftest.campaign.result import Observer
from difftest.campaign.run import run_campaign
from difftest.campaign.settings import Settings
from difftest.store.reader import Store
from tests.campaign import toy as toy_suite
from tests.campaign.conftest import TWIST, wait_until


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_after_kill_9_the_finding_is_there_no_worker_is_and_resume_does_the_rest(toy, plant, monkeypatch):
    plant("compiler", when="op1", prelude=TWIST)
    monkeypatch.setenv("TOY_VISITS", "4")
    monkeypatch.setenv("TOY_PAUSE", "0.1")
    process = toy.start("run", "--time", "1h", "--only", "toy/*/int")
    announced = next(line for line in process.stderr if line.startswith("new")).split()[1]
    workers = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    assert workers
    wait_until(lambda: all(map(is_gone, workers)))
    process.wait()
    assert [finding["id"] for finding in toy("list", "--json").json] == [announced]
    resumed = toy("run", "--resume", "--json").json
    assert (resumed["run"], resumed["checked"]) == (1, 2 * 4 * toy_suite.LANES)
    assert [(finding["id"], finding["state"]) for finding in resumed["findings"]] == [(announced, "new")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_ends_the_run_with_a_summary(toy, monkeypatch, number):
    monkeypatch.setenv("TOY_VISITS", "0")
    process = toy.start("run", "--time", "1h")
    wait_until(lambda: len(toy.jobs) > 1)
    process.send_signal(number)
    assert (toy.finish(process).returncode, "--resume" in process.out) == (3, True)


@pytest.mark.slow
def test_the_budget_ends_a_run_whose_driver_hangs(toy, plant):
    plant("compiler", when="op", action="hang")
    done = toy("run", "--time", "0.1s", "--json")
    assert (done.returncode, done.json["checked"], done.json["status"]) == (3, 0, "finished")
    assert "unconfirmed" in [one["reason"] for one in done.json["inconclusive"]]  # the hang, which is stored


# Runs Python with a megabyte of its own on the folder `disk`, which takes no privileges where namespaces are allowed.
ON_A_SMALL_DISK = """
import os, sys
script = 'mount -t tmpfs -o size=1m tmpfs disk && exec "$@"'
os.execvp("unshare", ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", sys.executable, *sys.argv[1:]])
"""


def test_a_disk_that_really_fills_ends_the_run_and_it_can_be_resumed(toy, plant, monkeypatch):
    (toy.folder / "disk").mkdir()
    if toy.python("-c", ON_A_SMALL_DISK, "-c", "").wait():
        pytest.skip("needs unshare, and leave to mount a tmpfs in a user namespace")
    plant("compiler", when="op1", prelude=TWIST)
    monkeypatch.setenv("TOY_VISITS", "0")
    command = ("-m", "tests.campaign.toy", "run", "--time", "1h", "--jobs", "1", "--db", "disk/difftest.db", "--json")
    process = toy.python("-c", ON_A_SMALL_DISK, *command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    announced = next(line for line in process.stderr if line.startswith("new")).split()[1]
    with Path(f"/proc/{process.pid}/cwd/disk/filler").open("wb", buffering=0) as filler:
        disk = os.open(f"/proc/{process.pid}/cwd/disk", os.O_DIRECTORY)  # the mount outlives the run while this is open

        def fill():  # again and again, as each transaction gives its coverage's space back
            with contextlib.suppress(OSError):
                filler.write(bytes(1 << 20))
            return process.poll() is not None

        wait_until(fill)
    shutil.copytree(f"/proc/self/fd/{disk}", toy.folder / "rescued")
    os.close(disk)
    assert (toy.finish(process).returncode, "disk is full" in process.json["error"]) == (3, True)
    assert [finding["id"] for finding in process.json["findings"]] == [announced]
    monkeypatch.setenv("TOY_VISITS", "1")
    resumed = toy("run", "--resume", "--db", "rescued/difftest.db", "--json").json
    assert (resumed["run"], [finding["id"] for finding in resumed["findings"]]) == (1, [announced])


def test_a_full_disk_ends_the_run_and_keeps_what_was_announced(device, plant, tmp_path, monkeypatch):
    plant("compiler", when="op", prelude=TWIST)
    monkeypatch.setitem(suites.SUITES, "toy", suites.Entry(1))
    for module in ("suite", "targets"):
        monkeypatch.setitem(sys.modules, f"difftest.suites.toy.{module}", toy_suite)
    monkeypatch.setenv("TOY_GROUPS", "1")
    monkeypatch.setenv("TOY_VISITS", "0")
    announced = []

    class Recorder(Observer):
        def found(self, finding, *_, **__):
            announced.append(finding.id)
            monkeypatch.setattr(toy_suite, "explore", bulky)

    def bulky(job, context):
        context.report.checked.update({f"toy/more/{job.visit}-{index}": 1 for index in range(500)})

    def stop_growth(connection, *_):
        if announced:
            connection.execute("PRAGMA max_page_count = 1")  # SQLite then says "disk is full"

    event.listen(Pool, "checkout", stop_growth)
    try:
        outcome = run_campaign(Settings(only=("toy/op0/int",), jobs=1, seconds=3600, db=tmp_path / "d.db"), Recorder())
    finally:
        event.remove(Pool, "checkout", stop_growth)
    assert (outcome.exit_code, "full" in outcome.error) == (3, True)
    with Store(tmp_path / "d.db") as store:
        assert [finding.id for finding in store.findings()] == announced != []
