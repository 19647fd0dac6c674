"""Takes a device's suspects through the queues of triage, and stores what each step shows."""

from collections.abc import Callable, Mapping, Sequence

from difftest.campaign.queues.confirm import ConfirmQueue
from difftest.campaign.queues.failing import FailingFindings
from difftest.campaign.queues.minimize import MAX_STALLS, MinimizeQueue
from difftest.campaign.queues.replay import ReplayQueue
from difftest.campaign.queues.variants import VariantQueue
from difftest.campaign.result import Log
from difftest.campaign.units import Confirm, Investigate, Minimize, Recheck
from difftest.model.finding import ANY_SUITE, Evidence, Suspect
from difftest.model.reasons import Reason
from difftest.model.work import Known, Problem
from difftest.store.deduplication import size_of
from difftest.store.finding_writer import FindingWriter, Kept, keep_beside
from difftest.store.records import Build, CaseStub, Confirmed, Finding, StoredCase
from difftest.triage import causes, reduce
from difftest.triage.confirm import as_seen
from difftest.triage.replay import Replay


class TriageQueue:
    """`source_hashes` has the targets that the run is about, each with its `StoredCase.source_hash`."""

    def __init__(
        self,
        writer: FindingWriter,
        build: Build,
        source_hashes: Mapping[str, str],
        log: Log,
        is_known: Callable[[Finding, str], bool],
    ) -> None:
        self._writer, self._build, self._source_hashes, self._log = writer, build, source_hashes, log
        self.failing = FailingFindings(writer.store, build.device.key, is_known)
        self.to_confirm, self.variants = ConfirmQueue(), VariantQueue(self.failing)
        self.to_minimize = MinimizeQueue(self.failing, self._in_scope)
        self.to_replay = ReplayQueue(writer.store, build.device.key, self._in_scope, is_known)
        self._investigated: set[str] = set()  # findings
        self.met: set[Known] = set()  # what jobs need not report
        self._not_the_targets: set[str] = set()  # signatures whose failure turned out to happen with any kernel
        for key, finding in self.to_replay.findings.items():  # known issues count as met until a replay says otherwise
            if finding.is_open_on(build.device.key):
                self.met |= {stub.key for stub in self.to_replay.unreplayed[key] if is_known(finding, stub.target)}

    @property
    def unreplayed(self) -> set[str]:
        return self.to_replay.unreplayed.keys() - self.failing.stubs.keys()

    @property
    def is_clear(self) -> bool:
        return not (self.to_confirm.pending or self.to_minimize.waiting())

    def known_to(self, suite: str, *, exhaustive: bool) -> tuple[Known, ...]:
        """Jobs leave out a target that is known to end the worker. An exhaustive one may do so only for a finding."""
        met = (
            one for one in self.met if one.signature.suite == suite and one.signature.id not in self._not_the_targets
        )
        return tuple(one for one in met if not (exhaustive and self.to_confirm.has_given_up(one.signature.id)))

    def offer(self, suspect: Suspect) -> bool:
        """Queues a suspect, and says whether its signature is new to this run."""
        if Known.of(suspect) in self.met:
            return False
        self.met.add(Known.of(suspect))
        self.variants.add(suspect)
        return self._promote(suspect.signature.id)

    def confirmed(self, suspect: Suspect, result: Confirmed | Problem, *, self_test_failed: bool) -> None:
        signed = suspect.signature.id
        if self.to_confirm.pending.get(signed) == suspect:
            del self.to_confirm.pending[signed]
        if isinstance(result, Confirmed):
            source_hash = self._source_hashes.get(result.suspect.target, "")
            kept = self._writer.keep(result, self._build, self_test_failed=self_test_failed, source_hash=source_hash)
            self.failing.by_signature[signed] = kept.finding
            if result.suspect.signature.suite == ANY_SUITE:
                self._not_the_targets.add(signed)
            self._failed(kept, result.suspect)
        else:
            self._log.problem(result, self._build.device)
            self.to_confirm.misses[signed].append(result)
            if not self.to_confirm.has_given_up(signed):
                self.met.discard(Known.of(suspect))  # it may be a race, so let the search meet it again
        if finding := self.failing.by_signature.get(signed):  # it fails only now and then, and is reported anyway
            for miss in self.to_confirm.misses[signed]:
                if self.failing.is_known(finding, miss.target) or not self.failing.is_only_known(finding):
                    self._log.explained(miss, self._build.device)
        self._promote(signed)

    def begin_minimizing(self, stub: CaseStub, seconds: float, *, further: bool) -> Minimize | None:
        self.to_minimize.turns[stub.key] += 1
        stored = self._writer.store.case(stub.id)
        if not (
            stored and stored.recipe and (stored.finding, stored.device.key) == (stub.finding, self._build.device.key)
        ):
            self._refresh(stub.finding)  # minimizing on another device, or in another run, has moved it
            return None
        self.to_minimize.running.add(stored.finding)
        return Minimize(stored, seconds, further)

    def minimized(self, stored: StoredCase, result: Confirmed | None) -> None:
        """With no result, the Case waits for the next run."""
        self.to_minimize.running.discard(stored.finding)
        if result is None:
            self.to_minimize.stalls[Known.of(stored.suspect)] = MAX_STALLS
            return
        if size_of(result.suspect.case) >= size_of(stored.case):
            self.to_minimize.stalls[Known.of(result.suspect)] += 1
        kept = self._writer.replace(stored, result, self._build)
        if kept.finding != stored.finding and self._refresh(stored.finding) is None:
            self._log.observer.renamed(stored.finding, kept.finding, result.title)
        self._failed(kept, result.suspect)

    def begin_investigating(self) -> Investigate | None:
        """Each miscompilation once, when it is minimized."""
        for finding, stubs in self.failing.stubs.items():
            ready = [one for one in stubs if not one.unminimized and one.signature.suite in causes.SUITES]
            if ready and finding not in self._investigated and not self.failing.is_only_known(finding):
                self._investigated.add(finding)
                stored = self._writer.store.cases(finding, device=self._build.device.key)
                if stored and stored[0].failure.kind != "hang" and all(one.evidence.cures is None for one in stored):
                    return Investigate(stored[0])
        return None

    def investigated(self, stored: StoredCase, evidence: Evidence) -> None:
        self._writer.add_evidence(stored, evidence)

    def rechecked(self, unit: Recheck, results: Sequence[Sequence[Replay]]) -> None:
        # Those that the time limit left untouched wait for spare time. The one that it cut would only be cut again.
        self.to_replay.put_back(unit.findings[len(results) or 1 :])
        for cases, replays in zip(unit.findings, results, strict=False):
            finding, pairs = cases[0].finding, list(zip(cases, replays, strict=False))
            clear = [(stored, one.verdict) for stored, one in pairs if one.result in ("fails", "passes", "unsure")]
            kept = self._writer.replayed(clear, self._build)
            for stored, one in pairs:
                self._replayed(stored, one)
            if replays and replays[-1].result == "fails":
                if kept:
                    self._failed(kept, pairs[-1][0].suspect)
                    self._move_if_renamed(*pairs[-1])
            elif len(replays) == len(cases) and finding not in self.failing.stubs:
                self.met -= {stub.key for stub in self.to_replay.unreplayed.pop(finding, ())}

    def put_back(self, unit: Confirm | Minimize | Investigate | Recheck) -> None:
        match unit:
            case Confirm(are_variants=False):
                self.to_confirm.waiting.extend(unit.suspects)
            case Confirm():
                for suspect in unit.suspects:
                    self.variants.add(suspect)
            case Minimize():
                self.to_minimize.running.discard(unit.stored.finding)
            case Investigate():
                self._investigated.discard(unit.stored.finding)
            case Recheck():
                self.to_replay.put_back(unit.findings)

    def _promote(self, signed: str) -> bool:
        """Moves a waiting suspect with this signature to the front, if the run's result may depend on it."""
        suspect = self.variants.take_urgent(signed) if self.to_confirm.has_room_for(signed) else None
        if suspect:
            self.to_confirm.add(suspect)
        return suspect is not None

    def _replayed(self, stored: StoredCase, replay: Replay) -> None:
        device, failure = self._build.device, replay.verdict.failure
        if replay.result == "fails differently" and failure and stored.signature.kind != "difference":
            self.offer(as_seen(stored.suspect, failure))
        elif replay.result in ("fails differently", "cannot run"):
            message = f"the Case of {stored.finding} {replay.result}: {replay.detail}"
            reason: Reason = "not-reproduced" if failure else "error"
            is_understood = device.lacks(stored.case.requires)
            self._log.problem(Problem(stored.target, message, None if is_understood else reason), device)

    def _move_if_renamed(self, stored: StoredCase, replay: Replay) -> None:
        """A Case that was stored when its failure was described less exactly goes to the finding that it has now."""
        if (failure := replay.verdict.failure) and failure.cause != stored.failure.cause:
            self.minimized(stored, Confirmed(stored.suspect, failure, stored.hits, stored.trials))

    def _failed(self, kept: Kept, suspect: Suspect) -> None:
        self.failing.by_signature[suspect.signature.id] = kept.finding
        if not suspect.recipe and reduce.is_worth_reducing(suspect):
            self._queue_source(kept.finding)
        if (finding := self._refresh(kept.finding)) and kept.news:
            self._log.observer.found(
                finding, kept.state, self._build.device, known=self.failing.is_known(finding.id, suspect.target)
            )

    def _queue_source(self, finding: str) -> None:
        """If even its smallest Case is long, a copy of that waits for the source passes."""
        store, device = self._writer.store, self._build.device.key
        if not any(reduce.is_copy(stub.variant) for stub in store.stubs(device, finding)):
            for best in store.cases(finding, device=device, limit=1):
                if reduce.is_worth_reducing(best.suspect):
                    copy = Confirmed(reduce.copy_to_reduce(best.suspect), best.failure, best.hits, best.trials)
                    keep_beside(store, best, copy)

    def _refresh(self, key: str) -> Finding | None:
        if (finding := self.failing.refresh(key)) is None:
            self.to_replay.unreplayed.pop(key, None)
        self.met |= {stub.key for stub in self.failing.stubs.get(key, ()) if self._in_scope(stub)}
        return finding

    def _in_scope(self, case: CaseStub | StoredCase) -> bool:
        return self._source_hashes.get(case.target) == case.source_hash
