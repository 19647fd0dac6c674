"""Writes one run's findings. Every method commits before it returns."""

import os
import socket
import time
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection, delete, insert, select, update

from difftest.model.finding import Evidence, State, Verdict
from difftest.store import deduplication, lifecycle, schema
from difftest.store.database import retried, upsert
from difftest.store.reader import Store
from difftest.store.records import Build, Confirmed, Status, StoredCase
from difftest.store.schema import cases, occurrences, runs, standings


class Kept(NamedTuple):
    finding: str
    case: int
    state: State
    news: bool  # the first failure of this finding on this device in this run


class FindingWriter:
    def __init__(self, store: Store, run: int) -> None:
        self.store, self.run = store, run
        self._writing = store.database.writing

    @classmethod
    @retried
    def begin(cls, store: Store, *, seed: int = 0, label: str = "", settings: Mapping[str, Any] | None = None) -> Self:
        row = {"uuid": uuid.uuid4().hex, "started": time.time(), "seconds": 0, "seed": str(seed), "label": label}
        with store.database.writing() as connection:
            values = row | _owner() | {"settings": settings or {}, "problems": ()}
            return cls(store, connection.execute(insert(runs).returning(runs.c.id), values).scalar_one())

    @retried
    def resume(self, settings: Mapping[str, Any]) -> None:
        with self._writing() as connection:
            connection.execute(update(runs).where(runs.c.id == self.run), _owner() | {"settings": settings})

    @retried
    def end(self, status: Status) -> None:
        with self._writing() as connection:
            connection.execute(update(runs).where(runs.c.id == self.run).values(status=status))
            if status == "finished":
                connection.execute(delete(schema.progress).where(schema.progress.c.run == self.run))

    @retried
    def keep(
        self, confirmed: Confirmed, build: Build, *, self_test_failed: bool = False, source_hash: str = ""
    ) -> Kept:
        with self._writing() as connection:
            finding = self._finding_for(connection, confirmed, build)
            return self._keep(
                connection, finding, confirmed, build, self_test_failed=self_test_failed, source_hash=source_hash
            )

    @retried
    def replace(self, old: StoredCase, confirmed: Confirmed, build: Build) -> Kept:
        """Puts a minimized Case in the place of `old`, or in another finding if its signature now says so."""
        suspect = confirmed.suspect
        with self._writing() as connection:
            # Minimizing its neighbour may have moved it since it was read.
            source = connection.scalar(delete(cases).where(*_same(old)).returning(cases.c.finding)) or ""
            stays = source and suspect.recipe and suspect.signature == old.signature
            finding = source if stays else self._finding_for(connection, confirmed, build)
            moves = source not in ("", finding)
            renamed = moves and not deduplication.settled(connection, source)
            # The state goes along only if the finding had none, so that a fixed one is seen to regress.
            if renamed and self._state(connection, finding, build) is None:
                deduplication.merge_into(connection, source, finding)
            kept = self._keep(
                connection,
                finding,
                confirmed,
                build,
                self_test_failed=old.self_test_failed,
                source_hash=old.source_hash,
            )
            if renamed:
                deduplication.merge_into(connection, source, finding)
            elif moves:
                deduplication.drop_empty_standing(connection, source, build.device.key)
            return kept

    @retried
    def retire(self, build: Build, source_hashes: Mapping[str, str]) -> list[str]:
        """Retires the findings whose every Case was made from other text of these targets, and gives their ids.

        Their Cases stay, since a bug report may name them. A finding that has other Cases just drops these.
        """
        device = build.device.key
        with self._writing() as connection:
            held = select(cases.c.id, cases.c.finding, cases.c.target, cases.c.source_hash).filter_by(device=device)
            rows = connection.execute(held).all()
            stale = {row.id for row in rows if source_hashes.get(row.target, row.source_hash) != row.source_hash}
            current = {row.finding for row in rows if row.id not in stale}
            dropped = [row.id for row in rows if row.id in stale and row.finding in current]
            connection.execute(delete(cases).where(cases.c.id.in_(dropped)))
            which = standings.c.finding.in_({row.finding for row in rows} - current), standings.c.state != "retired"
            change = update(standings).filter_by(device=device).where(*which).values(state="retired")
            return sorted(connection.scalars(change.returning(standings.c.finding)))

    @retried
    def add_evidence(self, stored: StoredCase, evidence: Evidence) -> None:
        with self._writing() as connection:
            connection.execute(update(cases).where(*_same(stored)).values(evidence=evidence))

    @retried
    def replayed(self, results: Sequence[tuple[StoredCase, Verdict]], build: Build) -> Kept | None:
        """Records a replay of some Cases of one finding. Returns None if that leaves its state open."""
        seen: lifecycle.Observation | None = None
        finding = None
        with self._writing() as connection:
            for stored, verdict in results:
                changes: dict[str, Any] = {"replayed": time.time(), "passes": cases.c.passes + verdict.trials}
                if verdict.failure:
                    same = stored.build.driver == build.driver
                    hits, trials = verdict.hits + same * stored.hits, verdict.trials + same * stored.trials
                    changes |= {"hits": hits, "trials": trials, "passes": 0, "failure": verdict.failure}
                    changes["build"] = note_build(connection, build)
                    seen = lifecycle.failing(hits, trials, stored.case.trials)
                finding = connection.scalar(
                    update(cases).where(*_same(stored)).values(changes).returning(cases.c.finding)
                )
            if finding is None:
                return None
            counts = select(cases.c.hits, cases.c.trials, cases.c.passes).filter_by(
                finding=finding, device=build.device.key
            )
            seen = seen or lifecycle.passing([tuple(row) for row in connection.execute(counts)])
            return Kept(finding, stored.id, *self._observe(connection, finding, build, seen)) if seen else None

    def _finding_for(self, connection: Connection, confirmed: Confirmed, build: Build) -> str:
        # An earlier suspect with this signature may have been minimized into another finding. If that one is failing
        # anyway, an unminimized suspect is stored there for now, since it is most likely the same bug.
        likely = deduplication.alias_of(connection, confirmed.signature.id) if confirmed.suspect.recipe else None
        seen = self._occurrence(connection, likely, build) if likely else None
        return likely if likely and seen and seen.failed else deduplication.own_id(connection, confirmed.signature)

    def _keep(self, connection: Connection, finding: str, confirmed: Confirmed, build: Build, **marks: object) -> Kept:
        if self._state(connection, finding, build) == "retired":  # its Cases are of an earlier text
            connection.execute(delete(cases).filter_by(finding=finding, device=build.device.key))
        number = deduplication.add_case(connection, _row(connection, finding, confirmed, build, self.run) | marks)
        if finding == deduplication.own_id(connection, confirmed.signature):
            deduplication.name_finding(connection, finding, confirmed.signature)
        seen = lifecycle.failing(confirmed.hits, confirmed.trials, confirmed.suspect.case.trials)
        return Kept(finding, number, *self._observe(connection, finding, build, seen))

    def _observe(
        self, connection: Connection, finding: str, build: Build, seen: lifecycle.Observation
    ) -> tuple[State, bool]:
        """A run moves a finding one step from where it found it, and a failure outweighs any pass in that run."""
        earlier = self._occurrence(connection, finding, build)
        failed = seen in ("failed", "wavered")
        if earlier and earlier.failed:
            return earlier.state, False
        before = (earlier.earlier or None) if earlier else self._state(connection, finding, build)
        state = lifecycle.next_state(before, seen)
        key = {"finding": finding, "device": build.device.key}
        if state == "regressed":
            connection.execute(update(cases).filter_by(**key).values(passes=0))
        row = key | {"build": note_build(connection, build), "state": state}
        upsert(connection, occurrences, [row | {"run": self.run, "earlier": before or "", "failed": failed}])
        first = connection.scalar(select(standings.c.first_run).filter_by(**key)) or self.run
        upsert(connection, standings, [row | {"first_run": first, "last_run": self.run, "updated": time.time()}])
        return state, failed

    def _occurrence(self, connection: Connection, finding: str, build: Build) -> Any:
        query = select(occurrences).filter_by(run=self.run, finding=finding, device=build.device.key)
        return connection.execute(query).first()

    def _state(self, connection: Connection, finding: str, build: Build) -> State | None:
        query = select(standings.c.state).filter_by(finding=finding, device=build.device.key)
        state: State | None = connection.scalar(query)
        return state


