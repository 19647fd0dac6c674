from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from difftest.cli import options
from difftest.errors import UsageError
from difftest.report.terminal import say

if TYPE_CHECKING:
    from difftest.export.exported_finding import ExportedFinding
    from difftest.store.search import Filter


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
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write to.")] = Path(),
    everything: Annotated[bool, typer.Option("--all", help="Every finding that the filters leave.")] = False,
    states: Annotated[list[str] | None, typer.Option("--state", help="With --all, only these. Repeatable.")] = None,
    kinds: Annotated[list[str] | None, typer.Option("--kind", help="With --all, only these. Repeatable.")] = None,
    target: Annotated[str | None, typer.Option("--target", metavar="GLOB", help="Take this target's Case.")] = None,
    device: Annotated[str | None, typer.Option("-d", "--device", help="Take this device's Case.")] = None,
    with_issue: Annotated[
        bool, typer.Option("--with-issue", help="beignet: keep the tests out of default runs.")
    ] = False,
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Write findings as tests or as bug reports. Each gets its smallest Case."""
    from difftest.export import formats, json_case
    from difftest.store.search import Filter

    named = [key for key in keys or () if key != "all"]
    everything |= "all" in (keys or ())
    if everything == bool(named):
        raise UsageError("name the findings to export, or pass --all, but not both")
    if (states or kinds) and not everything:
        raise UsageError("--state and --kind only go with --all")
    if with_issue and format_name != Format.beignet:
        raise UsageError("--with-issue only goes with --format beignet")
    files = [key for key in named if not key.isalnum()]
    exported_findings = [json_case.load(Path(file)) for file in files]
    if everything or len(files) < len(named):
        wanted = Filter(states or (), kinds or (), [target] if target else (), device and options.device_name(device))
        exported_findings += _stored(db, [key for key in named if key not in files], wanted)
    exported_findings = list({exported.id: exported for exported in exported_findings}.values())
    contents, refused = formats.export(exported_findings, format_name, output, with_issue=with_issue)
    paths = formats.write(output, contents)
    if as_json:
        options.print_json({"files": list(map(str, paths)), "refused": refused})
    elif paths:
        say("\n".join(map(str, paths)))
    for key, why in refused.items():
        say(f"{key} has no {format_name} export: {why}. Use --format c.", error=True)
    if refused and not (everything and paths):
        raise typer.Exit(2)


def _stored(db: str | None, keys: list[str], wanted: "Filter") -> "list[ExportedFinding]":
    """With no keys, all that are wanted."""
    from difftest.export.formats import exhibit_of
    from difftest.store.search import best_case, search

    with options.open_store(db) as store:
        findings = [*map(store.finding, keys)] or [finding for finding, _ in search(store, wanted)]
        if not findings:
            raise UsageError("there is no finding to export")
        glob = next(iter(wanted.targets), None)
        return [exhibit_of(best_case(store, finding, glob, wanted.device)) for finding in findings]
