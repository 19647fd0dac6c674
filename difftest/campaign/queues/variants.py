"""Suspects that show a finding at further targets and in further forms. They are confirmed in batches."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from difftest.campaign.queues.failing import FailingFindings
from difftest.model.finding import Suspect

# The Cases that a finding keeps on a device. Past half of them, only a new target gets one.
MAX_CASES = 48
MAX_HANG_CASES = 2  # each costs its timeout in every replay
MAX_STORED_BYTES = 256 << 10
MAX_UNMINIMIZED = 4  # further Cases of a finding that may wait to be minimized
BATCH = 8  # suspects for one fresh process


class VariantQueue:
    def __init__(self, failing: FailingFindings) -> None:
        self._failing = failing
        self.waiting: dict[str, list[Suspect]] = defaultdict(list)  # by signature

    def add(self, suspect: Suspect) -> None:
        alike = self.waiting[suspect.signature.id]
        if len(alike) < 2 * MAX_CASES or all(one.target != suspect.target for one in alike):
            alike.append(suspect)

    def take_urgent(self, signed: str) -> Suspect | None:
        """One that must not wait: its signature has no finding yet, or only one that is known at other targets."""
        urgent = self._spread(signed) if signed in self._failing.by_signature else self.waiting[signed]
        if not urgent:
            return None
        self.waiting[signed].remove(suspect := urgent[0])
        return suspect

    def next_batch(self, unconfirmed: Collection[str]) -> tuple[Suspect, ...]:
        """One suspect from each of the findings with the fewest Cases, and round again until the batch is full."""
        batch: list[Suspect] = []
        ready = [signed for signed, alike in self.waiting.items() if alike and signed not in unconfirmed]
        ready.sort(key=lambda signed: len(self._failing.cases_for(signed)))
        while ready and len(batch) < BATCH:
            signed = ready.pop(0)
            if suspect := self._take(signed, [one for one in batch if one.signature.id == signed]):
                batch.append(suspect)
                if suspect.signature.kind == "hang":
                    break
                ready += [signed] if self.waiting[signed] else []
        return tuple(batch)

    def _spread(self, signed: str) -> list[Suspect]:
        """Those that would take a known finding beyond the targets that its known issues name."""
        finding = self._failing.by_signature.get(signed, "")
        waiting = self.waiting[signed] if self._failing.is_only_known(finding) else []
        return [suspect for suspect in waiting if not self._failing.is_known(finding, suspect.target)]

    def _take(self, signed: str, taken: Sequence[Suspect]) -> Suspect | None:
        """A waiting suspect that its finding has room for, with a new target if there is one."""
        failing, waiting = self._failing, self.waiting[signed]
        finding, stubs = failing.by_signature.get(signed, ""), failing.cases_for(signed)
        targets = {stub.target for stub in stubs} | {suspect.target for suspect in taken}
        suspect = min(waiting, key=lambda one: one.target in targets)
        room = MAX_CASES // 2 if suspect.target in targets else MAX_CASES
        room = MAX_HANG_CASES if suspect.signature.kind == "hang" else room
        full = len(stubs) + len(taken) >= room or sum(stub.stored_bytes for stub in stubs) > MAX_STORED_BYTES
        # A suspect under a provisional signature may yet turn out to be another bug.
        provisional = suspect.recipe and not failing.is_final(signed, finding)
        if (full or failing.is_only_known(finding)) and not provisional:
            waiting[:] = self._spread(signed)
            return None
        unminimized = sum(stub.unminimized for stub in stubs) + sum(bool(one.recipe) for one in taken)
        if suspect.recipe and unminimized >= MAX_UNMINIMIZED:
            return None
        waiting.remove(suspect)
        return suspect
