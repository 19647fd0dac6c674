import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from difftest.errors import DifftestError, UsageError
from difftest.model.work import Accuracy, Notes, Report
from difftest.store import schema
from difftest.store.coverage_writer import CoverageWriter, Visits
from difftest.store.database import migrate
from difftest.store.finding_writer import FindingWriter
from difftest.store.merge import merge
from difftest.store.reader import Store
from difftest.store.records import RunDevice
from difftest.store.resume import latest_unfinished
from tests.store.conftest import PASSWORD
from tests.store.samples import WRONG, build, confirmed, replay


def test_the_migrations_make_the_schema(store):
    with store.database.writing() as connection:
        schema.metadata.drop_all(connection)
        schema.version.drop(connection)
        migrate(connection)
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert (context.get_current_revision(), compare_metadata(context, schema.metadata)) == (schema.REVISION, [])


def test_a_newer_database_is_refused(store, location):
    with store.database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(UsageError, match="newer version"):
        Store(location, create=True)


@pytest.mark.parametrize("content", [b"x", b"notes, not a database\n" * 99, None])
def test_another_kind_of_file_is_refused_untouched(tmp_path, content):
    path = tmp_path / "other.db"
    if content:
        path.write_bytes(content)
    else:
        with closing(sqlite3.connect(path)) as other:
            other.execute("CREATE TABLE recipes (name)")
    before = path.read_bytes()
    with pytest.raises(UsageError, match=r"not a (difftest )?database"):
        Store(path, create=True)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_password_is_never_repeated(postgres):
    url = postgres()
    with Store(url, create=True) as store:
        assert PASSWORD not in store.database.name
    for bad in (url.replace(PASSWORD, PASSWORD * 2), url.replace("lab:", "lab:a@"), url.replace("postgresql", "mysql")):
        with pytest.raises(DifftestError) as caught:
            Store(bad)
        assert PASSWORD not in str(caught.value)


def test_two_runs_write_at_once(store, location):
    def run(_):
        with Store(location) as own:
            writer = FindingWriter.begin(own)
            for index in range(10):
                writer.keep(confirmed(f"op{index}"), build())

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, range(2)))
    assert [len(store.cases(finding.id)) for finding in store.findings()] == [1] * 10
    assert len(store.occurrences()) == 20


def test_coverage_adds_up_and_accuracy_belongs_to_a_driver_build(store):
    def job(on, ulp, **options):
        coverage = CoverageWriter(FindingWriter.begin(store), on, **options)
        handed = coverage.notes(["t"])
        notes = Notes(Accuracy(ulp, 4, f"at {ulp}", {0: ulp}), memory={"last": 1})
        coverage.record_job("g", Report({"t": 2**40}, notes={"t": notes}), 1.0, Visits(1), RunDevice(on))
        return handed

    assert job(build(), float("inf")) == {}
    assert job(build(), 1.0)["t"].memory == {"last": 1}
    assert job(build(), 2.0, repeatable=True) == {}
    assert [(row.checked, row.notes.accuracy.worst_input) for row in store.coverage()] == [(3 * 2**40, "at inf")]
    assert job(build(driver="rebuilt"), 0.5)["t"].accuracy is None
    assert store.coverage()[0].notes.accuracy.by_exponent == {0: 0.5}


def test_merging_joins_findings_keeps_every_id_and_can_be_repeated(store, tmp_path):
    writer = FindingWriter.begin(store)
    both = writer.keep(confirmed("both"), build()).finding
    provisional = writer.keep(confirmed("big", recipe=b"r"), build()).finding
    with Store(tmp_path / "other.db", create=True) as other:
        theirs = FindingWriter.begin(other)
        theirs.keep(confirmed("both"), build())
        theirs.keep(confirmed("both", "int2"), build("Beta"))
        big = other.case(theirs.keep(confirmed("big", recipe=b"r"), build()).case)
        exact = theirs.replace(big, confirmed("big", failure_class="exact", lanes=1), build()).finding
        replay(other, both, passes=9)
        assert merge(store, other).runs == 2
        state = store.findings(), store.occurrences(), store.runs(), store.cases(both)
        assert merge(store, other) == merge(store, store) == (0, 0)
        assert state == (store.findings(), store.occurrences(), store.runs(), store.cases(both))
        merge(other, store)
        assert {one.id for one in other.findings()} == {one.id for one in store.findings()} == {both, exact}
    assert store.resolve(provisional) == exact
    assert {one.build.device.name: one.state for one in store.finding(both).standings} == {
        "Alpha": "fixed",
        "Beta": "new",
    }


def test_a_database_of_the_first_version_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(Path(__file__).with_name("schema_0001.sql").read_text())
    with Store(tmp_path / "old.db") as store:
        (finding,) = store.findings()
        assert store.resolve(confirmed().suspect.signature.id) == finding.id == finding.signature.id
        assert [(one.suspect, one.failure) for one in store.cases(finding.id)] == [
            (confirmed(failure_class="exact", lanes=1).suspect, WRONG)
        ]
        run, settings = latest_unfinished(store)
        assert (run.seed, run.devices[0].build, len(run.problems), settings) == (7, build(), 1, {"only": ["toy/*"]})
        assert store.coverage()[0].notes.accuracy.by_exponent == {0: 1.5}
        late = confirmed("late").suspect
        assert CoverageWriter(FindingWriter(store, run.id), build()).leftovers({late.target: ""}) == [late]


def test_a_first_version_that_cannot_be_written_is_read_all_the_same(tmp_path):
    path = tmp_path / "old.db"
    with closing(sqlite3.connect(path)) as old:
        old.executescript(Path(__file__).with_name("schema_0001.sql").read_text())
    data = bytearray(path.read_bytes())
    data[18] = 3  # SQLite only reads a file with a later write version. Permissions would not stop root.
    path.write_bytes(data)
    with Store(path) as store:
        assert len(store.cases(store.findings()[0].id)) == 1
    assert path.read_bytes() == data
