"""The C references and the screen against the exact judge, which shares no code with them."""

import math
import os
import subprocess
from fractions import Fraction

import gmpy2
import numpy as np
import pytest

from difftest import paths
from difftest.inputs.edges import core_edges, to_bits
from difftest.inputs.values import Values
from difftest.model import capabilities
from difftest.model.types import DOUBLE, FLOAT
from difftest.reference.build import compiler
from difftest.spec.builtins import catalog
from difftest.spec.builtins.rules import rule_for
from difftest.suites.builtins.reference import exact, screen

EVERYTHING = frozenset({"full-profile", *capabilities.FLAGS})
FLUSHING = frozenset(name for name in EVERYTHING if not name.endswith("denormals"))
SAMPLES = int(os.environ.get("REFERENCE_SAMPLES", 32))
EMBEDDED = EVERYTHING - {"full-profile"}
RULES = [(EVERYTHING, ""), (FLUSHING, ""), (EMBEDDED, ""), (EVERYTHING, "-cl-std=CL3.0 -cl-fast-relaxed-math")]


def sample(overload, count, seed=1):
    values = Values(1, seed)
    return [
        np.concatenate([values.rng.choice(core_edges(kind), count // 2), values.mixed(kind, count // 2)])
        for kind in overload.operands
    ]


def probes_around(scalar, allowed):
    """Each bound, its neighbours, and the values that special rules are about."""
    near = [bits + step for bounds in allowed.bounds[:2] for bits in bounds for step in (-1, 0, 1)]
    special = [0, scalar.sign_bit, scalar.infinity, scalar.quiet_nan] if scalar.is_float else [0]
    return [bits & scalar.all_ones for bits in near + special]


def disagreements(rule, result, operands):
    """Wrong values that the screen passes, and right references that it suspects."""
    overload, scalar = rule.overload, rule.overload.results[result].scalar
    own = to_bits(scalar, screen.reference_values(overload, operands, result))
    rows = []
    for lane in range(len(own)):
        bits = [int(lanes[lane]) for lanes in operands]
        if allowed := exact.allowed(rule, result, bits):
            rows += [
                (bits, value, allowed, index == 0)
                for index, value in enumerate([int(own[lane]), *probes_around(scalar, allowed)])
            ]
    if not rows:
        return []
    columns = [np.array([row[0][index] for row in rows], lanes.dtype) for index, lanes in enumerate(operands)]
    actual = np.array([row[1] for row in rows], own.dtype)
    classes, quickly = (
        screen.screen(rule, result, columns, [actual], quick=quick).columns[0].classes for quick in (False, True)
    )
    assert (classes == quickly).all()
    return [
        (
            overload.key,
            result,
            [kind.describe(b) for kind, b in zip(overload.operands, bits, strict=True)],
            scalar.describe(value),
            int(fault),
        )
        for (bits, value, allowed, is_reference), fault in zip(rows, classes, strict=True)
        if (is_reference and fault) or (not fault and not allowed.admits(scalar, value))
    ]


@pytest.mark.parametrize("group", catalog.groups())
def test_the_screen_agrees_with_the_exact_judge(group):
    found = []
    for overload in catalog.groups()[group].overloads:
        plain = group.startswith(("conversions", "logical", "relational")) or not overload.is_floating
        for device_capabilities, options in RULES[:1] if plain else RULES:
            rule = rule_for(overload, device_capabilities, options)
            for result in range(len(overload.results)):
                if rule.choices(result):
                    found += disagreements(rule, result, sample(overload, 16 if plain else SAMPLES))[:3]
    assert not found, "\n".join(map(str, found))


@pytest.mark.parametrize(
    "group", [name for name in catalog.groups() if name.startswith(("math", "common", "geometric"))]
)
def test_references_are_within_the_error_that_the_screen_sets_aside(group):
    for overload in catalog.groups()[group].overloads:
        if not 0 < overload.ulps < math.inf or overload.allowance:
            continue
        rule, scalar, operands = rule_for(overload, EVERYTHING, ""), overload.subject, sample(overload, 4 * SAMPLES, 2)
        limit = overload.ulps * screen.REFERENCE_ERROR[catalog.is_extended(overload)]
        for lane, value in enumerate(screen.reference_values(overload, operands)):
            bits = [int(lanes[lane]) for lanes in operands]
            true = exact.evaluate(rule, scalar, overload.results[0].references[0], bits)
            if abs(true) <= scalar.value(scalar.infinity - 1) and exact.allowed(rule, 0, bits):
                with gmpy2.context(precision=300):
                    error = abs(gmpy2.mpq(*value.as_integer_ratio()) - true) / exact.ulp(scalar, true)
                assert error <= limit, (overload.key, bits)


@pytest.mark.parametrize("name", screen.SHORTCUTS)
def test_a_shortcut_gives_what_the_whole_reference_does(name):
    overload = catalog.overloads()[f"{name}(float)/float1"]
    limits = to_bits(FLOAT, [0.0, 2.0**-54, 2.0**-27, 1.0, 6.0, 20.0, 200.0, math.inf])
    sizes = np.concatenate([limits - 1, limits, limits + 1, np.arange(0, 1 << 31, 1 << 21, dtype=np.uint32)])
    lanes, ordinary = np.concatenate([sizes, sizes ^ FLOAT.sign_bit]), to_bits(FLOAT, [0.5])
    whole = screen.reference_values(overload, [np.concatenate([ordinary, lanes])])[1:]
    alone = np.array([screen.reference_values(overload, [np.full(20, bits)])[7] for bits in lanes])
    np.testing.assert_allclose(alone, whole, rtol=2.0**-43)
    assert (np.signbit(alone) == np.signbit(whole))[~np.isnan(whole)].all()
    simple = to_bits(FLOAT, [-1e-30])
    amid = screen.reference_values(overload, [np.concatenate([simple, ordinary, simple])])[1]
    assert amid == pytest.approx(screen.reference_values(overload, [ordinary])[0])


def allowed_for(key, *operands, result=0, device=EVERYTHING):
    overload = catalog.overloads()[key]
    bits = [kind.encode(value) for kind, value in zip(overload.operands, operands, strict=True)]
    scalar = overload.results[result].scalar
    allowed = exact.allowed(rule_for(overload, device, ""), result, bits)
    return lambda value: allowed.admits(scalar, scalar.encode(value))


@pytest.mark.parametrize(
    ("key", "operands", "result", "right", "wrong"),
    [
        ("sinpi(float)/float1", [3.0], 0, 0.0, -0.0),
        ("cospi(float)/float1", [0.5], 0, 0.0, -0.0),
        ("tanpi(double)/double1", [1.0], 0, -0.0, 0.0),
        ("frexp(double)/double1", [-1e300], 1, 997, 934),
        ("convert_int_sat(float)/float1", [math.nan], 0, 0, -(2**31)),
        ("cos(float)/float1", [0.0], 0, 1.0, 1 - 2**-24),
        ("pow(float,float)/float1", [1.0, math.nan], 0, 1.0, math.nan),
        ("exp(float)/float1", [1.0], 0, FLOAT.value(FLOAT.encode(math.e) + 3), FLOAT.value(FLOAT.encode(math.e) + 4)),
        ("sqrt(double)/double1", [2.0], 0, math.sqrt(2), DOUBLE.value(DOUBLE.encode(math.sqrt(2)) + 1)),
        ("fmax(float,float)/float1", [0.0, -0.0], 0, -0.0, 1.0),
        ("exp2(float)/float1", [127.99999], 0, 2.0 ** FLOAT.value(FLOAT.encode(127.99999)), math.inf),
        ("sinh(float)/float1", [89.5], 0, math.inf, FLOAT.value(FLOAT.infinity - 1)),
    ],
)
def test_known_answers(key, operands, result, right, wrong):
    admits = allowed_for(key, *operands, result=result)
    assert (admits(right), admits(wrong)) == (True, False)


def test_tgamma_is_held_to_sixteen_ulp():
    x = FLOAT.value(0xC20BFA00)
    admits, right = allowed_for("tgamma(float)/float1", x), FLOAT.encode(math.gamma(x))
    assert [admits(FLOAT.value(right + step)) for step in (-28, -15, 15, 28)] == [False, True, True, False]


def test_a_denormal_may_be_flushed_only_where_the_device_says_so():
    for device, flushes in ((EVERYTHING, False), (FLUSHING, True)):
        admits = allowed_for("multiply(float,float)/float1", 2.0**-100, 2.0**-30, device=device)
        assert (admits(2.0**-130), admits(0.0), admits(-0.0)) == (True, flushes, flushes)


@pytest.mark.slow
def test_references_run_clean_under_the_sanitizers(tmp_path):
    overloads = list(catalog.overloads().values())
    source, places = screen.reference_source(overloads)
    count, calls, data = 256, [], bytearray()
    for overload in overloads:
        starts = []
        for lanes in sample(overload, count):
            starts.append(f"data + {len(data)}")
            data += lanes.tobytes()
        for place in {place for (key, _, _), place in places.items() if key == overload.key}:
            calls.append(f"{{{place}, {{{', '.join(starts)}}}}}")
    source += f"""#include <stdio.h>
        _Alignas(8) char data[{len(data)}];
        struct {{ int loop; const void *in[8]; }} calls[] = {{{", ".join(calls)}}};
        int main(void) {{
          long double out[{count}];
          if (!fread(data, sizeof data, 1, stdin)) return 1;
          for (int i = 0; i < {len(calls)}; i++)
            ((void (*)(size_t, const void **, void *))loops[calls[i].loop])({count}, calls[i].in, out);
        }}"""
    (tmp_path / "all.c").write_text(source)
    sanitize = ["-fsanitize=undefined,address,float-cast-overflow", "-fno-sanitize-recover=all", "-DINLINE=static"]
    subprocess.run([*compiler(), *sanitize, f"-I{paths.shipped('ref_c')}", "all.c", "-lm"], cwd=tmp_path, check=True)
    done = subprocess.run(
        ["./a.out"], cwd=tmp_path, input=data, capture_output=True, env={"ASAN_OPTIONS": "detect_leaks=0"}
    )
    assert (done.returncode, done.stderr.decode()) == (0, "")


def near_quarter_turns(scalar):
    """For each exponent, the value that is nearest to a multiple of pi/2, from a continued fraction."""
    with gmpy2.context(precision=1400):
        for exponent in range(1 - scalar.precision, scalar.max_exponent + 2 - scalar.precision):
            turns = gmpy2.frac(gmpy2.exp2(exponent + 1) / gmpy2.const_pi())
            best = Fraction(*map(int, turns.as_integer_ratio())).limit_denominator(2**scalar.precision - 1)
            yield math.ldexp(best.denominator, exponent)


@pytest.mark.parametrize("name", ["sin", "cos"])
@pytest.mark.parametrize(("scalar", "choice", "limit"), [(FLOAT, 0, 2**-18), (DOUBLE, screen.QUICK_CHOICE, 0.9)])
def test_the_vectorised_sine_keeps_its_bound_where_reduction_is_hardest(name, scalar, choice, limit):
    overload = catalog.overloads()[f"{name}({scalar.name})/{scalar.name}1"]
    hardest = np.array([*near_quarter_turns(scalar)], scalar.code)
    x = np.concatenate([hardest, -hardest, sample(overload, 200 * SAMPLES)[0].view(scalar.code)])
    values = screen.reference_values(overload, [x.view(scalar.unsigned.code)], choice=choice)
    assert (np.isnan(values) == ~np.isfinite(x)).all()
    with gmpy2.context(precision=120):
        for operand, value in zip(x[np.isfinite(x)].tolist(), values[np.isfinite(x)].tolist(), strict=True):
            true = getattr(gmpy2, name)(operand)
            assert abs(value - true) <= limit * exact.ulp(scalar, true), operand
            assert math.copysign(1, value) == math.copysign(1, true), operand


@pytest.mark.parametrize("name", ["exp2", "sqrt", "cbrt", "log2"])
def test_float_errors_are_measured_truly_across_the_edges_of_binades(name):
    overload = catalog.overloads()[f"{name}(float)/float1"]
    rule, steps = rule_for(overload, EVERYTHING, ""), np.arange(-7, 8, dtype=np.int32).view(np.uint32)
    anchors = to_bits(FLOAT, [-149, -127, -126, -125, 2**-30, 1, 2, 4, 8, 16, 64, 127, 128, 2.0**-126])
    operands = np.repeat((anchors[:, None] + steps).ravel(), len(steps))
    actual = to_bits(FLOAT, screen.reference_values(overload, [operands])) + np.resize(steps, len(operands))
    screened = screen.screen(rule, 0, [operands], [actual])
    verdicts = zip(operands.tolist(), actual.tolist(), screened.columns[0].classes, screened.errors, strict=True)
    for operand, bits, fault, error in verdicts:
        assert fault or exact.allowed(rule, 0, [operand]).admits(FLOAT, bits), (operand, bits)
        true = exact.evaluate(rule, FLOAT, overload.results[0].references[0], [operand])
        if not fault and abs(true) < 2**127:
            assert error == pytest.approx(float(abs(FLOAT.value(bits) - true) / exact.ulp(FLOAT, true)), abs=1e-4)
