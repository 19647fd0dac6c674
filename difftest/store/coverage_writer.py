"""What a run has covered on one device: written after every job, and read back by later jobs, resumes and nights."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, delete, select, update

from difftest.model.finding import Suspect
from difftest.model.work import INFINITE_ULP, Accuracy, Notes, Problem, Report
from difftest.store import schema
from difftest.store.database import retried, upsert
from difftest.store.finding_writer import FindingWriter, note_build
from difftest.store.records import Build, Effort, RunDevice


class Visits(NamedTuple):
    """A group's visits below `begun` are done, but for the `unfinished`."""

    begun: int = 0
    unfinished: Sequence[int] = ()


class CoverageWriter:
    """If `repeatable`, jobs get no notes that depend on earlier runs."""

    def __init__(self, writer: FindingWriter, build: Build, *, repeatable: bool = False) -> None:
        self._database, self._run = writer.store.database, writer.run
        self._build, self._device, self._repeatable = build, build.device.key, repeatable

    def efforts(self) -> dict[str, Effort]:
        rows = self._read(select(schema.efforts).filter_by(device=self._device))
        return {row.name: Effort(row.seconds, row.promise, row.visited) for row in rows}

    def visits(self) -> dict[str, Visits]:
        rows = self._read(select(schema.progress).filter_by(run=self._run, build=self._build.id))
        return {row.name: Visits(row.begun, row.unfinished) for row in rows}

    def leftovers(self, source_hashes: Mapping[str, str]) -> list[Suspect]:
        """Those of these targets, unless their source has changed since. Schema 0001 did not say what it was."""
        rows = self._read(select(schema.leftovers).filter_by(device=self._device))
        ours = (row for row in rows if row.target in source_hashes)
        return [row.suspect for row in ours if row.signed.partition(" ")[2] in ("", source_hashes[row.target])]

    @retried
    def notes(self, targets: Collection[str]) -> dict[str, Notes]:
        with self._database.reading() as connection:
            notes = self._notes(connection, targets)
        if self._repeatable:
            notes = {name: msgspec.structs.replace(kept, accuracy=None) for name, kept in notes.items()}
        return {name: kept for name, kept in notes.items() if kept != Notes()}

    @retried
    def record_skips(self, skipped: Mapping[str, str]) -> None:
        rows = [self._coverage(target, 0, reason, Notes()) for target, reason in skipped.items()]
        with self._database.writing() as connection:
            upsert(connection, schema.coverage, rows, add=["checked"])

    @retried
    def record_job(self, group: str, report: Report, seconds: float, visits: Visits, totals: RunDevice) -> None:
        """One transaction, so that a job is counted exactly if it is marked as done."""
        targets = {*report.checked, *report.skipped, *report.notes}
        with self._database.writing() as connection:
            earlier = self._notes(connection, targets)
            rows = [
                self._coverage(
                    target,
                    report.checked.get(target, 0),
                    report.skipped.get(target, ""),
                    _updated(earlier.get(target, Notes()), report.notes.get(target)),
                )
                for target in targets
            ]
            upsert(connection, schema.coverage, rows, add=["checked"])
            effort = {"seconds": seconds, "promise": report.promise, "visited": time.time()}
            upsert(connection, schema.efforts, [effort | {"device": self._device, "name": group}], add=["seconds"])
            place = {"run": self._run, "build": self._build.id, "name": group}
            upsert(connection, schema.progress, [place | visits._asdict()])
            self._totals(connection, totals)

    @retried
    def record_totals(self, totals: RunDevice) -> None:
        with self._database.writing() as connection:
            self._totals(connection, totals)

    @retried
    def leave(self, suspects: Sequence[Suspect], source_hashes: Mapping[str, str]) -> None:
        with self._database.writing() as connection:
            for one in suspects:
                self._forget(connection, one)
                signed = f"{one.signature.id} {source_hashes.get(one.target, '')}"
                row = {"device": self._device, "signed": signed, "target": one.target, "suspect": one}
                upsert(connection, schema.leftovers, [row])

    @retried
    def forget(self, suspect: Suspect) -> None:
        with self._database.writing() as connection:
            self._forget(connection, suspect)

    def _forget(self, connection: Connection, suspect: Suspect) -> None:
        same = schema.leftovers.c.signed.startswith(suspect.signature.id)
        connection.execute(delete(schema.leftovers).filter_by(device=self._device).where(same))

    def _totals(self, connection: Connection, totals: RunDevice) -> None:
        place = {"run": self._run, "build": note_build(connection, self._build)}
        upsert(connection, schema.run_devices, [msgspec.structs.asdict(totals) | place])

    def _coverage(self, target: str, checked: int, skip: str, notes: Notes) -> dict[str, Any]:
        place = {"device": self._device, "target": target, "last_run": self._run, "driver": self._build.driver}
        return place | {"checked": int(checked), "skip": skip, "notes": notes}

    def _notes(self, connection: Connection, targets: Collection[str]) -> dict[str, Notes]:
        query = select(schema.coverage).filter_by(device=self._device).where(schema.coverage.c.target.in_(targets))
        notes = {}
        for row in connection.execute(query):
            # What another build of the driver did says nothing of this one.
            kept = row.notes if row.driver == self._build.driver else Notes(memory=row.notes.memory)
            notes[row.target] = Notes(kept.accuracy) if self._repeatable and row.last_run != self._run else kept
        return notes

    @retried
    def _read(self, query: Any) -> Sequence[Any]:
        with self._database.reading() as connection:
            return connection.execute(query).all()


@retried
def record_time(writer: FindingWriter, seconds: float, problems: Sequence[Problem]) -> None:
    with writer.store.database.writing() as connection:
        connection.execute(
            update(schema.runs).filter_by(id=writer.run).values(seconds=seconds, problems=problems, updated=time.time())
        )


def _updated(old: Notes, new: Notes | None) -> Notes:
    """Jobs of one group may overlap, so the worst errors of both are kept."""
    if new is None:
        return old
    both = [notes.accuracy for notes in (old, new) if notes.accuracy]
    if not both:
        return new
    worst = max(both, key=lambda accuracy: _storable(accuracy.worst_ulp))
    by_exponent: dict[int, float] = {}
    for accuracy in both:
        for exponent, error in accuracy.by_exponent.items():
            by_exponent[exponent] = max(by_exponent.get(exponent, 0.0), round(_storable(error), 3))
    merged = Accuracy(_storable(worst.worst_ulp), _storable(both[-1].bound_ulp), worst.worst_input, by_exponent)
    return msgspec.structs.replace(new, accuracy=merged)


def _storable(error: float) -> float:
    return float(error) if error < INFINITE_ULP else INFINITE_ULP
