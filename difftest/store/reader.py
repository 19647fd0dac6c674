"""Everything that is read from the database, as plain records."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, Table, func, select

from difftest.errors import UsageError
from difftest.model.finding import Evidence, Signature, State
from difftest.store import schema
from difftest.store.database import Database, retried
from difftest.store.records import (
    CLOSED,
    MOST_URGENT_FIRST,
    Build,
    CaseStub,
    Coverage,
    Finding,
    Occurrence,
    Run,
    RunDevice,
    Standing,
    StoredCase,
)

_MAX_PARAMETERS = 10_000  # well below what either database takes in one statement
_BEST_FIRST = (
    schema.cases.c.passes > 0,
    func.length(schema.cases.c.recipe) > 0,
    schema.cases.c.size,
    schema.cases.c.id,
)


class Store:
    """`with Store("difftest.db") as store: ...`. Without `create`, a missing database is a `NoDatabaseError`."""

    def __init__(self, location: str | Path, *, create: bool = False) -> None:
        self.database = Database(location, create=create)

    @retried
    def resolve(self, text: str) -> str:
        """The id of the one finding whose id, or earlier id, starts with `text`."""
        prefix = text.strip().lower()
        matches: set[str] = set()
        with self.database.reading() as connection:
            for table, column in ((schema.findings, "id"), (schema.aliases, "finding")):
                starts = table.c.id.startswith(prefix, autoescape=True)
                matches.update(connection.scalars(select(table.c[column]).where(starts)))
        if not matches or not prefix:
            raise UsageError(f"no finding in {self.database.name} has the id {text!r}; `difftest list` shows them")
        if len(matches) > 1:
            raise UsageError(f"{text!r} is the start of several ids: {', '.join(sorted(matches)[:8])}")
        return matches.pop()

    def finding(self, text: str) -> Finding:
        return self.findings([self.resolve(text)])[0]

    @retried
    def findings(self, ids: Collection[str] | None = None) -> list[Finding]:
        """All of them, or those with exactly these ids: major ones first, and then the most urgent."""
        cases = schema.cases.c
        targets, standings, aliases = defaultdict(list), defaultdict(list), defaultdict(list)

        def rows(table: Table, column: str, *columns: Any) -> Any:
            query = select(*columns).distinct() if columns else select(table)
            narrow = ids is not None and len(ids) < _MAX_PARAMETERS
            return connection.execute(query.where(table.c[column].in_(list(ids or ()))) if narrow else query).all()

        with self.database.reading() as connection:
            builds = _builds(connection)
            for finding, device, target in rows(schema.cases, "finding", cases.finding, cases.device, cases.target):
                targets[finding, device].append(target)
            for finding, device, build, state, first, last, _ in rows(schema.standings, "finding"):
                # By length first, so that float2 comes before float16.
                names = tuple(sorted(sorted(targets[finding, device]), key=len))
                standings[finding].append(Standing(builds[build], state, first, last, names))
            for alias, finding in rows(schema.aliases, "finding"):
                aliases[finding].append(alias)
            told = sorted(
                rows(schema.cases, "finding", cases.finding, cases.size, cases.evidence), key=_most_telling_last
            )
            evidence = {finding: one for finding, _, one in told if one}
            found = [
                Finding(
                    key,
                    Signature(*signature),
                    title,
                    tuple(standings[key]),
                    tuple(sorted(aliases[key])),
                    evidence.get(key, Evidence()),
                )
                for key, *signature, title in rows(schema.findings, "id")
                if ids is None or key in ids
            ]
        return sorted(found, key=_most_urgent_first)

    def cases(self, finding: str, *, device: str | None = None, limit: int | None = None) -> list[StoredCase]:
        """The Cases of the finding with exactly this id, on all devices or the one with this key.

        The first is the one to show: the smallest of those that still fail, minimized if any is.
        """
        cases = schema.cases.c
        query = select(schema.cases).where(cases.finding == finding)
        if device is not None:
            query = query.where(cases.device == device)
        return self._cases(query.order_by(*_BEST_FIRST).limit(limit))

    def first_cases(self) -> dict[str, StoredCase]:
        """The first Case of every finding, in one query."""
        cases = schema.cases.c
        rank = func.row_number().over(partition_by=cases.finding, order_by=_BEST_FIRST).label("rank")
        ranked = select(cases.id, rank).subquery()
        firsts = select(schema.cases).where(cases.id.in_(select(ranked.c.id).where(ranked.c.rank == 1)))
        return {stored.finding: stored for stored in self._cases(firsts)}

    def case(self, number: int) -> StoredCase | None:
        return next(iter(self._cases(select(schema.cases).where(schema.cases.c.id == number))), None)

    @retried
    def stubs(self, device: str, finding: str | None = None) -> list[CaseStub]:
        cases = schema.cases.c
        recipe = func.length(cases.recipe)
        columns = (cases.id, cases.finding, cases.signature, cases.target, cases.variant, recipe > 0)
        query: Any = select(*columns, recipe + func.length(cases.body), cases.replayed, cases.source_hash, cases.passes)
        query = query.where(cases.device == device)
        if finding is not None:
            query = query.where(cases.finding == finding)
        with self.database.reading() as connection:
            return [CaseStub(*row) for row in connection.execute(query.order_by(cases.size))]

    @retried
    def builds(self) -> list[Build]:
        with self.database.reading() as connection:
            return list(_builds(connection).values())

    @retried
    def runs(self) -> list[Run]:
        """Oldest first."""
        devices = defaultdict(list)
        with self.database.reading() as connection:
            builds = _builds(connection)
            for run, build, *rest in connection.execute(select(schema.run_devices)):
                devices[run].append(RunDevice(builds[build], *rest))
            rows = connection.execute(select(schema.runs).order_by(schema.runs.c.started, schema.runs.c.id)).all()
        return [
            Run(
                r.id,
                r.started,
                r.seconds,
                r.status,
                int(r.seed),
                r.host,
                r.label,
                (*devices[r.id],),
                r.problems,
                "shard" in r.settings,
            )
            for r in rows
        ]

    def run(self, text: str | int) -> Run:
        """The run with this number, or the `latest` or the `previous`."""
        runs = self.runs()
        named = {str(run.id): run for run in runs} | dict(zip(("latest", "previous"), reversed(runs), strict=False))
        if str(text) not in named:
            raise UsageError(f"{self.database.name} has no run {str(text)!r}; `difftest runs` lists them")
        return named[str(text)]

    @retried
    def occurrences(self, *, run: int | None = None, finding: str | None = None) -> list[Occurrence]:
        """What runs saw, oldest first. What changed in a run is those of its occurrences that are `changed`."""
        seen = schema.occurrences.c
        query = select(seen.run, seen.finding, seen.build, seen.state, seen.earlier, seen.failed)
        for column, value in ((seen.run, run), (seen.finding, finding)):
            query = query if value is None else query.where(column == value)
        query = query.join(schema.runs, schema.runs.c.id == seen.run).order_by(schema.runs.c.started, seen.finding)
        with self.database.reading() as connection:
            builds = _builds(connection)
            return [
                Occurrence(number, key, builds[build], state, earlier or None, failed)
                for number, key, build, state, earlier, failed in connection.execute(query)
            ]

    @retried
    def trend(self) -> dict[int, dict[State, int]]:
        """For each run's number, how many findings it saw in each state."""
        seen = schema.occurrences.c
        query = select(seen.run, seen.state, func.count(seen.finding.distinct())).group_by(seen.run, seen.state)
        counts: dict[int, dict[State, int]] = {}
        with self.database.reading() as connection:
            for run, state, count in connection.execute(query):
                counts.setdefault(run, {})[state] = count
        return counts

    @retried
    def coverage(self, device: str | None = None) -> list[Coverage]:
        table = schema.coverage.c
        query = select(table.device, table.target, table.checked, table.last_run, table.skip, table.notes)
        if device is not None:
            query = query.where(table.device == device)
        with self.database.reading() as connection:
            return [Coverage(*row) for row in connection.execute(query.order_by(table.device, table.target))]

    @retried
    def _cases(self, query: Any) -> list[StoredCase]:
        with self.database.reading() as connection:
            rows: Sequence[Any] = connection.execute(query).all()
            builds = _builds(connection, schema.builds.c.id.in_({row.build for row in rows}))
        plain = [name for name in StoredCase.__struct_fields__ if name not in ("case", "build", "evidence")]
        return [
            StoredCase(
                case=row.body,
                build=builds[row.build],
                evidence=row.evidence or Evidence(),
                **{name: getattr(row, name) for name in plain},
            )
            for row in rows
        ]

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _most_urgent_first(finding: Finding) -> tuple[object, ...]:
    """Wrong code comes before a crash, and that before what breaks one function. An invalid call comes last."""
    urgency, is_minor = MOST_URGENT_FIRST.index(finding.state), finding.severity == "minor"
    is_invalid = all(target.startswith("api/errors/") for target in finding.targets)
    is_of_programs, stops = finding.signature.suite in ("programs", "kernels"), finding.kind in ("crash", "hang")
    reach = is_invalid, not is_of_programs, not stops, finding.signature.suite == "api"
    return finding.state in CLOSED, is_minor, urgency, reach, finding.targets[0], finding.id


def _most_telling_last(row: Any) -> tuple[bool, int]:
    return row.evidence is not None and row.evidence.cures is not None, -row.size


def _builds(connection: Connection, *conditions: Any) -> dict[str, Build]:
    rows = connection.execute(select(schema.builds).where(*conditions))
    return {row.id: Build(row.description, row.driver, row.label) for row in rows}
