import re

import pytest

from difftest.errors import UsageError

ADD = """kernel void k(global const int *a, global const int *b, global int *out) {
  int i = get_global_id(0); out[i] = %s; }"""
SATURATING = """int cpu(int a, int b) {
  long sum = (long)a + b;
  return sum > INT32_MAX ? INT32_MAX : sum < INT32_MIN ? INT32_MIN : sum;
}"""
WRAPPING_ADD_SAT = "#undef add_sat\n#define add_sat(a, b) ((int)((uint)(a) + (uint)(b)))"


def until_problem(report):
    return report.problems and sum(report.checked.values()) > 0


def beignet_pair(shared):
    patch = (shared / "origins" / "beignet-ldexp-utest.txt").read_text()
    added = "".join(line[1:] for line in patch.splitlines(keepends=True) if line.startswith("+"))
    return (re.search(pattern, added, re.S)[0] for pattern in (r"float gpu.*?src2\[i\]\);\n}", r"float cpu.*?\n}"))


def test_beignets_twin_overflows_and_the_device_is_cleared(shared, write, sound_worker, fuzz):
    kernel, twin = beignet_pair(shared)
    report = fuzz(sound_worker, write(bug1_cl=kernel, bug1_c=twin), jobs=20, until=until_problem)
    assert not report.suspects
    assert re.search(
        r"bug1.c overflows in a signed addition at \S+:20 for src1 = .* src2 = ", report.problems[0].message
    )


def test_a_planted_fault_gives_one_element(write, worker, plant, fuzz, with_clang):
    plant("compiler", prelude=WRAPPING_ADD_SAT)
    (suspect,) = fuzz(worker, write(k_cl=ADD % "add_sat(a[i], b[i])", k_c=SATURATING), jobs=5).suspects
    assert suspect.signature.kind == "wrong-result"
    assert (suspect.case.commands[0].global_size, suspect.case.buffer("a").size, suspect.recipe) == ((1,), 4, b"")


def test_a_fault_that_shows_only_where_the_twin_overflows_is_found(write, worker, plant, fuzz, with_clang):
    plant("compiler", prelude=WRAPPING_ADD_SAT)
    report = fuzz(worker, write(k_cl=ADD % "add_sat(a[i], b[i])", k_c="int cpu(int a, int b) { return a + b; }"))
    assert "overflows" in report.problems[0].message
    assert [(one.signature.kind, one.case.commands[0].global_size) for one in report.suspects] == [
        ("wrong-result", (1,))
    ]


def test_without_clang_a_users_twin_shows_only_a_difference(write, worker, plant, fuzz, without_clang):
    plant("compiler", prelude=WRAPPING_ADD_SAT)
    (suspect,) = fuzz(worker, write(k_cl=ADD % "add_sat(a[i], b[i])", k_c=SATURATING), jobs=5).suspects
    assert suspect.signature.kind == "difference"
    assert "apt install clang" in dict(suspect.facts)["Cause"]


def test_without_clang_or_a_twin_it_says_what_to_install(write, sound_worker, fuzz, without_clang):
    assert "apt install clang" in fuzz(sound_worker, write(k_cl=ADD % "a[i] ^ b[i]")).skipped["kernels/k"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("int t[4] = {0}; if (a == 0) return t[b | 4];", "indexes an array out of bounds"),
        ("if (a == 0) return *(volatile int *)8;", "crashes"),
        ("if (a == 0 && b > 0) for (volatile int on = 1; on;) {}", "loops"),
        ("if (a == 0) __builtin_abort();", "aborts"),
        ("if (a == 0) return b / a;", "divides by zero"),
    ],
)
def test_a_fault_of_the_twin_is_a_problem_and_fuzzing_goes_on(fault, message, write, sound_worker, fuzz, without_clang):
    path = write(k_cl=ADD % "a[i] ^ b[i]", k_c=f"int cpu(int a, int b) {{ {fault} return a ^ b; }}")
    report = fuzz(sound_worker, path, jobs=20, until=until_problem)
    assert not report.suspects
    assert re.search(f"{message}.* for a = 0, b = ", report.problems[0].message)


@pytest.mark.parametrize("index", ["i + 1", "i - 1"])
def test_a_twin_that_leaves_its_buffer_is_a_problem(index, write, sound_worker, fuzz):
    twin = f"void k(const int *a, const int *b, int *out) {{ long i = get_global_id(0); out[i] = a[{index}]; }}"
    report = fuzz(sound_worker, write(k_cl=ADD % "a[i]", k_c=twin, k_toml="global_size = 24"))
    assert not report.suspects
    assert "out of bounds" in report.problems[0].message


@pytest.mark.parametrize(
    ("expression", "twin", "cause"),
    [
        ("hadd(a[i], b[i])", "((long)a + b) / 2", "its C twin in k.c, which is the cause"),
        ("a[i] + b[i]", "(long)a + b == (int)((long)a + b) ? a + b : 7", "the kernel is the cause: it overflows"),
    ],
)
def test_the_twin_or_the_kernel_is_named_as_the_cause(expression, twin, cause, write, sound_worker, fuzz, with_clang):
    path = write(k_cl=ADD % expression, k_c=f"int cpu(int a, int b) {{ return {twin}; }}")
    (suspect,) = fuzz(sound_worker, path, jobs=5).suspects
    assert suspect.signature.kind == "difference"
    assert cause in suspect.title


def test_a_twin_may_be_a_loop_over_the_launch_in_ref_c(tmp_path, write, sound_worker, fuzz, without_clang):
    (tmp_path / "ref_c").mkdir()
    (tmp_path / "ref_c" / "k.c").write_text("void k(uint *x, int n) { for (int i = 0; i < n; i++) x[i] *= 3; }")
    kernel = "kernel void k(global uint *x, int n) { int i = get_global_id(0); if (i < n) x[i] *= 3; }"
    report = fuzz(sound_worker, write(k_cl=kernel, k_c="#include <CL/cl.h>\nint main(void) { return 0; }"))
    assert report.checked["kernels/k"] >= 1024
    assert not report.suspects + report.problems


@pytest.mark.parametrize(
    ("twin", "message"),
    [
        ("int cpu(int a, int b) {\n return a + c; }", r"k.c:2:\d+: error"),
        ("int cpu(int a) { return a; }", "no function fits the kernel k"),
        ("float cpu(int a, int b) { return a; }", "no function fits"),
        ("int one(int a, int b) { return a; } int two(int a, int b) { return b; }", "one and two each fit"),
        ("int other(int); int cpu(int a, int b) { return other(a); }", "undefined reference"),
    ],
)
def test_an_invalid_twin_is_refused(twin, message, write, sound_worker, fuzz):
    with pytest.raises(UsageError, match=message):
        fuzz(sound_worker, write(k_cl=ADD % "a[i]", k_c=twin))
