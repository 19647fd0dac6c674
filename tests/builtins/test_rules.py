"""Values that the specification demands or leaves open, as the exact judge and the screen both see them."""

import math
from math import inf, nan

import numpy as np
import pytest

from difftest.inputs.values import Values
from difftest.model import capabilities
from difftest.model.types import DOUBLE, FLOAT, HALF
from difftest.spec.builtins import catalog
from difftest.spec.builtins.rules import rule_for
from difftest.suites.builtins.reference import exact, screen

FULL = frozenset({"full-profile", *capabilities.FLAGS})
EMBEDDED = FULL - {"full-profile"}
RELAXED = "-cl-std=CL3.0 -cl-fast-relaxed-math"


def passes(call, value, device=FULL, options=""):
    """`call` is (name, type, operands...) for the first result, and "name.2" names the third.

    The screen may suspect a right value, but must not pass a wrong one.
    """
    (name, _, index), subject, operands = call[0].partition("."), call[1], call[2:]
    overload, result = next(
        (each, int(index or 0))
        for each in catalog.overloads().values()
        if (each.name, each.subject.name, len(each.operands)) == (name, subject, len(operands))
    )
    rule, scalar = rule_for(overload, device, options), overload.results[result].scalar
    bits = [kind.encode(operand) for kind, operand in zip(overload.operands, operands, strict=True)]
    actual = scalar.unpack(value)[0] if isinstance(value, bytes) else scalar.encode(value)
    allowed = exact.allowed(rule, result, bits)
    lanes = [np.array([each], kind.unsigned.code) for kind, each in zip(overload.operands, bits, strict=True)]
    screened = screen.screen(rule, result, lanes, [np.array([actual], scalar.unsigned.code)])
    is_right = allowed is None or allowed.admits(scalar, actual)
    assert is_right or screened.columns[0].failures
    return is_right


@pytest.mark.parametrize(
    ("call", "right", "wrong"),
    [
        (("nan", "float", 1), FLOAT.pack(0xFFC00001), FLOAT.pack(0x7F800001)),
        (("nan", "double", 1), nan, DOUBLE.pack(DOUBLE.infinity + 1)),
        (("nan", "half", 1), nan, HALF.pack(0x7C01)),
        (("cross.3", "float", 1, 2, 3, 4, 5, 6, 7, 8), -0.0, 1e-7),
        (("cross.3", "double", 1, 2, 3, inf, 5, 6, 7, nan), 0.0, nan),
        (("cross", "half", 1, 100, 100, 1, 100, 200), 10000, 11000),
        (("normalize", "float", -0.0, 0.0), -0.0, 0.0),
        (("normalize.1", "double", -0.0, 0.0), 0.0, 5e-324),
        (("length", "float", 1, -inf), inf, nan),
        (("length", "half", 1, nan), nan, 1),
        (("distance", "double", 1, inf, 2, 3), inf, 1e308),
        (("distance", "float", inf, inf), nan, 0),
        (("fast_length", "float", 1, inf), inf, nan),
        (("fast_length", "float", 1, 1e-30), 1, 0),
        (("fast_normalize.1", "float", 1, 1e-30), 1e-30, 0),
        (("dot", "half", 100, 100, 100, 100), 20000, 21000),
        (("dot", "float", 1e19, 1e19), 1e38, 2e38),
        (("smoothstep", "double", 1, 2, 1), -0.0, 1e-300),
        (("smoothstep", "double", 1, 2, inf), 1, 1 - 2**-53),
        (("smoothstep", "half", 1, 2, 2), 1, 1 - 2**-11),
        (("smoothstep", "float", 1, 2, 3e38), 1, 1 - 2**-24),
        (("mix", "float", 3e38, 2e38, 0.5), 2.5e38, inf),
        (("max", "float", -0.0, -1), -0.0, 0.0),
        (("min", "double", 0.0, 0.0), 0.0, -0.0),
        (("clamp", "float", -0.0, -1, 1), -0.0, 0.0),
        (("half_sin", "float", inf), nan, 0),
        (("half_tan", "float", nan), nan, 0),
    ],
    ids=str,
)
def test_a_pinned_result_is_checked(call, right, wrong):
    assert (passes(call, right), passes(call, wrong)) == (True, False)


