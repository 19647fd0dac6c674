"""What a worker is asked to do with one probe."""

from typing import NamedTuple

from difftest.model.work import Notes


class Task(NamedTuple):
    seed: int
    stream: int  # sets this probe's lanes apart from the others of its job
    rounds: int  # batches after the edge values
    seconds: float  # ends the rounds early in bulk, or on a slow device
    known: frozenset[tuple[str, str, str]]  # finding id, target and form
    notes: dict[str, Notes]
    bulk: bool = False
    threads: int = 1
    inputs: range | None = None  # for an exhaustive run
