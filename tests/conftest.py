import itertools
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import settings

from difftest.device.device_worker import DeviceWorker
from difftest.device.discovery import discover
from difftest.export import c, formats, json_case
from difftest.reference.build import CompileError, cached_library, compiler
from tests.export.samples import exported

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")

FAULTS = Path(__file__).parent / "faults"


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    counts = defaultdict(itertools.count)
    for item in items:
        if (mark := item.get_closest_marker("sampled")) and next(counts[item.function]) % mark.args[0]:
            item.add_marker(pytest.mark.slow)


def has_opencl_headers():
    probe = b"#include <CL/cl_layer.h>"
    return not subprocess.run([*compiler(), "-E", "-"], input=probe, capture_output=True, check=False).returncode


@pytest.fixture(scope="session")
def installed():
    """Every device, as found before any test narrows the choice of drivers."""
    return discover().devices


@pytest.fixture(scope="session")
def device(installed):
    """PoCL, which most planted faults are written for. Only its driver is visible to the tests from here on."""
    found = [device for device in installed if device.platform == "Portable Computing Language"]
    if not found:
        pytest.skip("needs PoCL (apt install pocl-opencl-icd)")
    os.environ["OCL_ICD_VENDORS"] = found[0].library
    return found[0]


@pytest.fixture
def worker(device):
    """Its worker starts on first use, so it sees the faults planted before then."""
    with DeviceWorker(device) as worker:
        yield worker


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """A folder for PoCL's cache under planted faults, which all the processes of pytest-xdist share."""
    own = tmp_path_factory.getbasetemp()
    return (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "pocl"


@pytest.fixture
def plant(monkeypatch, shared_cache):
    """`plant("compiler", prelude=...)` puts tests/faults/compiler.c under later workers, with FAULT_PRELUDE set."""

    def plant(layer, **variables):
        source = (FAULTS / f"{layer}.c").read_text().replace('#include "layer.h"', (FAULTS / "layer.h").read_text())
        try:
            monkeypatch.setenv("OPENCL_LAYERS", str(cached_library(source, ("-O1",))))
        except CompileError:
            if layer != "compiler" and not has_opencl_headers():
                pytest.skip("needs the OpenCL headers (apt install opencl-headers)")
            raise
        for name, value in ({"shared_cache": shared_cache} | variables).items():
            monkeypatch.setenv(f"FAULT_{name.upper()}", str(value))

    return plant


@pytest.fixture
def cli(device, tmp_path):
    """Runs the real command in an empty folder. With `--json`, the result has the parsed output as `.json`."""

    def cli(*arguments):
        command = [sys.executable, "-m", "difftest", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False)
        assert "Traceback" not in done.stderr, done.stderr
        done.json = json.loads(done.stdout) if "--json" in arguments and done.stdout else None
        return done

    return cli


@pytest.fixture
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs third-party samples in ../shared")
    return folder


@pytest.fixture
def build_c(tmp_path, device):
    """Compiles a finding's C export, or that text, and returns a function that runs it."""
    numbers = itertools.count()

    def build(exported):
        source = tmp_path / f"repro{next(numbers)}.c"
        source.write_text(exported if isinstance(exported, str) else c.render(exported))
        subprocess.run(
            ["cc", "-Wall", "-Wextra", "-Werror", source, "-o", source.stem, "-lOpenCL"], cwd=tmp_path, check=True
        )
        return lambda *arguments: subprocess.run(
            [source.with_suffix(""), *arguments], capture_output=True, text=True, timeout=200, check=False
        )

    return build


@pytest.fixture
def export_all(tmp_path, build_c):
    """Writes a suspect in every format, checks the JSON and the Beignet test, and returns what runs its C."""

    def export_all(suspect, failure):
        found = exported(suspect.case, failure, signature=suspect.signature, title=suspect.title)
        for name in formats.FORMATS:
            formats.write(tmp_path, formats.export([found], name, tmp_path).files)
        assert json_case.load(tmp_path / f"{found.name}.json") == found
        flags = ["-std=c++0x", "-Wall", "-Werror", "-fsyntax-only", "-I", FAULTS.with_name("export")]
        subprocess.run(["g++", *flags, tmp_path / "utests" / f"{found.name}.cpp"], check=True)
        return build_c((tmp_path / "repro.c").read_text())

    return export_all
