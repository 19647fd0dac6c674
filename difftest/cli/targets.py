from pathlib import Path
from typing import Annotated

import typer

from difftest.cli import options
from difftest.report.terminal import counted, say, table
lazy from difftest.campaign.scope import targets_for
lazy from difftest.model.work import Request


def command(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help="Kernel or litmus files.")] = None,
    device: options.OneDevice = None,
    only: options.Only = None,
    macros: options.Macros = None,
    folders: options.Folders = None,
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="What `run --exhaustive` would test.")] = False,
    skipped: Annotated[bool, typer.Option("--skipped", help="List what the device cannot run, and why.")] = False,
    db: options.Unused = None,
    as_json: options.Json = False,
) -> None:
    """List what can be tested on a device."""
    request = Request(tuple(files or ()), exhaustive=exhaustive, options=options.build_options(macros, folders))
    found = [one for group in targets_for(options.one_device(device), request, only or ()).values() for one in group]
    shown = [target for target in found if bool(target.skip) == skipped]
    if as_json:
        options.print_json([{"name": one.name, "reason": one.skip} if skipped else one.name for one in shown])
        return
    say(table((target.name, target.skip) for target in shown))
    if len(found) > len(shown) and not skipped:
        say(f"This device skips {counted(len(found) - len(shown), 'more target')}; --skipped says why.", error=True)
