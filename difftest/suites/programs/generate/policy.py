"""Every probability of the generator, and the chooser that turns them into Hypothesis draws."""

import functools
import random
from collections.abc import Collection, Iterable, Sequence

from hypothesis import strategies as st

from difftest.suites.programs import requirements
from difftest.suites.programs.collectives import SUB_GROUP, SUB_GROUP_BARRIER, WORK_GROUP
from difftest.suites.programs.hints import HINTS, OPENCL_C_2
from difftest.suites.programs.tree import GENERIC

STYLES = ("barriers", "mixed", "sequential", "memory", "collectives", "large")

# The percentage of programs of each style that may use a feature. Without the first, they are in OpenCL C 1.x.
FEATURES = {
    "OpenCL C 2": (20, 50, 30, 50, 90, 30),
    "barrier": (100, 100, 0, 40, 20, 65),
    "local memory": (65, 80, 0, 50, 25, 35),
    "global exchange": (45, 50, 15, 60, 20, 25),
    "atomics": (15, 40, 0, 15, 35, 15),
    "dead code": (45, 40, 40, 15, 70, 10),
    "jumps": (50, 50, 70, 20, 45, 25),
    "loops": (85, 75, 80, 60, 65, 70),
    "switch": (25, 40, 60, 15, 20, 25),
    "helpers": (15, 40, 50, 60, 30, 35),
    "division": (20, 50, 60, 15, 15, 35),
    "shifts": (30, 60, 70, 25, 25, 50),
    "narrow types": (10, 50, 70, 80, 15, 35),
    "long": (10, 40, 60, 55, 40, 30),
    "float": (10, 35, 40, 35, 20, 25),
    "double": (0, 20, 30, 25, 5, 10),
    "half": (0, 15, 25, 20, 5, 5),
    "vectors": (10, 45, 60, 60, 15, 25),
    "built-ins": (5, 40, 60, 10, 5, 20),
    "arrays": (20, 45, 50, 65, 15, 40),
    "structs": (10, 40, 50, 90, 10, 20),
    "unions": (0, 20, 30, 35, 0, 5),
    "layouts": (0, 40, 30, 70, 0, 20),
    "pointers": (10, 35, 45, 70, 15, 20),
    "generic pointers": (30, 60, 60, 70, 40, 30),
    "volatile": (10, 20, 20, 30, 10, 10),
    "constant memory": (5, 20, 25, 50, 10, 15),
    "program-scope variables": (20, 35, 35, 55, 15, 15),
    "changed arguments": (10, 25, 20, 50, 10, 15),
    "images": (5, 15, 15, 20, 10, 10),
    "goto": (15, 25, 35, 10, 20, 15),
    "hints": (20, 40, 40, 45, 30, 35),
    "idioms": (10, 30, 70, 35, 10, 35),
    "fences": (10, 20, 5, 10, 30, 5),
    "C11 atomics": (25, 45, 0, 20, 45, 20),
    "work-group functions": (0, 25, 0, 5, 35, 20),
    "sub-group functions": (0, 20, 0, 5, 60, 20),
    "asynchronous copies": (3, 20, 0, 20, 30, 10),
    "non-uniform groups": (40, 25, 15, 10, 25, 25),
    "large groups": (0, 0, 0, 0, 0, 50),
    "large arrays": (0, 0, 0, 0, 0, 50),
    "many arguments": (0, 0, 0, 20, 0, 15),
    "many variables": (0, 0, 0, 0, 0, 25),
    "many statements": (0, 0, 0, 0, 0, 12),
}
# The capabilities that a feature needs.
NEEDS = {
    "OpenCL C 2": (OPENCL_C_2,),
    **{kind: requirements.OF_KIND[kind] for kind in ("long", "float", "double", "half")},
    "generic pointers": requirements.OF_ROLE[GENERIC],
    "program-scope variables": requirements.OF_ROLE["static"],
    "images": requirements.OF_ROLE["image"],
    "C11 atomics": requirements.OF_SCOPE["work_group"],
    "work-group functions": WORK_GROUP["work_group_any"].requires,
    "sub-group functions": SUB_GROUP[SUB_GROUP_BARRIER].requires,
    "non-uniform groups": requirements.NON_UNIFORM,
    # The embedded profile promises less room for arguments and constants.
    **dict.fromkeys(("constant memory", "many arguments"), ("full-profile",)),
}
# The statements of a kernel, and how deep its expressions go, for each style.
STATEMENTS = ((8, 22), (10, 22), (10, 22), (6, 16), (5, 16), (4, 14))
EXPRESSION_DEPTH = (1, 2, 3, 1, 1, 1)
# How many, in a program with the feature.
MANY = {"many arguments": (8, 30), "many variables": (16, 48), "many statements": (100, 250)}
NESTING = 3
# The most times that nested loops may run a statement, which keeps an interpreter within its time.
TRIPS = 128
LAUNCH_TRIPS = 40_000  # likewise, over all work-items
# Hypothesis gives up on an example with too many choices, so it draws only these, and then a seed for the rest.
DRAWN_CHOICES = 400