@pytest.mark.parametrize(
    ("call", "values"),
    [
        (("length", "float", inf, nan), [inf, nan]),
        (("distance", "float", -(2.0**127), 0, 2.0**127, nan), [inf, nan]),
        (("fast_distance", "float", -(2.0**127), 0, 2.0**127, nan), [inf, nan]),
        (("dot", "half", 200, 200, 400, -400), [0, nan]),
        (("normalize", "float", -0.0, 1), [0.0, -0.0]),
        (("fast_normalize", "float", 1e-20, 0), [1, 1e-20]),
        (("smoothstep", "double", 1, 2, 1.5), [0.5, 7]),
        (("smoothstep", "double", -1e308, 1e308, 1e308), [1, nan]),
        (("max", "float", -0.0, 0.0), [0.0, -0.0]),
        (("clamp", "float", -0.0, -1, 0.0), [0.0, -0.0]),
        (("half_sin", "float", 1e5), [math.sin(1e5), 7]),
    ],
    ids=str,
)
def test_an_open_result_is_no_finding(call, values):
    assert all(passes(call, value) for value in values)


def test_length_keeps_its_bound_on_small_normal_operands_where_denormals_flush():
    options = "-cl-denorms-are-zero"
    assert passes(("length", "float", 3 * 2.0**-120, 4 * 2.0**-120), 5 * 2.0**-120, options=options)
    assert not passes(("length", "float", 3 * 2.0**-120, 4 * 2.0**-120), 0, options=options)
    assert passes(("length", "float", 2.0**-126, 2.0**-127), 2.0**-126, options=options)


@pytest.mark.parametrize(
    ("call", "value"),
    [
        (("vload_half", "float", 2.0**-20), 0.0),
        (("vstore_half", "float", -(2.0**-20)), 0.0),
        (("vstorea_half_rtn", "double", -(2.0**-14) + 2.0**-30), 0.0),
        (("add", "float", -0.0, -0.0), 0.0),
        (("multiply", "float", -1, 0.0), 0.0),
        (("divide", "float", -0.0, 1), 0.0),
        (("negate", "float", 0.0), 0.0),
        (("max", "float", -0.0, -1), 0.0),
        (("divide", "double", 1, 3), 1 / 3 + 3 * 2**-54),
        (("sqrt", "double", 2), math.sqrt(2) + 3 * 2**-52),
        (("log1p", "double", 1), math.log(2) + 3 * 2**-53),
        (("length", "float", 3, 4), 6),
    ],
    ids=str,
)
def test_only_the_embedded_profile_allows(call, value):
    assert (passes(call, value, EMBEDDED), passes(call, value, FULL)) == (True, False)


@pytest.mark.parametrize(
    ("call", "right", "wrong"),
    [
        (("vstore_half", "float", 2.0**-14), 2.0**-14, 0.0),
        (("add", "float", 1, -1), 0.0, -0.0),
        (("add", "double", -0.0, -0.0), -0.0, 0.0),
        (("sin", "float", -0.0), -0.0, 0.0),
        (("convert_float", "double", -0.0), -0.0, 0.0),
        (("sqrt", "double", 2), math.sqrt(2) - 4 * 2**-52, math.sqrt(2) + 4 * 2**-52),
        (("normalize", "float", 0.0, 0.0), 0.0, nan),
        (("normalize", "float", 1, nan), nan, 1),
        (("normalize", "float", 1, inf), 0.0, nan),
        (("length", "float", 1e30, 1e30), 1e30, inf),
        (("cross.3", "float", 1, 2, 3, 4, 5, 6, 7, 8), 0.0, 1e-7),
        (("smoothstep", "float", 1, 2, 3), 1, 0.5),
    ],
    ids=str,
)
def test_the_embedded_profile_still_pins(call, right, wrong):
    assert (passes(call, right, EMBEDDED), passes(call, wrong, EMBEDDED)) == (True, False)


