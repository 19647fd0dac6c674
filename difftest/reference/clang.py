"""Clang's OpenCL C front end, as a second opinion on what is a valid program."""

import functools
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from difftest.errors import HarnessError
from difftest.model.program import FROM_SOURCE, Program, Route, write_headers
from difftest.spec import versions

INSTALL_HINT = "install clang (apt install clang, or pip install '.[clang]' in difftest's folder) or set CLANG"
COMPILE_SECONDS = 120
_NAMES = ("clang", *(f"clang-{version}" for version in range(30, 13, -1)))
_PACKAGE = "ziglang"  # of the `clang` extra. Its compiler holds the whole of clang.
# These change what a source means, as macros and the language do. Other options only permit optimizations.
_MEANINGFUL = ("-cl-single-precision-constant", "-Werror", "-w")
# At -O0 clang would leave out the bodies of `inline` functions.
UNOPTIMIZED_IR = ("-O1", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-o", "-")
# Built-ins have mangled or reserved names, so any other declaration is a function that nobody defines.
_UNDEFINED = re.compile(r"(?m)^declare [^@\n]*@(?!_Z|__|llvm\.|printf\()(\w+)\(")
_DOUBTS = ("uninitialized", "conditional-uninitialized", "return-type", "unsequenced", "incompatible-pointer-types")
_DEFINED = re.compile(r"(?m)^define [^@\n]*@(\w+)\(")


@functools.cache
def find() -> tuple[str, ...]:
    """The command that runs clang, which is empty if there is none."""
    if chosen := shutil.which(os.environ.get("CLANG", "")):
        return (chosen,)
    if (package := importlib.util.find_spec(_PACKAGE)) and package.origin:
        folder = Path(package.origin).parent
        return str(folder / "zig"), "clang", "-Qunused-arguments", "-isystem", str(folder / "lib" / "include")
    return tuple(filter(None, map(shutil.which, _NAMES)))[:1]


@functools.cache
def version() -> int:
    """The major one, or 0 if there is no clang."""
    done = subprocess.run([*(find() or ["true"]), "-dumpversion"], capture_output=True, text=True, check=False)
    return int(found[0]) if (found := re.match(r"\d+", done.stdout)) else 0


def language_flags(options: str, capabilities: frozenset[str]) -> list[str]:
    """Makes clang read a source as a device with these capabilities must, under these build options."""
    standard = versions.selected(options, capabilities)
    return [
        *("-x", "cl", f"-cl-std=CL{_nearest_known(standard)}"),
        *("-Xclang", "-cl-ext=" + ",+".join(["-all", *_supported(standard, capabilities)])),
        *macro_flags(options, capabilities),
        *(word for word in shlex.split(options) if word in _MEANINGFUL),
    ]


def macro_flags(options: str, capabilities: frozenset[str]) -> list[str]:
    """What any C preprocessor needs in order to see the same text as the device's."""
    words, standard = shlex.split(options), versions.selected(options, capabilities)
    api = max((name[-3:] for name in capabilities if re.fullmatch(r"opencl-\d\.\d", name)), default="1.2")
    macros = [*_supported(standard, capabilities), "__ENDIAN_LITTLE__", f"__OPENCL_VERSION__={_number(api)}"]
    macros += [f"__OPENCL_C_VERSION__={_number(standard)}"]
    macros += [f"CL_VERSION_{version.replace('.', '_')}={_number(version)}" for version in versions.LANGUAGES]
    macros += ["__FAST_RELAXED_MATH__"] if "-cl-fast-relaxed-math" in words else []
    macros += ["__IMAGE_SUPPORT__"] if capabilities & {"images", "__opencl_c_images"} else []
    return [*(f"-D{macro}" for macro in macros), *definitions(options)]


def definitions(options: str, flags: tuple[str, ...] = ("-D", "-U", "-I")) -> list[str]:
    """The options that begin with one of `flags`, each joined to its value."""
    words = iter(shlex.split(options))
    return [word + next(words, "") if word in flags else word for word in words if word.startswith(flags)]


@functools.cache
def _nearest_known(standard: str) -> str:
    """A clang that is older than a version of the language reads it as 3.0, which later ones only add to."""
    is_newer = standard in versions.LANGUAGES and standard > "3.0"
    return (
        "3.0" if is_newer and run(["-x", "cl", f"-cl-std=CL{standard}", "-fsyntax-only"], "").returncode else standard
    )


def _supported(standard: str, capabilities: frozenset[str]) -> list[str]:
    prefixes = ("cl_", "cles_", "__opencl_c_") if standard >= "3.0" else ("cl_", "cles_")
    return sorted(name for name in capabilities if name.startswith(prefixes) and name.isidentifier())


def _number(version: str) -> str:
    return version.replace(".", "") + "0"


def run(arguments: Sequence[str], text: str, folder: str | None = None) -> subprocess.CompletedProcess[str]:
    """Runs clang on `text`. The caller has made sure that there is one."""
    try:
        return subprocess.run(
            [*find(), "-fno-crash-diagnostics", *arguments, "-"],
            input=text,
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMPILE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise HarnessError(f"clang did not finish within {COMPILE_SECONDS} seconds") from None


def rejects(source: str, options: str, capabilities: frozenset[str], route: Route = FROM_SOURCE) -> str:
    """Clang's message if the program is not valid OpenCL C for such a device; "" if it is, or if clang is missing."""
    if not find():
        return ""
    code = ""
    with tempfile.TemporaryDirectory() as folder:
        write_headers((*route.files, *route.headers), Path(folder))
        for unit in Program(source, options, route).units:
            flags = [*language_flags(unit.options, capabilities), *UNOPTIMIZED_IR]
            done = run(flags, unit.source, folder if route.files or route.headers else None)
            if done.returncode:
                # A driver built on clang may share its crash, and that says nothing against the program.
                return "" if "PLEASE submit a bug report" in done.stderr else done.stderr.strip()
            code += done.stdout
    defined = set(_DEFINED.findall(code))
    undefined = [name for name in _UNDEFINED.findall(code) if name not in defined]
    return f"error: declared but never defined: {', '.join(undefined)}" if undefined else ""


@functools.lru_cache(8)
def doubts(source: str, options: str, capabilities: frozenset[str]) -> Counter[str]:
    """How often clang gives each of the warnings that point to undefined behaviour which a run may not show."""
    flags = [flag for flag in language_flags(options, capabilities) if flag not in ("-w", "-Werror")]
    done = run([*flags, "-fsyntax-only", "-Wno-everything", *(f"-W{name}" for name in _DOUBTS)], source)
    return Counter(re.findall(r"(?m)\[-W([\w-]+)\]$", done.stderr))