# Each choice has a weight, and some also the feature that they need. A row's first is simplest.
CHOICES: dict[str, dict[str, int | tuple[int, str]]] = {
    # Each names a method of `Calls`, which `Control.statement` calls.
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
        "fence": (3, "fences"),
        "work_group_function": (15, "work-group functions"),
        "sub_group_function": (15, "sub-group functions"),
        "asynchronous_copy": (6, "asynchronous copies"),
        "labelled": (5, "goto"),
        "sum_loop": (2, "idioms"),
        "bit_loop": (1, "idioms"),
        "array_loop": (2, "idioms"),
        "share": 6,
        "fetch": 4,
        "partition": 3,
        "atomic": (4, "atomics"),
        "call": (4, "helpers"),
        "copy": (4, "structs"),
        "point": (6, "pointers"),
        "walk": (2, "pointers"),
        "load": (2, "pointers"),
        "store": (2, "pointers"),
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
        "call": (2, "helpers"),
        "idiom": (6, "idioms"),
    },
    "leaf": {"literal": 3, "variable": 10, "query": 3, "argument": 2, "input": 3, "shared": 4, "texel": (3, "images")},
    "record": {"init": 3, "variable": 6, "argument": 2, "input": 3, "shared": 4},
    "layout": {"plain": 4, "packed": (3, "layouts"), "aligned": (2, "layouts")},
    "pointer": {"plain": 4, "either": 3, "cast": 3, "generic": (6, "generic pointers")},
    "array loop": {"fill": 2, "copy": 3, "shift": 1, "count": 1},
    "constant": {
        "constant": (2, "constant memory"),
        "table": (3, "constant memory"),
        "preset": (2, "program-scope variables"),
    },
    "condition": {"compare": 6, "position": 6, "parity": 2, "logic": 2, "lanes": (1, "vectors")},
    "aggregate": {"value": 5, "array": (3, "arrays"), "struct": (3, "structs"), "union": (2, "unions")},
    "scalar": {
        "uint": 8,
        "int": 5,
        **dict.fromkeys(("char", "uchar", "short", "ushort"), (2, "narrow types")),
        **dict.fromkeys(("long", "ulong"), (3, "long")),
        "float": (6, "float"),
        "double": (5, "double"),
        "half": (6, "half"),
    },
    "loop": {
        "up": 6,
        "down": 2,
        "strided": 3,
        "halving": 1,
        "doubling": 1,
        "top": 2,
        "bottom": 2,
        "endless": 1,
        "goto": (5, "goto"),
    },
    "bound": {"literal": 2, "few": 4, "masked": 3},
    "dead": {"beyond": 3, "zero": 3, "masked": 1},
    "shared": {
        "tile": (5, "local memory"),
        "scratch": (1, "local memory"),
        "exchange": (4, "global exchange"),
        "tally": (2, "atomics"),
        "static": (3, "program-scope variables"),
    },
    "owner": {"own": 6, "mirror": 1, "next": 1},
    "literal": {"small": 6, "edge": 2, "any": 1},
}

# A program with hints takes at most one from each row, for each of its subjects. "" is none.
HINT_ROWS = {
    "kernel": (
        ("", "required size", "required size", "size hint"),
        ("", "", "", "type hint"),
        ("",) * 9 + ("long name",),
    ),
    "helper": (("", "static", "inline"), ("", "noinline", "noinline", "always inline"), ("",) * 5 + ("long name",)),
    "called kernel": (("kernel",), ("", "noinline")),
    "loop": (("", "", "", "unroll", "unroll 1", "unroll 2", "unroll 3", "unroll attribute", "unroll attribute 2"),),
    "aggregate": (("", "", "aligned 16", "aligned 64"),),
    "barrier": (("", "work_group_barrier"),),
}

