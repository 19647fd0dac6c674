"""`difftest reduce`, on a driver with a planted fault."""

import math
import os
import pty
import signal
import subprocess
import sys

import pytest
from msgspec.structs import replace

from difftest.export import json_case
from difftest.model.case import Buffer, Case
from difftest.model.commands import BufferArg, Launch
from difftest.model.finding import PRIVATE_DATA
from difftest.reference.emulator import source
from difftest.store.reader import Store
from difftest.suites.kernels.standalone import checked
from difftest.triage.reduce import Progress, Reduced, SourceReducer
from tests.export.samples import EVERYTHING, exported

pytestmark = pytest.mark.skipif(bool(source.missing()), reason=source.missing())
PADDING = "".join(f"uint unused_{number}(uint x) {{ return x; }}\n" for number in range(20))
KERNEL = f"""{PADDING}kernel void mix(global const uint *spare, global uint *mixed) {{
  uint turned = rotate(1u, 1u);
  mixed[get_global_id(0)] = turned + spare[get_global_id(0)];
}}
"""


@pytest.mark.slow
def test_a_run_reduces_a_long_kernel_and_keeps_the_first_case(cli, plant, tmp_path):
    plant("compiler", prelude="#undef rotate\n#define rotate(x, n) (x)", when="mixed")
    (tmp_path / "my kernel.cl").write_text(KERNEL)
    (finding,) = cli("run", "my kernel.cl", "--time", "6s", "-j", "1", "--json").json["findings"]
    reduced = cli("reduce", finding["id"], "--json").json
    assert (reduced["id"], reduced["lines"], reduced["first_lines"], reduced["finished"]) == (
        finding["id"],
        3,
        24,
        True,
    )
    shown = cli("show", finding["id"], "--json").json
    assert (shown["source"], shown["variant"]) == (reduced["source"], "reduced")
    assert "mixed" in shown["source"] and "spare" not in shown["source"] + str(shown["inputs"])
    with Store(tmp_path / "difftest.db") as store:
        assert [one.case.source.count("unused_") for one in store.cases(finding["id"])] == [0, 20]
    assert cli("reproduce", finding["id"]).returncode == 1


@pytest.mark.slow
def test_a_rejection_in_a_file_is_reduced_and_ctrl_c_loses_nothing(cli, worker, plant, tmp_path):
    plant("compiler", prelude="#error planted", when="rotate")
    rejected = Case(KERNEL, (), ())
    found = replace(exported(rejected, worker.run(rejected).failure), facts=(("Input", "1"), (PRIVATE_DATA, "Look.")))
    (tmp_path / "a.json").write_text(json_case.render(found))
    command = [sys.executable, "-m", "difftest", "reduce", "a.json", "-j", "1"]
    leader, follower = pty.openpty()  # a terminal gets its progress line at once
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=follower) as process:
        assert b"candidates tried" in os.read(leader, 1000)
        process.send_signal(signal.SIGINT)
        assert (b"interrupted" in process.stdout.read(), process.wait()) == (True, 130)
    assert cli("reduce", "a.json", "--json").json["lines"] == 3
    assert json_case.load(tmp_path / "a.json").case.source == KERNEL
    assert list(dict(json_case.load(tmp_path / "a.reduced.json").facts)) == ["Reduction", PRIVATE_DATA]
    assert cli("reproduce", "a.reduced.json").returncode == 1


@pytest.mark.slow
def test_what_cannot_be_reduced_says_why(cli, plant, tmp_path):
    racy = Case(
        "kernel void k(global int *o) { *o = get_global_id(0); }",
        (Buffer("o", "int", 4),),
        (Launch("k", (BufferArg("o"),), (4,), (4,)),),
    )
    passing = replace(racy, commands=(replace(racy.commands[0], global_size=(1,), local_size=(1,)),))
    # Filled with zeros or with a negative pattern, the variable saturates to the same 0.
    unset = replace(passing, source="kernel void k(global int *o) { int h; *o = convert_uchar_sat(h); }")
    flag = replace(passing, source="kernel void k(global int *o) { bool h; if (!*o) h = 1; *o = (h); }")
    plant("compiler", **{"from": "(h);", "to": "(9);"})
    for case, why in (
        (EVERYTHING, "other commands"),
        (racy, "cannot vouch"),
        (passing, "does not fail"),
        (unset, "uninit"),
        (flag, "uninit"),
    ):
        (tmp_path / "a.json").write_text(json_case.render(exported(case)))
        done = cli("reduce", "a.json")
        assert done.returncode in (2, 3) and why in done.stderr, done.stderr
    assert not (tmp_path / "a.reduced.json").exists()


def test_a_launch_is_cut_to_one_group_before_the_host_runs_it(worker, plant):
    plant("compiler", prelude="#undef rotate\n#define rotate(x, n) (x)", when="mixed")
    buffers = tuple(Buffer(name, "uint", 4 * 64, b"\0") for name in ("spare", "mixed"))
    launch = Launch("mix", (BufferArg("spare"), BufferArg("mixed")), (64,), (8,))
    case, failure = checked(Case(KERNEL, buffers, (launch,)), worker)
    reducer = SourceReducer(Reduced(case, failure, Progress(0), False), [worker], math.inf)
    assert not reducer.doubt()
    assert reducer.result().case.commands[0].global_size == (8,)