def keep_beside(store: Store, first: StoredCase, confirmed: Confirmed) -> None:
    """Stores another form of a Case in its finding, whose state it leaves alone. It replaces what is in its place."""
    with store.database.writing() as connection:
        # Minimizing may have moved it since it was read.
        finding = deduplication.alias_of(connection, first.finding) or first.finding
        row = _row(connection, finding, confirmed, first.build, first.run)
        if held := deduplication.occupant(connection, row):
            connection.execute(delete(cases).where(cases.c.id == held.id))
        deduplication.add_case(
            connection, row | {"self_test_failed": first.self_test_failed, "source_hash": first.source_hash}
        )


def _row(connection: Connection, finding: str, confirmed: Confirmed, build: Build, run: int) -> dict[str, Any]:
    suspect = confirmed.suspect
    row = {name: getattr(suspect, name) for name in ("target", "variant", "signature", "facts", "recipe")}
    row |= {name: getattr(confirmed, name) for name in ("title", "failure", "hits", "trials")}
    row |= {"finding": finding, "device": build.device.key, "build": note_build(connection, build), "run": run}
    row |= {"body": suspect.case, "size": deduplication.size_of(suspect.case), "signed": suspect.signature.id}
    return row | {
        "evidence": None if suspect.evidence == Evidence() else suspect.evidence,
        "passes": 0,
        "replayed": time.time(),
    }


def note_build(connection: Connection, build: Build) -> str:
    row = {"id": build.id, "device": build.device.key, "description": build.device}
    upsert(connection, schema.builds, [row | {"driver": build.driver, "label": build.label}])
    return build.id


def _same(stored: StoredCase) -> tuple[Any, ...]:
    """The id alone will not do, as SQLite may give that of a deleted row to a new one."""
    place = {"id": stored.id, "signed": stored.signature.id, "target": stored.target, "device": stored.device.key}
    return tuple(cases.c[name] == value for name, value in place.items())


def _owner() -> dict[str, Any]:
    return {"status": "running", "host": socket.gethostname(), "pid": os.getpid(), "updated": time.time()}
