"""Writes the open findings as known issues, and keeps what people have added to the file."""

import glob
import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from difftest.errors import UsageError
from difftest.model.device import Device
from difftest.store.reader import Store
from difftest.store.records import Finding, Run
from difftest.triage import known
from difftest.triage.known import KnownIssue

_HEAD = "# Known issues. `difftest baseline` updates this file, and keeps your comments, links and notes.\n"
_EXCUSABLE = ("not-reproduced", "out-of-memory")  # the driver causes these, and a rerun mends none
# An entry starts at the comments that stand right above its header.
_ENTRY = re.compile(r"(?m)^(?:[ \t]*#.*\n)*[ \t]*\[\[[ \t]*known[ \t]*\]\]")


class Update(NamedTuple):
    added: list[Finding]
    removed: list[KnownIssue]
    entries: int
    excused: list[KnownIssue]  # the new entries for inconclusive results


def update(path: Path, store: Store) -> Update:
    """Adds each open finding that no entry covers, and removes the entries of findings that are fixed everywhere."""
    issues = known.load(path) if path.exists() else ()
    head, texts = _split(path.read_text("utf-8-sig") if path.exists() else _HEAD)
    if len(texts) != len(issues):
        raise UsageError(f"{path} can be updated only if each entry is under a [[known]] line of its own")
    findings, checks = store.findings(), {run.id: run for run in store.runs() if run.is_check}
    in_check = {one.finding for one in store.occurrences() if one.failed and one.run in checks}
    met = [device.met or {} for run in checks.values() for device in run.devices]
    unlisted = {one.id: _unlisted_targets(one, met, issues) for one in findings}
    added = [one for one in findings if _is_uncovered(one, issues) or unlisted[one.id]]
    entries = [*zip(issues, texts, strict=True)]
    entries += [_entry(one, store, unlisted[one.id], is_in_check=one.id in in_check) for one in added]
    excused = list(dict.fromkeys(_excuses(store.runs()[-1:], issues)))
    entries += [(issue, _text_of(issue)) for issue in excused]
    removed = [issue for issue in issues if {one.state for one in _named(issue, findings)} == {"fixed"}]
    kept = sorted((pair for pair in entries if pair[0] not in removed), key=lambda pair: _place(pair[0]))
    text = "\n".join(part.strip("\n") + "\n" for part in (head, *(text for _, text in kept)) if part.strip())
    partial = path.with_name(path.name + ".partial")  # so that a full disk costs no note
    partial.write_text(text)
    partial.replace(path)
    return Update(added, removed, len(kept), excused)


def _split(text: str) -> tuple[str, list[str]]:
    starts = [found.start() for found in _ENTRY.finditer(text)]
    head, *entries = (text[start:end] for start, end in zip([0, *starts], [*starts, len(text)], strict=True))
    try:
        return head, [entry for entry in entries if tomllib.loads(entry)]
    except tomllib.TOMLDecodeError:  # a note of several lines holds such a header
        return head, []


def _is_uncovered(finding: Finding, issues: Sequence[KnownIssue]) -> bool:
    places = ((one.build.device, target) for one in finding.standings if one.is_open for target in one.targets)
    return any(not known.match(issues, finding, device, target) for device, target in places)


def _unlisted_targets(
    finding: Finding, met: Sequence[Mapping[str, Sequence[str]]], issues: Sequence[KnownIssue]
) -> tuple[str, ...]:
    """Those at which checks have met an open finding, and which its entries do not accept."""
    devices = [one.build.device for one in finding.standings if one.is_open]
    targets = {target for one in met for key in (finding.id, *finding.aliases) for target in one.get(key, ())}

    def is_accepted(device: Device, target: str) -> bool:
        return any(one.matches(finding, device, target) and one.accepts_in_check(target) for one in issues)

    return tuple(sorted(target for target in targets if not all(is_accepted(one, target) for one in devices)))


def _excuses(runs: Sequence[Run], issues: Sequence[KnownIssue]) -> Iterator[KnownIssue]:
    for run in runs:
        devices = {one.build.device.label: one.build.device for one in run.devices}
        for problem in run.problems:
            device = devices.get(problem.device)
            if device and problem.reason in _EXCUSABLE and not any(one.excuses(problem, device) for one in issues):
                yield KnownIssue(target=glob.escape(problem.target), device=device.platform, reason=problem.reason)


def _named(issue: KnownIssue, findings: Sequence[Finding]) -> list[Finding]:
    return [one for one in findings if issue.id and issue.names(one)]


def _place(issue: KnownIssue) -> tuple[bool, str, str]:
    """It depends only on the entry, so that the file's order is the same whatever database updates it."""
    return bool(issue.id), issue.title.casefold() or str(issue), issue.id


def _entry(
    finding: Finding, store: Store, check_targets: tuple[str, ...], *, is_in_check: bool
) -> tuple[KnownIssue, str]:
    devices = [one.build.device for one in finding.standings if one.is_open]
    signed = {stub.signature.id for device in devices for stub in store.stubs(device.key, finding.id)}
    platforms = {device.platform for device in devices}
    issue = KnownIssue(
        id=finding.id,
        title=f"{finding.severity}: {finding.title}",
        device=platforms.pop() if len(platforms) == 1 else "",
        aliases=tuple(sorted({*signed, *finding.aliases} - {finding.id})),
        in_check=is_in_check,
        check_targets=check_targets,
    )
    return issue, _text_of(issue)


def _text_of(issue: KnownIssue) -> str:
    # JSON's strings, arrays and booleans are TOML's too, but for a DEL.
    values = {name: json.dumps(value, ensure_ascii=False) for name, value in msgspec.to_builtins(issue).items()}
    return "[[known]]\n" + "".join(f"{name} = {value}\n" for name, value in values.items()).replace("\x7f", " ")
