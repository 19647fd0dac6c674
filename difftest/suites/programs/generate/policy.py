"""Every probability of the generator, and the chooser that turns them into Hypothesis draws."""

import functools
from collections.abc import Container, Sequence
from typing import TypeVar

from hypothesis import strategies as st

T = TypeVar("T")

STYLES = ("barriers", "mixed", "sequential")

# The percentage of programs of each style that may use a feature.
FEATURES = {
    "barrier": (100, 100, 0),
    "local memory": (65, 80, 0),
    "global exchange": (45, 50, 15),
    "atomics": (15, 40, 0),
    "dead code": (45, 40, 40),
    "jumps": (50, 50, 70),
    "loops": (85, 75, 80),
    "switch": (25, 40, 60),
    "helpers": (15, 40, 50),
    "division": (20, 50, 60),
    "shifts": (30, 60, 70),
    "narrow types": (10, 50, 70),
    "long": (10, 40, 60),
    "float": (10, 35, 40),
    "double": (0, 20, 30),
    "vectors": (10, 45, 60),
    "built-ins": (5, 40, 60),
    "arrays": (20, 45, 50),
    "structs": (10, 40, 50),
    "unions": (0, 20, 30),
    "pointers": (10, 35, 45),
}
# The statements of a kernel, and how deep its expressions go, for each style.
STATEMENTS = ((8, 22), (10, 22), (10, 22))
EXPRESSION_DEPTH = (1, 2, 3)
NESTING = 3
# The most times that nested loops may run a statement, which keeps an interpreter within its time.
TRIPS = 128


# Each choice has a weight, and some also the feature that they need. A row's first is simplest, and always possible.
CHOICES: dict[str, dict[str, int | tuple[int, str]]] = {
    "statement": {
        "assign": 7,
        "declare": 3,
        "observe": 3,
        "branch": 7,
        "loop": (10, "loops"),
        "switch": (3, "switch"),
        "jump": (3, "jumps"),
        "dead": (4, "dead code"),
        "barrier": (15, "barrier"),
        "share": 6,
        "fetch": 4,
        "partition": 3,
        "atomic": (4, "atomics"),
        "call": (3, "helpers"),
        "copy": (2, "structs"),
        "point": (3, "pointers"),
    },
    "expression": {
        "leaf": 5,
        "operation": 12,
        "wrapping": 3,
        "convert": 3,
        "choose": 1,
        "reinterpret": 1,
        "swizzle": (3, "vectors"),
        "compose": (3, "vectors"),
        "shuffle": (1, "vectors"),
        "call": (1, "helpers"),
    },
    "leaf": {"literal": 3, "variable": 10, "query": 3, "argument": 2, "input": 3, "shared": 4},
    "condition": {"compare": 6, "position": 6, "parity": 2, "logic": 2, "lanes": (1, "vectors")},
    "aggregate": {"value": 5, "array": (3, "arrays"), "struct": (3, "structs"), "union": (2, "unions")},
    "scalar": {
        "uint": 8,
        "int": 5,
        **dict.fromkeys(("char", "uchar", "short", "ushort"), (2, "narrow types")),
        **dict.fromkeys(("long", "ulong"), (3, "long")),
        "float": (6, "float"),
        "double": (5, "double"),
    },
    "loop": {"up": 6, "down": 2, "strided": 3, "halving": 1, "doubling": 1, "top": 2, "bottom": 2, "endless": 1},
    "bound": {"literal": 2, "few": 4, "masked": 3},
    "dead": {"beyond": 3, "zero": 3, "masked": 1},
    "shared": {
        "tile": (5, "local memory"),
        "scratch": (1, "local memory"),
        "exchange": (4, "global exchange"),
        "tally": (2, "atomics"),
    },
    "owner": {"own": 6, "mirror": 1, "next": 1},
    "literal": {"small": 6, "edge": 2, "any": 1},
}

# Percentages.
CHANCES = {
    "vector": 45,
    "uniform variable": 25,
    "uniform control": 60,
    "nested uniform control": 35,
    "barrier inside": 80,  # of uniform branches and loops
    "always taken": 15,  # a branch around barriers that only looks as if it depends on the work-item
    "else": 35,
    "fall through": 25,
    "default case": 60,
    "accumulate": 60,
    "part of a place": 40,
    "both fences": 35,
    "named id": 60,
    "raw query": 15,
    "tail": 35,  # statements after the last barrier, where any work-item may return
    "work before a jump": 40,
    "saturate": 35,
    "rounding mode": 40,
    "pointer parameter": 60,
    "restrict": 30,
    "offset": 10,
    "unoptimised": 8,
}

# Work-group shapes. Sizes above 32 span the warps of a GPU, and odd ones leave the lanes of a vectorised loop over.
LOCAL_SIZES = (
    *((size,) for size in (4, 1, 2, 3, 4, 5, 7, 8, 8, 13, 16, 16, 17, 32, 33, 64, 96)),
    *((2, 2), (3, 2), (1, 5), (4, 4), (8, 5), (2, 2, 2), (3, 1, 2), (4, 3, 3)),
)
GROUPS = (1, 2, 1, 3)


@functools.cache
def _below(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


class Chooser:
    def __init__(self, draw: st.DrawFn, style: str, banned: Container[str]) -> None:
        self._draw = draw
        self.style = STYLES.index(style)
        offered = (name for name in FEATURES if name not in banned)
        self.features = {"", *(name for name in offered if self._percent(FEATURES[name][self.style]))}
        self.banned = banned

    def below(self, count: int) -> int:
        return self._draw(_below(count)) if count > 1 else 0

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def among(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def chance(self, name: str) -> bool:
        return self._percent(CHANCES[name])

    def options(self, table: str) -> list[str]:
        """Each choice that this program's features allow, as often as its weight."""
        rows = {name: row if isinstance(row, tuple) else (row, "") for name, row in CHOICES[table].items()}
        return [name for name, (weight, feature) in rows.items() if feature in self.features for _ in range(weight)]

    def pick(self, table: str) -> str:
        return self.among(self.options(table))

    def _percent(self, share: int) -> bool:
        return self.below(100) >= 100 - share
