"""Findings of earlier runs, which are replayed to see whether they still fail."""

from collections import defaultdict, deque
from collections.abc import Callable, Container, Sequence

from difftest.store.reader import Store
from difftest.store.records import CaseStub, Finding, StoredCase

# For one fresh process.
BATCH_FINDINGS, BATCH_CASES = 8, 96


class ReplayQueue:
    """Open findings come before fixed ones, and hangs come last."""

    def __init__(
        self,
        store: Store,
        device_key: str,
        in_scope: Callable[[CaseStub | StoredCase], bool],
        is_known: Callable[[Finding, str], bool],
    ) -> None:
        self._is_known = is_known
        self._store, self._device_key, self._in_scope = store, device_key, in_scope
        self.unreplayed: dict[str, list[CaseStub]] = defaultdict(list)  # by finding
        for stub in filter(in_scope, store.stubs(device_key)):
            self.unreplayed[stub.finding].append(stub)
        self.findings = {finding.id: finding for finding in store.findings(self.unreplayed)}
        self._waiting = deque(finding.id for finding in sorted(self.findings.values(), key=self._priority))

    def next_batch(self, failing: Container[str]) -> tuple[tuple[StoredCase, ...], ...]:
        """The Cases of each of the next findings. Those that are `failing` already need no replay."""
        batch: list[tuple[StoredCase, ...]] = []
        while self._waiting and len(batch) < BATCH_FINDINGS and sum(map(len, batch)) < BATCH_CASES:
            finding = self._waiting.popleft()
            stored = () if finding in failing else self._store.cases(finding, device=self._device_key)
            if cases := tuple(sorted(filter(self._in_scope, stored), key=self._case_priority)):
                batch.append(cases)
                if cases[0].signature.kind == "hang":
                    break
        return tuple(batch)

    def put_back(self, batch: Sequence[Sequence[StoredCase]]) -> None:
        self._waiting.extendleft(cases[0].finding for cases in reversed(batch))

    def _case_priority(self, stored: StoredCase) -> tuple[bool, int]:
        """A replay stops at the first Case that fails, so those that would fail the run come first."""
        finding = self.findings.get(stored.finding)
        return bool(finding and self._is_known(finding, stored.target)), stored.passes

    def _priority(self, finding: Finding) -> tuple[bool, bool, float]:
        last_replay = max(stub.replayed for stub in self.unreplayed[finding.id])
        return finding.kind == "hang", not finding.is_open_on(self._device_key), last_replay
