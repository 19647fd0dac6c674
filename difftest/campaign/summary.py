"""Works out from the database what a run found, so that a resumed run tells of its first part too."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from fnmatch import fnmatchcase

from difftest.campaign.result import DeviceCoverage, Log, Reported
from difftest.campaign.scheduler import DeviceScheduler
from difftest.campaign.settings import Settings
from difftest.campaign.verdicts import verdicts
from difftest.model.device import Device
from difftest.store.reader import Store
from difftest.store.records import MOST_URGENT_FIRST, Finding, Occurrence
from difftest.triage import known
from difftest.triage.known import KnownIssue


def reported(
    store: Store, seen: Sequence[Occurrence], settings: Settings, schedulers: Sequence[DeviceScheduler]
) -> list[Reported]:
    in_scope = {target for scheduler in schedulers for target in scheduler.source_hashes}
    by_device = {scheduler.build.device.key: scheduler for scheduler in schedulers}
    by_finding = defaultdict(list)
    for occurrence in seen:
        by_finding[occurrence.finding].append(occurrence)
    results = []
    for finding in store.findings(by_finding):
        devices = tuple(occurrence.build.device for occurrence in by_finding[finding.id])
        state = min((occurrence.state for occurrence in by_finding[finding.id]), key=MOST_URGENT_FIRST.index)
        failing = [(device, target) for device in devices for target in _failing(store, finding, device, in_scope)]
        matches = [
            by_device[device.key].known_issue(finding, target)
            if device.key in by_device
            else known.match(settings.known, finding, device, target)
            for device, target in failing
        ]
        spread = {
            target: None for (_, target), match in zip(failing, matches, strict=True) if any(matches) and not match
        }
        issue = matches[0] if matches and all(matches) else None
        is_tolerated = settings.fail_on == "major" and finding.severity == "minor"
        results.append(Reported(finding, state, devices, issue, tuple(spread), is_tolerated))
    return results


def _failing(store: Store, finding: Finding, device: Device, in_scope: Container[str]) -> list[str]:
    """The run's targets at which its Cases have not passed since they last failed, or else all of its targets."""
    stubs = store.stubs(device.key, finding.id)
    return [one.target for one in stubs if not one.passes and one.target in in_scope] or [one.target for one in stubs]


def tested(scheduler: DeviceScheduler, findings: Sequence[Reported], log: Log) -> DeviceCoverage:
    unreached = len(scheduler.planner.unvisited_targets() - scheduler.checked.keys())
    kernels = tuple(verdicts(scheduler, findings, log))
    return DeviceCoverage(scheduler.build.device, dict(scheduler.checked), scheduler.skipped, unreached, kernels)


def stale(store: Store, schedulers: Sequence[DeviceScheduler], settings: Settings) -> Iterator[KnownIssue]:
    """The known issues whose findings are all fixed, or that have none though the run tested all that they name."""
    findings = store.findings() if settings.known else []
    for issue in settings.known:
        here = [one for one in schedulers if one.build.device.is_named(issue.device) and not one.set_aside]
        keys = {one.build.device.key for one in here}
        states = {
            standing.state
            for finding in findings
            for standing in finding.standings
            if standing.build.device.key in keys
            and any(issue.matches(finding, standing.build.device, target) for target in standing.targets)
        }
        is_unmet = not (states or issue.reason) and here and all(_has_tested(one, issue, settings) for one in here)
        if settings.shard:  # its fixed work meets only some bugs, and a shard's only some of those
            is_met = any(issue in one.expected for one in here)
            is_unmet = is_unmet and issue.in_check and settings.shard[1] == 1 and not is_met
        if states == {"fixed"} or is_unmet:
            yield issue


def _has_tested(scheduler: DeviceScheduler, issue: KnownIssue, settings: Settings) -> bool:
    is_asked_for = any(fnmatchcase(issue.target or "*", pattern) for pattern in settings.only or ["*"])
    named = [target for target in scheduler.source_hashes if issue.covers(target)]
    is_in_scope = is_asked_for and bool(named) and bool(issue.target or not settings.files)
    is_in_scope = is_in_scope and scheduler.planner.unvisited_targets().isdisjoint(named)
    return is_in_scope and all(scheduler.checked[target] or target in scheduler.skipped for target in named)
