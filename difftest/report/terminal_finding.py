"""Findings as text, and as the JSON of the command-line contract."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from difftest.export.describe import listings, steps
from difftest.export.exported_finding import ExportedFinding
from difftest.model.case import POISON, Case
from difftest.model.data import repeated
from difftest.model.finding import Failure, State
from difftest.model.types import SCALARS
from difftest.report.terminal import one_line, section, some, table
from difftest.store.records import Build, Finding, StoredCase, by_cause

SHORT_ID = 6
SHOWN_VALUES = 16
SHOWN_OUTPUT_LINES = 30


def as_json(finding: Finding, state: State | None = None) -> dict[str, Any]:
    devices = [
        {"device": one.build.device.label, "state": one.state, "driver": one.build.driver, "label": one.build.label}
        | {"first_run": one.first_run, "last_run": one.last_run}
        for one in finding.standings
    ]
    contract = {"id": finding.id, "kind": finding.kind, "title": finding.title, "state": state or finding.state}
    contract |= {"severity": finding.severity, "cause": finding.cause}
    return contract | {"targets": finding.targets, "aliases": finding.aliases, "devices": devices}


def listing(findings: Sequence[tuple[Finding, str]]) -> str:
    """A table with a row for each cause, from findings that each come with the state to show for it."""
    states, rows = {finding.id: state for finding, state in findings}, []
    for first, *others in by_cause(finding for finding, _ in findings):
        targets = list(dict.fromkeys(target for one in (first, *others) for target in one.targets))
        title = first.title + f" [also {some([one.id[:SHORT_ID] for one in others], 4)}]" * bool(others)
        rows.append((first.id, first.severity, states[first.id], first.kind, some(targets), title))
    return table(rows, ("ID", "SEVERITY", "STATE", "KIND", "TARGETS", "TITLE"))


def details_json(finding: Finding, stored: StoredCase) -> dict[str, Any]:
    exported = ExportedFinding.of(stored)
    return as_json(finding) | {
        "source": stored.case.source,
        "options": stored.case.options,
        "target": stored.target,
        "variant": stored.variant,
        "inputs": dict(_inputs(stored.case)),
        "failure": msgspec.to_builtins(stored.failure),
        "rules": exported.rules,
        "facts": dict(exported.facts),
        "hits": stored.hits,
        "trials": stored.trials,
        "minimized": not stored.recipe,
        "self_test_failed": stored.self_test_failed,
    }


def details(finding: Finding, stored: StoredCase, alike: Sequence[Finding] = ()) -> str:
    """`alike` are the other findings with its cause."""
    case, failure, exported = stored.case, stored.failure, ExportedFinding.of(stored)
    caveat = " (the device is not shown to be the wrong side)" if finding.kind == "difference" else ""
    head = [("Kind", finding.kind + caveat), ("Severity", finding.severity), ("Targets", some(finding.targets, 8))]
    head += [("" if at else "Same cause", f"{one.id}  {one.title}") for at, one in enumerate(alike)]
    if finding.aliases:
        head.append(("Earlier ids", some(finding.aliases, 8)))
    shown = f"{stored.target} {stored.variant}".strip()
    head.append(("Shown", f"{shown}, not yet minimized" if stored.recipe else shown))
    head += [("Hit rate", f"{stored.hits:,} of {stored.trials:,} trials"), *exported.facts]
    devices = [(s.state, describe_build(s.build), f"runs {s.first_run} to {s.last_run}") for s in finding.standings]
    return (
        f"{finding.id}  {one_line(finding.title)}\n\n{table(head)}\n"
        + section("Devices", table(devices))
        + section("Inputs", table((name, ", ".join(values)) for name, values in _inputs(case)))
        + section("Failure", describe_failure(failure))
        + section("Rule", "\n".join(exported.rules))
        + section("Driver output", "\n".join(failure.output.splitlines()[-SHOWN_OUTPUT_LINES:]))
        + "".join(section(f"{name}, {one_line(note)}" if note else name, text) for name, note, text in listings(case))
        + section("Calls" if case.calls else "Commands", "\n".join(steps(case)))
        + f"\nReproduce it with: difftest reproduce {finding.id}"
    )


def describe_build(build: Build) -> str:
    label = f" ({build.label})" if build.label else ""
    return f"{build.device.label}, driver {build.device.driver_version}, build {build.driver}{label}"


def describe_failure(failure: Failure) -> str:
    rows = []
    for one in failure.mismatches:
        rows += [(one.where, "expected", one.expected), ("", "actual", one.actual)]
        if one.error_ulp:
            rows.append(("", "error", f"{one.error_ulp:.4g} ULP"))
    return table(rows) or failure.summary


def _inputs(case: Case) -> Iterator[tuple[str, list[str]]]:
    for buffer in case.buffers:
        if buffer.image:
            yield buffer.name, [str(buffer.image), *[f"on {buffer.parent}"] * bool(buffer.parent)]
        if buffer.data != POISON and not buffer.parent:
            scalar = SCALARS[buffer.type]
            first = repeated(buffer.data, min(buffer.size, SHOWN_VALUES * scalar.size))
            values = [scalar.describe(bits) for bits in scalar.unpack(first)]
            hidden = buffer.size // scalar.size - len(values)
            yield f"{buffer.type} {buffer.name}", [*values, f"and {hidden:,} more"] if hidden > 0 else values
