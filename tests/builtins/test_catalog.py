"""The table of built-ins is complete, and what it prints is OpenCL C."""

import itertools

import pytest
from msgspec.structs import replace

from difftest.model import capabilities
from difftest.model.types import SCALARS
from difftest.model.work import Job, Request
from difftest.reference import clang
from difftest.spec.builtins import catalog
from difftest.suites.builtins.emit import printer
from difftest.suites.builtins.generate import forms
from difftest.suites.builtins.generate.operands import Drawn
from tests.suites import Suite

suite = Suite("builtins")
# The function names in the tables of the OpenCL C specification, by section.
SPECIFIED = {
    "math": """acos acosh acospi asin asinh asinpi atan atan2 atan2pi atanh atanpi cbrt ceil copysign cos cosh cospi
        erf erfc exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod fract frexp hypot ilogb ldexp lgamma lgamma_r
        log log10 log1p log2 logb mad maxmag minmag modf nan nextafter pow pown powr remainder remquo rint rootn round
        rsqrt sin sincos sinh sinpi sqrt tan tanh tanpi tgamma trunc""",
    "half and native": " ".join(
        f"{prefix}_{name}"
        for prefix in ("half", "native")
        for name in "cos divide exp exp10 exp2 log log10 log2 powr recip rsqrt sin sqrt tan".split()  # noqa: SIM905
    ),
    "integer": """abs abs_diff add_sat clamp clz ctz hadd mad24 mad_hi mad_sat max min mul24 mul_hi popcount rhadd
        rotate sub_sat upsample bit_reverse bitfield_extract_signed bitfield_extract_unsigned bitfield_insert""",
    "common": "clamp degrees max min mix radians sign smoothstep step",
    "geometric": "cross distance dot fast_distance fast_length fast_normalize length normalize",
    "relational": """all any bitselect isequal isfinite isgreater isgreaterequal isinf isless islessequal islessgreater
        isnan isnormal isnotequal isordered isunordered select signbit""",
    "vector": """vload2 vload3 vload4 vload8 vload16 vstore2 vstore3 vstore4 vstore8 vstore16 vload_half vloada_half
        vstore_half vstore_half_rte vstore_half_rtz vstore_half_rtp vstore_half_rtn vstorea_half vstorea_half_rte
        vstorea_half_rtz vstorea_half_rtp vstorea_half_rtn shuffle shuffle2 vec_step""",
    "work-item": """get_work_dim get_global_size get_global_id get_local_size get_enqueued_local_size get_local_id
        get_num_groups get_group_id get_global_offset get_global_linear_id get_local_linear_id get_sub_group_size
        get_max_sub_group_size get_num_sub_groups get_enqueued_num_sub_groups get_sub_group_id
        get_sub_group_local_id""",
    "async": "async_work_group_copy async_work_group_strided_copy wait_group_events prefetch",
    "collective": " ".join(
        f"{scope}_group_{name}"
        for scope in ("work", "sub")
        for name in (
            *("all", "any", "broadcast"),
            *map("_".join, itertools.product(("reduce", "scan_inclusive", "scan_exclusive"), ("add", "min", "max"))),
        )
    ),
}


@pytest.fixture(scope="module")
def targets(device):
    return suite.targets(device, Request())


@pytest.mark.parametrize("section", SPECIFIED)
def test_every_specified_function_is_a_target(section, targets):
    assert set(SPECIFIED[section].split()) - {target.name.split("/")[1] for target in targets} == set()


def test_every_conversion_is_a_target_at_every_width(targets):
    names = {target.name for target in targets}
    assert len(names) == len(targets)
    for source, (name, result), mode, width in itertools.product(
        SCALARS, SCALARS.items(), ("", "_rte", "_rtz", "_rtp", "_rtn"), ("", 2, 3, 4, 8, 16)
    ):
        for saturate in ("",) if result.is_float else ("", "_sat"):
            assert f"builtins/convert_{name}{saturate}{mode}/{source}{width}" in names


@pytest.mark.slow
def test_every_overload_is_valid_opencl_c_in_every_form(device):
    extras = {"cl_khr_fp16", "cl_khr_extended_bit_ops", *capabilities.FLAGS}
    able = replace(device, capabilities=device.capabilities | extras)
    for group in catalog.groups().values():
        plain = [probe for overload in group.overloads for probe in forms.plain(overload, overload.widths[-4:], able)]
        literal, scalar = forms.for_visit(able, plain[::7], 1, 1), forms.for_visit(able, plain, 1, 4)
        for options, probes in itertools.groupby(
            sorted(plain + literal + scalar, key=lambda p: p.options), lambda p: p.options
        ):
            source = printer.fused(list(dict.fromkeys(probes))).source(able).text
            assert clang.rejects(source, options, able.capabilities) == ""


def test_a_seed_repeats_its_inputs(device):
    (probe,) = forms.plain(catalog.overloads()["pow(float,float)/float1"], (1,), device)
    first, again, other = (Drawn(seed, 3072, (0,)).expand(probe, probe.rule(device))[0].tolist() for seed in (7, 7, 8))
    assert first == again != other


def test_the_worst_error_of_a_passing_target_is_kept_with_its_input(worker, targets):
    chosen = tuple(target for target in targets if target.name == "builtins/log2/float")
    report = suite.explore(Job(chosen, seed=1, seconds=0), worker)
    accuracy = report.notes["builtins/log2/float"].accuracy
    assert not report.suspects
    assert 0.49 < accuracy.worst_ulp <= accuracy.bound_ulp == 3
    assert "(0x" in accuracy.worst_input
