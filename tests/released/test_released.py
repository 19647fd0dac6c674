"""What users have stored keeps its meaning: finding ids, databases, recipes and JSON cases."""

import contextlib
import sqlite3
from pathlib import Path

import pytest
from msgspec.structs import replace

from difftest.model.finding import Signature
from difftest.model.work import Job, Request
from difftest.store.finding_writer import FindingWriter
from difftest.store.reader import Store
from difftest.store.records import Confirmed
from difftest.triage.confirm import confirm
from difftest.triage.minimize import minimize
from tests.released.faults import KERNEL, RELEASED, SCENARIOS
from tests.suites import Suite

HERE = Path(__file__).parent


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "difftest.db")) as connection:
        connection.executescript((HERE / "database_0001.sql").read_text())
    with Store(tmp_path / "difftest.db") as store:
        yield store


def test_a_released_database_opens_whole(store):
    assert {finding.id for finding in store.findings()} == {first for first, _, _ in RELEASED.values()}
    for finding in store.findings():
        (stored,) = store.cases(finding.id)
        assert stored.recipe
        assert stored.signature.id == finding.id
        assert stored.device.key == store.coverage()[0].device
    assert (store.run(1).label, len(store.run(1).problems)) == ("released", 1)


@pytest.mark.parametrize("name", SCENARIOS)
@pytest.mark.sampled(4)
def test_a_released_recipe_minimizes_to_the_same_finding(name, store, worker, plant):
    first, final, lines = RELEASED[name]
    plant(SCENARIOS[name].layer, **SCENARIOS[name].fault)
    (stored,) = store.cases(first)
    small, problem = minimize(Confirmed(stored.suspect, stored.failure, stored.hits, stored.trials), worker, 600)
    assert (small.signature.id, small.suspect.recipe, problem) == (final, b"", None)
    assert small.suspect.case.source.count("\n") <= lines
    assert small.suspect.case != stored.case


# A program's id depends on the program that was drawn, so only its stored recipe pins it.
@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "program"])
def test_a_fault_is_found_under_its_released_id(name, worker, plant, tmp_path):
    scenario = SCENARIOS[name]
    plant(scenario.layer, **scenario.fault)
    (tmp_path / "turn.cl").write_text(KERNEL)
    suite = Suite(scenario.targets[0].split("/")[0])
    offered = suite.targets(worker.device, Request((tmp_path / "turn.cl",) * (name == "kernel")))
    targets = tuple(target for target in offered if target.name in scenario.targets)
    reports = (suite.explore(Job(targets, seed, seed * (name == "literal call"), 0.2), worker) for seed in range(40))
    suspect = next(suspect for report in reports for suspect in report.suspects)
    assert confirm(suspect, worker).signature.id == RELEASED[name][0]


def test_a_released_json_case_reproduces(cli, plant):
    assert cli("reproduce", HERE / "case_version_1.json").returncode == 0
    plant("compiler", **SCENARIOS["kernel"].fault)
    done = cli("reproduce", HERE / "case_version_1.json", "--json")
    assert (done.returncode, done.json["id"]) == (1, RELEASED["kernel"][0])


@pytest.mark.slow
def test_a_released_finding_of_missing_symbols_moves_to_its_function_and_keeps_its_id(cli, plant, tmp_path):
    plant("compiler", when="hadd", prelude="#error Cannot find symbol _Z4haddhh in kernel library")
    arguments = ("run", "--only", "builtins/hadd/uchar", "--time", "5m", "--json")
    (exact,) = cli(*arguments, "--db", "today.db").json["findings"]
    with Store(tmp_path / "today.db") as today, Store(tmp_path / "difftest.db", create=True) as released:
        stored = today.cases(exact["id"])[0]
        failure = replace(stored.failure, cause="(s) while linking:")
        old = FindingWriter.begin(released).keep(Confirmed(stored.suspect, failure), stored.build).finding
    assert (old, cli("reproduce", old).returncode) == (Signature("driver", "", "build-error", failure.cause).id, 1)
    (moved,) = cli(*arguments).json["findings"]
    assert (moved["id"], moved["aliases"], cli("reproduce", old).returncode) == (exact["id"], [old], 1)
