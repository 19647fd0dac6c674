"""Suspects with a new signature, which are confirmed before any other work."""

from collections import defaultdict, deque

from difftest.model.finding import Suspect
from difftest.model.work import Problem

MAX_MISSES = 3  # failed confirmations, after which a signature no longer comes first


class ConfirmQueue:
    def __init__(self) -> None:
        self.waiting: deque[Suspect] = deque()
        self.pending: dict[str, Suspect] = {}  # by signature: waiting, or being confirmed
        self.misses: dict[str, list[Problem]] = defaultdict(list)  # by signature: the confirmations that failed

    def has_room_for(self, signed: str) -> bool:
        return signed not in self.pending and not self.has_given_up(signed)

    def add(self, suspect: Suspect) -> None:
        self.pending[suspect.signature.id] = suspect
        self.waiting.append(suspect)

    def has_given_up(self, signed: str) -> bool:
        return len(self.misses[signed]) >= MAX_MISSES
