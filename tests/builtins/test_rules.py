"""Values that the specification demands or leaves open, as the exact judge and the screen both see them."""

import math
from math import inf, nan

import numpy as np
import pytest

from difftest.model import capabilities
from difftest.model.types import DOUBLE, FLOAT, HALF
from difftest.spec.builtins import catalog
from difftest.spec.builtins.rules import rule_for
from difftest.suites.builtins.reference import exact, screen

FULL = frozenset({"full-profile", *capabilities.FLAGS})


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
