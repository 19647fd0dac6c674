"""Joins one database into another. Merging the same one again changes nothing."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from difftest.store import deduplication, schema
from difftest.store.database import retried, upsert
from difftest.store.reader import Store

Row = dict[str, Any]
Tables = dict[Table, list[Row]]


class Merged(NamedTuple):
    """How many runs and findings the target did not have before."""

    runs: int
    findings: int


@retried
def merge(target: Store, source: Store) -> Merged:
    """One transaction, so a merge that fails leaves the target as it was. Runs get new numbers."""
    # Read first and lock after, so that a database that is merged into itself does not wait for its own lock.
    with source.database.reading() as connection:
        theirs = {table: _rows(connection, table) for table in schema.metadata.tables.values()}
        settled = deduplication.settled(connection)
    with target.database.writing() as connection:
        before = _counts(connection)
        numbers = _merge_runs(connection, theirs[schema.runs])
        for rows in theirs.values():
            for row in rows:
                row |= {name: numbers[row[name]] for name in ("run", "first_run", "last_run") if name in row}
        for table in (schema.builds, schema.leftovers):
            upsert(connection, table, theirs[table])
        _merge_findings(connection, theirs, settled)
        started = dict(connection.execute(select(schema.runs.c.id, schema.runs.c.started)).all())
        _keep_later(connection, schema.run_devices, theirs, lambda row: row["checked"])
        _keep_later(connection, schema.coverage, theirs, lambda row: (started[row["last_run"]], row["checked"]))
        _keep_later(connection, schema.efforts, theirs, lambda row: row["visited"])
        _keep_later(connection, schema.progress, theirs, lambda row: row["begun"])
        return Merged(*(max(0, now - then) for now, then in zip(_counts(connection), before, strict=True)))


def _merge_runs(connection: Connection, rows: list[Row]) -> dict[int, int]:
    runs, numbers = schema.runs, {}
    ours = {row.uuid: row for row in connection.execute(select(runs.c.uuid, runs.c.id, runs.c.updated))}
    for row in sorted(rows, key=lambda row: row["started"]):
        values = {name: value for name, value in row.items() if name != "id"}
        if (same := ours.get(row["uuid"])) is None:
            numbers[row["id"]] = connection.execute(insert(runs).returning(runs.c.id), values).scalar_one()
            continue
        numbers[row["id"]] = same.id
        if row["updated"] >= same.updated:
            connection.execute(update(runs).filter_by(id=same.id), values)
    return numbers


def _merge_findings(connection: Connection, theirs: Tables, settled: set[str]) -> None:
    ours = set(connection.scalars(select(schema.findings.c.id)))
    renamed = {row["id"]: row["finding"] for row in _rows(connection, schema.aliases)}
    # An id that is only an alias here may be a settled finding there, and is then a bug of its own.
    for key in settled & renamed.keys():
        connection.execute(delete(schema.aliases).filter_by(id=key))
        del renamed[key]
    for table in (schema.cases, schema.standings, schema.occurrences):
        for row in theirs[table]:
            row["finding"] = renamed.get(row["finding"], row["finding"])
    ours |= renamed.keys()
    upsert(connection, schema.findings, [row for row in theirs[schema.findings] if row["id"] not in ours])
    _keep_later(connection, schema.occurrences, theirs, lambda row: row["failed"])
    _keep_later(connection, schema.standings, theirs, lambda row: row["updated"])
    _merge_cases(connection, theirs[schema.cases])
    for row in theirs[schema.aliases]:
        old, new = row["id"], deduplication.alias_of(connection, row["finding"]) or row["finding"]
        if old != new and old not in renamed and not deduplication.settled(connection, old):
            deduplication.merge_into(connection, old, new)


def _merge_cases(connection: Connection, rows: list[Row]) -> None:
    """Of two Cases that agree in every column of `deduplication.PLACE`, keeps the one that was replayed last."""
    cases, place = schema.cases, itemgetter(*deduplication.PLACE)
    query = select(cases.c.id, cases.c.replayed, *cases.c[deduplication.PLACE])
    ours = {place(row): row for row in connection.execute(query).mappings()}
    new = []
    for key, row in {place(row): row for row in sorted(rows, key=itemgetter("replayed"))}.items():
        values = {name: value for name, value in row.items() if name != "id"}
        if key not in ours:
            new.append(values)
        elif row["replayed"] > ours[key]["replayed"]:
            connection.execute(update(cases).filter_by(id=ours[key]["id"]), values)
    if new:
        connection.execute(insert(cases), new)


def _keep_later(connection: Connection, table: Table, theirs: Tables, recency: Callable[[Row], Any]) -> None:
    """Adds their rows of the table. Of two rows with one primary key, keeps that with the greater `recency`."""

    def key(row: Row) -> tuple[Any, ...]:
        return tuple(row[column.key] for column in table.primary_key)

    ours = {key(row): recency(row) for row in _rows(connection, table)}
    latest = {key(row): row for row in sorted(theirs[table], key=recency)}
    upsert(connection, table, [row for place, row in latest.items() if place not in ours or recency(row) > ours[place]])


def _rows(connection: Connection, table: Table) -> list[Row]:
    """Keyed as inserts expect, which differs from the stored name where a column has its own `key`."""
    return [dict(zip(table.c.keys(), row, strict=True)) for row in connection.execute(select(table))]


def _counts(connection: Connection) -> list[int]:
    counts = (select(func.count()).select_from(table) for table in (schema.runs, schema.findings))
    return [connection.execute(count).scalar_one() for count in counts]
