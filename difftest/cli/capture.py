import shlex
from typing import Annotated

import typer
lazy from rich import filesize

from difftest.cli import options
from difftest.report.terminal import counted, say, section, table
lazy from difftest.capture.record import record


def command(
    words: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The application and its arguments.")],
    output: options.Output,
    launches: Annotated[int, typer.Option(metavar="N", min=1, max=16, help="The most to keep of each kernel.")] = 3,
    limit: Annotated[int, typer.Option(metavar="MIB", min=1, max=1 << 20, help="The capture's largest size.")] = 512,
    db: options.Unused = None,
) -> None:
    """Record an application's kernel launches, for `difftest run DIR` to check.

    Exits as the command did.
    """
    done = record(words, output, launches, limit << 20)
    kept = [kernel for kernel in done.kernels if kernel.launches]
    if not done.was_loaded:
        summary = (
            "Nothing was recorded: the command does not use OpenCL, or its loader ignores OPENCL_LAYERS. "
            "Layers need ocl-icd 2.3 or the Khronos loader of 2020.12, and a program that is not setuid."
        )
    elif not done.kernels:
        summary = "Nothing was recorded: the command loaded OpenCL, but launched no kernel."
    else:
        count = sum(len(kernel.launches) for kernel in kept)
        summary = (
            f"Recorded {count} launch{'es' * (count != 1)} of {counted(len(kept), 'kernel')}, in "
            f"{filesize.decimal(done.size)}. They hold the application's data, and only you can read them.\n"
            + section("Launches left out", table((one.name, one.left_out) for one in done.kernels if one.left_out))
            + f"\nTo check them: difftest run {shlex.quote(str(output))}" * bool(kept)
        )
    say(summary, error=True)
    raise typer.Exit(done.status)
