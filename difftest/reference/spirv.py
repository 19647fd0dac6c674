"""Translates OpenCL C to SPIR-V with clang and llvm-spirv, and checks that the result means what the source does."""

import functools
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from difftest.device.process import WorkerDiedError, WorkerProcess
from difftest.errors import HarnessError
from difftest.model.case import Case
from difftest.reference import clang
from difftest.reference.emulator import source as emulator
from difftest.reference.emulator.case import run_case
from difftest.reference.judge import judge

_ADVICE = "needs clang, the llvm-spirv of the same version, and spirv-val (on Debian 12: {})"
_PACKAGES = "apt install clang-15 llvm-spirv-15 spirv-tools"
# The translator leaves what it does not know as a call to a function that no driver has. Built-in variables are fine.
_IMPORT = re.compile(r'LinkageAttributes "(?!__spirv_BuiltIn)([^"]*)" Import')


class TranslationError(HarnessError):
    """The tools made no valid module of a program, which says nothing of any driver."""


@functools.cache
def _translator() -> str:
    """It reads only the bitcode of its own version of LLVM."""
    wanted = clang.version()
    for name in filter(shutil.which, (f"llvm-spirv-{wanted}", "llvm-spirv")):
        if f"version {wanted}." in _run([name, "--version"], b"").decode():
            return name
    return ""


def missing() -> str:
    """What to install, or "" if programs can be translated."""
    found = not emulator.missing() and _translator() and shutil.which("spirv-val") and shutil.which("spirv-dis")
    return "" if found else _ADVICE.format(_PACKAGES)


def versions(capabilities: frozenset[str]) -> list[str]:
    """The capabilities that name a version of SPIR-V, oldest first."""
    return sorted(name for name in capabilities if name.startswith("SPIR-V_"))


def version_of(module: bytes) -> str:
    return f"SPIR-V_{module[6]}.{module[5]}"


@functools.lru_cache(64)
def translated(source: str, options: str, capabilities: frozenset[str], *, optimised: bool) -> bytes:
    """A module for a device with these capabilities, which spirv-val accepts."""
    if why := missing():
        raise TranslationError(why)
    flags = ["-target", "spir64", *clang.language_flags(options, capabilities), "-w", "-O2" if optimised else "-O0"]
    bitcode = _run(
        [*clang.find(), "-fno-crash-diagnostics", *flags, "-c", "-emit-llvm", "-o", "-", "-"], source.encode()
    )
    newest = min(versions(capabilities)[-1].removeprefix("SPIR-V_"), "1.4")  # which every translator since 15 knows
    module = _run([_translator(), f"--spirv-max-version={newest}", "-o", "-", "-"], bitcode)
    _run(["spirv-val", "-"], module)
    if imported := _IMPORT.search(_run(["spirv-dis", "-"], module).decode(errors="replace")):
        raise TranslationError(f"the module calls {imported[1]}, which it does not define")
    return module


def means_the_source(case: Case, capabilities: frozenset[str]) -> bool:
    """Whether the Case passes when its module is turned back into LLVM IR, and run on the host emulator.

    Raises `HarnessError` if that cannot be told.
    """
    if why := missing():
        raise TranslationError(why)
    values = " ".join(
        f"{one.id}:i{8 * len(one.data)}:{int.from_bytes(one.data, 'little')}" for one in case.route.constants
    )
    command = [_translator(), "-r", *([f"--spec-const={values}"] if values else []), "-o", "-"]
    with tempfile.NamedTemporaryFile(suffix=".spv") as file:  # it cannot read a module from a pipe
        Path(file.name).write_bytes(case.route.spirv)
        bitcode = _run([*command, file.name], b"")
    printing = [*clang.find(), "-x", "ir", "-target", "spir64", *emulator.pointer_flags("-mllvm"), "-S"]
    text = _run([*printing, "-emit-llvm", "-o", "-", "-"], bitcode).decode()
    with WorkerProcess() as process:
        try:
            results = process.call(run_case, case, capabilities, text)
        except WorkerDiedError:
            return False
    return judge(case, results)[0] is None


def _run(command: Sequence[str], data: bytes) -> bytes:
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=clang.COMPILE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise TranslationError(f"{command[0]} did not finish within {clang.COMPILE_SECONDS} seconds") from None
    if done.returncode:
        raise TranslationError(f"{command[0]} fails: {done.stderr.decode(errors='replace').strip()[:500]}")
    return done.stdout
