"""The fast judge: builds each overload's reference loops, and runs `ref_c/builtins/screen.c` over a batch."""

import functools
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from difftest import paths
from difftest.inputs.consecutive import Consecutive, Operand
from difftest.inputs.edges import Lanes
from difftest.model.types import DOUBLE, FLOAT, HALF, Scalar
from difftest.reference import build
from difftest.spec.builtins import catalog
from difftest.spec.builtins.overload import Overload
from difftest.spec.builtins.rules import Rule

FLAGS = (*build.OPTIMIZED, "-fno-trapping-math")
# A reference's own error, as a share of the bound. The tests hold every reference to it.
REFERENCE_ERROR = {False: 2.0**-16, True: 2.0**-6}  # by whether it is in long double

QUICK = ("sin", "cos", "tan", "asin", "acos", "atan", "exp", "exp2", "log", "atan2", "pow")  # see math.h
QUICK_CHOICE = -1
SHORTCUTS = (  # see shortcuts.h
    *("sin", "cos", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh", "erf"),
    *("exp", "exp2", "exp10", "log", "log2", "log10"),
)
_ON_GLIBC = platform.libc_ver()[0] == "glibc"

_TYPE = "typedef struct { int bits, is_signed, precision, min_exponent, max_exponent; } ref_type;"
_HEADERS = '#define VECTOR_MATH\n#include "builtins/integer.h"\n#include "builtins/shortcuts.h"\n'


class Fault(IntEnum):
    """The classes of `screen_api.h`."""

    WRONG = 1
    INACCURATE = 2
    ZERO_SIGN = 3
    EDGE_CASE = 4
    DENORMAL = 5


@dataclass
class Column:
    """What the screen made of one result at one width."""

    actual: Lanes
    classes: NDArray[np.uint8]
    failures: int
    worst: float
    worst_lane: int


@dataclass
class Screening:
    columns: list[Column]
    errors: NDArray[np.float32]  # of each lane in ULP, negative where it fails
    checked: int  # lanes in each column that had a defined result
    step: int = 1  # lanes that share one of the `errors`, which is 1 if any fails


def c_type(scalar: Scalar) -> str:
    if scalar.is_float and scalar != HALF:
        return scalar.name
    return f"{'' if scalar.is_signed and scalar != HALF else 'u'}int{scalar.bits}_t"


def output_type(overload: Overload, result: int) -> tuple[str, str]:
    """What a reference loop writes, in C and in NumPy."""
    scalar = overload.results[result].scalar
    if not scalar.is_float:
        return c_type(scalar), scalar.code
    return ("long double", "g") if catalog.is_extended(overload) else ("double", "d")


def has_quick(overload: Overload, result: int) -> bool:
    references = overload.results[result].references
    return catalog.is_extended(overload) and bool(references) and references[0].function in QUICK and _ON_GLIBC


def _shortcut(overload: Overload, function: str) -> str:
    if function not in SHORTCUTS or overload.operands != (FLOAT,):
        return ""
    return f"if (TAKE_SHORTCUT({function}, n, ((const float *)in0), ((double *)out))) return; "


def reference_source(overloads: Sequence[Overload]) -> tuple[str, dict[tuple[str, int, int], int]]:
    """C that defines the array `loops`, and the place in it of each overload's key, result and choice."""
    bodies: dict[str, int] = {}
    places = {}
    for overload in overloads:
        operands = [f"((const {c_type(kind)} *)in{index})[i]" for index, kind in enumerate(overload.operands)]
        pointers = ", ".join(f"*restrict in{index} = in[{index}]" for index in range(len(operands)))
        for result, row in enumerate(overload.results):
            target = f"(({output_type(overload, result)[0]} *)out)[i]"
            stores = {
                choice: f"{target} = {catalog.reference_call(overload, result, choice, operands)}"
                for choice in range(len(row.references))
            }
            if has_quick(overload, result):
                stores[QUICK_CHOICE] = f"((double *)out)[i] = quick_{row.references[0].function}({', '.join(operands)})"
            for choice, store in stores.items():
                first = _shortcut(overload, row.references[choice].function)
                body = f"const void {pointers}; {first}for (size_t i = 0; i < n; i++) {store};"
                places[overload.key, result, choice] = bodies.setdefault(body, len(bodies))
    loops = "".join(
        f"static void loop{index}(size_t n, const void *const *in, void *restrict out) {{ {body} }}\n"
        for body, index in bodies.items()
    )
    return f"{_HEADERS}{loops}void *loops[] = {{{', '.join(f'loop{index}' for index in bodies.values())}}};\n", places


@functools.cache
def _screen() -> tuple[Any, Any]:
    folder = paths.shipped("ref_c") / "builtins"
    library = build.cached_library((folder / "screen.c").read_text(), FLAGS)
    return build.load(library, f"{_TYPE}\n{(folder / 'screen_api.h').read_text()}\nextern reference loops[];")


@functools.cache
def _loops(group: str) -> tuple[Any, dict[tuple[str, int, int], int]]:
    source, places = reference_source(catalog.groups()[group].overloads)
    return _screen()[0].dlopen(str(build.cached_library(source, FLAGS))), places


def _loop(overload: Overload, result: int, choice: int) -> Any:
    library, places = _loops(catalog.group_of(overload))
    return library.loops[places[overload.key, result, choice]]


def reference_values(overload: Overload, operands: Sequence[Lanes], result: int = 0, choice: int = 0) -> NDArray[Any]:
    ffi = _screen()[0]
    values = np.empty(len(operands[0]), "d" if choice == QUICK_CHOICE else output_type(overload, result)[1])
    _loop(overload, result, choice)(
        len(values), [ffi.from_buffer(lanes) for lanes in operands], ffi.from_buffer(values)
    )
    return values


def _described(scalar: Scalar) -> dict[str, int]:
    limits = {"min_exponent": scalar.min_exponent, "max_exponent": scalar.max_exponent} if scalar.is_float else {}
    return {"bits": scalar.bits, "is_signed": scalar.is_signed, "precision": scalar.precision, **limits}


@functools.lru_cache(256)
def _c_rule(rule: Rule, result: int, quick: bool) -> Any:
    overload, scalar = rule.overload, rule.overload.results[result].scalar
    extended = catalog.is_extended(overload) and scalar.is_float
    # Where only the embedded profile gives a double a tolerance, its reference is rounded, and an ulp is set aside.
    is_rounded = scalar == DOUBLE and rule.ulps > 0 and not extended
    fields = {
        "result": _described(scalar),
        "operands": [_described(kind) for kind in overload.operands],
        "operand_count": len(overload.operands),
        "flush_operand": [kind in rule.flushes for kind in overload.operands],
        "flush_result": scalar in rule.flushes,
        "reference_count": len(rule.choices(result)),
        "references": [_loop(overload, result, choice) for choice in rule.choices(result)],
        "extended": extended,
        "quick": _loop(overload, result, QUICK_CHOICE) if quick and has_quick(overload, result) else _screen()[0].NULL,
        "ulps": rule.ulps * (1 - REFERENCE_ERROR[extended]) - is_rounded,
        "loose": rule.loose,
        "either_zero": rule.either_zero,
        "plus_zero": rule.plus_zero,
        "stays_finite": overload.stays_finite,
        "required_bits": scalar.quiet_nan if overload.results[result].quiet_nan and not rule.relaxed else 0,
        "finite_only": rule.relaxed,
        "one_is_edge": rule.one_is_edge,
    }
    return _screen()[0].new("rule *", fields)


def prepare(rule: Rule) -> None:
    """Compiles what `screen` will need, so that threads do not each try to."""
    for result in range(len(rule.overload.results)):
        _c_rule(rule, result, False)


def screen(
    rule: Rule,
    result: int,
    operands: Sequence[Operand],
    actuals: Sequence[Lanes],
    *,
    quick: bool = False,
    coarse: bool = False,
) -> Screening:
    """Judges one result of every lane, as computed at each width.

    Neither option changes a verdict: `quick` blurs the errors, and `coarse` keeps only the worst of each block.
    """
    ffi, library = _screen()
    count = len(operands[0])
    classes = np.empty((len(actuals), count), np.uint8)
    step = library.BLOCK if coarse else 1
    errors = np.empty(-(-count // step), np.float32)
    defined = rule.defined(operands, result) if rule.choices(result) else np.zeros(count, bool)
    allowances, pinned = rule.allowances(operands), rule.pinned(operands, result)
    pointers = [
        (ffi.from_buffer(actual), ffi.from_buffer("uint8_t[]", row))
        for actual, row in zip(actuals, classes, strict=True)
    ]
    columns = ffi.new("column[]", pointers)
    counted = operands[0] if isinstance(operands[0], Consecutive) else None
    library.screen(
        _c_rule(rule, result, quick),
        count,
        ffi.NULL if counted else [ffi.from_buffer(lanes) for lanes in operands],
        counted.first if counted else 0,
        ffi.NULL if defined is None else ffi.from_buffer("uint8_t[]", defined),
        ffi.NULL if pinned is None else ffi.from_buffer("uint8_t[]", pinned),
        ffi.NULL if allowances is None else ffi.from_buffer("double[]", allowances * (1 - REFERENCE_ERROR[False])),
        len(actuals),
        columns,
        ffi.from_buffer("float[]", errors),
        coarse,
    )
    if coarse and any(column.failures for column in columns):
        return screen(rule, result, operands, actuals, quick=quick)
    passing = np.broadcast_to(np.uint8(0), count)
    return Screening(
        [
            Column(actual, row if c.failures else passing, c.failures, c.worst, c.worst_lane)
            for actual, row, c in zip(actuals, classes, columns, strict=True)
        ],
        errors,
        count if defined is None else int(np.count_nonzero(defined)),
        step,
    )
