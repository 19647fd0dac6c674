"""The switches that make weak outcomes likelier, and the search for the settings that work best on a device."""

import random
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from difftest.model.data import Record


class Settings(Record, frozen=True):
    stress: int = 0  # the most scratch accesses that a work-item makes before each instance
    conflicts: int = 0  # 1 puts neighbouring instances 32 words apart: in one bank, and in different cache lines
    shuffle: int = 0  # bit 0 scatters the instances of the test's even work-groups, and bit 1 of its odd ones
    spins: int = 0  # the most that a thread polls the start barrier
    spread: int = 0  # doublings of the number of work-groups, each of which halves their rounds


SWITCHES = ("stress", "conflicts", "shuffle", "spins")
_LEVELS: dict[str, dict[str, tuple[int, ...]]] = {  # the values that each setting is tried at
    "stress": {"cpu": (0, 4, 32), "gpu": (0, 2, 8, 32)},
    "conflicts": {"cpu": (0, 1), "gpu": (0, 1)},
    "shuffle": {"cpu": (0, 3), "gpu": (0, 1, 2, 3)},
    "spins": {"cpu": (0, 64, 512), "gpu": (0, 4, 32)},
    "spread": {"cpu": (0,), "gpu": (0, 1, 2, 3, 4)},
}
# These make work-groups overlap even on a cold or busy device, so a search starts from them.
DEPENDABLE = {"cpu": Settings(stress=4, conflicts=1, spins=512), "gpu": Settings(shuffle=3, spins=4, spread=3)}
EXPLORATION = 0.25  # the share of the time that goes to other settings, once some have shown the outcome


@dataclass
class _Score:
    hits: int = 0
    seconds: float = 0.0

    @property
    def rate(self) -> float:
        return self.hits / (self.seconds + 1e-4)


class SettingsTuner:
    """Mostly repeats the settings with the most hits a second, and otherwise tries their neighbours."""

    def __init__(self, kind: str, pinned: Mapping[str, bool], start: Settings | None, rng: random.Random) -> None:
        self._rng = rng
        self._levels = {
            name: [level for level in levels[kind] if name not in pinned or pinned[name] == bool(level)]
            for name, levels in _LEVELS.items()
        }
        wanted = msgspec.structs.asdict(start or DEPENDABLE[kind])
        nearest = {name: min(self._levels[name], key=lambda at: abs(at - level)) for name, level in wanted.items()}
        self.best = Settings(**nearest)
        self._scores: dict[Settings, _Score] = {}
        self._exploring = self._total = 0.0

    def next(self) -> Settings:
        score = self._scores.get(self.best)
        if score is None or (score.hits and self._exploring > EXPLORATION * self._total):
            return self.best
        names = self._rng.sample(list(self._levels), self._rng.choice((1, 1, 2, 5)) if score.hits else 5)
        return msgspec.structs.replace(self.best, **{name: self._rng.choice(self._levels[name]) for name in names})

    def record(self, settings: Settings, hits: int, seconds: float) -> None:
        score = self._scores.setdefault(settings, _Score())
        score.hits += hits
        score.seconds += seconds
        self._total += seconds
        if settings != self.best:
            self._exploring += seconds
        self.best = max(self._scores, key=lambda each: self._scores[each].rate)
