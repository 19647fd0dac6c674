"""Compiles a kernel's own source for the host, with sanitizers, and with difftest's references as its built-ins."""

import atexit
import functools
import re
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Literal

from difftest import paths
from difftest.errors import HarnessError
from difftest.model.program import Program, write_headers
from difftest.reference import build, clang
from difftest.reference.ctext import marked
from difftest.reference.emulator import (
    collectives,
    images,
    ir,
    lanewise,
    metadata,
    movement,
    runtime,
    signatures,
    unset,
)

OLDEST_CLANG = 15
# `plain` is quick. `exploring` rounds as the launch's policy says, and fills uninitialized variables with a pattern.
# `zeroed` is like it but fills them with zeros, so a result in which the two differ depends on such a variable. It
# also fails on reading a scalar one.
# `noisy` adds a random error to each operation that may have one.
Variant = Literal["plain", "exploring", "zeroed", "noisy"]
KEPT_LIBRARIES = 256
KEPT_MODULES = 16
_SANITIZERS = "signed-integer-overflow,integer-divide-by-zero,float-cast-overflow,array-bounds"
_TARGET = ("-target", "spir64", "-U__SPIR__", "-U__SPIR64__")
_FLOATING = re.compile(r"\b(?:half|float|double)\b")
_PRAGMA = re.compile(r"(?m)^\s*#\s*pragma\s+OPENCL\s+FP_CONTRACT\s+(\w+)")


class InvalidSourceError(HarnessError):
    """Clang rejects it."""


def missing() -> str:
    """What to install, or "" if kernels can be compiled."""
    return "" if clang.version() >= OLDEST_CLANG else f"needs clang {OLDEST_CLANG} or later: {clang.INSTALL_HINT}"


@functools.cache
def _folder() -> Path:
    folder = paths.new_scratch()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


class _Built:
    """Its folder goes when it leaves the cache."""

    def __init__(self, text: str, kernel: str, rules: lanewise.Rules, variant: Variant) -> None:
        folder = Path(tempfile.mkdtemp(dir=_folder()))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.compiled = _back_end(text, kernel, rules, variant, folder)


def compiled(
    program: Program, kernel: str, file: str, capabilities: frozenset[str], variant: Variant
) -> runtime.Compiled:
    """Reads the program as a device with these capabilities would. Faults name its source as `file`."""
    return _built(program, kernel, file, capabilities, variant).compiled


@functools.lru_cache(KEPT_LIBRARIES)
def _built(program: Program, kernel: str, file: str, capabilities: frozenset[str], variant: Variant) -> _Built:
    contracts = any(_may_contract(unit.source, unit.options) for unit in program.units)
    rules = lanewise.Rules(contracts, capabilities, program.options)
    return _Built(
        module_of(program, file, capabilities, "exploring" if variant == "noisy" else variant), kernel, rules, variant
    )


def from_ir(text: str, kernel: str, rules: lanewise.Rules) -> runtime.Compiled:
    """`text` is LLVM IR for SPIR, printed with the `pointer_flags`."""
    return _back_end(text, kernel, rules, "plain", Path(tempfile.mkdtemp(dir=_folder())))


def _back_end(text: str, kernel: str, rules: lanewise.Rules, variant: Variant, folder: Path) -> runtime.Compiled:
    code = ir.reachable(text, kernel)
    module = ir.rewrite(code, kernel, metadata.Metadata(text).locations(), exploring=variant != "plain")
    # These two are not optimized, so they cannot share an optimizer's bug with a driver built on LLVM.
    is_exploring = variant in ("exploring", "zeroed")
    level = ["-O0"] if is_exploring else ["-O1", "-fsanitize=local-bounds", "-fsanitize-trap=local-bounds"]
    _clang(["-x", "ir", *level, "-march=native", "-fPIC", "-w", "-c", "-o", str(folder / "kernel.o")], module.text)
    has_images = any("image" in builtin.symbol or "sampler" in builtin.symbol for builtin in module.builtins)
    headers = ("runtime", "rounding", "builtins", *["images"] * has_images)
    lines = [f'#include "emulator/{name}.h"' for name in headers]
    lines += [_definition(index, builtin, rules) for index, builtin in enumerate(module.builtins)]
    switches = {"EXPLORING": is_exploring, "NOISY": variant == "noisy", "EMBEDDED": rules.embedded}
    flags = ("-O2", "-march=native", "-w", *(f"-D{name}={on:d}" for name, on in switches.items()))
    # Many kernels call the same built-ins, and these take the longest to compile.
    builtins = build.cached_library("\n".join(lines), (*flags, str(runtime.library())))
    build.compile_library("", folder / "kernel.so", (str(folder / "kernel.o"), str(builtins), str(runtime.library())))
    return runtime.Compiled(
        folder / "kernel.so",
        barriers=module.barriers,
        checks_accesses=True,
        floating=any(_FLOATING.search(line) for line in code.splitlines() if line.startswith("  ")),
        places=tuple(module.places),
        calls=frozenset(rest[: int(length)] for length, rest in re.findall(r"(?m)^declare .*@_Z(\d+)(\w+)", code)),
        has_state=module.has_state,
    )


