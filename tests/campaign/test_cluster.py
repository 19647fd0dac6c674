import json
import shutil
import subprocess
from collections import Counter

import pytest

from tests.campaign import toy as toy_suite
from tests.campaign.conftest import TWIST, wait_until

pytest.importorskip("distributed")

GROUPS, VISITS = 2, 15


def certificate(folder):
    """One self-signed pair that is its own authority."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab -keyout key.pem -out ca.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return ["--tls-ca-file", "ca.pem", "--tls-cert", "ca.pem", "--tls-key", "key.pem"]


def cluster(toy):
    """Starts a scheduler. Gives the options that reach it, and a function that starts a worker."""
    tls, meeting = certificate(toy.folder), toy.folder / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", *tls]
    toy.python("-m", "distributed.cli.dask_scheduler", "--port", "0", "--scheduler-file", meeting, *local)
    wait_until(lambda: meeting.exists() and meeting.read_text().endswith("}"))
    address = json.loads(meeting.read_text())["address"]
    assert address.startswith("tls://127.0.0.1")

    def worker():
        options = ["--no-nanny", "--nthreads", "1", "--preload", "tests.campaign.toy", "--local-directory", "dask"]
        return toy.python("-m", "distributed.cli.dask_worker", address, *options, *local)

    return ("--scheduler", address, *tls), worker


@pytest.mark.slow
def test_a_campaign_outlives_a_worker_and_counts_each_job_once(toy, plant, monkeypatch):
    plant("compiler", when="op1", prelude=TWIST)
    monkeypatch.setenv("TOY_VISITS", str(VISITS))
    options, worker = cluster(toy)
    monkeypatch.setenv("TOY_PAUSE", "3600")
    doomed = worker()
    monkeypatch.setenv("TOY_PAUSE", "0.05")
    process = toy.start("run", *options, "--time", "1h", "--json")
    assert "has joined" in process.stderr.readline()
    worker()
    wait_until(lambda: len(toy.jobs) > 2)
    doomed.kill()  # in the middle of its first job
    result = toy.finish(process).json

    assert result["checked"] == GROUPS * VISITS * 2 * toy_suite.LANES
    assert Counter((job["group"], job["visit"]) for job in toy.jobs) == {
        (f"op{group}", visit): 1 for group in range(GROUPS) for visit in range(VISITS)
    }
    assert [finding["targets"] for finding in result["findings"]] == [["toy/op1/int", "toy/op1/int2"]]
    assert ["is gone" in text for text in result["left_out"]] == [True]
    assert result["inconclusive"] == []


@pytest.mark.slow
def test_a_device_that_no_worker_has_or_that_is_lost_makes_the_run_inconclusive(toy, monkeypatch):
    monkeypatch.setenv("TOY_VISITS", "0")
    options, worker = cluster(toy)
    only = worker()
    process = toy.start("run", *options, "-d", "pocl", "-d", "absent", "--time", "15s", "--json")
    wait_until(lambda: len(toy.jobs) > 2)
    only.kill()
    done = toy.finish(process)
    messages = [one["message"] for one in done.json["inconclusive"] if one["reason"] == "device-lost"]
    assert (done.returncode, done.json["checked"] > 0) == (3, True)
    assert messages == [
        "no worker of the cluster has a device that matches 'absent'",
        "no worker with this device was left",
    ]
