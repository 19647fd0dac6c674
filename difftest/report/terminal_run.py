"""A run in the terminal: live progress on stderr, then a summary or its JSON."""

import math
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
lazy from rich.console import Console
lazy from rich.status import Status

from difftest.campaign.result import Inconclusive, Observer, Progress, Reported, RunResult
from difftest.model.device import Device
from difftest.model.finding import State
from difftest.model.work import Problem
from difftest.report import terminal_finding, terminal_kernels
from difftest.report.terminal import amount, counted, one_line, say, section, some, span, table
from difftest.store.records import Finding

LOG_SECONDS = (10, 600)  # the least and most time between progress lines, where stderr is no terminal
SHOWN_PROBLEMS = 10
SHOWN_PROBLEM_LINES = 6
SHOWN_REASONS, SHOWN_REASONS_WITH_FINDINGS = 12, 2
SHOWN_CAUSES = 30  # so that a summary fits a screen


class Announcer(Observer):
    def __init__(self, status: Status | None = None) -> None:
        self._status = status
        self._logged = 0.0

    def found(self, finding: Finding, state: State, device: Device, *, known: bool) -> None:
        what = f"{finding.severity}  {finding.kind:<12}  {one_line(finding.title)}"
        line = f"{'known' if known else state:<9}  {finding.id}  {what}"
        say(f"{line}  [{one_line(device.label)}]", error=True)

    def renamed(self, old: str, new: str, title: str) -> None:
        say(f"minimized  {new}  was {old}  {one_line(title)}", error=True)

    def notice(self, text: str) -> None:
        say(text, error=True)

    def progress(self, progress: Progress) -> None:
        elapsed, budget, checked, visited, groups = progress
        time = span(elapsed) + (f" of {span(budget)}" if math.isfinite(budget) else "")
        line = f"{time}: {counted(checked, 'result')} checked, {visited} of {counted(groups, 'target group')} reached"
        if self._status:
            self._status.update(line)
        elif elapsed > self._logged + min(max(elapsed / 4, LOG_SECONDS[0]), LOG_SECONDS[1]):
            self._logged = elapsed
            say(line, error=True)


@contextmanager
def announcing() -> Iterator[Observer]:
    if not sys.stderr.isatty():
        yield Announcer()
        return
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with console.status("starting", refresh_per_second=4) as status:
        yield Announcer(status)


def as_json(outcome: RunResult) -> dict[str, Any]:
    run = outcome.run
    return {
        "run": run.id,
        "seconds": round(run.seconds, 3),
        "checked": outcome.checked,
        "findings": [_reported(one) for one in outcome.findings],
        "skipped": [{"device": device, "reason": why, "targets": names} for device, why, names in _skips(outcome)],
        "kernels": terminal_kernels.as_json(outcome.tested),
        "fixed": [_reported(one) for one in outcome.fixed],
        "problems": [{"target": one.target, "message": one.message} for one in outcome.problems],
        "inconclusive": [inconclusive_json(one) for one in outcome.inconclusive],
        "left_out": outcome.left_out,
        "stale_known_issues": msgspec.to_builtins(outcome.stale),
        "expected": msgspec.to_builtins(outcome.expected),
        "unreplayed": outcome.unreplayed,
        "seed": run.seed,
        "status": run.status,
        "error": outcome.error,
        "devices": [
            {"device": one.build.device.label, "driver": one.build.driver, "self_test": one.self_test}
            | {"checked": one.checked, "suites": one.suites, "set_aside": one.set_aside}
            for one in run.devices
        ],
    }


def summary(outcome: RunResult) -> str:
    run = outcome.run
    fresh, known = ([one for one in outcome.findings if bool(one.known) == wanted] for wanted in (False, True))
    devices = [
        f"{one_line(one.device.label)}: {counted(sum(map(bool, one.checked.values())), 'target')} tested"
        + f", {one.unreached:,} not reached" * bool(one.unreached)
        for one in outcome.tested
    ]
    listed = {kernel.target for one in outcome.tested for kernel in one.kernels}
    skips = sorted((skip for skip in _skips(outcome) if not listed >= {*skip[2]}), key=lambda skip: -len(skip[2]))
    several = len(outcome.tested) > 1
    shown = SHOWN_REASONS_WITH_FINDINGS if len(fresh) > SHOWN_REASONS else SHOWN_REASONS
    reasons = [(some(names), why + f" [{device}]" * several) for device, why, names in skips[:shown]]
    reasons += [("...", f"{len(skips) - len(reasons)} more reasons; --json gives all")] * (len(skips) > len(reasons))
    links = [(one.finding.id, one.finding.title, one.known.link or one.known.note) for one in known if one.known]
    return "".join(
        (
            f"Run {run.id} checked {counted(outcome.checked, 'result')} in {span(run.seconds)}",
            f" ({amount(outcome.checked / max(run.seconds, 0.001))} a second), with seed {run.seed}.\n",
            section("Devices", "\n".join(devices)),
            *map(terminal_kernels.sections, outcome.tested),
            section("Left out", "\n".join(outcome.left_out)),
            section("Skipped", table(reasons)),
            section("Problems (not the device's fault, and no findings)", _problems(outcome.problems)),
            section("Inconclusive", _inconclusive([one for one in outcome.inconclusive if not one.known])),
            section(
                "Inconclusive, and excused by known issues",
                _problems([one.problem for one in outcome.inconclusive if one.known]),
            ),
            section("Known issues that no longer match", "\n".join(one_line(str(issue)) for issue in outcome.stale)),
            section("Known issues", table(links)),
            section(
                "Known issues that have spread",
                table((one.finding.id, f"now also at {some(one.spread)}") for one in fresh if one.spread),
            ),
            section("Fixed", table((one.finding.id, one.finding.title) for one in outcome.fixed)),
            section("Findings", _findings(fresh)),
            "\n" + "\n".join(_closing(outcome, fresh)),
        )
    )


