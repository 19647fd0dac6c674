"""The kernels are valid, and their expectations are what independent implementations compute."""

import shutil
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.discovery import discover
from difftest.model.work import Request
from difftest.suites.movement import generate
from difftest.suites.movement.emit.cases import case_of
from difftest.suites.movement.emit.work_items import answers
from difftest.suites.movement.recipe import Geometry
from difftest.suites.movement.table import OPERATIONS
from tests.suites import Suite

suite = Suite("builtins", "movement/")
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
EVERYDAY = (
    "load_store/*",
    "swizzle_[rw]*",
    "ve*",
    "any/*",
    "all/*",
    "shuffle*",
    "as*",
    "v[ls]*",
    "prefetch/*",
    "wait*",
)


def test_targets_have_their_names_and_reasons(device):
    targets = {target.name: target for target in suite.targets(device, Request())}
    for name in ("get_local_id/size_t", "vload4/float4", "shuffle2/int8", "as_float/uint3", "any/long16"):
        assert not targets[f"builtins/{name}"].skip
    assert not {"builtins/shuffle/int3", "builtins/any/uint", "builtins/as_int/short"} & set(targets)
    bare = replace(device, capabilities=frozenset({"opencl-c-1.1"}))
    reasons = {target.name: target.skip for target in suite.targets(bare, Request())}
    assert "cl_khr_fp64" in reasons["builtins/as_double/int2"]
    assert "opencl-c-2.0" in reasons["builtins/get_local_linear_id/size_t"]
    assert "cl_khr_subgroup_extended_types" in reasons["builtins/sub_group_reduce_add/char"]


def test_the_last_work_item_of_a_ragged_launch():
    last = {name: rows[-1].tolist() for name, rows in answers(Geometry((5, 8), (3, 3), (10, 20))).items()}
    assert last["get_global_id"] == [14, 27, 0, 0]
    assert (last["get_local_id"], last["get_local_size"]) == ([1, 1, 0, 0], [2, 2, 1, 1])
    assert (last["get_group_id"], last["get_num_groups"]) == ([1, 2, 0, 0], [2, 3, 1, 1])
    assert (last["get_local_linear_id"], last["get_global_linear_id"]) == ([3], [39])


@pytest.mark.slow
def test_pocl_agrees_in_every_form(worker, explore):
    suspects, checked = explore(worker, "sw*/float3", "shuffle2/char4", "as_int/float4", "v*/short3", visits=range(4))
    assert not suspects
    assert all(checked.values())


@pytest.mark.skipif(not OCLGRIND.exists(), reason="needs Oclgrind")
@pytest.mark.slow
def test_oclgrind_agrees_and_sees_no_race_or_stray_access(monkeypatch, tmp_path, explore):
    log = tmp_path / "log"
    for name, value in {"OCL_ICD_VENDORS": OCLGRIND, "OCLGRIND_DATA_RACES": 1, "OCLGRIND_LOG": log}.items():
        monkeypatch.setenv(name, str(value))
    with DeviceWorker(discover().devices[0]) as worker:
        suspects, checked = explore(worker, *EVERYDAY, visits=(0, 2))
    assert not suspects
    assert len(checked) > 1000 and all(checked.values())
    assert not log.read_text()


@pytest.mark.skipif(not shutil.which("clang-15"), reason="needs clang-15")
def test_kernels_for_features_that_pocl_lacks_are_valid(device):
    needs = {name for operation in OPERATIONS.values() for name in operation.requires}
    needs |= {"cl_khr_fp16", "half-inf-nan", "cl_khr_subgroup_extended_types", "__opencl_c_generic_address_space"}
    needs -= {"cl_khr_work_group_uniform_arithmetic"}  # clang 15 does not declare it
    rich = replace(device, capabilities=device.capabilities | needs)
    families = {}
    for target in suite.targets(rich, Request()):
        if not target.skip and (target.name.endswith(("/half", "/half4", "int", "uint4", "size_t"))):
            families.setdefault(target.group.split("/")[1], []).append(target.name)
    command = ["clang-15", "-x", "cl", "-cl-std=CL3.0", "-target", "spir64", "-fsyntax-only", "-"]
    for names in families.values():
        recipes = [recipe for batch in generate.batches(rich, names, seed=1, turn=2) for recipe in batch]
        assert {recipe.target for recipe in recipes} == set(names)
        done = subprocess.run(command, input=case_of(recipes, rich).source, text=True, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr[:2000]
