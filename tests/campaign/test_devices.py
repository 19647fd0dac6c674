import pytest

from tests.campaign.conftest import TWIST, wait_until

BROKEN_BARRIER = "#undef barrier\n#define barrier(flags)\n"
HOSTILE = "\x1b]0;x\x07\x1b[2J[bold]\u202e"


@pytest.mark.slow
def test_a_device_that_fails_the_self_test_is_left_out_unless_the_user_insists(toy, plant, monkeypatch):
    plant("compiler", prelude=BROKEN_BARRIER + TWIST)
    assert toy("selftest").returncode == 1
    refused = toy("run", "--json")
    assert (refused.returncode, refused.json["checked"]) == (3, 0)
    assert "expected" in refused.json["left_out"][0]
    monkeypatch.setenv("OCL_IGNORE_SELF_TEST", "1")
    forced = toy("run", "--only", "toy/op0/int", "--json")
    assert "warning" in forced.err
    assert toy("show", forced.json["findings"][0]["id"], "--json").json["self_test_failed"]


def test_a_device_that_dies_is_set_aside_and_is_blamed_for_nothing(toy, plant, monkeypatch):
    plant("unwell", dead_if=toy.folder / "dead")
    monkeypatch.setenv("TOY_VISITS", "0")
    process = toy.start("run", "--time", "1h", "--json")
    wait_until(lambda: toy.jobs)
    (toy.folder / "dead").touch()
    result = toy.finish(process).json
    assert (process.returncode, result["findings"]) == (3, [])
    assert "CL_OUT_OF_RESOURCES" in result["devices"][0]["set_aside"]


def test_what_a_driver_says_stays_text(toy, plant):
    plant("unwell", name=HOSTILE)
    texts = [toy("devices").out]
    plant("compiler", when="op0", prelude="#error [bold]\x1b[2J")
    run = toy("run", "--only", "toy/op0/int")
    texts += [toy("show", run.err.split()[1]).out]
    assert all("[bold]" in text for text in texts)
    assert not set("".join([*texts, run.out, run.err])) & set("\x1b\x07\u202e")


def test_bad_usage_is_named_and_exits_2(toy):
    for arguments, cause in (
        (["--only", "toy/nothing"], "no target matches"),
        (["-d", "absent"], "Portable Computing Language"),
        (["--time", "soon"], "length of time"),
        (["absent.cl"], "does not exist"),
    ):
        done = toy("run", *arguments)
        assert (done.returncode, cause in done.err) == (2, True)
    assert toy("runs", "--json").json == []


def test_one_dead_device_beside_a_sound_one_makes_the_run_inconclusive(toy, plant, monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", "basic pthread")
    plant("unwell", idle="basic")
    done = toy("run", "--json")
    (doubt,) = done.json["inconclusive"]
    assert (done.returncode, done.json["checked"] > 0, doubt["reason"]) == (3, True, "self-test")
    assert "basic" in doubt["device"]