# Percentages.
CHANCES = {
    "vector": 45,
    "uniform variable": 25,
    "uniform control": 60,
    "nested uniform control": 35,
    "barrier inside": 80,  # of uniform branches and loops
    "always taken": 15,  # a branch around barriers that only looks as if it depends on the work-item
    "dead jump in a guard": 50,  # of the varying branches that a barrier or a collective may follow
    "else": 35,
    "fall through": 25,
    "default case": 60,
    "every case": 30,  # a switch has one for each value of its selector, so that its end cannot be reached otherwise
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
    "restrict parameter": 70,
    "called kernel": 35,
    "record": 45,  # where a buffer, a parameter or a result may be a struct or a union
    "earlier record": 60,
    "whole record": 40,
    "long array": 25,
    "volatile": 35,
    "named space": 35,  # of the uses of a generic pointer
    "C11 array": 60,
    "strided copy": 35,
    "offset": 10,
    "unoptimised": 8,
}

# Work-group shapes. Sizes above 32 span the warps of a GPU, and odd ones leave the lanes of a vectorised loop over.
LOCAL_SIZES = (
    *((size,) for size in (4, 1, 2, 3, 4, 5, 7, 8, 8, 13, 16, 16, 17, 32, 33, 64, 96)),
    *((2, 2), (3, 2), (1, 5), (4, 4), (8, 5), (2, 2, 2), (3, 1, 2), (4, 3, 3)),
)
GROUPS = (1, 2, 1, 3)
# The largest group that the device allows is drawn beside these.
LARGE_SIZES = ((128,), (256,), (257,), (1000,), (1024,), (2048,), (32, 32), (3, 300), (16, 8, 8))
ALIGNMENTS = (8, 16, 32, 64)  # a compiler may cap them, but must be able to align an int16
LONG_ARRAYS = (5, 8, 16, 24)
LARGE_ARRAY_BYTES = (1024, 3000, 4096, 12_000, 16_384, 32_000)


@functools.cache
def _below(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


class Chooser:
    def __init__(self, draw: st.DrawFn, style: str, capabilities: Collection[str]) -> None:
        """`capabilities` has `OPENCL_C_2` if -cl-std can select that version or a later one."""
        self._draw, self._choices = draw, 0
        self._rest: random.Random | None = None
        self.style = STYLES.index(style)
        self.capabilities, self.features = {"", *capabilities}, {""}
        for name, shares in FEATURES.items():
            if self.has(NEEDS.get(name, ())) and self._percent(shares[self.style]):
                self.features.add(name)
            elif name == "OpenCL C 2":
                self.capabilities.discard(OPENCL_C_2)
        self._options = functools.cache(self._allowed)

    def has(self, requires: Iterable[str]) -> bool:
        return self.capabilities.issuperset(requires)

    def below(self, count: int) -> int:
        if count <= 1:
            return 0
        self._choices += 1
        if self._choices <= DRAWN_CHOICES:
            return self._draw(_below(count))
        self._rest = self._rest or random.Random(self._draw(st.binary(min_size=8, max_size=8)))
        return self._rest.randrange(count)

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def among[T](self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def chance(self, name: str) -> bool:
        return self._percent(CHANCES[name])

    def options(self, table: str) -> list[str]:
        """Each choice that this program's features allow, as often as its weight."""
        return self._options(table)

    def _allowed(self, table: str) -> list[str]:
        rows = {name: row if isinstance(row, tuple) else (row, "") for name, row in CHOICES[table].items()}
        return [name for name, (weight, feature) in rows.items() if feature in self.features for _ in range(weight)]

    def pick(self, table: str) -> str:
        return self.among(self.options(table))

    def hint(self, options: Iterable[str]) -> tuple[str, ...]:
        """One of those that the device has, or none for ""."""
        picked = self.among([hint for hint in options if not hint or self.has(HINTS[hint].requires)])
        return (picked,) if picked else ()

    def hints(self, subject: str) -> tuple[str, ...]:
        return sum(map(self.hint, HINT_ROWS[subject]), ()) if "hints" in self.features else ()

    def _percent(self, share: int) -> bool:
        return share >= 100 or (share > 0 and self.below(100) >= 100 - share)
