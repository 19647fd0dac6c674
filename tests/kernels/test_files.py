import re

import numpy as np
import pytest

import difftest
from difftest.errors import UsageError
from difftest.model.work import Request
from difftest.reference import clang
from difftest.suites.kernels.generate.inputs import ExampleGenerator
from difftest.suites.kernels.read import kernel
from difftest.suites.kernels.setup import setup_for
from tests.suites import Suite

suite = Suite("kernels")
KERNEL = """kernel void k(global const float *x, global int *out, int n) {
  int i = get_global_id(0);
  out[i] = x[i] > n;
}
"""
TWIN = "int cpu(float x, int n) { return x > n; }\n"
PIGLIT = """/*!
[config]
kernel_name: k  # the default
global_size: 2 0 0

[test]
name: thirds
arg_in: 0 buffer float3[2] repeat 3 \\
   -0 nan
arg_in: 2 buffer int[1] NULL
arg_out: 1 buffer float3[2] %s
!*/
kernel void k(global float3 *x, global float3 *out, local int *unused) {
  out[get_global_id(0)] = x[get_global_id(0)] * 0.25f;
}"""


def described(text):
    unit = kernel.read_unit(text, "k.cl", "-DN=2", frozenset())
    return kernel.describe(unit, kernel.kernel_functions(unit)["k"])


def test_types_come_from_the_source():
    found = described("""
      typedef unsigned short word; enum { TWO = N };
      typedef struct inner inner;
      struct inner { char c; float3 v; union { int i; float f; }; word w[TWO]; };
      struct __attribute__((packed)) tight { char c; long l; };
      __kernel void k(__global inner *restrict a, const global struct tight *b, local unsigned *c, word d) {
        a->c = 1;
      }""")
    assert [(p.name, p.space, p.layout.size, p.is_output) for p in found.parameters] == [
        ("a", "global", 48, True),
        ("b", "global", 9, False),
        ("c", "local", 4, False),
        ("d", "value", 2, False),
    ]
    assert [(f.name, f.type, f.offset, f.count) for f in found.parameters[0].layout.fields] == [
        (".c", "char", 0, 1),
        (".v", "float", 16, 3),
        (".f", "float", 32, 1),
        (".w", "ushort", 36, 2),
    ]


@pytest.mark.parametrize(
    ("body", "elementwise"),
    [
        ("const size_t i = get_global_id(0); if (i >= n) return; b[i] = a[i] & a[i];", True),
        ("b[get_global_id(0)] += a[get_global_id(0)];", True),
        ("int i = get_global_id(0); b[i] = a[i + 1];", False),
        ("int i = get_global_id(0); i *= 2; b[i] = a[i];", False),
        ("int i = get_global_id(0); b[i] = *(&a[i] + 1);", False),
        ("int i = get_global_id(0); b[i] = a[i] + get_local_id(0);", False),
        ("for (int i = get_global_id(0); i < n; i += get_global_size(0)) b[i] = a[i];", False),
    ],
)
def test_only_a_kernel_that_keeps_to_its_element_is_element_wise(body, elementwise):
    assert described(f"kernel void k(global int *a, global int *b, int n) {{ {body} }}").elementwise == elementwise


def test_inputs_keep_to_the_toml_file(write, device):
    toml = (
        'global_size = "n + 1"\nlocal_size = 4\n[args]\nn.values = [5, 8]\nx = { length = "2 * n", range = [0.1, 0.7] }'
    )
    (target,) = suite.targets(device, Request((write(k_cl=KERNEL, k_c=TWIN, k_toml=toml),)))
    generator, seen = ExampleGenerator(setup_for(target.spec, device).space, 1), set()
    for style in ("mixed", "moderate", "small", "segments") * 10:
        example, _ = generator.example(style, {})
        x = example.arrays[0].view(np.float32).astype(float)
        assert ((x >= 0.1) & (x <= 0.7)).all()
        seen.add((int(example.arrays[2].view(np.int32)[0]), len(x), example.global_size))
    assert seen == {(5, 10, (8,)), (8, 16, (12,))}


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("global_size = ", "not valid TOML"),
        ("globalsize = 4", "globalsize: unknown key; the keys are kernel, "),
        ("tolerance.ulps = 4", "tolerance.ulps: unknown key; the keys are ulp, "),
        ("tolerance.ulp = -1", "tolerance.ulp: expected `float` >= 0"),
        ("args.y.length = 4", "args.y: no such argument; they are x, out, n"),
        ("args.x.range = 4", "args.x.range: expected `array"),
        ("args.x.range = [2, 1]", "args.x.range: 2 is not below 1"),
        ("args.n.range = [0, 1e10]", "args.n: 10000000000.0 does not fit its type, int"),
        ("args.n.value = 0.5", "args.n.value: 0.5 is not an integer"),
        ("args.n.length = 2", "args.n.length: n is passed by value"),
        ('args.x.length = "m"', "args.x.length: m is neither a variable nor an integer argument"),
        ('args.x.length = "n ** 9"', "args.x.length: 'n ** 9' is not made of"),
        (
            "global_size = 4\nargs.x.length = 1000000000",
            "args.x.length: the buffers of one launch may hold at most 32 MiB",
        ),
        ('global_size = "n"\nargs.n.value = "global_size"', "depends on itself"),
        ("global_size = 10\nlocal_size = 4", "global_size: 10 is not a multiple of local_size 4"),
        ("global_size = [4, 4]\nlocal_size = 4", "local_size: must have as many dimensions"),
        ("global_size = 0", "global_size: must be at least 1"),
        ('kernel = "other"', "kernel: the kernels are k"),
        ('options = "DN=1"', "options: 'DN=1' is not a build option"),
    ],
)
def test_a_mistake_in_the_toml_file_names_its_key_and_cause(toml, message, write, device):
    with pytest.raises(UsageError, match=r"k\.toml: .*" + re.escape(message)):
        suite.targets(device, Request((write(k_cl=KERNEL, k_c=TWIN, k_toml=toml),)))


