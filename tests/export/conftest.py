import itertools
import subprocess

import pytest

from difftest.export import c


@pytest.fixture
def build_c(tmp_path, device):
    """Compiles a finding's C export, or that text, and returns a function that runs it."""
    numbers = itertools.count()

    def build(exported):
        source = tmp_path / f"repro{next(numbers)}.c"
        source.write_text(exported if isinstance(exported, str) else c.render(exported))
        subprocess.run(
            ["cc", "-Wall", "-Wextra", "-Werror", source, "-o", source.stem, "-lOpenCL"], cwd=tmp_path, check=True
        )
        return lambda *arguments: subprocess.run(
            [source.with_suffix(""), *arguments], capture_output=True, text=True, timeout=200, check=False
        )

    return build


@pytest.fixture(autouse=True)
def private_kernel_cache(monkeypatch, tmp_path_factory):
    """PoCL's cache is keyed by the source, so it tells a planted fault from none."""
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "pocl"))
    monkeypatch.setenv("POCL_KERNEL_CACHE", "1")
