"""The host leaves a built-in's result open where the specification does, for the device's profile, and only there."""

from dataclasses import replace

import numpy as np
import pytest

from difftest.model.work import Request
from difftest.reference.emulator import launch
from difftest.suites.kernels.generate.inputs import ExampleGenerator
from difftest.suites.kernels.oracle.checker import Checker
from difftest.suites.kernels.oracle.host_oracle import HostOracle
from difftest.suites.kernels.setup import setup_for
from tests.kernels.conftest import suite

# An expression, and whether it is open in the full and in the embedded profile.
EXPRESSIONS = {
    "zero * -one": (False, True),
    "-zero": (False, True),
    "sin(copysign(zero, -one))": (False, False),
    "vload_half(0, (half *)&bits)": (False, True),
    "(vstore_half(one * 0x1p-20f, 0, (half *)&bits), bits)": (False, True),
    "normalize((float2)(zero)).x": (False, False),
    "normalize((float2)(one)).x": (False, True),
    "length((float2)(one, INFINITY))": (False, True),
    "length((float2)(NAN, INFINITY))": (True, True),
    "smoothstep(0.0, 1.0, 2.0 * one)": (False, False),
    "smoothstep(0.0, 1.0, 0.5 * one)": (True, True),
    "mad24(1, 1, INT_MAX - bits)": (False, False),
    "mad24(1, 2, INT_MAX - bits)": (True, True),
    "mad_hi(1 << 16, 1 << 17, INT_MAX - bits)": (True, True),
}
CASES = "".join(f"case {index}: out[0] = {text}; break;\n" for index, text in enumerate(EXPRESSIONS))
KERNEL = f"""kernel void k(uint which, global float *out) {{
  float zero = 0, one = 1; ushort bits = 1;
  switch (which) {{ {CASES} }} }}"""


@pytest.mark.parametrize("embedded", [False, True])
@pytest.mark.usefixtures("with_clang")
def test_a_result_is_open_by_the_rules_of_the_profile(embedded, write, sound_worker):
    device = sound_worker.device
    (target,) = suite.targets(device, Request((write(k_cl=KERNEL, k_toml="global_size = 1"),)))
    plan = setup_for(target.spec, device)
    capabilities = device.capabilities - {"full-profile"} if embedded else device.capabilities
    oracle = HostOracle(plan.subject, capabilities, Checker(plan.subject, None, sound_worker).runner)
    example = ExampleGenerator(plan.space, 1).example("mixed", {})[0]
    faults = {}
    for index, text in enumerate(EXPRESSIONS):
        chosen = replace(example, arrays=[np.array([index], np.uint32).view(np.uint8), example.arrays[1]])
        faults[text] = [fault.kind for fault in oracle.run(chosen, variant="exploring").faults]
    assert faults == {text: [launch.OPEN] * is_open[embedded] for text, is_open in EXPRESSIONS.items()}
