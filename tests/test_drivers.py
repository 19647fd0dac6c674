"""Drivers are found as a loader finds them, each is loaded alone, and any text of theirs can be read."""

import importlib.util
import os
from pathlib import Path

import pytest

from difftest.device import drivers
from difftest.device.discovery import discover
from difftest.reference.build import compile_library

OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
LATIN_1 = os.fsdecode(b" caf\xe9")


@pytest.fixture
def vendors(device, tmp_path, monkeypatch):
    """A folder of .icd files that is all that difftest sees. It starts with one for PoCL."""
    folder = tmp_path / "vendors"
    folder.mkdir()
    (folder / "a.icd").write_text(device.library + "\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(folder))
    return folder


def test_a_worker_gets_an_empty_variable_as_it_is(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OCL_ICD_FILENAMES", "another.so")
    with drivers.new_worker() as worker:
        assert [worker.call(os.getenv, name) for name in ("CUDA_VISIBLE_DEVICES", "OCL_ICD_FILENAMES")] == ["", None]


@pytest.mark.parametrize("variable", ["POCL_CACHE_DIR", "AMD_COMGR_CACHE_DIR"])
def test_a_drivers_cache_goes_with_the_worker(variable, monkeypatch, tmp_path):
    monkeypatch.setenv(variable, str(tmp_path))
    with drivers.new_worker() as worker:
        assert Path(worker.call(os.getenv, variable)).is_relative_to(worker.scratch)


def test_an_empty_vendor_path_means_the_default(monkeypatch, tmp_path):
    for name in ("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"):
        monkeypatch.delenv(name, raising=False)
    installed = drivers.libraries()
    (tmp_path / "stray.icd").write_text("stray.so")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENCL_VENDOR_PATH", "")
    assert drivers.libraries() == installed


@pytest.mark.parametrize("variable", ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"])
def test_an_icd_file_that_cannot_be_read_is_passed_over(device, vendors, monkeypatch, variable):
    monkeypatch.delenv("OCL_ICD_VENDORS")
    monkeypatch.setenv(variable, str(vendors))
    (vendors / "dangling.icd").symlink_to("removed")
    (vendors / "loop.icd").symlink_to("loop.icd")
    (vendors / "folder.icd").mkdir()
    (vendors / "zeroed.icd").write_bytes(bytes(20))
    (vendors / "a.icd").write_text(f"{device.library}\nonly the first line counts\n")
    found = discover()
    assert (found.devices[0], found.broken) == (device, {})


def test_a_driver_in_pyopencls_own_folder_is_not_loaded_beside_another(cli, device, vendors, tmp_path, monkeypatch):
    if not OCLGRIND.exists():
        pytest.skip("needs Oclgrind")
    installed, copy = Path(importlib.util.find_spec("pyopencl").origin).parent, tmp_path / "site/pyopencl"
    (copy / ".libs").mkdir(parents=True)
    for file in {*installed.iterdir(), *installed.glob(".libs/*.so*")} - {installed / ".libs"}:
        (copy / file.relative_to(installed)).symlink_to(file)
    (copy / ".libs/bundled.icd").write_text(str(OCLGRIND))
    monkeypatch.setenv("PYTHONPATH", str(copy.parent))

    def listed():
        return [(one["platform"], one["library"]) for one in cli("devices", "--json").json]

    assert listed() == [(device.platform, device.library)]
    monkeypatch.delenv("OCL_ICD_VENDORS")
    monkeypatch.setenv("OPENCL_VENDOR_PATH", str(vendors))
    assert listed()[:2] == [(device.platform, device.library), ("Oclgrind", str(OCLGRIND))]


@pytest.mark.slow
def test_two_builds_of_a_driver_are_told_apart_and_two_names_of_one_are_not(cli, device, vendors, tmp_path):
    # A library that only links to the driver exports all of it, under the same names and versions.
    second, alias = tmp_path / "libsecond.so", tmp_path / "libalias.so"
    compile_library("", second, ("-Wl,--no-as-needed", f"{'' if '/' in device.library else '-l:'}{device.library}"))
    alias.symlink_to(second)
    (vendors / "b.icd").write_text(str(second))
    (vendors / "c.icd").write_text(str(alias))
    listed = cli("devices", "--json").json
    assert [one["library"] for one in listed] == [device.library, str(second)]
    assert listed[0]["driver"] != listed[1]["driver"]
    for done in (cli("devices"), cli("selftest"), cli("targets", "-d", "pocl")):
        assert str(second) in done.stdout + done.stderr
    one_target = ("run", "--exhaustive", "--only", "builtins/abs/uchar", "--json")
    assert [cli(*one_target, *chosen).json["checked"] for chosen in (("-d", 1), ())] == [256, 512]
    assert listed[1]["driver"] in cli("runs").stdout.splitlines()[1]
    assert len({one["device"] for one in cli("runs", "--json").json[1]["devices"]}) == 2


def test_latin_1_in_a_build_log_loses_no_finding(cli, plant):
    plant("texts", when="abs(", log=f"error: no{LATIN_1}")
    done = cli("run", "--exhaustive", "--only", "builtins/abs/uchar", "--json")
    (finding,) = done.json["findings"]
    assert (finding["kind"], finding["title"].endswith(r"no caf\xe9")) == ("build-error", True)
    assert cli("reproduce", finding["id"]).returncode == 1


def test_a_device_with_latin_1_in_its_names_is_listed_and_tested(cli, device, plant):
    plant("texts", suffix=LATIN_1)
    (listed,) = cli("devices", "--json").json
    assert (listed["name"], listed["self_test"]) == (device.name + r" caf\xe9", "works")
    done = cli("run", "--exhaustive", "--only", "builtins/abs/uchar", "--json")
    assert (done.returncode, done.json["checked"], done.json["problems"]) == (0, 256, [])
