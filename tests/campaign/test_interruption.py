import signal
import sys

import psutil
import pytest
from sqlalchemy import Pool, event

from difftest import suites
from difftest.campaign.outcome import Observer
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
def test_a_signal_ends_the_run_with_a_summary(toy, monkeypatch, number):
    monkeypatch.setenv("TOY_VISITS", "0")
    process = toy.start("run", "--time", "1h")
    wait_until(lambda: len(toy.jobs) > 1)
    process.send_signal(number)
    assert (toy.finish(process).returncode, "--resume" in process.out) == (0, True)


def test_the_budget_ends_a_run_whose_driver_hangs(toy, plant):
    plant("compiler", when="op", action="hang")
    done = toy("run", "--time", "0.1s", "--json")
    assert (done.returncode, done.json["checked"], done.json["status"]) == (3, 0, "finished")


def test_a_full_disk_ends_the_run_and_keeps_what_was_announced(device, plant, tmp_path, monkeypatch):
    plant("compiler", when="op", prelude=TWIST)
    monkeypatch.setitem(suites.SUITES, "toy", suites.Entry(1))
    monkeypatch.setitem(sys.modules, "difftest.suites.toy.suite", toy_suite)
    monkeypatch.setenv("TOY_GROUPS", "1")
    monkeypatch.setenv("TOY_VISITS", "0")
    announced = []

    class Recorder(Observer):
        def found(self, finding, *_, **__):
            announced.append(finding.id)
            monkeypatch.setattr(toy_suite, "explore", bulky)

    def bulky(job, bench):
        return toy_suite.Report({f"toy/more/{job.visit}-{index}": 1 for index in range(500)})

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
