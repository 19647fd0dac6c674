"""A real application is recorded, and its launches are judged."""

import os
import re
import shutil
import stat
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import difftest
from difftest.capture import cases
from difftest.capture.folder import Folder
from difftest.errors import UsageError
from difftest.model.commands import SamplerArg
from difftest.model.work import Job, Request
from difftest.reference.build import cached_library
from difftest.reference.emulator import source
from difftest.suites.kernels.captured import run as captured
from tests.suites import Suite

suite = Suite("kernels")
needs_clang = pytest.mark.skipif(bool(source.missing()), reason="needs clang")


@pytest.fixture(scope="module")
def recorded(device, tmp_path_factory):
    """The capture's folder and the command's outcome. Another layer, which halves `sqrt`, lies below ours."""
    here, faults = tmp_path_factory.mktemp("capture é"), Path(__file__).parents[1] / "faults"
    layer = (faults / "compiler.c").read_text().replace('#include "layer.h"', (faults / "layer.h").read_text())
    planted = {
        "OPENCL_LAYERS": str(cached_library(layer, ("-O1",))),
        "FAULT_PRELUDE": "#undef sqrt\n#define sqrt(x) (_cl_sqrt(x) / 2)",
        "FAULT_WHEN": "sqrt",
    }
    application = [sys.executable, str(Path(__file__).with_name("application.py"))]
    command = [sys.executable, "-m", "difftest", "capture", "-o", "app", "--", *application]
    done = subprocess.run(command, cwd=here, env=os.environ | planted, capture_output=True, text=True, check=False)
    shutil.rmtree(here / "include", ignore_errors=True)
    return here / "app", done


def test_every_way_to_a_kernel_is_recorded_up_to_a_crash(recorded):
    path, done = recorded
    assert (done.returncode, done.stdout) == (134, "3.0\n"), done.stderr
    assert "held  a user event was pending" in done.stderr
    folder = Folder(path)
    found = {one.name: [cases.case_of(folder, file) for file in one.launches] for one in cases.kernels(folder)}
    assert {name: len(each) for name, each in found.items()} == {
        "copy": 1,
        "held": 0,
        "linked": 1,
        "racy": 1,
        "scale": 3,
    }
    assert sorted(np.frombuffer(case.buffers[0].data, "f4")[0] for case in found["scale"]) == [0, 0, 100]
    assert all("#define SCALE 3" in case.source and "_cl_sqrt" not in case.source for case in found["scale"])
    assert found["copy"][0].buffers[0].data == bytes(range(64))
    assert found["copy"][0].commands[0].args[1] == SamplerArg(False, "clamp_to_edge", "nearest")
    assert found["linked"][0].buffers[0].data == np.arange(1024, 1088, dtype="i4").tobytes()
    assert not any(stat.S_IMODE(file.stat().st_mode) & 0o77 for file in (path, *path.rglob("*")))


@needs_clang
def test_each_kernel_gets_a_verdict(recorded, cli):
    done = cli("run", str(recorded[0]), "--time", "1s", "-j1", "--json")
    kernels = {one["target"].removeprefix("kernels/app/"): one for one in done.json["kernels"]}
    verdicts = {name: one["verdict"] for name, one in kernels.items()}
    assert verdicts == dict.fromkeys(("copy", "linked", "racy", "scale"), "right") | {"held": "not judged"}
    assert (done.returncode, done.json["findings"]) == (3, [])
    assert [one["line"] for one in kernels["scale"]["never_ran"]] == [5]
    (problem,) = done.json["problems"]
    assert "data race at in[" in problem["message"]
    assert sorted(re.findall(r":(\d+)", problem["message"])) == ["13", "14"]


@needs_clang
def test_a_fault_that_only_other_data_shows_is_found_and_made_small(recorded, worker, plant):
    plant("compiler", when="sqrt", prelude="#undef sqrt\n#define sqrt(x) (x == _cl_rint(x) ? _cl_sqrt(x) : 7.5f)")
    (target,) = (one for one in suite.targets(worker.device, Request((recorded[0],))) if one.name.endswith("scale"))
    assert not suite.explore(Job((target,), 1), worker).suspects
    suspects = (one for visit in range(1, 9) for one in suite.explore(Job((target,), visit, visit), worker).suspects)
    small = suite.minimize(next(suspects), worker, time.monotonic() + 120)
    assert worker.run(small.case).failure.kind == "wrong-result"
    assert small.case.commands[0].global_size < (64,)
    assert "recorded from an application" in dict(small.facts)["Private data"]


@needs_clang
@pytest.mark.slow
def test_a_large_launch_that_fails_is_cut_down_before_the_device_is_blamed(recorded, worker, plant, monkeypatch):
    monkeypatch.setattr(captured, "LARGE_BYTES", 0)
    plant("compiler", when="sqrt", prelude="#undef sqrt\n#define sqrt(x) 7.5f")
    (target,) = (one for one in suite.targets(worker.device, Request((recorded[0],))) if one.name.endswith("scale"))
    (found,) = suite.explore(Job((target,), 1), worker).suspects
    assert found.case.commands[0].global_size < (64,)
    assert worker.run(found.case).failure.kind == "wrong-result"


@needs_clang
@pytest.mark.parametrize(
    ("pattern", "text", "message"),
    [
        ("capture.json", "{", "damaged"),
        ("capture.json", '{"version": 2, "new": 1}', "version 2"),
        ("launches/*.0", '{"kernel": "../../x", "program": "", "global_size": [1]}', "damaged"),
        ("data/*-256", "x" * 256, "it has changed"),
    ],
)
def test_a_damaged_capture_is_refused(recorded, tmp_path, pattern, text, message):
    copy = shutil.copytree(recorded[0], tmp_path / "copy")
    for file in copy.glob(pattern):
        file.write_text(text)
    with pytest.raises(UsageError, match=message):
        difftest.fuzz(copy, time=1)


def test_it_says_when_nothing_was_recorded_and_spares_other_folders(cli, tmp_path):
    done = cli("capture", "-o", "out", "--", "sh", "-c", "exit 7")
    assert done.returncode == 7
    assert "ignores OPENCL_LAYERS" in done.stderr
    (tmp_path / "out" / "thesis.tex").touch()
    assert "holds other files" in cli("capture", "-o", "out", "--", "true").stderr
    assert (tmp_path / "out" / "thesis.tex").exists()
