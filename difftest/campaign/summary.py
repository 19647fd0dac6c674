"""Works out from the database what a run found, so that a resumed run tells of its first part too."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from difftest.campaign.result import Reported, Tested
from difftest.campaign.scheduler import DeviceScheduler
from difftest.campaign.settings import Settings
from difftest.store.reader import Store
from difftest.store.records import MOST_URGENT_FIRST, Occurrence
from difftest.triage import known
from difftest.triage.known import KnownIssue


def reported(store: Store, seen: Sequence[Occurrence], issues: Sequence[KnownIssue]) -> list[Reported]:
    by_finding = defaultdict(list)
    for occurrence in seen:
        by_finding[occurrence.finding].append(occurrence)
    results = []
    for finding in store.findings(by_finding):
        devices = tuple(occurrence.build.device for occurrence in by_finding[finding.id])
        state = min((occurrence.state for occurrence in by_finding[finding.id]), key=MOST_URGENT_FIRST.index)
        matches = [known.match(issues, finding, device) for device in devices]
        results.append(Reported(finding, state, devices, matches[0] if all(matches) else None))
    return results


def tested(scheduler: DeviceScheduler) -> Tested:
    groups = scheduler.planner.groups.values()
    unreached = sum(len(group.targets) for group in groups if group.is_unvisited)
    return Tested(scheduler.build.device, dict(scheduler.checked), scheduler.skipped, unreached)


def stale(store: Store, schedulers: Sequence[DeviceScheduler], settings: Settings) -> Iterator[KnownIssue]:
    """The known issues that match no open finding, of those that this run was in a position to meet."""
    findings = store.findings() if settings.known else []
    for issue in settings.known:
        reached = [
            scheduler
            for scheduler in schedulers
            if scheduler.build.device.is_named(issue.device)
            and issue.covers(scheduler.checked)
            and not scheduler.set_aside
        ]
        named = {finding.id for finding in findings if issue.names(finding)} if issue.id else set()
        if named:
            reached = [
                scheduler
                for scheduler in reached
                if any(one.id in named for one in scheduler.triage.to_replay.findings)
            ]
        elif not issue.target and (settings.only or settings.files):
            continue
        keys = {scheduler.build.device.key for scheduler in reached}
        if reached and not any(
            standing.state != "fixed"
            and standing.build.device.key in keys
            and issue.matches(finding, standing.build.device)
            for finding in findings
            for standing in finding.standings
        ):
            yield issue