def _findings(fresh: Sequence[Reported]) -> str:
    causes = list(dict.fromkeys(one.finding.cause for one in fresh))  # the major ones are first
    listed = [one for one in fresh if one.finding.cause in causes[:SHOWN_CAUSES]]
    rows = terminal_finding.listing([(one.finding, one.state) for one in listed]) if listed else ""
    rest = Counter(one.finding.severity for one in fresh if one not in listed)
    more = " and ".join(counted(count, f"{severity} finding") for severity, count in rest.items())
    return f"{rows}\nand {more}, which `difftest list` shows" if rest else rows


def _closing(outcome: RunResult, fresh: Sequence[Reported]) -> Iterator[str]:
    if outcome.unreplayed:
        yield f"There was no time to replay {counted(outcome.unreplayed, 'stored finding')}."
    if outcome.run.status != "finished":
        yield "The run was cut short; `difftest run --resume` continues it."
    if outcome.expected:
        yield f"{counted(len(outcome.expected), 'known issue')} failed as expected."
    if fresh:
        causes, major = len({one.finding.cause for one in fresh}), sum(one.finding.severity == "major" for one in fresh)
        total = f"{counted(len(fresh), 'finding')} ({major} major), with {counted(causes, 'cause')}."
        yield f"{total} To look at one: difftest show {fresh[0].finding.id}"
    if outcome.exit_code == 1:
        return
    if outcome.is_inconclusive:
        reasons = dict.fromkeys(str(one.problem.reason) for one in outcome.inconclusive if not one.known)
        yield f"Inconclusive ({', '.join(reasons)}): this run does not show that the device is sound."
    elif not fresh:
        yield (
            "No findings beyond the known issues."
            if outcome.findings or outcome.inconclusive or outcome.expected
            else "No findings."
        )


def inconclusive_json(one: Inconclusive) -> dict[str, Any]:
    return msgspec.structs.asdict(one.problem) | {"advice": one.advice, "known": msgspec.to_builtins(one.known)}


def _inconclusive(entries: Sequence[Inconclusive]) -> str:
    """Under each reason, what to do about it and what happened."""
    by_reason = defaultdict(list)
    for one in entries:
        by_reason[f"{one.problem.reason}: {one.advice}"].append(one.problem)
    return "\n".join(
        f"{heading}\n{textwrap.indent(_problems(problems), '  ')}" for heading, problems in by_reason.items()
    )


def _reported(reported: Reported) -> dict[str, Any]:
    return terminal_finding.as_json(reported.finding, reported.state) | {
        "known": msgspec.to_builtins(reported.known),
        "spread": reported.spread,
    }


def _skips(outcome: RunResult) -> Iterator[tuple[str, str, list[str]]]:
    for tested in outcome.tested:
        by_reason = defaultdict(list)
        for target, reason in tested.skipped.items():
            by_reason[reason].append(target)
        yield from ((tested.device.label, reason, targets) for reason, targets in by_reason.items())


def _problems(problems: Sequence[Problem]) -> str:
    by_message = defaultdict(list)
    for problem in problems:
        where = f" [{problem.device}]" if problem.reason and problem.device not in problem.message else ""
        by_message[problem.message + where].append(problem.target)
    lines = []
    for message, targets in list(by_message.items())[:SHOWN_PROBLEMS]:
        rows = message.strip().splitlines()
        if len(rows) > SHOWN_PROBLEM_LINES:
            rows[SHOWN_PROBLEM_LINES - 2 : -1] = ["..."]
        lines.append((f"{some(targets)}: " if any(targets) else "") + "\n  ".join(rows))
    if len(by_message) > len(lines):
        lines.append(f"and {len(by_message) - len(lines)} more; --json gives all")
    return "\n".join(lines)