def test_a_conversion_may_flush_a_value_that_would_round_up_to_a_normal_one():
    call = ("convert_float_rtp", "double", 2.0**-126 - 2.0**-160)
    assert (passes(call, 0.0, options="-cl-denorms-are-zero"), passes(call, 0.0)) == (True, False)


@pytest.mark.parametrize(
    ("call", "value"),
    [
        (("ilogb", "float", 0.0), -127),
        (("frexp.1", "float", 0.0), -126),
        (("remquo.1", "float", 1, 0.0), 5),
        (("lgamma_r.1", "float", -2), 1),
        (("nan", "float", 1), 0),
        (("normalize", "float", 0.0, 0.0), nan),
        (("length", "float", 1e30, 1e30), inf),
        (("tanh", "float", 100), nan),
    ],
    ids=str,
)
def test_only_relaxed_math_allows(call, value):
    assert (passes(call, value, options=RELAXED), passes(call, value)) == (True, False)


@pytest.mark.parametrize(
    ("call", "device", "right", "wrong"),
    [
        (("ilogb", "float", 8), FULL, 3, 4),
        (("lgamma_r.1", "float", -0.5), FULL, -1, 1),
        (("length", "float", 3, 4), FULL, 5 + 3 * 2**-21, 5 + 4 * 2**-21),
        (("dot", "float", 3, 4), FULL, 12, 12.001),
        (("mix", "float", 3, 4, 0.5), FULL, 3.5005, 3.502),
        (("pow", "float", 3, 2), FULL, 9 + 8192 * 2**-20, 9 + 8193 * 2**-20),
        (("expm1", "float", 1e-9), FULL, 0, 1e-5),
        (("tan", "float", 1), FULL, 1.56, 1.57),
        (("exp2", "float", 1.5), FULL, 2**1.5 + 5.5 * 2**-22, 2**1.5 + 6.5 * 2**-22),
        (("exp2", "float", 1.5), EMBEDDED, 2**1.5 + 6.5 * 2**-22, 2**1.5 + 7.5 * 2**-22),
        (("sin", "float", 0.0), EMBEDDED, 2**-11, 2**-10),
        (("divide", "float", 3, 1), EMBEDDED, 3 + 3 * 2**-22, 3 + 4 * 2**-22),
        (("cross.3", "float", 1, 2, 3, 4, 5, 6, 7, 8), EMBEDDED, 0.0, 1e-7),
    ],
    ids=lambda each: "" if isinstance(each, frozenset) else str(each),
)
def test_relaxed_math_still_has_bounds(call, device, right, wrong):
    assert (passes(call, right, device, RELAXED), passes(call, wrong, device, RELAXED)) == (True, False)


class WorstCase:
    """The relaxed functions of the embedded profile, each at one end or the other of its tolerance."""

    def __init__(self):
        self.rng = np.random.default_rng(1)

    def off(self, true, ulps=0, absolute=0):
        error = np.maximum(ulps * np.spacing(np.abs(true).astype("f")), absolute)
        return (true + self.rng.choice((-1, 1), len(true)) * error).astype("f")

    def exp(self, x, function=np.exp):
        return self.off(function(x, dtype=float), 4 + np.floor(2 * np.abs(x, dtype=float)))

    def log(self, x, function=np.log):
        return self.off(function(x, dtype=float), 4, ((x >= 0.5) & (x <= 2)) * 2.0**-21)

    def divide(self, x, y):
        return self.off(np.divide(x, y, dtype=float), 3)

    def sqrt(self, x):
        return self.off(np.sqrt(x, dtype=float), 4)

    def tan(self, x):
        sine, cosine = (self.off(function(x, dtype=float), 0, 2.0**-11) for function in (np.sin, np.cos))
        return sine * self.divide(1, cosine)

    def atan(self, x):
        return self.off(np.arctan(x, dtype=float), 4096)


