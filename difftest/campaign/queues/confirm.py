"""Suspects with a new signature, which are confirmed before any other work."""

import time
from collections import defaultdict

from difftest.model.finding import Suspect
from difftest.model.work import Problem
from difftest.triage.severity import severity_of

MAX_MISSES = 3  # failed confirmations, after which a signature no longer comes first
BATCH = 8  # suspects for one fresh process, which can take a driver seconds to start
HOLD_SECONDS = 10.0  # for which minor suspects may wait for others to share it


class ConfirmQueue:
    def __init__(self) -> None:
        self.waiting: list[Suspect] = []
        self._since = 0.0  # when the first of them came
        self.pending: dict[str, Suspect] = {}  # by signature: waiting, or being confirmed
        self.misses: dict[str, list[Problem]] = defaultdict(list)  # by signature: the confirmations that failed

    def has_room_for(self, signed: str) -> bool:
        return signed not in self.pending and not self.has_given_up(signed)

    def add(self, suspect: Suspect) -> None:
        self.pending[suspect.signature.id] = suspect
        self._since = self._since if self.waiting else time.monotonic()
        self.waiting.append(suspect)

    def next_batch(self, *, may_hold: bool) -> tuple[Suspect, ...]:
        """The newest comes first, so that none runs after a Case that may have damaged the process for it before."""
        batch = [one for one in self.waiting if not _can_share(one)][:1] or self.waiting[:BATCH]
        is_urgent = len(batch) == BATCH or any(severity_of(one.signature) == "major" for one in batch)
        if may_hold and not is_urgent and time.monotonic() < self._since + HOLD_SECONDS:
            return ()
        self.waiting = [one for one in self.waiting if one not in batch]
        return tuple(reversed(batch))

    def has_given_up(self, signed: str) -> bool:
        return len(self.misses[signed]) >= MAX_MISSES


def _can_share(suspect: Suspect) -> bool:
    """A miscompiled program can write over the driver's memory, and a crash may be the result of that."""
    signature = suspect.signature
    is_generated = signature.suite not in ("programs", "kernels")
    return signature.kind == "build-error" or (signature.kind in ("wrong-result", "api-error") and is_generated)
