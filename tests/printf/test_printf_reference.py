import math
import re

import numpy as np
import pytest
from msgspec.structs import replace

from difftest.errors import InvalidCaseError
from difftest.model.case import Case
from difftest.model.commands import Finish
from difftest.model.expectations import PRINTED, Printed, as_printed
from difftest.model.types import SCALARS
from difftest.model.validate import validate
from difftest.reference import clang
from difftest.reference.judge import judge
from difftest.suites.printf import emit, generate, targets
from difftest.suites.printf.recipe import Calls, Directive
from difftest.suites.printf.reference import exact, libc

CAPABLE = frozenset(exact.OPTIONAL)
NAMES = (*targets.NUMBERS, targets.CHARACTER, targets.STRING, targets.TEXT, targets.MIXED, targets.RESULT)


def directive(spelled, kind, *values):
    flags, width, precision, conversion = re.fullmatch(r"%([-+ #0]*)(\d*)(?:\.(\d+))?(\w)", spelled).groups()
    bits = tuple(map(SCALARS[kind].encode, values))
    return Directive(conversion, kind, bits, flags, int(width or 0), precision and int(precision))


@pytest.mark.parametrize(
    ("call", "right", "wrong"),
    [
        (("%d", "short", -1, 2, -3), ["-1,2,-3"], ["65535,2,65533", "-1, 2, -3"]),
        (("%#x", "uchar", 0xFA, 0), ["0xfa,0"], ["0xfa,0x0"]),
        (("%+u", "uint", 7), ["7"], ["+7"]),
        (("%05.0d", "int", 0), ["     "], ["00000"]),
        (("%#o", "uint", 8), ["010"], ["10"]),
        (("%u", "char", -1), ["255"], ["4294967295"]),
        (("%2.2f", "float", 1, 2), ["1.00,2.00"], ["1.0,2.0"]),
        (("%.0f", "double", 2.5), ["2", "3"], ["2."]),
        (("%.1f", "double", 0.96), ["1.0"], ["0.9"]),
        (("%.1f", "double", -0.01), ["-0.0"], ["0.0"]),
        (("%f", "float", 1234.56), ["1234.560059"], ["1234.560000"]),
        (("%f", "double", 2.0**80), ["1208925819614629174706176.000000", "1208925819614629200000000.000000"], ["inf"]),
        (("%e", "double", 9.9999996), ["1.000000e+01"], ["10.000000e+00", "1.000000e+001"]),
        (("%g", "double", 999999.4, 1e-5), ["999999,1e-05"], ["1e+06,1e-05", "999999,0.00001"]),
        (("%#.2g", "double", 99.9), ["1.0e+02"], ["1.e+02"]),
        (("%09F", "float", -math.inf), ["     -INF", "-INFINITY"], ["-00000INF", "     -inf"]),
        (("%f", "float", math.nan), ["nan", "-nan", "nan(0x1)"], ["NaN", "+nan"]),
        (("%a", "double", 3), ["0x1.8p+1", "0xcp-2", "0x1.800p+1"], ["0x1.8p1", "0x0.cp+2", "0x2p+1"]),
        (("%.0A", "double", 1.75), ["0X2P+0", "0X1P+1", "0XEP-3"], ["0X1P+0"]),
        (("%e", "float", 2.0**-149), ["1.401298e-45"], ["0.000000e+00"]),
        (("%c", "int", 256), ["\\x00"], [""]),
    ],
)
def test_what_a_conversion_may_print(call, right, wrong):
    pattern = exact.allowed(directive(*call), CAPABLE).pattern
    assert [bool(re.fullmatch(pattern, text)) for text in (*right, *wrong)] == [True] * len(right) + [False] * len(
        wrong
    )


@pytest.mark.parametrize(
    ("lacking", "call", "text"),
    [
        ("float-denormals", ("%e", "float", 2.0**-149), "0.000000e+00"),
        ("float-round-to-nearest", ("%.1f", "float", 0.96), "0.9"),
        ("cl_khr_fp64", ("%f", "float", 1234.56), "1234.560000"),
    ],
)
def test_a_lesser_device_may_print_more(lacking, call, text):
    assert re.fullmatch(exact.allowed(directive(*call), CAPABLE - {lacking}).pattern, text)


@pytest.fixture(scope="module")
def drawn(device):
    capable = replace(device, capabilities=device.capabilities | CAPABLE | {"cl_khr_fp16", "half-inf-nan"})
    return capable, [test for name in NAMES for test in generate.draw_calls(capable, name, 1, 10, plain=True)]


def test_the_c_library_prints_the_usual_text(drawn):
    device, tests = drawn
    for first in tests:
        for test, _ in zip(generate.with_other_values(first, device, 0), range(3), strict=False):
            printed, text = emit.printed_by(test, device.capabilities), as_printed(libc.text_of(test))
            validate(Case("", (), (Finish(),), (printed,)))
            assert re.fullmatch(printed.pattern, text) if printed.pattern else printed.text == text, test


def test_every_call_is_valid_opencl_c(drawn):
    device, tests = drawn
    if not clang.find():
        pytest.skip("needs clang")
    flags = [
        *clang.language_flags("", device.capabilities),
        "-Werror=format",
        "-Wno-format-extra-args",
        "-fsyntax-only",
    ]
    # Clang also warns of flags that have no effect, and of a % in a vector of halves.
    plain = [test for test in tests if not any(one.flags or one.type == "half" for one in test.directives)]
    assert clang.run(["-target", "spir64", *flags], emit.source_of(plain)).returncode == 0
    assert not clang.rejects(emit.source_of(tests), "", device.capabilities)


@pytest.mark.parametrize(
    ("printed", "actual", "shown"),
    [
        (Printed("a  b\n"), "a b\n", ("printed line 1", '"a··b\\n"', '"a·b\\n"')),
        (Printed("1\n2\n"), "1\n", ("printed line 2", '"2\\n"', '""')),
        (Printed("1\n2\n", compare="any_order"), "21\n\n", None),
        (
            Printed("1\n2\n", compare="any_order"),
            "2\n2\n",
            ("the output", '2 lines, with "1\\n"', '2 lines, with "2\\n"'),
        ),
        (Printed("ok\n", compare="end"), "noiseok\n", None),
        (Printed("ok\n", compare="end"), "", ("the end of the output", '"ok\\n"', '""')),
    ],
)
def test_a_difference_is_shown_side_by_side(printed, actual, shown):
    failure, _ = judge(Case("", (), (), (printed,)), {PRINTED: np.frombuffer(actual.encode(), np.uint8)})
    assert (
        failure and (failure.mismatches[0].where, failure.mismatches[0].expected, failure.mismatches[0].actual)
    ) == shown


@pytest.mark.parametrize("pattern", ["(a+)+", "((a))", "a{9999999999}", "(?i)a", "[z-a]", "a\\1", "é"])
def test_a_pattern_that_two_matchers_might_read_differently_is_refused(pattern):
    with pytest.raises(InvalidCaseError, match="expectation 0"):
        validate(Case("", (), (Finish(),), (Printed("a", pattern),)))


def test_text_reaches_the_kernel_as_text(device, worker):
    text = b'"); out[0] = 1; //??/\\%n\xe9\n'
    test = Calls("", ((Directive(text=text), Directive("s", text=text)),))
    assert worker.run(emit.case_of(test, device)).failure is None
