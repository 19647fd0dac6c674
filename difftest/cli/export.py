from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from difftest.cli import options
from difftest.errors import UsageError
from difftest.report.terminal import say
lazy from difftest.device.discovery import select
lazy from difftest.export import formats, json_case
lazy from difftest.export.exported_finding import ExportedFinding
lazy from difftest.store.search import Filter, best_case, search
lazy from difftest.triage.causes import dumped_ir


class Format(StrEnum):
    beignet = "beignet"
    c = "c"
    piglit = "piglit"
    markdown = "markdown"
    json = "json"


def command(
    format_name: Annotated[Format, typer.Option("--format", "-f", case_sensitive=False, help="What to write.")],
    keys: Annotated[
        list[str] | None, typer.Argument(metavar="[ID|FILE]...", help="Findings' ids or their starts, or JSON cases.")
    ] = None,
    output: options.Output = Path(),
    everything: Annotated[bool, typer.Option("--all", help="Every finding that the filters leave.")] = False,
    states: Annotated[list[str] | None, typer.Option("--state", help="With --all, only these. Repeatable.")] = None,
    kinds: Annotated[list[str] | None, typer.Option("--kind", help="With --all, only these. Repeatable.")] = None,
    target: Annotated[str | None, typer.Option("--target", metavar="GLOB", help="Take this target's Case.")] = None,
    device: Annotated[str | None, typer.Option("-d", "--device", help="Take this device's Case.")] = None,
    with_issue: Annotated[
        bool, typer.Option("--with-issue", help="beignet: keep the tests out of default runs.")
    ] = False,
    with_ir: Annotated[
        bool, typer.Option("--with-ir", help="Run each here, and add the IR that its driver writes.")
    ] = False,
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Write findings as tests or as bug reports. Each gets its smallest Case."""
    named = [key for key in keys or () if key != "all"]
    everything |= "all" in (keys or ())
    if everything == bool(named):
        raise UsageError("name the findings to export, or pass --all, but not both")
    if (states or kinds) and not everything:
        raise UsageError("--state and --kind only go with --all")
    if with_issue and format_name != Format.beignet:
        raise UsageError("--with-issue only goes with --format beignet")
    ids = [key for key in named if key.isalnum()]
    findings = [json_case.load(Path(key)) for key in named if key not in ids]
    if everything or ids:
        wanted = Filter(states or (), kinds or (), [target] if target else (), device and options.device_name(device))
        with options.open_store(db) as store:
            stored = [store.finding(key) for key in ids] or [finding for finding, _ in search(store, wanted)]
            findings += [ExportedFinding.of(best_case(store, one, target or None, wanted.device)) for one in stored]
        if not stored:
            raise UsageError("there is no finding to export")
    findings = list({exported.id: exported for exported in findings}.values())
    contents, refused = formats.export(findings, format_name, output, with_issue=with_issue)
    paths = formats.write(output, contents)
    for exported in findings if with_ir else ():
        paths += _write_ir(exported, output, device)
    if as_json:
        options.print_json({"files": list(map(str, paths)), "refused": refused})
    elif paths:
        say("\n".join(map(str, paths)))
    for key, why in refused.items():
        say(f"{key} has no {format_name} export: {why}. Use --format c.", error=True)
    if refused and not (everything and paths):
        raise typer.Exit(2)


def _write_ir(exported: ExportedFinding, output: Path, wanted: str | None) -> list[Path]:
    device = select(options.all_devices(), wanted or (exported.origin.platform if exported.origin else None))
    files = {output / f"{exported.name}.ir.{name}": data for name, data in dumped_ir(exported.case, device).items()}
    if not files:
        say(f"{exported.id} has no IR: the driver stopped before it wrote any.", error=True)
    for path, data in files.items():
        path.write_bytes(data)
    return list(files)
