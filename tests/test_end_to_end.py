"""The main job through the command line: each planted fault is reported as what it is."""

import pytest

from tests.builtins.planted import Fault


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
def test_a_broken_driver_is_blamed_on_one_operation_and_the_run_goes_on(cli, plant, fault, kind):
    plant("compiler", **fault)
    finding, checked = one_finding(cli, *BYTES)
    assert (finding["kind"], finding["targets"], checked) == (kind, ["builtins/rhadd/uchar"], 1 << 16)


def test_a_broken_barrier_fails_the_self_test_and_nothing_is_tested(cli, plant):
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
