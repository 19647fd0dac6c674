"""All the work on one device under one driver build, however many machines have it."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from difftest import suites
from difftest.campaign.clock import Clock
from difftest.campaign.nodes import Node
from difftest.campaign.planner import Group, Planner
from difftest.campaign.queues.confirm import HOLD_SECONDS
from difftest.campaign.result import Log
from difftest.campaign.settings import Settings
from difftest.campaign.triage_queue import TriageQueue
from difftest.campaign.units import Confirm, Explore, Investigate, Minimize, Recheck
from difftest.errors import explain
from difftest.model.finding import Suspect
from difftest.model.reasons import reason_for
from difftest.model.work import Job, Known, Problem, Report, Target
from difftest.store.coverage_writer import CoverageWriter
from difftest.store.finding_writer import FindingWriter
from difftest.store.records import Build, Finding, RunDevice
from difftest.triage import known
from difftest.triage.severity import severity_of

Work = Explore | Confirm | Minimize | Investigate | Recheck

UNVISITED_BOOST = 6  # times its share of the time, for a suite that has groups still unvisited
# Shares of the time: while some group is unvisited, and afterwards.
EARLY_VARIANT_SHARE, VARIANT_SHARE = 0.04, 0.2
VARIANTS_SECONDS = 4.0  # about what a batch of them takes, which the early share must have room for
EARLY_TRIAGE_SHARE = 0.15  # for confirming and minimizing together; confirming goes on past it
MINIMIZE_SHARE = 0.5  # of a suite's own time
FEW_TARGETS = 200  # with no more than these, confirming variants may take half of the time
BACKLOG = 3  # unminimized findings at which a suite stops exploring, since more would mostly be duplicates
INVESTIGATE_SECONDS = 10  # that must be left to try the switches of a driver
MAX_RETRIES = 2  # of an exhaustive job in which the driver failed
_COMPLETING = ("wrong-result", "difference")  # the kinds of failure after which a job goes on
SLOW_START_SECONDS = 15  # counted against such a suite until its first job
REACH_SECONDS = 20  # after which all else makes way for suites that have had no turn
REPLAY_SECONDS = (8, 3600)  # for a batch that began in time; with less, short runs would finish none


class DeviceScheduler:
    def __init__(
        self,
        writer: FindingWriter,
        build: Build,
        targets: Mapping[str, Sequence[Target]],
        settings: Settings,
        clock: Clock,
        log: Log,
    ) -> None:
        run = writer.store.run(writer.run)
        self.build, self._settings, self._seed, self._clock, self._log = build, settings, run.seed, clock, log
        self._coverage = CoverageWriter(writer, build, repeatable=settings.seed is not None)
        efforts = self._coverage.efforts() if settings.seed is None else {}
        self.planner = Planner(
            targets, efforts, self._coverage.visits(), exhaustive=settings.exhaustive, shard=settings.shard
        )
        offered = [target for group in targets.values() for target in group]
        self.source_hashes = {target.name: _source_hash(target, settings) for target in offered if not target.skip}
        if settings.files and (retired := writer.retire(build, self.source_hashes)):
            log.observer.notice(f"retired, as their files or options have changed: {', '.join(retired)}")
        self._met: dict[str, set[str]] = defaultdict(set)  # see `RunDevice.met`
        self._spread: set[tuple[str, str]] = set()  # known signatures, at targets where a check did not expect them
        self.triage = TriageQueue(
            writer, build, self.source_hashes, log, lambda finding, target: bool(self.known_issue(finding, target))
        )
        if settings.shard:  # a check has no budget to end the minimizing of a failure that is rare
            self.triage.to_minimize.max_turns = 1
        self.skipped = {target.name: target.skip for target in offered if target.skip}
        self.unsupported = [target.name for target in offered if target.unsupported]
        self.listed = [target.name for target in offered if target.listed]
        self.lines = Report()  # only for those that never ran
        self.checked: Counter[str] = Counter()  # by target
        self.expected: set[known.KnownIssue] = set()  # that a check has met
        self.self_test, self.set_aside = "works", ""
        self._suites = sorted(targets, key=lambda suite: suites.SUITES[suite].slow_start)
        self._results = Counter(next((one.suites for one in run.devices if one.build.id == build.id), {}))  # by suite
        self._seconds: dict[str, float] = defaultdict(float)  # by suite, with its minimizing
        self._minimize_seconds: dict[str, float] = defaultdict(float)
        self._variant_seconds = self._triage_seconds = 0.0
        self._reached: set[str] = set()
        self._opened = clock.since_start
        self._leftovers = self._coverage.leftovers(self.source_hashes)
        for suspect in self._leftovers:
            self.triage.offer(suspect)
        self._coverage.record_skips(self.skipped)

    @property
    def totals(self) -> RunDevice:
        skips, results = dict(Counter(self.skipped.values())), dict(self._results)
        met = {signed: sorted(targets) for signed, targets in self._met.items()}
        return RunDevice(self.build, self._results.total(), self.set_aside, self.self_test, skips, results, met)

    @property
    def results(self) -> int:
        return self._results.total()

    @property
    def is_done(self) -> bool:
        return self.triage.is_clear and not any(group.is_open for group in self.planner.groups.values())

    @property
    def _has_unvisited(self) -> bool:
        return any(map(self.planner.has_unvisited, self._suites))

    def next_unit(self, node: Node) -> Work | None:
        clock = self._clock
        may_hold = bool(self.triage.failing.stubs) and self._has_unvisited and clock.left > 2 * HOLD_SECONDS
        if suspects := self.triage.to_confirm.next_batch(may_hold=may_hold and not self._settings.exhaustive):
            return Confirm(suspects)
        busy = {_suite_of(unit) for unit in node.running.values() if isinstance(unit, Explore | Minimize)}
        free = [suite for suite in self._suites if not (suites.SUITES[suite].alone and suite in busy)]
        unreached = [suite for suite in free if suite not in self._reached]
        if self._settings.exhaustive and self.triage.to_confirm.pending:
            return None  # the next job must know whether to leave the suspect's target out
        if self._settings.files and (owed := [suite for suite in free if self.planner.has_unvisited(suite)]):
            clock.extend()
            return self._explore_any(owed, node, owed=True)  # each of a user's kernels gets a turn, whatever the time
        if clock.left <= 0:
            return None if self._reached else self._explore_any(unreached, node, owed=True)
        age = clock.since_start - self._opened
        overdue = unreached if age > min(REACH_SECONDS, clock.budget / 4) else ()
        if first := self._explore_any(overdue, node):
            return first
        if age < clock.replay_seconds and (replay := self._replay(clock.replay_seconds - age)):
            return replay
        return (
            (self._minimize(free) if clock.closing else None)
            or self._explore(self.planner.next_survey(), node)
            or (self._variants(free) if self._variants_are_due() else None)
            or self._by_share(free, node)
            or self._variants(free)
            or self._replay(clock.left)
        )

    def finish(self, unit: Work, result: Any, seconds: float, *, self_test_failed: bool) -> None:
        self._charge(unit, seconds)
        match unit:
            case Explore():
                self._explored(unit, result, seconds)
            case Confirm():
                for suspect, one in zip(unit.suspects, result, strict=True):
                    self.triage.confirmed(suspect, one, self_test_failed=self_test_failed)
                    if suspect in self._leftovers:
                        self._coverage.forget(suspect)
            case Minimize():
                self.triage.minimized(unit.stored, result[0])
                if result[1]:
                    self._problem(result[1])
            case Investigate():
                self.triage.investigated(unit.stored, result)
            case Recheck():
                self.triage.rechecked(unit, result)

    def fail(self, unit: Work, error: Exception, seconds: float) -> None:
        """A unit raised an error, which is ours or the machine's and never the device's."""
        problem = Problem(target_of(unit), explain(error), reason_for(error))
        match unit:
            case Explore():
                self.finish(unit, Report(problems=[problem]), max(seconds, unit.job.seconds), self_test_failed=False)
            case Confirm(are_variants=False):
                problems = [msgspec.structs.replace(problem, target=one.target) for one in unit.suspects]
                self.finish(unit, problems, seconds, self_test_failed=False)
            case Minimize():  # the finding stands as it is
                self._charge(unit, seconds)
                self.triage.minimized(unit.stored, None)
                self._problem(Problem(problem.target, f"minimizing {unit.stored.finding} failed: {problem.message}"))
            case Investigate():  # the finding stands without it
                self._problem(
                    Problem(problem.target, f"looking for what cures {unit.stored.finding} failed: {problem.message}")
                )
            case Confirm() | Recheck():
                self._problem(problem)

    def put_back(self, unit: Work) -> None:
        if isinstance(unit, Explore):
            self.planner.groups[unit.group].put_back(unit.job.visit)
        else:
            self.triage.put_back(unit)

    def add_results(self, suite: str, report: Report) -> bool:
        """Says whether any of its suspects is new to this run."""
        self.checked.update({target: int(count) for target, count in report.checked.items()})
        self._results[suite] += int(sum(report.checked.values()))
        self.skipped |= report.skipped
        for target, lines in report.never_ran.items():
            self.lines.note_lines(target, lines)
        for problem in report.problems:
            self._problem(problem)
        return sum(map(self._offer, report.suspects)) > 0

    def known_issue(self, finding: Finding, target: str) -> known.KnownIssue | None:
        has_spread = any((key, target) in self._spread for key in (finding.id, *finding.aliases))
        return None if has_spread else known.match(self._settings.known, finding, self.build.device, target)

    def _offer(self, suspect: Suspect) -> bool:
        """A check spends no time on what its known issues expect."""
        if not self._settings.shard:
            return self.triage.offer(suspect)
        signature, target = suspect.signature, suspect.target
        # One finding spans the types and widths of a function, so a known bug in one could hide a new one in another.
        if (signature.suite, signature.kind) == ("builtins", "wrong-result"):
            self._met[signature.id].add(target)
        issues = [one for one in self._settings.known if one.expects(suspect, self.build.device)]
        if not (accepting := [one for one in issues if one.accepts_in_check(target)]):
            self._spread |= {(signature.id, target)} if issues else set()
            return self.triage.offer(suspect)
        self.expected.update(accepting)
        self.triage.met.add(Known.of(suspect))
        return False

    def save(self) -> None:
        self._coverage.record_totals(self.totals)

    def close(self) -> None:
        self.save()
        unconfirmed = [] if self.set_aside else list(self.triage.to_confirm.pending.values())
        self._coverage.leave(unconfirmed, self.source_hashes)
        for suspect in unconfirmed:
            self._problem(Problem(suspect.target, f"there was no time to confirm: {suspect.title}", "unconfirmed"))

    def _problem(self, problem: Problem) -> None:
        self._log.problem(problem, self.build.device)

    def _by_share(self, free: Sequence[str], node: Node) -> Work | None:
        """Gives the turn to the suite that is furthest behind its share even after it. Minimizing counts too."""
        unvisited = {suite for suite in free if self.planner.has_unvisited(suite)}
        backlog = Counter(stub.signature.suite for stub in self.triage.to_minimize.waiting())
        running = Counter(_suite_of(unit) for unit in node.running.values() if isinstance(unit, Explore | Minimize))

        def used(suite: str) -> float:
            if self._settings.shard and suites.SUITES[suite].alone:
                return 0  # left to the end of a check, its jobs would keep only one slot busy
            seconds = self._seconds[suite] + (running[suite] + 1) * self._clock.job_seconds()
            if suites.SUITES[suite].slow_start and suite not in self._reached and not self._settings.shard:
                seconds += SLOW_START_SECONDS
            return seconds / (suites.SUITES[suite].share * (UNVISITED_BOOST if suite in unvisited else 1))

        for suite in sorted(free, key=used):
            due = self._minimize_seconds[suite] <= MINIMIZE_SHARE * self._seconds[suite] or backlog[suite] >= BACKLOG
            is_minimizing = any(isinstance(unit, Minimize) for unit in node.running.values())
            if self._has_unvisited:
                due &= not is_minimizing and self._triage_seconds <= EARLY_TRIAGE_SHARE * sum(self._seconds.values())
            minimizing = self._minimize([suite], only_major=suite in unvisited) if due else None
            unit = minimizing or self._explore_any([suite], node)
            if unit := unit or (None if self._has_unvisited else self._minimize([suite])):
                return unit
        return self._minimize(free)

    def _explore_any(self, names: Sequence[str], node: Node, *, owed: bool = False) -> Explore | None:
        return self._explore(next(filter(None, map(self.planner.next_group, names)), None), node, owed=owed)

    def _explore(self, group: Group | None, node: Node, *, owed: bool = False) -> Explore | None:
        if group is None:
            return None
        exhaustive = self._settings.exhaustive
        is_first = group.is_unvisited and not exhaustive
        seconds = self._clock.job_seconds(first_of=len(self.planner.groups) * is_first)
        if seconds <= 0 and self._reached and not owed:
            return None
        self._reached.add(group.suite)
        visit, notes = group.begin(), self._coverage.notes([target.name for target in group.targets])
        seed, met = group.seed(self._seed, visit), self.triage.known_to(group.suite, exhaustive=exhaustive)
        left = math.inf if owed or not (self.results or visit) else self._clock.left  # a run needs a first result
        seconds = max(seconds, 0.1)
        if self._settings.shard:  # its work must not depend on what other jobs happen to have done by now
            seconds, notes, met = 0, {}, ()
        job = Job(group.targets, seed, visit, seconds, node.threads, exhaustive, notes, met, left, group.is_survey)
        return Explore(group.suite, group.name, job, restart=visit in group.retries)

    def _minimize(self, names: Sequence[str], *, further: bool = False, only_major: bool = False) -> Minimize | None:
        seconds = self._clock.minimize_seconds(brief=self._has_unvisited and not self._settings.shard)
        for stub in self.triage.to_minimize.waiting(further=further) if seconds > 0.5 else ():
            is_wanted = stub.signature.suite in names and not (only_major and severity_of(stub.signature) == "minor")
            if is_wanted and (unit := self.triage.begin_minimizing(stub, seconds, further=further)):
                return unit
        return None

    def _variants(self, free: Sequence[str]) -> Work | None:
        if self._settings.shard:  # a check has no budget to bound this, and its verdict does not depend on it
            return None
        if self._clock.left > INVESTIGATE_SECONDS and (unit := self.triage.begin_investigating()):
            return unit
        batch = self.triage.variants.next_batch(self.triage.to_confirm.pending)
        return Confirm(batch, are_variants=True) if batch else self._minimize(free, further=True)

    def _variants_are_due(self) -> bool:
        share, seconds = VARIANT_SHARE, self._variant_seconds
        if self._has_unvisited:
            share, seconds = EARLY_VARIANT_SHARE, seconds + VARIANTS_SECONDS
        elif len(self.source_hashes) <= FEW_TARGETS:
            share = 0.5
        return seconds * (1 - share) <= share * sum(self._seconds.values())

    def _replay(self, seconds: float) -> Recheck | None:
        shortest, longest = REPLAY_SECONDS
        batch = self.triage.to_replay.next_batch(self.triage.failing.stubs)
        return Recheck(batch, min(max(seconds, shortest), longest)) if batch else None

    def _charge(self, unit: Work, seconds: float) -> None:
        self._triage_seconds += 0 if isinstance(unit, Explore | Recheck) else seconds
        is_further = (isinstance(unit, Confirm) and unit.are_variants) or (isinstance(unit, Minimize) and unit.further)
        if is_further or isinstance(unit, Investigate):
            self._variant_seconds += seconds
        elif not (isinstance(unit, Recheck) or (isinstance(unit, Explore) and unit.job.is_survey)):
            self._seconds[_suite_of(unit)] += seconds
            self._minimize_seconds[_suite_of(unit)] += seconds if isinstance(unit, Minimize) else 0

    def _explored(self, unit: Explore, report: Report, seconds: float) -> None:
        group, visit = self.planner.groups[unit.group], unit.job.visit
        group.has_failed |= bool(report.suspects)
        if group.is_survey and any(one.signature.kind in ("crash", "build-error") for one in report.suspects):
            self.planner.drop_surveys()  # such a compiler makes them slow, and the first visits must bisect again
        broke_off = unit.job.exhaustive and any(one.signature.kind not in _COMPLETING for one in report.suspects)
        if broke_off and group.retries[visit] < MAX_RETRIES:  # it is counted when it has tried every input
            group.retries[visit] += 1
            group.put_back(visit)
            self.add_results(unit.suite, Report(suspects=report.suspects, problems=report.problems))
            return
        if broke_off or (unit.job.exhaustive and any(problem.reason for problem in report.problems)):
            group.given_up.add(visit)
        if report.cut_short:
            group.put_back(visit)
        found = self.add_results(unit.suite, report)
        tested = bool(any(report.checked.values()) or report.suspects)
        self.planner.finish(group, visit, seconds, report.promise, found=found, tested=tested)
        if not tested and all(target.name in report.skipped for target in group.targets):
            group.limit = 0
        report = msgspec.structs.replace(report, promise=group.promise)
        self._coverage.record_job(group.name, report, seconds, group.visits, self.totals)


def target_of(unit: Work) -> str:
    """The first that it is about."""
    match unit:
        case Explore():
            return unit.job.targets[0].name
        case Confirm():
            return unit.suspects[0].target
        case Minimize() | Investigate():
            return unit.stored.target
        case Recheck():
            return unit.findings[0][0].target


def _suite_of(unit: Explore | Confirm | Minimize) -> str:
    if isinstance(unit, Explore):
        return unit.suite
    return (unit.suspects[0] if isinstance(unit, Confirm) else unit.stored).signature.suite


def _source_hash(target: Target, settings: Settings) -> str:
    """Once a user edits a kernel, the Cases made from its old text say nothing of the new one."""
    if not (settings.files or settings.against):
        return ""
    return hashlib.sha256(target.spec + (settings.against or "").encode()).hexdigest()[:12]
