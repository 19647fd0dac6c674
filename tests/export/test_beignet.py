import re
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from difftest.export import beignet, formats
from difftest.model.case import Case
from difftest.model.finding import Failure
from tests.export.samples import ATOMIC, EVERYTHING, HOSTILE, SQRT, exported

HERE = Path(__file__).parent
CMAKE = "set (utests_sources\n  first.cpp\n  sub_buffer.cpp\n  runtime_createcontext.cpp\n  last.cpp)\n"


@pytest.fixture
def tree(tmp_path):
    folder = tmp_path / "beignet"
    formats.write(folder, {"utests/CMakeLists.txt": CMAKE})
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(folder, *arguments)
    return folder


def git(folder, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def apply(tree, exported_findings, **options):
    files, _ = formats.export(exported_findings, "beignet", tree.parent, **options)
    git(tree, "am", formats.write(tree.parent / "export", files)[-1])
    assert all((tree / name).read_text() == text for name, text in files.items() if "/" in name)


def test_patches_apply_in_turn_and_their_tests_fail_only_on_the_faulty_driver(tree, device, plant):
    hostile = exported(replace(SQRT, source=SQRT.source.replace("\n", "\r\n")), title=HOSTILE)
    failing = [hostile, exported(ATOMIC, operation="add"), exported(EVERYTHING, operation="all")]
    rejected = Failure("build-error", "no", phase="build")
    build = exported(Case("#ifdef BROKEN\n#error\n#endif\n" + SQRT.source, (), (), trials=3), rejected)
    hang = exported(replace(ATOMIC, timeout=200), Failure("hang", "no"))
    half = exported(replace(SQRT, requires=("cl_khr_fp16",)), operation="half")
    apply(tree, failing)
    apply(tree, [build, half])
    apply(tree, [hang], with_issue=True)
    sources = re.findall(r"\w+_[0-9a-f]{10}\.cpp", (tree / "utests/CMakeLists.txt").read_text())
    assert len(sources) == 6
    flags = ["-std=c++0x", "-Wall", "-Werror", "-I", HERE, "-o", tree / "utest_run"]
    subprocess.run(["g++", *flags, *sources, HERE / "utest_run.cpp", "-lOpenCL"], cwd=tree / "utests", check=True)

    def verdicts():
        done = subprocess.run([tree / "utest_run"], cwd=tree / "kernels", capture_output=True, text=True, check=True)
        return {name: verdict for verdict, name in re.findall(r"\[(SUCCESS|FAILED)\] (\w+)", done.stdout)}

    assert verdicts() == {one.name: "SUCCESS" for one in (*failing, build, half)}
    faults = {"sqrt(v)": "v", "atomic_add(p, v)": "0", "STEP": "1", "BROKEN": ""}
    plant(
        "compiler",
        prelude="".join(f"#undef {name.split('(')[0]}\n#define {name} {body}\n" for name, body in faults.items()),
    )
    assert verdicts() == {one.name: "FAILED" for one in (*failing, build)} | {half.name: "SUCCESS"}


def test_a_built_in_uses_the_harness_macros():
    found = exported(SQRT)
    test = beignet.files(found)[f"utests/{found.name}.cpp"]
    for macro in ("OCL_CREATE_KERNEL_FROM_FILE", "OCL_CREATE_BUFFER", "OCL_SET_ARG", "OCL_NDRANGE", "OCL_MAP_BUFFER"):
        assert f"{macro}(" in test
    assert "OCL_CALL" not in test
