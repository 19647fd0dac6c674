"""The main job through the command line: each planted fault is reported as what it is."""

import pytest

from difftest.reference.build import compile_library
from tests.builtins.planted import Fault
from tests.conftest import FAULTS

PLATFORMS = {"pocl": "Portable Computing Language", "intel": "Intel(R) OpenCL"}


@pytest.fixture(params=PLATFORMS)
def device(request, installed, monkeypatch):
    """These tests also run on Intel's CPU runtime, which is what a machine with no driver gets."""
    found = [one for one in installed if (one.platform, one.type) == (PLATFORMS[request.param], "cpu")]
    if not found:
        pytest.skip("needs PoCL" if request.param == "pocl" else "needs difftest's `intel` extra")
    monkeypatch.setenv("OCL_ICD_VENDORS", found[0].library)
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    return found[0]


def one_finding(cli, *arguments):
    # An exhaustive run ends when it is done, however slow the machine.
    done = cli("run", "--exhaustive", "--jobs", 1, *arguments, "--json")
    (finding,) = done.json["findings"]
    assert done.returncode == 1
    return finding, done.json["checked"]


BYTES = ("--only", "builtins/hadd/uchar", "--only", "builtins/rhadd/uchar")


def test_a_sound_device_gives_no_finding(cli):
    done = cli("run", "--exhaustive", *BYTES, "--json")
    assert (done.returncode, done.json["findings"], done.json["checked"]) == (0, [], 2 << 16)


def test_a_wrong_value_is_found_minimized_reproduced_and_fixed(cli, plant, monkeypatch):
    plant("compiler", prelude=Fault("rhadd", "uchar", 2, "r += x > 200").prelude)
    finding, _ = one_finding(cli, *BYTES)
    assert (finding["kind"], finding["targets"]) == ("wrong-result", ["builtins/rhadd/uchar"])
    assert "rhadd(a[i], b[i])" in cli("show", finding["id"], "--json").json["source"]
    assert cli("reproduce", finding["id"]).returncode == 1
    monkeypatch.delenv("OPENCL_LAYERS")
    assert cli("reproduce", finding["id"]).returncode == 0


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ({"when": "rhadd", "action": "crash"}, "crash"),
        ({"when": "rhadd", "prelude": "#error unsupported"}, "build-error"),
        ({"prelude": Fault("rhadd", "uchar", 2, "volatile int stuck = x + y == 0; while (stuck) {}").prelude}, "hang"),
    ],
)
@pytest.mark.slow
def test_a_broken_driver_is_blamed_on_one_operation_and_the_run_goes_on(cli, plant, fault, kind):
    plant("compiler", **fault)
    finding, checked = one_finding(cli, *BYTES)
    assert (finding["kind"], finding["targets"], checked) == (kind, ["builtins/rhadd/uchar"], 1 << 16)


def test_faults_can_be_planted_without_the_opencl_headers(cli, monkeypatch, tmp_path):
    layer = tmp_path / "layer.so"
    compile_library((FAULTS / "compiler.c").read_text(), layer, (f"-I{FAULTS}", "-DWITHOUT_OPENCL_HEADERS"))
    monkeypatch.setenv("OPENCL_LAYERS", str(layer))
    monkeypatch.setenv("FAULT_PRELUDE", "#error planted")
    assert "planted" in cli("selftest").stdout


def test_a_broken_barrier_fails_the_self_test_and_nothing_is_tested(cli, plant, monkeypatch):
    monkeypatch.setenv("CL_CONFIG_USE_VECTORIZER", "False")  # work-items that Intel runs in step need no barrier
    plant("compiler", prelude="#undef barrier\n#define barrier(flags)")
    assert cli("selftest").returncode == 1
    done = cli("run", "--exhaustive", *BYTES)
    assert done.returncode == 3
    assert "silently wrong" in done.stdout + done.stderr


def test_a_missing_compiler_says_what_to_install(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    done = cli("run", *BYTES)
    assert done.returncode == 3
    assert "apt install gcc" in done.stderr


@pytest.mark.parametrize(
    ("fault", "words"),
    [({"action": "crash"}, "Assertion `planted fault'"), ({"prelude": "#error no such _Z4hadd"}, "no such _Z4hadd")],
)
@pytest.mark.slow
def test_all_that_fails_with_the_same_words_is_one_finding(cli, plant, fault, words):
    plant("compiler", when="hadd", **fault)
    finding, _ = one_finding(cli, *BYTES, "--only", "builtins/abs/uchar")
    assert finding["targets"] == ["builtins/hadd/uchar", "builtins/rhadd/uchar"]
    assert words in finding["title"]
    assert cli("reproduce", finding["id"]).returncode == 1


def test_a_compiler_that_takes_gigabytes_is_stopped_and_the_rest_is_tested(cli, plant):
    plant("compiler", when="rhadd", action="bloat")
    done = cli("run", "--exhaustive", "--jobs", 1, *BYTES, "--json")
    assert (done.json["findings"], done.json["checked"]) == ([], 1 << 16)
    (problem,) = (one for one in done.json["inconclusive"] if one["reason"] == "out-of-memory")
    assert (problem["target"], done.returncode) == ("builtins/rhadd/uchar", 3)
    assert "took more than" in problem["message"]
