from tests.campaign.conftest import TWIST

LONG = ("--time", "1h", "--json")  # the toy's work ends long before


def states(findings):
    return {finding["id"]: finding["state"] for finding in findings}


def test_a_fault_that_comes_goes_and_returns_keeps_one_id(toy, plant):
    plant("compiler", when="op1", prelude=TWIST)
    first = toy("run", *LONG, "--label", "bad")
    (finding,) = first.json["findings"]
    key = finding["id"]
    assert (first.returncode, first.json["checked"], finding["state"]) == (1, 20, "new")
    assert finding["targets"] == ["toy/op1/int", "toy/op1/int2"]
    assert [(skip["reason"], skip["targets"]) for skip in first.json["skipped"]] == [
        ("the device lacks quads", ["toy/op0/quad"])
    ]
    shown = toy("show", key[:5]).out
    assert all(
        text in shown for text in ("0 (0x00000000)", "1 (0x00000001)", "A copy is exact.", "TWIST(*p) /* op1 */")
    )
    assert toy("reproduce", key).returncode == 1

    plant("compiler", action="crash")
    assert toy("reproduce", key, "--all-devices", "--json").json["devices"][0]["result"] == "fails differently"
    plant("compiler", action="", prelude="")
    assert toy("reproduce", key).returncode == 0
    second = toy("run", *LONG, "--label", "good")
    assert (second.returncode, second.json["findings"], states(second.json["fixed"])) == (0, [], {key: "fixed"})

    plant("compiler", prelude=TWIST)
    assert states(toy("run", *LONG).json["findings"]) == states(toy("list", "--json").json) == {key: "regressed"}
    assert [one["id"] for one in toy("diff", "bad", "good", "--json").json["fixed"]] == [key]
    for wrong in (["--no-such-option"], ["ffffffff"], [key, "-d", "absent"], ["absent.json"]):
        assert toy("reproduce", *wrong).returncode == 125


def test_what_is_left_unminimized_is_finished_by_the_next_run(toy, plant, monkeypatch):
    plant("compiler", when="op1", prelude=TWIST)
    monkeypatch.setenv("TOY_RECIPE", "exact")
    monkeypatch.setenv("TOY_STALL", "1")
    (early,) = toy("run", "--only", "toy/op1/int", *LONG).json["findings"]
    assert not toy("show", early["id"], "--json").json["minimized"]
    monkeypatch.delenv("TOY_STALL")
    (late,) = toy("run", "--only", "toy/op1/int", *LONG).json["findings"]
    shown = toy("show", early["id"], "--json").json
    assert (shown["id"], shown["state"], shown["aliases"]) == (late["id"], "failing", [early["id"]])
    assert shown["inputs"] == {"int p": ["0 (0x00000000)"]}


def test_known_issues_pass_the_run_and_stale_ones_are_reported(toy, plant):
    plant("compiler", when="op1", action="crash")
    known = '[[known]]\ntarget = "toy/op1/*"\nkind = "crash"\nlink = "bug 7"\n[[known]]\ntarget = "toy/op0/*"\n'
    (toy.folder / "known.toml").write_text(known + '[[known]]\ntarget = "toy/*"\ndevice = "another"\n')
    (toy.folder / "night.toml").write_text('time = "1h"\nknown = "known.toml"\ndevices = ["portable"]\n')
    done = toy("run", "night.toml", "--json")
    (finding,) = done.json["findings"]
    assert (done.returncode, finding["kind"], finding["known"]["link"]) == (0, "crash", "bug 7")
    assert len(finding["targets"]) == 1  # no time went on its other forms
    assert done.json["stale_known_issues"] == [{"target": "toy/op0/*"}]