def pointer_flags(part: Literal["-Xclang", "-mllvm"]) -> tuple[str, ...]:
    """For clang's front end, or for its reader of bitcode."""
    return (part, "-opaque-pointers") if clang.version() < 17 else ()


@functools.lru_cache(KEPT_MODULES)
def module_of(program: Program, file: str, capabilities: frozenset[str], variant: Variant) -> str:
    """The program as unoptimized LLVM IR for SPIR, with its debugging information."""

    def flags(options: str) -> list[str]:
        return [
            *(*_TARGET, *clang.language_flags(options, capabilities), "-w"),
            *("-fno-strict-aliasing", f"-ffp-contract={'on' if variant == 'plain' else 'off'}", "-I."),
            *("-Xclang", f"-fsanitize={_SANITIZERS}", "-Xclang", "-debug-info-kind=standalone", "-cl-kernel-arg-info"),
            *("-Xclang", f"-ftrivial-auto-var-init={'zero' if variant == 'zeroed' else 'pattern'}"),
            *pointer_flags("-Xclang"),
        ]

    with tempfile.TemporaryDirectory(dir=_folder()) as folder:
        write_headers((*program.route.files, *program.route.headers), Path(folder))
        linked = []
        for number, unit in enumerate(program.route.units, 2):
            to_bitcode = ("-O1", "-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm", "-o", f"{number}.bc")
            _clang([*flags(unit.options), *to_bitcode], marked(unit.source, f"{file} (unit {number})"), folder)
            linked += ["-Xclang", "-mlink-bitcode-file", "-Xclang", f"{number}.bc"]
        text = _clang([*flags(program.options), *linked, *clang.UNOPTIMIZED_IR], marked(program.source, file), folder)
    text = unset.with_checks(text) if variant == "zeroed" else text
    return text if variant == "plain" else ir.with_fourth_lanes(text, int(variant == "exploring"))


def preprocessed(source: str, options: str, capabilities: frozenset[str]) -> str:
    return _clang([*_TARGET, *clang.language_flags(options, capabilities), "-E", "-P", "-w"], source)


def _clang(arguments: list[str], text: str, folder: str | None = None) -> str:
    done = clang.run(arguments, text, folder)
    if done.returncode:
        raise InvalidSourceError(f"the kernel cannot be compiled for the host: {done.stderr.strip()[:2000]}")
    return done.stdout


def _may_contract(source: str, options: str) -> bool:
    """Whether a device may fuse operations. It may, unless FP_CONTRACT is off before all code and stays off."""
    text = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", source)
    first = _PRAGMA.findall(re.split(r"\{|#\s*if", text, maxsplit=1)[0])
    return not first or set(_PRAGMA.findall(text)) != {"OFF"} or "-cl-mad-enable" in options


def _definition(index: int, builtin: ir.Builtin, rules: lanewise.Rules) -> str:
    """The C function for a built-in. If the emulator lacks it, the function reports that when it is called."""
    call = signatures.read(builtin)
    body = movement.body(call, builtin.symbol)
    body = images.body(call, builtin.symbol) if body is None else body
    body = collectives.body(call) if body is None else body
    body = lanewise.body(call, rules) if body is None else body
    if body is None:
        body = f'dt_fail(DT_UNSUPPORTED, "calls {call.name if call.name.isidentifier() else "a built-in"}");'
    parameters = [f"cl_{call.returns.scalar.name} *result"]
    parameters += [f"{operand.c_type} *{'*' * operand.is_pointer}a{at}" for at, operand in enumerate(call.operands)]
    return f"void dt_builtin_{index}({', '.join(parameters)}) {{\n{body}\n}}"
