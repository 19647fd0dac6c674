"""Suspects with a new signature, which are confirmed before any other work."""

from collections import Counter, deque

from difftest.model.finding import Suspect

MAX_MISSES = 3  # failed confirmations, after which a signature no longer comes first


class ConfirmQueue:
    def __init__(self) -> None:
        self.waiting: deque[Suspect] = deque()
        self.pending: dict[str, Suspect] = {}  # by signature: waiting, or being confirmed
        self._misses: Counter[str] = Counter()

    def add(self, suspect: Suspect) -> bool:
        """Takes it, unless one with its signature is pending or too many have not recurred."""
        signed = suspect.signature.id
        if signed in self.pending or self.has_given_up(signed):
            return False
        self.pending[signed] = suspect
        self.waiting.append(suspect)
        return True

    def count_miss(self, signed: str) -> None:
        self._misses[signed] += 1

    def has_given_up(self, signed: str) -> bool:
        return self._misses[signed] >= MAX_MISSES
