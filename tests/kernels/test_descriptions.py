"""Options on the command line, TOML files for several kernels, guessed launches, and files that change."""

import pytest

from difftest.errors import UsageError
from difftest.model.work import Request
from difftest.reference.includes import as_options
from difftest.suites.kernels.generate.inputs import ExampleGenerator
from difftest.suites.kernels.setup import setup_for
from tests.suites import Suite

suite = Suite("kernels")
pytestmark = pytest.mark.usefixtures("with_clang")

TWO = """#include <box.h>
kernel void first(global int *out, box shape, int in) { out[get_global_id(0)] = shape.size.x + in; }
__attribute__((reqd_work_group_size(TILE, sizeof(short), 1)))
kernel void second(global box *boxes) { boxes[get_global_id(0) + get_global_id(AXIS)].weight = 1; }"""
BOX = "typedef struct { char tag; struct { int x, y; } size; float weight __attribute__((aligned(32))); } box;"
TOML = """option_sets = { small = "-DTILE=2", large = "-D TILE=8" }
[kernels.first]
global_size = "in * TILE"
args.in.value = 3
args.out.length = "global_size + shape.size.x"
args.shape.members = { "size.x" = { value = 5 }, weight = { values = [0.5] } }"""


def test_one_toml_describes_each_kernel_option_set_and_member(write, device, tmp_path):
    (folder := tmp_path / "more headers").mkdir()
    (folder / "box.h").write_text(BOX)
    path = write(k_cl=TWO, k_toml=TOML)
    with pytest.raises(UsageError, match=r"has box\.h with -I"):
        suite.targets(device, Request((path,)))
    with pytest.raises(UsageError, match="-D AXIS=VALUE"):
        suite.targets(device, Request((path,), options=as_options([], [folder])))
    examples = {
        one.name: ExampleGenerator(setup_for(one.spec, device).space, 1).example("mixed", {})[0]
        for one in suite.targets(device, Request((path,), options=as_options(["AXIS=(0 + 1)"], [folder])))
    }
    first = examples["kernels/k/large/first"]
    assert (first.global_size, len(first.arrays[0]), len(first.arrays[1])) == ((24,), 4 * 29, 64)
    assert (first.arrays[1].view("i4")[1], first.arrays[1].view("f4")[8]) == (5, 0.5)
    assert [examples[f"kernels/k/{name}/second"].local_size for name in ("small", "large")] == [(2, 2), (8, 2)]


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("kernels.other.global_size = 1", "kernels.other: the kernels are k"),
        ("kernels.k.options = ''", "kernels.k.options: unknown key"),
        ("kernels.k.args.y.value = 1", "kernels.k.args.y: no such argument"),
        ("args.x.members.size.value = 1", "args.x.members.size: no such member"),
    ],
)
def test_a_mistake_in_the_new_tables_is_named(write, device, toml, message):
    with pytest.raises(UsageError, match=message):
        suite.targets(device, Request((write(k_cl="kernel void k(global int *x) { *x = 1; }", k_toml=toml),)))


def test_a_guess_that_races_is_discarded_and_leaves_the_kernel_untested(write, sound_worker, fuzz, monkeypatch):
    monkeypatch.setattr("difftest.suites.kernels.suite.PATIENCE_SECONDS", 0)
    report = fuzz(sound_worker, write(k_cl="kernel void k(global int *x) {\n*x = get_local_id(0);\n}"))
    assert not report.suspects + report.problems
    assert "k.cl:2 and " in report.skipped["kernels/k"]


def test_the_name_of_a_file_does_not_make_its_fault_a_bad_guess(write, sound_worker, fuzz):
    kernel = "kernel void k(global int *x) { x[get_global_id(0) + 1] = INT_MAX - 1 + (int)get_work_dim() * 2; }"
    report = fuzz(sound_worker, write(raytrace_cl=kernel))
    assert "overflows in a signed addition" in report.problems[0].message


@pytest.mark.slow
def test_a_finding_is_retired_when_its_kernel_changes(cli, write, plant):
    plant("compiler", prelude="#undef clz\n#define clz(x) 99")
    kernel = "kernel void k(global uint *x) { x[get_global_id(0)] = %s(x[get_global_id(0)]); }"
    (finding,) = cli("run", str(write(k_cl=kernel % "clz")), "--time", "1s", "-j1", "--json").json["findings"]
    done = cli("run", str(write(k_cl=kernel % "~")), "--time", "1s", "-j1")
    assert (done.returncode, [one["state"] for one in cli("list", "--json").json]) == (0, ["retired"])
    assert f"retired, as their files or options have changed: {finding['id']}" in done.stderr
    assert cli("reproduce", finding["id"]).returncode == 1
    (again,) = cli("run", str(write(k_cl=kernel % "1 + clz")), "--time", "1s", "-j1", "--json").json["findings"]
    assert (again["id"], again["state"]) == (finding["id"], "new")
