import os

import numpy as np
import pytest

from difftest import paths
from difftest.model.work import Request
from difftest.reference.emulator.launch import Policy
from difftest.suites.kernels.generate.inputs import ExampleGenerator
from difftest.suites.kernels.generate.shape import LANES
from difftest.suites.kernels.oracle.checker import Checker
from difftest.suites.kernels.oracle.host_oracle import differ
from difftest.suites.kernels.setup import setup_for
from tests.suites import Suite

suite = Suite("kernels")
NAMES = sorted(path.stem for path in (paths.shipped("corpus") / "kernels").glob("*.cl"))
EXAMPLES = int(os.environ.get("CORPUS_EXAMPLES", "6"))


def target_of(device, name):
    return next(target for target in suite.targets(device, Request()) if target.name == f"kernels/{name}")


@pytest.mark.parametrize("name", NAMES)
def test_a_kernel_is_well_defined_and_equals_its_twin(name, sound_worker, with_clang):
    """No device takes part, so this is what lets a corpus twin accuse one on a machine that has no clang."""
    plan = setup_for(target_of(sound_worker.device, name).spec, sound_worker.device)
    checker, generator = Checker(plan.subject, plan.twin, sound_worker), ExampleGenerator(plan.space, 1)
    for number in range(EXAMPLES):
        example, _ = generator.example(("mixed", "moderate", "segments")[number % 3], {LANES: 20_000})
        own, twin = checker.oracle.run(example), checker.runner.on_host(plan.twin, example, Policy())
        assert (twin.faults, checker.oracle.order_flaw(example, own, 1)) == ([], None)
        assert not differ(example, own.arrays, twin.arrays)
        assert not np.any(own.status)


def test_there_are_twenty_and_each_has_a_twin():
    assert len(NAMES) >= 20
    assert all((paths.shipped("ref_c") / f"{name}.c").is_file() for name in NAMES)


@pytest.mark.parametrize(
    ("name", "prelude"),
    [
        ("soft_ldexp", "#undef clz\n#define clz(x) (_cl_clz(x) & 15)"),
        ("scan_inclusive", "#undef barrier\n#define barrier(f)"),
    ],
)
def test_a_planted_fault_is_found_with_gcc_alone(name, prelude, worker, plant, fuzz, without_clang):
    plant("compiler", prelude=prelude)
    (suspect,) = fuzz(worker, None, target=target_of(worker.device, name), jobs=20).suspects
    assert suspect.signature.kind == "wrong-result"
    assert suspect.case.commands[0].global_size[0] <= 5
