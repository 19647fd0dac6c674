"""The triage that is pending on one device: what to confirm, minimize and replay, and what jobs need not report."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence

from difftest.campaign.result import Log
from difftest.campaign.units import Confirm, ConfirmVariants, Minimize, Recheck
from difftest.model.finding import ANY_SUITE, Suspect
from difftest.model.work import Known, Problem
from difftest.store.deduplication import size_of
from difftest.store.finding_writer import FindingWriter, Kept
from difftest.store.records import Build, CaseStub, Confirmed, Finding, StoredCase
from difftest.triage.replay import Replay

# The Cases that a finding keeps on a device. Past half of them, only a new target gets one.
MAX_CASES = 48
MAX_HANG_CASES = 2  # each costs its timeout in every replay
MAX_STORED_BYTES = 256 << 10
MAX_UNMINIMIZED = 4  # further Cases of a finding that may wait to be minimized
MAX_MISSES = 3  # failed confirmations, after which a signature no longer jumps the queue
MAX_STALLS = 2  # turns at minimizing a Case that leave it no smaller, after which it waits for the next run
BATCH = 8  # suspects or findings for one fresh process


class TriageQueue:
    """`source_hashes` has the targets that the run is about, each with `StoredCase.source_hash` for it."""

    def __init__(
        self,
        writer: FindingWriter,
        build: Build,
        source_hashes: Mapping[str, str],
        log: Log,
        is_known: Callable[[Finding], bool],
    ) -> None:
        self._writer, self._store, self._build = writer, writer.store, build
        self._source_hashes, self._log, self._is_known = source_hashes, log, is_known
        self._met: dict[str, dict[Known, None]] = defaultdict(dict)  # by suite, in order
        self.urgent: deque[Suspect] = deque()
        self.opening: dict[str, Suspect] = {}  # by signature: urgent, or being confirmed
        self._further: dict[str, list[Suspect]] = {}  # by signature
        self._homes: dict[str, str] = {}  # the finding of each signature that has failed
        self._misses: Counter[str] = Counter()
        self._stubs: dict[str, list[CaseStub]] = {}  # of the findings that have failed
        self._filed: set[str] = set()  # those of them that are known issues
        self._named: set[str] = set()  # those that the driver's own words identify
        self._minimizing: set[str] = set()  # findings
        self._turns: Counter[Known] = Counter()
        self._stalls: Counter[Known] = Counter()
        self._unreplayed: dict[str, list[CaseStub]] = defaultdict(list)
        for stub in filter(self._in_scope, self._store.stubs(build.device.key)):
            self._unreplayed[stub.finding].append(stub)
        self.stored = set(self._unreplayed)
        self._replays = deque(self._replay_order())

    def met(self, suite: str) -> tuple[Known, ...]:
        return tuple(self._met[suite])

    def offer(self, suspect: Suspect) -> bool:
        """Queues a suspect, and says whether its signature is new to this run."""
        key, signed = _key(suspect), suspect.signature.id
        if key in self._met[key.signature.suite]:
            return False
        self._met[key.signature.suite][key] = None
        if signed in self._homes or signed in self.opening or self._misses[signed] >= MAX_MISSES:
            waiting = self._further.setdefault(signed, [])
            if len(waiting) < 2 * MAX_CASES:
                waiting.append(suspect)
            return False
        self._open(suspect)
        return True

    def confirmed(self, unit: Confirm, result: Confirmed | Problem, *, self_test_failed: bool) -> None:
        signed = unit.suspect.signature.id
        self._settle(unit.suspect, result, self_test_failed)
        del self.opening[signed]
        if isinstance(result, Problem) and self._further.get(signed) and self._misses[signed] < MAX_MISSES:
            self._open(self._further[signed].pop(0))

    def next_widening(self) -> ConfirmVariants | None:
        """One suspect from each of the findings with the fewest Cases, and round again until the batch is full."""
        batch: list[Suspect] = []
        ready = sorted(self._further.keys() - self.opening.keys(), key=lambda signed: len(self._cases_of(signed)))
        while ready and len(batch) < BATCH:
            signed = ready.pop(0)
            if suspect := self._take_further(signed, batch):
                batch.append(suspect)
                if suspect.signature.kind == "hang":
                    break
                ready.append(signed)
        return ConfirmVariants(tuple(batch)) if batch else None

    def widened(self, unit: ConfirmVariants, results: Sequence[Confirmed | Problem], *, self_test_failed: bool) -> None:
        for suspect, result in zip(unit.suspects, results, strict=True):
            self._settle(suspect, result, self_test_failed)

    def unminimized(self, *, further: bool) -> list[CaseStub]:
        """A Case of each finding that has no minimized one, or with `further`, of each that has."""
        waiting = []
        for finding, stubs in self._stubs.items():
            if finding not in self._minimizing and further != all(stub.unminimized for stub in stubs):
                waiting += [stub for stub in stubs if self._wants_minimizing(stub)][:1]
        return sorted(waiting, key=lambda stub: (self._turns[_key(stub)], stub.signature.kind == "hang"))

    def begin_minimizing(self, stub: CaseStub, seconds: float, *, further: bool) -> Minimize | None:
        self._turns[_key(stub)] += 1
        stored = self._store.case(stub.id)
        mine = stored and (stored.finding, stored.device.key) == (stub.finding, self._build.device.key)
        if stored is None or not mine or not stored.recipe:  # minimizing on another device, or in another run, moved it
            self._review(stub.finding)
            return None
        self._minimizing.add(stored.finding)
        return Minimize(stored, seconds, further)

    def minimized(self, unit: Minimize, result: Confirmed | None) -> None:
        """With no result, the Case waits for the next run."""
        self._minimizing.discard(unit.stored.finding)
        if result is None:
            self._stalls[_key(unit.stored.suspect)] = MAX_STALLS
            return
        self._stalls[_key(result.suspect)] += size_of(result.suspect.case) >= size_of(unit.stored.case)
        kept = self._writer.replace(unit.stored, result, self._build)
        old = unit.stored.finding
        if kept.finding != old and self._review(old) is None:
            self._log.observer.renamed(old, kept.finding, result.title)
        self._failed(kept, result.suspect)

    def next_recheck(self, seconds: float) -> Recheck | None:
        findings: list[tuple[StoredCase, ...]] = []
        while self._replays and len(findings) < BATCH and sum(map(len, findings)) < 2 * MAX_CASES:
            finding = self._replays.popleft()
            if finding not in self._stubs:
                cases = self._store.cases(finding, device=self._build.device.key)
                findings.append(tuple(one for one in cases if self._source_hashes.get(one.target) == one.source_hash))
                if cases and cases[0].signature.kind == "hang":
                    break
        return Recheck(tuple(filter(None, findings)), seconds) if any(findings) else None

    def rechecked(self, unit: Recheck, results: Sequence[Sequence[Replay]]) -> None:
        # Those that the time limit left untouched wait for spare time. The one that it cut would only be cut again.
        self._replays.extendleft(cases[0].finding for cases in reversed(unit.findings[len(results) or 1 :]))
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
            if len(replays) == len(cases) and finding not in self._stubs:
                for stub in self._unreplayed.pop(finding, ()):
                    self._met[stub.signature.suite].pop(_key(stub), None)

    def hand_back(self, unit: Confirm | ConfirmVariants | Minimize | Recheck) -> None:
        match unit:
            case Confirm():
                self.urgent.appendleft(unit.suspect)
            case ConfirmVariants():
                for suspect in unit.suspects:
                    self._further.setdefault(suspect.signature.id, []).append(suspect)
            case Minimize():
                self._minimizing.discard(unit.stored.finding)
            case Recheck():
                self._replays.extendleft(cases[0].finding for cases in reversed(unit.findings))

    @property
    def unreplayed(self) -> set[str]:
        return self._unreplayed.keys() - self._stubs.keys()

    @property
    def is_clear(self) -> bool:
        return not (self.opening or self.unminimized(further=False))

    def _replay_order(self) -> list[str]:
        """Open findings before fixed ones, and hangs last. Known issues count as met until a replay says otherwise."""
        order = {}
        for finding in self._store.findings(self.stored):
            stubs = self._unreplayed[finding.id]
            fixed = any(
                one.state == "fixed" and one.build.device.key == self._build.device.key for one in finding.standings
            )
            order[finding.id] = (finding.kind == "hang", fixed, max(stub.replayed for stub in stubs))
            if not fixed and self._is_known(finding):
                self._mark(stubs)
        return sorted(order, key=order.__getitem__)

    def _open(self, suspect: Suspect) -> None:
        self.opening[suspect.signature.id] = suspect
        self.urgent.append(suspect)

    def _settle(self, suspect: Suspect, result: Confirmed | Problem, self_test_failed: bool) -> None:
        if isinstance(result, Confirmed):
            source_hash = self._source_hashes.get(result.suspect.target, "")
            kept = self._writer.keep(result, self._build, self_test_failed=self_test_failed, source_hash=source_hash)
            self._homes[suspect.signature.id] = kept.finding
            self._failed(kept, result.suspect)
            return
        self._log.problem(result)
        self._misses[suspect.signature.id] += 1
        if self._misses[suspect.signature.id] < MAX_MISSES:  # it may be a race, so let the search meet it again
            self._met[suspect.signature.suite].pop(_key(suspect), None)

    def _failed(self, kept: Kept, suspect: Suspect) -> None:
        self._homes[suspect.signature.id] = kept.finding
        finding = self._review(kept.finding)
        if finding and kept.news:
            self._log.observer.found(finding, kept.state, self._build.device, known=finding.id in self._filed)

    def _review(self, key: str) -> Finding | None:
        """Reads a failing finding afresh. Returns None if minimizing has merged it into another."""
        finding = next(iter(self._store.findings([key])), None)
        if finding is None:
            self._stubs.pop(key, None)
            self._unreplayed.pop(key, None)
            self._review(self._store.resolve(key))
            return None
        self._stubs[key] = self._store.stubs(self._build.device.key, key)
        self._mark([stub for stub in self._stubs[key] if self._in_scope(stub)])
        self._homes |= {signed: key for signed, home in self._homes.items() if home in finding.aliases}
        if self._is_known(finding):
            self._filed.add(key)
        if finding.signature.suite == ANY_SUITE:
            self._named.add(key)
        return finding

    def _take_further(self, signed: str, batch: Sequence[Suspect]) -> Suspect | None:
        """A waiting suspect that its finding has room for, with a new target if there is one."""
        waiting, home, stubs = self._further.get(signed), self._homes.get(signed), self._cases_of(signed)
        if not waiting:
            self._further.pop(signed, None)
            return None
        taken = [suspect for suspect in batch if suspect.signature.id == signed]
        targets = {stub.target for stub in stubs} | {suspect.target for suspect in taken}
        suspect = min(waiting, key=lambda one: one.target in targets)
        unminimized = sum(stub.unminimized for stub in stubs) + sum(bool(one.recipe) for one in taken)
        room = MAX_HANG_CASES if suspect.signature.kind == "hang" else MAX_CASES // (1 + (suspect.target in targets))
        full = len(stubs) + len(taken) >= room or sum(stub.stored_bytes for stub in stubs) > MAX_STORED_BYTES
        # A suspect under a provisional signature may yet turn out to be another bug.
        provisional = bool(suspect.recipe) and not self._is_final(signed, home)
        if (full or home in self._filed) and not provisional:
            del self._further[signed]
            return None
        if suspect.recipe and unminimized >= MAX_UNMINIMIZED:
            return None
        waiting.remove(suspect)
        return suspect

    def _is_final(self, signed: str, home: str | None) -> bool:
        return home == signed or home in self._named

    def _cases_of(self, signed: str) -> list[CaseStub]:
        return self._stubs.get(self._homes.get(signed, ""), [])

    def _wants_minimizing(self, stub: CaseStub) -> bool:
        if not stub.unminimized or (stub.finding in self._filed and self._is_final(stub.signature.id, stub.finding)):
            return False
        return self._in_scope(stub) and self._stalls[_key(stub)] < MAX_STALLS

    def _in_scope(self, stub: CaseStub) -> bool:
        return self._source_hashes.get(stub.target) == stub.source_hash

    def _mark(self, stubs: Sequence[CaseStub]) -> None:
        for stub in stubs:
            self._met[stub.signature.suite][_key(stub)] = None


def _key(one: Suspect | CaseStub) -> Known:
    return Known(one.signature, one.target, one.variant)
