"""Clang's OpenCL C front end, as a second opinion on what is a valid program."""

import functools
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence

from difftest.errors import HarnessError

INSTALL_HINT = "install clang (on Debian or Ubuntu: apt install clang) or set CLANG"
COMPILE_SECONDS = 120
_NAMES = ("clang", *(f"clang-{version}" for version in range(30, 13, -1)))
# The options that change what the source means. The rest only permit optimizations, or are a vendor's own.
_WITH_VALUE = ("-D", "-U", "-I")
_KEPT = (*_WITH_VALUE, "-cl-std=", "-cl-single-precision-constant", "-Werror")
# Built-ins have mangled or reserved names, so any other declaration is a function that nobody defines.
_UNDEFINED = re.compile(r"(?m)^declare [^@\n]*@(?!_Z|__|llvm\.|printf\()(\w+)\(")


@functools.cache
def find() -> str | None:
    return next(filter(None, map(shutil.which, (os.environ.get("CLANG", ""), *_NAMES))), None)


def language_flags(options: str, capabilities: frozenset[str]) -> list[str]:
    """Makes clang read a source as a device with these capabilities must, under these build options."""
    words = shlex.split(options)
    kept = [
        word for last, word in zip(["", *words], words, strict=False) if word.startswith(_KEPT) or last in _WITH_VALUE
    ]
    default = next((version for version in ("1.2", "1.1", "1.0") if f"opencl-c-{version}" in capabilities), "1.2")
    standard = [f"-cl-std=CL{default}", *(word for word in kept if word.startswith("-cl-std="))][-1]
    prefixes = ("cl_", "cles_", "__opencl_c_") if standard.endswith("3.0") else ("cl_", "cles_")
    supported = sorted(name for name in capabilities if name.startswith(prefixes) and name.isidentifier())
    versions = [name[-3:] for name in capabilities if re.fullmatch(r"opencl-\d\.\d", name)]
    macros = [*supported, f"__OPENCL_VERSION__={max(versions, default='1.2').replace('.', '')}0"]
    macros += ["__FAST_RELAXED_MATH__"] if "-cl-fast-relaxed-math" in words else []
    macros += ["__IMAGE_SUPPORT__"] if "__opencl_c_images" in capabilities else []
    return [
        *("-x", "cl", standard, "-Xclang", "-cl-ext=" + ",+".join(["-all", *supported])),
        *(f"-D{macro}" for macro in macros),
        *kept,
    ]


def run(arguments: Sequence[str], text: str) -> subprocess.CompletedProcess[str]:
    """Runs clang on `text`. The caller has made sure that there is one."""
    try:
        return subprocess.run(
            [str(find()), "-fno-crash-diagnostics", *arguments, "-"],
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=COMPILE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise HarnessError(f"clang did not finish within {COMPILE_SECONDS} seconds") from None


def rejects(source: str, options: str, capabilities: frozenset[str]) -> str:
    """Clang's message if `source` is not valid OpenCL C for such a device; "" if it is, or if clang is missing."""
    if find() is None:
        return ""
    done = run([*language_flags(options, capabilities), "-O0", "-S", "-emit-llvm", "-o", "-"], source)
    if done.returncode:
        # A driver built on clang may share its crash, and that says nothing against the program.
        return "" if "PLEASE submit a bug report" in done.stderr else done.stderr.strip()
    undefined = _UNDEFINED.findall(done.stdout)
    return f"error: declared but never defined: {', '.join(undefined)}" if undefined else ""
