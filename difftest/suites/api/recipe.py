"""A Sequence is a list of actions. Each makes what it needs and lacks, so any part of a Sequence is valid too."""

from difftest.engine.recipes import RecipeFormat
from difftest.model.data import Record


class Facts(Record, frozen=True):
    """What the device says of itself. A Case checks that it still holds, wherever it relies on it."""

    capabilities: frozenset[str]
    numbers: tuple[tuple[str, int], ...]  # by the name of a query, and see `worker.facts`


class Step(Record, frozen=True):
    action: str
    choices: bytes = b""  # one for each decision, where 0 is the plainest, as is every choice past the end
    thread: int = 0


class Sequence(Record, frozen=True):
    facts: Facts
    steps: tuple[Step, ...]
    faults: tuple[str, ...] = ()  # the parts that are invalid calls. Each goes before the first call that suits it.
    without: frozenset[str] = frozenset()  # the parts that are left out; see `model.Label`
    focus: str = ""  # if it names a part, only the calls that this depends on are made


RECIPE = RecipeFormat(Sequence)
