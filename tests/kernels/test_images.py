"""Kernels with images and samplers, against their own source on the host."""

from pathlib import Path

import pytest

from difftest.errors import UsageError
from difftest.model.work import Request
from tests.kernels.conftest import suite

pytestmark = pytest.mark.usefixtures("with_clang")

BLUR = """constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
kernel void k(read_only image2d_t in, write_only image2d_t out) {
  int x = get_global_id(0), y = get_global_id(1);
  write_imagef(out, (int2)(x, y), read_imagef(in, edge, (int2)(x - 1, y)) * 0.5f);
}
"""
GATHER = """kernel void k(read_only image3d_t in, sampler_t s, global const int4 *at, global uint4 *out) {
  size_t i = get_global_id(0);
  out[i] = read_imageui(in, s, (at[i] & 7) - 1) + (uint)get_image_dim(in).z;
}
"""
SCALE = """kernel void k(read_only image2d_t in, sampler_t s, write_only image2d_t out) {
  int2 p = (int2)(get_global_id(0), get_global_id(1));
  write_imagef(out, p, read_imagef(in, s, convert_float2(p) * 0.137f));
}
"""
NORMALIZED = """global_size = [3, 2]
[args]
in = { shape = [17, 5], format = "CL_RGBA, CL_UNORM_INT8" }
s = { sampler = "CLK_FILTER_LINEAR | CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT" }
out = { format = "RGBA UNORM_INT16" }
"""
PIGLIT = sorted(Path("/usr/lib").glob("*/piglit/tests/cl/program/execute/[is][ma][am][gp][el]*.cl"))


@pytest.mark.parametrize(("kernel", "toml"), [(BLUR, ""), (GATHER, ""), (SCALE, NORMALIZED)], ids=range(3))
def test_a_sound_driver_agrees(kernel, toml, sound_worker, write, fuzz):
    report = fuzz(sound_worker, write(k_cl=kernel, k_toml=toml), jobs=2)
    assert (report.suspects, report.problems) == ([], [])
    assert report.checked["kernels/k"] > 20


@pytest.mark.parametrize(
    ("kernel", "toml", "fault"),
    [
        (BLUR, "", {"from": "CLK_ADDRESS_CLAMP_TO_EDGE", "to": "CLK_ADDRESS_CLAMP"}),
        (SCALE, NORMALIZED, {"from": "0.137f", "to": "0.15f"}),
    ],
    ids=range(2),
)
@pytest.mark.slow
def test_a_fault_is_found_and_minimized(kernel, toml, fault, worker, plant, write, fuzz):
    plant("compiler", **fault)
    (found,) = fuzz(worker, write(k_cl=kernel, k_toml=toml), jobs=5).suspects
    assert found.signature.kind in ("wrong-result", "difference")
    assert toml or (found.signature.kind, found.case.buffer("out").image.shape) == ("wrong-result", (1, 1, 1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("CLK_ADDRESS_CLAMP_TO_EDGE", "CLK_ADDRESS_NONE"), "reaches outside an image"),
        (("(int2)(x, y),", "(int2)(x + 1, y),"), "reaches outside an image"),
        (("CLK_FILTER_NEAREST", "CLK_FILTER_LINEAR"), "a sampler that does not suit the call"),
        (("(int2)(x, y),", "(int2)(0, 0),"), "race"),
    ],
)
def test_undefined_behaviour_is_the_kernel_s_problem(change, message, sound_worker, write, fuzz):
    path = write(k_cl=BLUR.replace(*change), k_toml="global_size = [4, 4]")
    report = fuzz(sound_worker, path, jobs=3, until=lambda report: report.problems)
    assert not [one for one in report.suspects if one.signature.kind != "difference"]
    assert message in report.problems[0].message


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('in = { format = "RGBA" }', "args.in.format: expected an order"),
        ("in = { shape = 4 }", "args.in.shape: an image2d_t has 2 sizes"),
        ("in = { length = 4 }", "args.in.length: in is not of a type that has one"),
        ('s = { sampler = "CLK_FILTER_LINEAR" }', "args.s.sampler: expected three constants"),
    ],
)
def test_a_mistake_in_the_file_is_named(line, message, write, device):
    with pytest.raises(UsageError, match=message):
        suite.targets(device, Request((write(k_cl=SCALE, k_toml=f"[args]\n{line}"),)))


@pytest.mark.skipif(not PIGLIT, reason="needs piglit")
@pytest.mark.slow
def test_the_image_tests_of_piglit_pass_and_can_fail(sound_worker, worker, plant, fuzz):
    assert len(PIGLIT) == 4
    for path in PIGLIT:
        report = fuzz(sound_worker, path)
        assert (report.suspects, report.problems, report.skipped) == ([], [], {})
        assert all(report.checked.values())
    plant("images", images="one address")
    assert {one.signature.kind for one in fuzz(worker, PIGLIT[-1]).suspects} == {"wrong-result"}
