"""What the machine does to a command: closed pipes, a home that cannot be written, damaged caches and CPU limits."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from difftest.cores import cpu_quota, usable_cores
from difftest.reference import build
from tests.builtins.planted import Fault

RUN = ("run", "--exhaustive", "--only", "builtins/rhadd/uchar")


@pytest.fixture
def status(device, tmp_path):
    """The exit code of a command whose output and errors both go to a pipe that nobody reads, or to `sink`."""

    def status(*arguments, sink=None):
        reader, writer = os.pipe()
        os.close(reader)
        with os.fdopen(writer, "wb") as closed:
            command = [sys.executable, "-m", "difftest", *arguments]
            return subprocess.run(command, cwd=tmp_path, stdout=sink or closed, stderr=closed, timeout=300).returncode

    return status


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (("--help",), 0),
        (("--nonsense",), 2),
        (("targets",), 0),
        (("selftest", "--json"), 0),
        (("show", "0"), 2),
        (RUN, 0),
    ],
)
@pytest.mark.slow
def test_a_closed_pipe_leaves_the_exit_code_as_it_was(status, arguments, code):
    assert status(*arguments) == code


def test_a_closed_pipe_hides_no_finding(status, plant, tmp_path):
    plant("compiler", prelude=Fault("rhadd", "uchar", 2, "r += x > 200").prelude)
    assert status(*RUN, "--junit", "junit.xml") == 1
    assert "<failure" in (tmp_path / "junit.xml").read_text()


def test_output_that_cannot_be_stored_is_a_fault_of_the_machine(status):
    with Path("/dev/full").open("wb") as full:
        assert [status("--version", sink=full), status("show", "0", "--json", sink=full)] == [3, 2]


def test_a_pipe_that_closes_in_the_place_of_a_file_is_no_finding(device, tmp_path):
    command = [sys.executable, "-m", "difftest", *RUN, "--junit", "/dev/stdout"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
    assert process.returncode == 3


def test_a_run_needs_no_output_at_all(device, tmp_path):
    command = ["sh", "-c", '"$@" >&- 2>&-', "sh", sys.executable, "-m", "difftest", *RUN]
    assert subprocess.run(command, cwd=tmp_path, timeout=300).returncode == 0


@pytest.mark.parametrize(
    "arguments", [("list", "--db", "~nosuch/x"), ("run", "--db", "sqlite:///~nosuch/x"), ("run", "night.toml")]
)
def test_the_home_of_an_unknown_user_is_bad_usage(cli, tmp_path, arguments):
    (tmp_path / "night.toml").write_text('known = "~nosuch/x"')
    done = cli(*arguments)
    assert (done.returncode, "~nosuch has no home folder" in done.stderr) == (2, True)


@pytest.mark.parametrize("arguments", [("devices",), RUN])
def test_a_home_that_cannot_be_written_says_what_to_set(cli, monkeypatch, tmp_path, arguments):
    monkeypatch.setenv("HOME", "/dev/null")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    done = cli(*arguments)
    assert (done.returncode, "XDG_CACHE_HOME" in done.stderr, "Errno" in done.stderr) == (3, True, False)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:5000], lambda data: bytes(len(data))],
    ids=["emptied", "truncated", "zeroed"],
)
def test_a_damaged_library_is_built_again(monkeypatch, tmp_path, damage):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source = "int seven(void) { return 7; }"
    library = build.cached_library(source)
    whole = library.read_bytes()
    library.write_bytes(damage(whole))
    assert len(build.cached_library(source).read_bytes()) == len(whole)
    assert build.load(library, "int seven(void);")[1].seven() == 7
    built = library.stat().st_ino
    assert build.cached_library(source).stat().st_ino == built


@pytest.mark.slow
def test_every_file_in_the_cache_may_be_cut_short(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def results():
        run, litmus = cli(*RUN, "--json"), cli("litmus", "SB+plain+device", "--time", "0.1s")
        return run.json["checked"], litmus.returncode, cli("devices", "--json").json

    before = results()
    for file in (tmp_path / "cache").rglob("*"):
        if file.is_file():
            os.truncate(file, file.stat().st_size // 2)
    assert results() == before
    assert before[:2] == (1 << 16, 0)


V1 = "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/ci/job:1", {"ci/cpu.max": "50000 100000", "ci/job:1/cpu.max": "400000 100000"}, 0.5),
        ("0::/ci/job", {"other/cpu.max": "50000 100000"}, None),
        ("3:cpuset:/a\n2:cpu,cpuacct:/docker/f00\n0::/", dict(zip(V1, ("300000", "100000"), strict=True)), 3),
        ("1:cpu:/", dict(zip(V1, ("-1", "100000"), strict=True)), None),
        (None, {}, None),
    ],
)
def test_the_cores_obey_the_tightest_cgroup(tmp_path, groups, files, quota):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(tmp_path) == quota
    assert usable_cores(tmp_path) == min(len(os.sched_getaffinity(0)), {0.5: 1, 1.5: 2, 3: 3, None: 1 << 20}[quota])
