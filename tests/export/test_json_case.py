import json
from pathlib import Path

import pytest

from difftest.errors import UsageError
from difftest.export import json_case
from tests.export.samples import ATOMIC, EVERYTHING, HOSTILE, SQRT, exported

# Written by the first release. It must load in every later one, so never edit it.
VERSION_1 = Path(__file__).with_name("version-1.json")


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "a case é.json").write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        return json_case.load(tmp_path / "a case é.json")

    return load


def changed(path, value):
    document = node = json.loads(VERSION_1.read_text())
    *parents, last = [int(key) if key.isdecimal() else key for key in f"finding.case.{path}".split(".")]
    for key in parents:
        node = node[key]
    node[last] = value
    return document


@pytest.mark.parametrize("case", [SQRT, ATOMIC, EVERYTHING])
def test_a_case_comes_back_whole(load, case):
    found = exported(case, title=HOSTILE)
    text = json_case.render(found)
    assert load(text.encode()) == found
    assert load(text.replace("\n", "\r\n").encode("utf-8-sig")) == found


def test_version_1_runs_with_no_database(cli, plant, tmp_path):
    assert cli("reproduce", VERSION_1).returncode == 0
    plant("compiler", prelude="#undef sqrt\n#define sqrt(v) 1.5f")
    assert cli("reproduce", VERSION_1).returncode == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "truncated"),
        (VERSION_1.read_bytes()[:900], "truncated"),
        (b"\xff\xfe{\0", "utf-8"),
        (b'{"x":' + b"[" * 200_000, "nested too deeply"),
        ([], "Expected `object`"),
        ({"name": "something else"}, "is not a JSON case"),
        ({"format": "difftest-case", "version": 3, "more": 1}, "version 3.*upgrade"),
        (json.loads(VERSION_1.read_text()) | {"version": 0}, "version"),
    ],
    ids=range(8),
)
def test_a_damaged_or_newer_file_gets_a_clear_error(load, data, message):
    with pytest.raises(UsageError, match=message):
        load(data)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("surprise", 1, "unknown field `surprise`"),
        ("queues", [], "queues"),
        ("expectations", [], "names an expectation"),
        ("requires", ['x"); system("id'], "not the name of a capability"),
        ("buffers.0.name", "a;b", r"buffers\[0\].name"),
        ("buffers.0.size", 1 << 40, "exceed 2 GiB"),
        ("buffers.0.data", "", "length >= 1"),
        ("buffers.1.origin", 1028, "buffer 1: it reaches byte 1044 of queue"),
        ("buffers.1.parent", "class", "no buffer class"),
        ("buffers.2.name", "queue", "taken"),
        ("commands.1.size", 17, "command 1: it reaches byte 17"),
        ("commands.1.target", "i", "both sides"),
        ("commands.1.queue", 2, "no queue 2"),
        ("commands.1.wait", [1], "does not come before"),
        ("commands.4.wait", [3], "has no event"),
        ("commands.5.event", 1, "released exactly once"),
        ("commands.6.local_size", [2], "dimensions"),
        ("commands.6.global_size", [1 << 60, 1], "too large"),
        ("commands.6.args.0.buffer", "NAN", "host array"),
        ("commands.13.region", [2, 4, 1], "reaches byte 35"),
        ("expectations.0.first", 5, "expectation 0: it reaches"),
        ("expectations.0.spans", [], "spans"),
        ("expectations.0.exact", ["1e999999999"], "not a decimal"),
        ("expectations.1.buffer", "nothing", "no buffer nothing"),
        ("expectations.10.count", 65, "reaches"),
        ("expectations.10.operation", "cmpxchg", "compares"),
        ("expectations.11.rows", 65, "reaches"),
        ("expectations.11.allowed", [[1]], "does not match"),
    ],
)
def test_everything_must_resolve(load, path, value, message):
    with pytest.raises(UsageError, match=message):
        load(changed(path, value))


@pytest.mark.parametrize(
    "options",
    [
        "-Xclang -load -Xclang x.so",
        "-fplugin=x.so",
        '-DA="a -fplugin=x.so"',
        "@file",
        "-I @file",
        "-D -load",
        "-w\t-mllvm",
    ],
)
def test_options_cannot_load_host_code(load, options):
    with pytest.raises(UsageError, match="build option"):
        load(changed("options", options))


def test_the_options_of_the_specification_load(load):
    options = "-D A=(1<<2) -DB -I inc -cl-std=CL3.0  -cl-fast-relaxed-math -w -Werror -g"
    assert load(changed("options", options)).case.options == options