def test_files_as_windows_saves_them_mean_the_same(write, device):
    def subject(change):
        texts = {"k_cl": "// é\n" + KERNEL.replace("> n", "> \\\n n"), "k_c": TWIN, "k_toml": "global_size = 4\n"}
        return suite.targets(device, Request((write(**{name: change(text) for name, text in texts.items()}),)))

    assert subject(lambda text: "\ufeff" + text.replace("\n", "\r\n")) == subject(str)


def test_headers_are_pasted_in_and_errors_keep_their_place(write, device, with_clang):
    header = "#pragma once\nint twice(int x) { return 2 * x; }"
    text = '#include "a.h"\n#include "a.h"\nkernel void k(global int *p) { *p = twice(%s); }'
    (target,) = suite.targets(device, Request((write(k_cl=text % "1", a_h=header),)))
    assert b"2 * x" in target.spec
    with pytest.raises(UsageError, match=r"k\.cl:3:\d+: error: use of undeclared identifier 'oops'"):
        suite.targets(device, Request((write(k_cl=text % "oops"),)))


def test_clang_judges_by_the_devices_capabilities(with_clang):
    text = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    text += "inline int f(void) { return 1; } kernel void k(global half *p) { *p += f(); }"
    assert clang.rejects(text, "", frozenset({"cl_khr_fp16"})) == ""
    assert "cl_khr_fp16" in clang.rejects(text, "", frozenset())
    assert "never defined: f" in clang.rejects(
        "int f(void); kernel void k(global int *p) { *p = f(); }", "", frozenset()
    )


@pytest.mark.parametrize(
    ("expected", "kinds"),
    [
        ("repeat 0.75 0 nan", []),
        ("repeat 0x1.800004p-1 0 nan tolerance 2 ulp", []),
        ("repeat 0.8 0 nan tolerance 0.1", []),
        ("repeat 0x1.800006p-1 0 nan tolerance 2 ulp", ["difference"]),
        ("0.75 0 nan 0.75 0 1", ["difference"]),
        ("repeat inf 0 nan", []),
    ],
)
def test_piglit_sections_run_as_written(expected, kinds, write, sound_worker, fuzz, with_clang):
    report = fuzz(sound_worker, write(k_cl=PIGLIT % expected))
    assert report.checked == {"kernels/k/thirds": 6}
    assert [suspect.signature.kind for suspect in report.suspects] == kinds
    assert bool(report.problems) == ("inf" in expected)


def test_a_piglit_version_may_be_null(write, device):
    text = PIGLIT.replace("[config]", "[config]\nclc_version_max: NULL") % "repeat 0"
    assert not any(target.skip for target in suite.targets(device, Request((write(k_cl=text),))))


def test_piglit_mistakes_name_their_line(write, device):
    with pytest.raises(UsageError, match=r"k\.cl:11: arg_out: has 2 values where it needs 6"):
        suite.targets(device, Request((write(k_cl=PIGLIT % "1 2"),)))
    text = PIGLIT.replace("2 buffer int[1] NULL", "2 image uchar4 0 0 0 0") % "repeat 0"
    with pytest.raises(UsageError, match=r"arg_in: expected .* a 2D image or a sampler"):
        suite.targets(device, Request((write(k_cl=text),)))


def test_the_command_exits_2_on_an_invalid_kernel(cli, write, with_clang):
    done = cli("run", write(k_cl=KERNEL.replace("> n", "> m")))
    assert done.returncode == 2
    assert "k.cl:3:19: error: use of undeclared identifier 'm'" in done.stderr


def test_a_kernels_description_may_be_named_beside_it(cli, write, with_clang):
    kernel = write(k_cl=KERNEL.replace("> n", "> m"), k_toml="[tolerance]\nulp = 1\n")
    assert "undeclared identifier 'm'" in cli("run", kernel, kernel.with_suffix(".toml")).stderr


@pytest.mark.slow
def test_the_python_interface_fails_with_the_smallest_input(write, device, with_clang):
    result = difftest.fuzz(write(k_cl=PIGLIT % "repeat 0.75 0 nan"), time="5m")
    result.check()
    assert result.checked == 6
    with pytest.raises(AssertionError, match=r"expected +2\.0"):
        difftest.fuzz(write(k_cl=PIGLIT % "repeat 2 0 nan"), time="5m").check()
