"""A PostgreSQL server that goes away ends no run, and nothing is lost or stored twice."""

import contextlib
import itertools
import socket
import threading
from pathlib import Path

import pytest
from sqlalchemy import make_url

from difftest.store import database
from difftest.store.database import StoreError
from difftest.store.reader import Store
from tests.campaign import conftest as campaign
from tests.campaign.toy import LANES
from tests.store.conftest import pg_ctl

toy = campaign.toy
GROUPS, VISITS = 2, 12
SOCKET = ".s.PGSQL.5432"


def folder_of(url):
    return Path(make_url(url).query["host"])


@pytest.fixture
def faulty(plant, monkeypatch):
    plant("compiler", when="op1", prelude=campaign.TWIST)
    monkeypatch.setenv("TOY_VISITS", str(VISITS))
    monkeypatch.setenv("TOY_RECIPE", "exact")


def assert_stored_once(done, url):
    checked = GROUPS * VISITS * 2 * LANES
    assert (done.returncode, done.json["error"], done.json["checked"]) == (1, "", checked)
    with Store(url) as store:
        (run,), (finding,) = store.runs(), store.findings()
        assert (run.status, sum(row.checked for row in store.coverage())) == ("finished", checked)
        assert [stored.target for stored in store.cases(finding.id)] == ["toy/op1/int", "toy/op1/int2"]


@pytest.mark.parametrize("mode", ["fast", "immediate"])
@pytest.mark.slow
def test_a_run_waits_for_a_restart(toy, faulty, postgres, monkeypatch, mode):
    url = postgres()
    monkeypatch.setenv("TOY_PAUSE", "0.1")
    process = toy.start("run", "--time", "1h", "--db", url, "--json")
    campaign.wait_until(lambda: len(toy.jobs) > 2)
    pg_ctl(folder_of(url), "stop", "-m", mode)
    try:
        assert any("waiting for" in line for line in process.stderr)
    finally:
        pg_ctl(folder_of(url), "start")
    assert_stored_once(toy.finish(process), url)


@contextlib.contextmanager
def cutting(url, folder, *, delivered):
    """The URL of a relay that cuts the connection at every other COMMIT, just before or after it is `delivered`."""
    commits = itertools.count()

    def answer(server, client):
        with contextlib.suppress(OSError):
            while data := server.recv(1 << 16):
                client.sendall(data)

    def relay(client):
        with client, socket.socket(socket.AF_UNIX) as server:
            server.connect(str(folder_of(url) / SOCKET))
            answering = threading.Thread(target=answer, args=(server, client))
            answering.start()
            previous = b""
            while data := client.recv(1 << 16):
                # Asking what became of a commit does not count, so that the second try goes through.
                if b"COMMIT\0" in data and b"txid_status" not in previous and next(commits) % 2 == 0:
                    break
                server.sendall(previous := data)
            client.shutdown(socket.SHUT_RDWR)
            if delivered and data:
                server.sendall(data)
            server.shutdown(socket.SHUT_WR)
            answering.join()

    def serve():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=relay, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(str(folder / SOCKET), family=socket.AF_UNIX) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield url.replace(str(folder_of(url)), str(folder))
        listener.shutdown(socket.SHUT_RDWR)
    assert next(commits) > 2 * GROUPS * VISITS


@pytest.mark.parametrize("delivered", [False, True])
@pytest.mark.slow
def test_a_connection_may_break_at_any_commit(toy, faulty, postgres, tmp_path_factory, delivered):
    url = postgres()
    with cutting(url, tmp_path_factory.mktemp("relay"), delivered=delivered) as relayed:
        done = toy("run", "--time", "1h", "--resume", "--db", relayed, "--junit", "junit.xml", "--json")
        assert_stored_once(done, url)
        assert toy("report", "-o", "site", "--db", relayed).returncode == 0
        assert toy("run", "--time", "1h", "--db", relayed, "--json").json["findings"][0]["state"] == "failing"


def test_a_server_that_stays_away_is_an_error(postgres, monkeypatch):
    url = postgres()
    with Store(url, create=True) as store:
        monkeypatch.setattr(database, "OUTAGE_SECONDS", 0)
        pg_ctl(folder_of(url), "stop")
        try:
            for attempt in (store.runs, lambda: Store(url)):
                with pytest.raises(StoreError, match="cannot use the database"):
                    attempt()
        finally:
            pg_ctl(folder_of(url), "start")
        assert store.runs() == []
