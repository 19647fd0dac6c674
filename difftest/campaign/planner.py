"""Which group of targets to explore next on one device."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from difftest.campaign.scope import check_visits
from difftest.model.work import Target
from difftest.store.coverage_writer import Visits
from difftest.store.records import Effort

# A group's weight is 1, plus each of these times a measure from 0 to 1.
PROMISE_WEIGHT = 4.0
FINDING_WEIGHT = 3.0
UNTRIED_WEIGHT = 2.0
FINDING_FADE = 0.7  # with each visit that finds nothing new
MAX_EMPTY_VISITS = 3  # visits in a row that test nothing, after which a group is dropped
FEW_GROUPS = 20  # of a suite; so few are visited too soon for a survey to pay


@dataclass(eq=False)
class Group:
    suite: str
    name: str
    targets: tuple[Target, ...]
    limit: float  # of visits
    earlier: Effort
    is_survey: bool = False
    begun: int = 0
    again: list[int] = field(default_factory=list)  # visits that were cut short
    retries: Counter[int] = field(default_factory=Counter)  # by visit, in an exhaustive run
    given_up: set[int] = field(default_factory=set)  # visits that left inputs untried, and wait for a resumed run
    running: set[int] = field(default_factory=set)
    seconds: float = 0.0
    due: float = 0.0  # the seconds it has had, each divided by its weight at the time
    promise: float = 0.0
    recent_finds: float = 0.0  # 1 after a visit with a new finding, and then fading
    empty_visits: int = 0
    has_failed: bool = False  # a job has reported a suspect, if only for a target that it relies on

    @property
    def is_open(self) -> bool:
        return self.empty_visits < MAX_EMPTY_VISITS and (self.begun < self.limit or bool(self.again))

    @property
    def is_unvisited(self) -> bool:
        return self.begun == 0 or 0 in self.again

    @property
    def visits(self) -> Visits:
        return Visits(self.begun, sorted({*self.again, *self.running, *self.given_up}))

    def begin(self) -> int:
        visit = self.again.pop(0) if self.again else self.begun
        self.begun = max(self.begun, visit + 1)
        self.running.add(visit)
        return visit

    def put_back(self, visit: int) -> None:
        self.running.discard(visit)
        self.again = sorted({*self.again, visit})

    def seed(self, run_seed: int, visit: int) -> int:
        return int.from_bytes(hashlib.sha256(f"{run_seed} {self.name} {visit}".encode()).digest()[:8]) >> 1


class Planner:
    """First every group once: the longest neglected first, and then the cheapest. After that, time by weight.

    Surveys come before all of that, in the order of their names, on a device that has not had them.
    """

    def __init__(
        self,
        targets: Mapping[str, Sequence[Target]],
        efforts: Mapping[str, Effort],
        visits: Mapping[str, Visits],
        *,
        exhaustive: bool,
        shard: tuple[int, int] | None = None,
    ) -> None:
        members = defaultdict(list)
        for suite, offered in targets.items():
            for target in offered:
                if not target.skip:
                    members[suite, f"{suite}:{target.group}"].append(target)
        self.groups: dict[str, Group] = {}
        self._exhaustive = exhaustive
        endless = 1 if exhaustive else float("inf")
        for (suite, name), group in members.items():
            limit = max(endless if target.visits is None else target.visits for target in group)
            start = Visits(int(limit), check_visits(suite, *shard)) if shard else Visits()
            earlier, (begun, unfinished) = efforts.get(name, Effort()), visits.get(name, start)
            self.groups[name] = Group(suite, name, tuple(group), limit, earlier, begun=begun, again=[*unfinished])
            self.groups[name].promise = earlier.promise
        self._by_suite: dict[str, list[Group]] = defaultdict(list)
        for one in sorted(
            self.groups.values(), key=lambda one: (one.earlier.visited, min(t.cost for t in one.targets))
        ):
            self._by_suite[one.suite].append(one)
        self._surveys = [] if exhaustive or shard else self._plan_surveys(efforts, visits)
        self.groups |= {one.name: one for one in self._surveys}

    def _plan_surveys(self, efforts: Mapping[str, Effort], visits: Mapping[str, Visits]) -> list[Group]:
        members = defaultdict(list)
        for suite, groups in self._by_suite.items():
            for target in (target for group in groups if len(groups) > FEW_GROUPS for target in group.targets):
                if target.survey:
                    members[suite, f"{suite}:survey/{target.survey}"].append(target)
        return [
            Group(suite, name, tuple(targets), 1, Effort(), is_survey=True)
            for (suite, name), targets in sorted(members.items())
            if name not in efforts and name not in visits
        ]

    def next_survey(self) -> Group | None:
        return next((one for one in self._surveys if one.is_open), None)

    def drop_surveys(self) -> None:
        """Those that have not begun."""
        self.groups = {name: one for name, one in self.groups.items() if one.begun or not one.is_survey}
        self._surveys = [one for one in self._surveys if one.begun]

    def next_group(self, suite: str) -> Group | None:
        groups = [group for group in self._by_suite[suite] if group.is_open]
        unvisited = next((group for group in groups if group.is_unvisited), None)
        return unvisited or min(groups, key=self._priority, default=None)

    def _priority(self, group: Group) -> tuple[int, float]:
        """In an exhaustive run a slot goes on with the group that it has compiled, which is the furthest along."""
        return len(group.running), -group.begun if self._exhaustive else group.due

    def unvisited_targets(self) -> set[str]:
        """They have had no more than a survey."""
        groups = (group for group in self.groups.values() if group.is_unvisited and not group.is_survey)
        return {target.name for group in groups for target in group.targets}

    def has_unvisited(self, suite: str) -> bool:
        return any(group.is_open and group.is_unvisited for group in self._by_suite[suite])

    def finish(self, group: Group, visit: int, seconds: float, promise: float, *, found: bool, tested: bool) -> None:
        group.running.discard(visit)
        group.seconds += seconds
        group.promise = min(max(promise, group.promise / 2), 1.0)
        group.recent_finds = 1.0 if found else group.recent_finds * FINDING_FADE
        group.empty_visits = 0 if tested else group.empty_visits + 1
        totals = [peer.earlier.seconds + peer.seconds for peer in self._by_suite[group.suite]]
        untried = max(0.0, 1 - (group.earlier.seconds + group.seconds) * len(totals) / (sum(totals) or 1))
        group.due += seconds / (
            1 + PROMISE_WEIGHT * group.promise + FINDING_WEIGHT * group.recent_finds + UNTRIED_WEIGHT * untried
        )
