"""Works out from the database what a run found, so that a resumed run tells of its first part too."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from difftest.campaign.lane import Lane
from difftest.campaign.outcome import Reported, Tested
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


def tested(lane: Lane) -> Tested:
    groups = lane.planner.groups.values()
    unreached = sum(len(group.targets) for group in groups if group.is_unvisited)
    return Tested(lane.build.device, dict(lane.checked), lane.skipped, unreached)


def stale(store: Store, lanes: Sequence[Lane], settings: Settings) -> Iterator[KnownIssue]:
    """The known issues that match no open finding, of those that this run was in a position to meet."""
    findings = store.findings() if settings.known else []
    for issue in settings.known:
        reached = [
            lane
            for lane in lanes
            if issue.is_about(lane.build.device) and issue.covers(lane.checked) and not lane.set_aside
        ]
        named = {finding.id for finding in findings if issue.names(finding)} if issue.id else set()
        if named:
            reached = [lane for lane in reached if named & lane.desk.stored]
        elif not issue.target and (settings.only or settings.files):
            continue
        keys = {lane.build.device.key for lane in reached}
        if reached and not any(
            standing.state != "fixed"
            and standing.build.device.key in keys
            and issue.matches(finding, standing.build.device)
            for finding in findings
            for standing in finding.standings
        ):
            yield issue
