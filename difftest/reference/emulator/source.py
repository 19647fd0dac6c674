"""Compiles a kernel's own source for the host, with sanitizers, and with difftest's references as its built-ins."""

import atexit
import functools
import re
import shutil
import tempfile
from pathlib import Path
from typing import Literal

from difftest import paths
from difftest.errors import HarnessError
from difftest.reference import build, clang
from difftest.reference.ctext import marked
from difftest.reference.emulator import images, ir, lanewise, movement, runtime, signatures

OLDEST_CLANG = 15
# `plain` is quick. `exploring` rounds as the launch's policy says, and fills uninitialized variables with a pattern.
# `zeroed` is like it but fills them with zeros, so a result in which the two differ depends on such a variable.
Variant = Literal["plain", "exploring", "zeroed"]
_SANITIZERS = "signed-integer-overflow,integer-divide-by-zero,float-cast-overflow,array-bounds"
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


@functools.lru_cache(64)
def compiled(
    source: str, options: str, kernel: str, file: str, capabilities: frozenset[str], variant: Variant
) -> runtime.Compiled:
    """Reads `source` as a device with these capabilities would. Faults name it as `file`."""
    text = _front_end(marked(source, file), clang.language_flags(options, capabilities), variant)
    rules = lanewise.Rules(_may_contract(source, options), capabilities, options)
    return from_ir(text, kernel, rules, exploring=variant != "plain")


def from_ir(text: str, kernel: str, rules: lanewise.Rules, *, exploring: bool) -> runtime.Compiled:
    """`text` is LLVM IR for SPIR, printed with the `pointer_flags`."""
    module = ir.rewrite(text, kernel, exploring=exploring)
    folder = Path(tempfile.mkdtemp(dir=_folder()))
    # The slower variants are not optimized, so they cannot share an optimizer's bug with a driver built on LLVM.
    back = ["-O0"] if exploring else ["-O1", "-fsanitize=local-bounds", "-fsanitize-trap=local-bounds"]
    _clang(["-x", "ir", *back, "-march=native", "-fPIC", "-w", "-c", "-o", str(folder / "kernel.o")], module.text)
    has_images = any("image" in builtin.symbol or "sampler" in builtin.symbol for builtin in module.builtins)
    includes = [
        f'#include "emulator/{name}.h"' for name in ("runtime", "rounding", "builtins", *["images"] * has_images)
    ]
    definitions = [_definition(index, builtin, rules) for index, builtin in enumerate(module.builtins)]
    switches = (f"-DEXPLORING={int(exploring)}", f"-DEMBEDDED={int(rules.embedded)}")
    flags = (
        "-O2",
        "-march=native",
        "-w",
        "-Wl,-Bsymbolic",
        *switches,
        str(folder / "kernel.o"),
        str(runtime.library()),
    )
    build.compile_library("\n".join(includes + definitions), folder / "kernel.so", flags)
    floating = any(_FLOATING.search(line) for line in text.splitlines() if line.startswith("  "))
    return runtime.Compiled(folder / "kernel.so", barriers=module.barriers, checks_accesses=True, floating=floating)


def pointer_flags(part: Literal["-Xclang", "-mllvm"]) -> tuple[str, ...]:
    """For clang's front end, or for its reader of bitcode."""
    return (part, "-opaque-pointers") if clang.version() < 17 else ()


def _front_end(source: str, language_flags: list[str], variant: Variant) -> str:
    """The source as unoptimized LLVM IR for SPIR."""
    flags = [
        *("-target", "spir64", "-U__SPIR__", "-U__SPIR64__", *language_flags, "-w"),
        *("-fno-strict-aliasing", f"-ffp-contract={'on' if variant == 'plain' else 'off'}"),
        *("-Xclang", f"-fsanitize={_SANITIZERS}"),
        *("-Xclang", f"-ftrivial-auto-var-init={'zero' if variant == 'zeroed' else 'pattern'}"),
        *pointer_flags("-Xclang"),
    ]
    text = _clang([*flags, *clang.UNOPTIMIZED_IR], source)
    return text if variant == "plain" else ir.with_fourth_lanes(text, int(variant == "exploring"))


def _clang(arguments: list[str], text: str) -> str:
    done = clang.run(arguments, text)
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
    body = lanewise.body(call, rules) if body is None else body
    if body is None:
        body = f'dt_fail(DT_UNSUPPORTED, "calls {call.name if call.name.isidentifier() else "a built-in"}");'
    parameters = [f"cl_{call.returns.scalar.name} *result"]
    parameters += [f"{operand.c_type} *{'*' * operand.is_pointer}a{at}" for at, operand in enumerate(call.operands)]
    return f"void dt_builtin_{index}({', '.join(parameters)}) {{\n{body}\n}}"