FORMULAS = {
    "acosh": lambda f, x: f.log(x + f.sqrt(x * x - 1)),
    "asinh": lambda f, x: f.log(x + f.sqrt(x * x + 1)),
    "atanh": lambda f, x: 0.5 * f.log(f.divide(1 + x, 1 - x)),
    "atanpi": lambda f, x: f.atan(x) * (1 / math.pi),
    "atan2": lambda f, y, x: f.atan(f.divide(y, x)) + (x < 0) * np.copysign(np.float32(math.pi), y),
    "atan2pi": lambda f, y, x: f.off(np.arctan2(y, x, dtype=float), 8192) * (1 / math.pi),
    "cbrt": lambda f, x: np.sign(x) * f.exp(f.divide(f.log(abs(x) + (x == 0), np.log2), 3), np.exp2),
    "cosh": lambda f, x: 0.5 * (f.exp(x) + f.exp(-x)),
    "exp10": lambda f, x: f.exp(x * f.log(np.full_like(x, 10), np.log2), np.exp2),
    "expm1": lambda f, x: f.exp(x) - 1,
    "log1p": lambda f, x: f.log(x + 1),
    "powr": lambda f, x, y: f.exp(y * f.log(x, np.log2), np.exp2),
    "sinh": lambda f, x: 0.5 * (f.exp(x) - f.exp(-x)),
    "tan": lambda f, x: f.tan(x),
    "tanh": lambda f, x: f.divide(f.exp(x) - f.exp(-x), f.exp(x) + f.exp(-x)),
    "tanpi": lambda f, x: f.tan(x * math.pi),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_relaxed_function_may_be_derived_by_its_formula(name):
    overload = next(each for each in catalog.overloads().values() if (each.name, each.subject) == (name, FLOAT))
    operands = [Values(1, index).mixed(FLOAT, 1 << 16) for index in range(len(overload.operands))]
    with np.errstate(all="ignore"):
        actual = FORMULAS[name](WorstCase(), *(lanes.view("f") for lanes in operands))
    screened = screen.screen(rule_for(overload, EMBEDDED, RELAXED), 0, operands, [actual.view("I")])
    assert screened.checked > 1000
    assert [[lanes.view("f")[at] for lanes in operands] for at in np.flatnonzero(screened.columns[0].classes)] == []


@pytest.mark.parametrize(
    ("call", "wrapped", "is_judged"),
    [
        (("mad24", "int", 1, 1, 2**31 - 1), -(2**31), False),
        (("mad24", "int", 2**22, 2**22 + 1, 1), 2**22 + 1, True),
        (("mad24", "uint", 1, 1, 2**32 - 1), 0, True),
        (("mad_hi", "char", -1, 1, -128), 127, False),
        (("mad_hi", "long", 2**32, 2**32, 2**63 - 1), -(2**63), False),
        (("mad_hi", "long", 2**32, 2**32, 2**63 - 2), 2**63 - 1, True),
        (("mad_hi", "ulong", 2**32, 2**32, 2**64 - 1), 0, True),
    ],
    ids=str,
)
def test_only_a_signed_sum_that_overflows_is_open(call, wrapped, is_judged):
    assert (passes(call, wrapped), passes(call, 7)) == (True, not is_judged)


def test_normalize_may_take_a_vector_of_denormals_for_zero_only_where_they_flush():
    call = ("normalize", "float", 2.0**-127, 0.0)
    assert (passes(call, 2.0**-127, options="-cl-denorms-are-zero"), passes(call, 2.0**-127)) == (True, False)
