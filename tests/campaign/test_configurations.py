"""A driver's variables make a device of their own."""

import pytest


@pytest.mark.slow
def test_a_finding_of_one_configuration_is_not_fixed_by_another_and_replays_in_its_own(cli, plant, monkeypatch):
    plant("compiler", prelude="#ifdef BREAK\n#undef abs\n#define abs(x) 7\n#endif", when="abs(")
    target = ("run", "--exhaustive", "--only", "builtins/abs/uchar", "--json")
    (finding,) = cli(*target, "--env", "POCL_EXTRA_BUILD_FLAGS=-DBREAK").json["findings"]
    assert finding["devices"][0]["device"].endswith("(POCL_EXTRA_BUILD_FLAGS=-DBREAK)")
    monkeypatch.setenv("POCL_WORK_GROUP_METHOD", "cbs")
    monkeypatch.setenv("SECRET", "not the driver's")
    assert [cli(*target).json[key] for key in ("findings", "fixed")] == [[], []]
    assert cli("runs", "--json").json[-1]["devices"][0]["environment"] == {"POCL_WORK_GROUP_METHOD": "cbs"}
    assert len(cli("diff", "BREAK", "cbs", "--json").json["untested"]) == 1
    monkeypatch.delenv("POCL_WORK_GROUP_METHOD")
    assert cli("reproduce", finding["id"]).returncode == 1

    cli("export", finding["id"], "-f", "json", "-o", "cases")
    refused = cli("reproduce", "cases")
    assert (refused.returncode, "--env POCL_EXTRA_BUILD_FLAGS=-DBREAK" in refused.stderr) == (125, True)
    many = cli("reproduce", "cases", finding["id"], "--env", "POCL_EXTRA_BUILD_FLAGS=-DBREAK", "--json").json
    assert [many["exit_code"], *(one["exit_code"] for one in many["findings"])] == [1, 1, 1]


def test_each_environment_of_a_campaign_file_is_a_device(cli, device, tmp_path):
    (tmp_path / "both.toml").write_text("[environments.usual]\n[environments.small]\nPOCL_MAX_WORK_GROUP_SIZE = 32\n")
    done = cli("run", "both.toml", "--exhaustive", "--only", "builtins/abs/uchar", "--json").json
    assert {one["device"]: one["checked"] for one in done["devices"]} == {
        device.label: 256,
        f"{device.label} (small)": 256,
    }


def test_an_environment_with_no_device_is_named_and_the_others_run(cli, device, tmp_path):
    (tmp_path / "both.toml").write_text('[environments.next]\nOCL_ICD_VENDORS = "absent.icd"\n[environments.usual]\n')
    done = cli("run", "both.toml", "--exhaustive", "--only", "builtins/abs/uchar", "--json")
    assert (done.returncode, "the environment next has no device" in done.stderr) == (3, True)
    assert [one["checked"] for one in done.json["devices"]] == [256]


@pytest.mark.slow
def test_a_space_in_the_cache_folder_is_no_finding(cli, device, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    done = cli("run", "--only", "programs/linked", "--time", "2s", "--seed", "1", "-j", "1", "--json").json
    assert done["checked"]
    assert "file not found" not in str(done["findings"])


def test_a_shard_with_no_work_is_bad_usage(cli, device):
    done = cli("check", "--only", "builtins/abs/int", "--shard", "2/2")
    assert (done.returncode, "use fewer shards" in done.stderr) == (2, True)


@pytest.mark.parametrize("setting", ["NAME", "=1", "A B=1"])
def test_a_bad_setting_is_refused(cli, setting):
    done = cli("run", "--env", setting)
    assert (done.returncode, "NAME=VALUE" in done.stderr) == (2, True)
