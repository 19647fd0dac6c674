"""Private calls into libraries. Run these before raising either upper bound in pyproject.toml."""

import subprocess
import sys

from difftest.model.case import Case

DRAW = """
from hypothesis import strategies
from difftest.inputs.draw import examples
print(examples(strategies.integers(), 1, 300))
"""


def test_a_seed_gives_the_same_examples_whatever_else_is_imported(tmp_path):
    (tmp_path / "local.py").write_text(f"NUMBERS = {list(range(10**6, 10**6 + 500))}")
    run = [
        subprocess.check_output([sys.executable, "-c", start + DRAW], cwd=tmp_path) for start in ("", "import local")
    ]
    assert run[0] == run[1]


def test_the_driver_gets_exactly_the_options_of_a_case(worker, monkeypatch):
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-DADDED")
    source = (
        "#if defined ADDED || !defined OWN || __has_include(<pyopencl-complex.h>)\n#error\n#endif\nkernel void k() {}"
    )
    assert worker.run(Case(source, (), (), options="-DOWN")).failure is None


def test_the_main_process_never_loads_pyopencl():
    names = "builtins movement programs kernels queue atomics litmus"
    imports = "".join(f"import difftest.suites.{name}.suite; " for name in names.split())
    subprocess.run([sys.executable, "-c", f"{imports}import sys; assert 'pyopencl' not in sys.modules"], check=True)
