"""Which finding a Case belongs to, and how Cases move between findings. Each function works within a transaction.

Invariants: an id is a finding's or an alias, never both, and never ceases to resolve. A finding has a standing on
just those devices on which it has a Case.
"""

from collections.abc import Mapping
from typing import Any

import msgspec
from sqlalchemy import Connection, Table, delete, func, insert, or_, select, update

from difftest.model.case import Case
from difftest.model.finding import ANY_SUITE, Signature
from difftest.store.database import upsert
from difftest.store.schema import aliases, cases, findings, occurrences, standings

PLACE = ("finding", "device", "target", "variant", "signed")  # there is one Case in each


def size_of(case: Case) -> int:
    return len(msgspec.json.encode(case)) + sum(buffer.size for buffer in case.buffers)


def alias_of(connection: Connection, key: str) -> str | None:
    found: str | None = connection.scalar(select(aliases.c.finding).where(aliases.c.id == key))
    return found


def own_id(connection: Connection, signature: Signature) -> str:
    """The signature's id. If minimizing has made that an alias, it may be of another bug, so a derived id is used."""
    while alias_of(connection, signature.id):
        signature = msgspec.structs.replace(signature, failure_class=signature.failure_class + "'")
    return signature.id


def occupant(connection: Connection, row: Mapping[Any, Any]) -> Any:
    """The Case that holds this one's place, or None."""
    place = {name: row[name] for name in PLACE}
    columns = (cases.c[name] for name in ("id", "passes", "recipe", "size", "source_hash"))
    return connection.execute(select(*columns).filter_by(**place)).first()


def add_case(connection: Connection, row: Mapping[str, Any]) -> int:
    """Adds a Case, unless a better one holds its place. Returns the id of the one that stays."""
    held = occupant(connection, row)
    if held is None:
        return int(connection.execute(insert(cases).returning(cases.c.id), row).scalar_one())
    better = (row["passes"] > 0, bool(row["recipe"]), row["size"]) < (held.passes > 0, bool(held.recipe), held.size)
    if better or row["source_hash"] != held.source_hash:
        connection.execute(update(cases).where(cases.c.id == held.id), row)
    return int(held.id)


def name_finding(connection: Connection, key: str, signature: Signature) -> None:
    """Makes the finding if it is new, and gives it the title of its smallest Case."""
    order = (func.length(cases.c.recipe) > 0, cases.c.size, cases.c.id)
    title = connection.scalar(select(cases.c.title).where(cases.c.finding == key).order_by(*order).limit(1))
    upsert(connection, findings, [{"id": key, "title": title} | msgspec.structs.asdict(signature)])


def settled(connection: Connection, finding: str | None = None) -> set[str]:
    """Of all findings or of this one, those with a Case that shows which bug it is, so that none may be absorbed.

    That takes a minimized Case, or any Case if the driver's own words name the finding.
    """
    named = select(findings.c.id).where(findings.c.suite == ANY_SUITE)
    query = select(cases.c.finding).where(or_(func.length(cases.c.recipe) == 0, cases.c.finding.in_(named)))
    return set(connection.scalars(query if finding is None else query.where(cases.c.finding == finding)))


def merge_into(connection: Connection, old: str, new: str) -> None:
    """Makes `old` an alias of `new`, which takes its Cases, and its history where it has none of its own."""
    for row in connection.execute(select(cases).where(cases.c.finding == old)).mappings().all():
        taken = occupant(connection, {**row, "finding": new})
        connection.execute(
            (delete(cases) if taken else update(cases).values(finding=new)).where(cases.c.id == row["id"])
        )
    for table in (standings, occurrences):
        _hand_over(connection, table, old, new)
    connection.execute(update(aliases).where(aliases.c.finding == old).values(finding=new))
    connection.execute(delete(findings).where(findings.c.id == old))
    upsert(connection, aliases, [{"id": old, "finding": new}])


def drop_empty_standing(connection: Connection, finding: str, device: str) -> None:
    if connection.scalar(select(cases.c.id).where(cases.c.finding == finding, cases.c.device == device)) is None:
        for table in (standings, occurrences):
            connection.execute(delete(table).where(table.c.finding == finding, table.c.device == device))


def _hand_over(connection: Connection, table: Table, old: str, new: str) -> None:
    other = table.alias()
    same_key = [other.c[column.name] == column for column in table.primary_key if column.name != "finding"]
    taken = select(other.c.finding).where(other.c.finding == new, *same_key).exists()
    connection.execute(update(table).where(table.c.finding == old, ~taken).values(finding=new))
    connection.execute(delete(table).where(table.c.finding == old))
