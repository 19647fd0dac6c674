"""Which stored Case to minimize next."""

import math
from collections import Counter
from collections.abc import Callable

from difftest.campaign.queues.failing import FailingFindings
from difftest.model.work import Known
from difftest.store.records import CaseStub
from difftest.triage.severity import severity_of

MAX_STALLS = 2  # turns at minimizing a Case that leave it no smaller, after which it waits for the next run


class MinimizeQueue:
    def __init__(self, failing: FailingFindings, in_scope: Callable[[CaseStub], bool]) -> None:
        self._failing, self._in_scope = failing, in_scope
        self.running: set[str] = set()  # findings
        self.max_turns = math.inf  # for each Case
        self.turns: Counter[Known] = Counter()
        self.stalls: Counter[Known] = Counter()

    def waiting(self, *, further: bool = False) -> list[CaseStub]:
        """A Case of each finding that has no minimized one, or with `further`, of each that has."""
        found = []
        for finding, stubs in self._failing.stubs.items():
            if finding not in self.running and further == any(not stub.unminimized for stub in stubs):
                found += [stub for stub in stubs if self._is_wanted(stub)][:1]
        return sorted(
            found, key=lambda one: (self.turns[one.key], severity_of(one.signature), one.signature.kind == "hang")
        )

    def _is_wanted(self, stub: CaseStub) -> bool:
        if not stub.unminimized or not self._in_scope(stub) or self.stalls[stub.key] >= MAX_STALLS:
            return False
        if self.turns[stub.key] >= self.max_turns:
            return False
        return not (
            self._failing.is_final(stub.signature.id, stub.finding)
            and self._failing.is_known(stub.finding, stub.target)
        )
