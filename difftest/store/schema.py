"""The tables. A change here needs a migration in db/versions, and a new `REVISION`."""

import zlib
from typing import Any

import msgspec
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, String, Table, Text
from sqlalchemy.types import TypeDecorator

from difftest.model.case import Case
from difftest.model.device import Device
from difftest.model.finding import Evidence, Failure, Signature, Suspect
from difftest.model.work import Notes, Problem

REVISION = "0003"
VERSION_TABLE = "difftest_version"


class Words(TypeDecorator[str]):
    """Text that a driver may have written. PostgreSQL's text cannot hold a NUL."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: object) -> str | None:
        return value and value.replace("\0", "\ufffd")


class Packed(TypeDecorator[Any]):
    """A value of the given shape, as compressed JSON."""

    impl = LargeBinary
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape

    def process_bind_param(self, value: Any, dialect: object) -> bytes | None:
        return None if value is None else zlib.compress(msgspec.json.encode(value))

    def process_result_value(self, value: Any, dialect: object) -> Any:
        return value and msgspec.json.decode(zlib.decompress(value), type=self.shape)


metadata = MetaData()
_STORED_AS = {"source_hash": "edition"}  # columns whose released name is not the code's


def _table(name: str, key: dict[str, Any], **columns: Any) -> Table:
    return Table(
        name,
        metadata,
        *(Column(column, kind, primary_key=True) for column, kind in key.items()),
        *(Column(_STORED_AS.get(column, column), kind, key=column, nullable=False) for column, kind in columns.items()),
    )


# Throughout, `device` is a `Device.key`, and `build`, `finding` and `run` are the ids of those tables.
builds = _table("builds", {"id": Text}, device=Text, description=Packed(Device), driver=Text, label=Words)
runs = _table(
    "runs",
    {"id": Integer},
    uuid=Text,
    started=Double,
    updated=Double,
    seconds=Double,
    status=Text,
    seed=Text,
    host=Text,
    pid=Integer,
    label=Words,
    settings=Packed(dict[str, Any]),
    problems=Packed(tuple[Problem, ...]),
)
run_devices = _table(
    "run_devices",
    {"run": Integer, "build": Text},
    checked=BigInteger,
    set_aside=Words,
    self_test=Text,
    skipped=Packed(dict[str, int]),
    suites=Packed(dict[str, int]),
)
run_devices.append_column(Column("met", Packed(dict[str, list[str]])))  # null in older runs
findings = _table("findings", {"id": Text}, suite=Text, operation=Words, kind=Text, failure_class=Words, title=Words)
aliases = _table("aliases", {"id": Text}, finding=Text)
standings = _table(
    "standings",
    {"finding": Text, "device": Text},
    build=Text,
    state=Text,
    first_run=Integer,
    last_run=Integer,
    updated=Double,
)
cases = _table(
    "cases",
    {"id": Integer},
    finding=Text,
    device=Text,
    target=Words,
    variant=Words,
    signed=Text,  # the id of `signature`
    source_hash=Text,
    size=BigInteger,
    hits=BigInteger,
    trials=BigInteger,
    passes=BigInteger,
    replayed=Double,
    build=Text,
    run=Integer,
    self_test_failed=Boolean,
    title=Words,
    signature=Packed(Signature),
    facts=Packed(tuple[tuple[str, str], ...]),
    failure=Packed(Failure),
    recipe=LargeBinary,
    body=Packed(Case),
)
cases.append_column(Column("evidence", Packed(Evidence)))  # null if there is none
Index("cases_by_finding", cases.c.finding, cases.c.device, cases.c.target)
# `earlier` is the state before the run, or "".
occurrences = _table(
    "occurrences",
    {"run": Integer, "finding": Text, "device": Text},
    build=Text,
    state=Text,
    earlier=Text,
    failed=Boolean,
)
Index("occurrences_by_finding", occurrences.c.finding)
coverage = _table(
    "coverage",
    {"device": Text, "target": Words},
    checked=BigInteger,
    last_run=Integer,
    driver=Text,
    skip=Words,
    notes=Packed(Notes),
)
efforts = _table("efforts", {"device": Text, "name": Words}, seconds=Double, promise=Double, visited=Double)
# For resuming: the visits below `begun` are done, but for those in `unfinished`. Removed when the run finishes.
progress = _table(
    "progress", {"run": Integer, "build": Text, "name": Words}, begun=Integer, unfinished=Packed(list[int])
)
# Suspects that a run had no time left to confirm.
leftovers = _table("leftovers", {"device": Text, "signed": Text}, target=Words, suspect=Packed(Suspect))

# Alembic's own.
version = Table(VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True))
