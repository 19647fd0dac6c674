"""Takes a device's suspects through the queues of triage, and stores what each step shows."""

from collections.abc import Callable, Mapping, Sequence

from difftest.campaign.queues.confirm import ConfirmQueue
from difftest.campaign.queues.failing import FailingFindings
from difftest.campaign.queues.minimize import MAX_STALLS, MinimizeQueue
from difftest.campaign.queues.replay import ReplayQueue
from difftest.campaign.queues.variants import VariantQueue
from difftest.campaign.result import Log
from difftest.campaign.units import Confirm, ConfirmVariants, Minimize, Recheck
from difftest.model.finding import Suspect
from difftest.model.work import Known, Problem
from difftest.store.deduplication import size_of
from difftest.store.finding_writer import FindingWriter, Kept
from difftest.store.records import Build, CaseStub, Confirmed, Finding, StoredCase
from difftest.triage.replay import Replay


class TriageQueue:
    """`source_hashes` has the targets that the run is about, each with its `StoredCase.source_hash`."""

    def __init__(
        self,
        writer: FindingWriter,
        build: Build,
        source_hashes: Mapping[str, str],
        log: Log,
        is_known: Callable[[Finding], bool],
    ) -> None:
        self._writer, self._build, self._source_hashes, self._log = writer, build, source_hashes, log
        self.failing = FailingFindings(writer.store, build.device.key, is_known)
        self.to_confirm, self.variants = ConfirmQueue(), VariantQueue(self.failing)
        self.to_minimize = MinimizeQueue(self.failing, self._in_scope)
        self.to_replay = ReplayQueue(writer.store, build.device.key, self._in_scope)
        self.met: set[Known] = set()  # what jobs need not report
        for finding in self.to_replay.findings:  # known issues count as met until a replay says otherwise
            if finding.is_open_on(build.device.key) and is_known(finding):
                self.met |= {stub.key for stub in self.to_replay.unreplayed[finding.id]}

    @property
    def unreplayed(self) -> set[str]:
        return self.to_replay.unreplayed.keys() - self.failing.stubs.keys()

    @property
    def is_clear(self) -> bool:
        return not (self.to_confirm.pending or self.to_minimize.waiting())

    def offer(self, suspect: Suspect) -> bool:
        """Queues a suspect, and says whether its signature is new to this run."""
        if Known.of(suspect) in self.met:
            return False
        self.met.add(Known.of(suspect))
        is_new = suspect.signature.id not in self.failing.by_signature and self.to_confirm.add(suspect)
        if not is_new:
            self.variants.add(suspect)
        return is_new

    def confirmed(self, suspect: Suspect, result: Confirmed | Problem, *, self_test_failed: bool) -> None:
        signed = suspect.signature.id
        was_first = self.to_confirm.pending.get(signed) == suspect and self.to_confirm.pending.pop(signed)
        if isinstance(result, Confirmed):
            source_hash = self._source_hashes.get(result.suspect.target, "")
            kept = self._writer.keep(result, self._build, self_test_failed=self_test_failed, source_hash=source_hash)
            self.failing.by_signature[signed] = kept.finding
            self._failed(kept, result.suspect)
            return
        self._log.problem(result)
        self.to_confirm.count_miss(signed)
        if not self.to_confirm.has_given_up(signed):
            self.met.discard(Known.of(suspect))  # it may be a race, so let the search meet it again
            if was_first and self.variants.waiting[signed]:
                self.to_confirm.add(self.variants.waiting[signed].pop(0))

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

    def rechecked(self, unit: Recheck, results: Sequence[Sequence[Replay]]) -> None:
        # Those that the time limit left untouched wait for spare time. The one that it cut would only be cut again.
        self.to_replay.put_back(unit.findings[len(results) or 1 :])
        for cases, replays in zip(unit.findings, results, strict=False):
            finding, pairs = cases[0].finding, list(zip(cases, replays, strict=False))
            clear = [(stored, one.verdict) for stored, one in pairs if one.result in ("fails", "passes")]
            kept = self._writer.replayed(clear, self._build)
            if replays and replays[-1].result == "fails":
                if kept:
                    self._failed(kept, pairs[-1][0].suspect)
                continue
            for one in replays:
                if one.result != "passes":
                    self._log.problem(Problem(one.target, f"the Case of {finding} {one.result}: {one.detail}"))
            if len(replays) == len(cases) and finding not in self.failing.stubs:
                self.met -= {stub.key for stub in self.to_replay.unreplayed.pop(finding, ())}

    def put_back(self, unit: Confirm | ConfirmVariants | Minimize | Recheck) -> None:
        match unit:
            case Confirm():
                self.to_confirm.waiting.appendleft(unit.suspect)
            case ConfirmVariants():
                for suspect in unit.suspects:
                    self.variants.add(suspect)
            case Minimize():
                self.to_minimize.running.discard(unit.stored.finding)
            case Recheck():
                self.to_replay.put_back(unit.findings)

    def _failed(self, kept: Kept, suspect: Suspect) -> None:
        self.failing.by_signature[suspect.signature.id] = kept.finding
        if (finding := self._refresh(kept.finding)) and kept.news:
            self._log.observer.found(finding, kept.state, self._build.device, known=self.failing.is_known(finding.id))

    def _refresh(self, key: str) -> Finding | None:
        if (finding := self.failing.refresh(key)) is None:
            self.to_replay.unreplayed.pop(key, None)
        self.met |= {stub.key for stub in self.failing.stubs.get(key, ()) if self._in_scope(stub)}
        return finding

    def _in_scope(self, case: CaseStub | StoredCase) -> bool:
        return self._source_hashes.get(case.target) == case.source_hash
