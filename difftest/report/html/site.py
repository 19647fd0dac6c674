"""Reads the database, and writes every page of the report."""

import functools
import multiprocessing
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from difftest import templates
from difftest.cores import usable_cores
from difftest.export import describe, formats, text
from difftest.export.exported_finding import ExportedFinding
from difftest.model.finding import State
from difftest.model.work import INFINITE_ULP
from difftest.report import terminal
from difftest.report.html import charts, coverage
from difftest.store.reader import Store
from difftest.store.records import MOST_URGENT_FIRST, Finding, Occurrence, Run, Standing, StoredCase, by_cause

PAGES = {
    "index": "Overview",
    "findings": "Findings",
    "matrix": "Coverage",
    "accuracy": "Accuracy",
    "litmus": "Litmus",
    "runs": "Runs",
}
TREND_RUNS = 60
MAX_EXPORTED_BYTES = 256 << 10  # of a Case as JSON; the page of a larger one gives the command instead
_FOLDER = Path(__file__).with_name("templates")
_MAX_SERIAL = 500  # up to this many findings, starting worker processes costs more than it saves
_BATCH = 100
_MAX_WORKERS = 8


class Row(NamedTuple):
    """A finding on the devices where it has one state, with the others of its cause that have that state."""

    finding: Finding
    standings: list[Standing]
    alike: list[Finding]


def write_site(store: Store, folder: Path) -> int:
    """Returns the number of findings."""
    # A run may be writing. Cases are read last, so only a finding that was renamed meanwhile can lack one.
    findings, runs, tested = store.findings(), store.runs(), store.coverage()
    history, cases = store.occurrences(), store.first_cases()
    findings = [finding for finding in findings if finding.id in cases]
    devices = {build.device.key: build.device for build in store.builds()}
    trend, recent = store.trend(), runs[-TREND_RUNS:]
    by_state = _by_state(findings)
    shared = {
        "runs": runs,
        "devices": dict(sorted(devices.items(), key=lambda item: item[1].label)),
        "by_state": by_state,
        "just_fixed": _just_fixed(by_state["fixed"], runs, history),
        "latest": {one.build.device.key: (run, one) for run in runs for one in run.devices},
        "trend": trend,
        "days": {run.id: f"{datetime.fromtimestamp(run.started, UTC):%b %d}" for run in recent},
        "states_plot": charts.stacks({run.id: _stack(trend.get(run.id, {})) for run in recent}),
        "checked_plot": charts.stacks({run.id: [("checked", run.checked)] for run in recent}),
        "matrix": coverage.matrix(tested, findings),
        "accuracies": coverage.accuracies(tested),
        "histograms": sorted((one for one in tested if one.notes.histogram), key=lambda one: one.target),
    }
    formats.write(folder, {f"{page}.html": _render(page, page=page, root="", **shared) for page in PAGES})
    formats.write(folder, {"report.css": (_FOLDER / "report.css").read_text()})
    seen = defaultdict(list)
    for occurrence in history:
        seen[occurrence.finding].append(occurrence)
    entries = [(finding, cases[finding.id], seen[finding.id]) for finding in findings]
    write = functools.partial(_write_finding, folder / "findings")
    if len(entries) <= _MAX_SERIAL:
        for entry in entries:
            write(*entry)
    else:
        workers = min(usable_cores(), _MAX_WORKERS)
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(write, *zip(*entries, strict=True), chunksize=_BATCH))
    return len(findings)


def _by_state(findings: Sequence[Finding]) -> dict[State, list[Row]]:
    def rows(state: State) -> Iterator[Row]:
        for first, *alike in by_cause(one for one in findings if state in {it.state for it in one.standings}):
            yield Row(first, [one for one in first.standings if one.state == state], alike)

    return {state: sorted(rows(state), key=lambda row: row.finding.severity) for state in MOST_URGENT_FIRST}


def _just_fixed(fixed: Sequence[Row], runs: Sequence[Run], history: Sequence[Occurrence]) -> list[Row]:
    """The findings that became fixed in the latest run on one of their devices."""
    last = {one.build.device.key: run.id for run in runs for one in run.devices}
    changed = (one for one in history if one.state == "fixed" and one.changed)
    ids = {one.finding for one in changed if one.run == last.get(one.build.device.key, one.run)}
    return [row for row in fixed if ids & {one.id for one in (row.finding, *row.alike)}]


def _stack(counts: dict[State, int]) -> list[tuple[str, float]]:
    order: tuple[State, ...] = ("failing", "flaky", "new", "regressed", "fixed")
    return [(state, counts.get(state, 0)) for state in order]


def _write_finding(folder: Path, finding: Finding, stored: StoredCase, history: Sequence[Occurrence]) -> None:
    exported = ExportedFinding.of(stored)
    files, links = _exports(exported)
    nights = defaultdict(list)
    for occurrence in history:
        nights[occurrence.build.device.key].append(occurrence)
    context = {"finding": finding, "stored": stored, "exported": exported, "nights": nights, "links": links}
    files[f"{finding.id}.html"] = _render("finding", page="findings", root="../", **context)
    formats.write(folder, files | {f"{alias}.html": _render("alias", finding=finding) for alias in finding.aliases})


def _exports(exported: ExportedFinding) -> tuple[dict[str, str], dict[str, tuple[str, str]]]:
    """The finding's exports, and for each format a pair: the file's name, and the reason if there is no file."""
    if len(msgspec.json.encode(exported.case)) > MAX_EXPORTED_BYTES:
        return {}, {"too large to include": ("", f"run difftest export {exported.id} --format FORMAT")}
    files: dict[str, str] = {}
    links = {}
    for name in formats.FORMATS:
        export = formats.one_file_each([exported], name)
        files |= export.files
        links[name] = (next(iter(export.files), ""), export.refused.get(exported.id, ""))
    return files, links


def _render(template: str, /, **context: Any) -> str:
    # Escaping leaves control characters alone, and some of those reorder the text around them.
    return text.printable(_TEMPLATES.get_template(f"{template}.html").render(context))


def _ulp(error: float) -> str:
    """Suites cap what they measure, so a huge error is only a lower bound."""
    if error >= 1e9:
        return "\N{INFINITY}" if error >= INFINITE_ULP else "\N{GREATER-THAN OR EQUAL TO} 1e9"
    return f"{error:,.0f}" if error >= 100 else f"{error:.3g}"


_TEMPLATES = templates.environment(_FOLDER, html=True)
_TEMPLATES.globals |= {"pages": PAGES, "charts": charts, "describe": describe}
_TEMPLATES.filters |= {name: getattr(terminal, name) for name in ("amount", "counted", "span", "some")}
_TEMPLATES.filters["when"] = lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
_TEMPLATES.filters["ulp"] = _ulp
