from typing import Annotated, get_args

import typer

from difftest.cli import options
from difftest.report.terminal import counted, say, section, some, table
lazy from difftest.report import terminal_finding
lazy from difftest.store.compare import Change, compare

_SIDE = "A run's number, `latest` or `previous`; or a driver's label or hash; or part of a device's name."
_TITLES = {
    "new": "New: fails in {second}, not seen in {first}",
    "regressed": "Regressed: fails in {second}, passed in {first}",
    "fixed": "Fixed: failed in {first}, passes in {second}",
    "untested": "Failed in {first}, not seen in {second}",
}


def command(
    first: Annotated[str, typer.Argument(metavar="RUN", help=_SIDE)] = "previous",
    second: Annotated[str, typer.Argument(metavar="RUN", help="Likewise.")] = "latest",
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Show what changed between two runs or drivers."""
    with options.open_store(db) as store:
        found = compare(store, first, second)
    changes = {change: [one for one in found if one.change == change] for change in get_args(Change)}
    if as_json:
        listed = {
            change: [terminal_finding.as_json(one.finding) | {"on": one.devices} for one in differences]
            for change, differences in changes.items()
        }
        options.print_json({"first": first, "second": second} | listed)
        return
    text = ""
    for change, title in _TITLES.items():
        rows = ((one.finding.id, one.finding.kind, one.finding.title, some(one.devices)) for one in changes[change])
        text += section(title.format(first=first, second=second), table(rows))
    say(f"{text.strip() or 'Nothing changed.'}\n\nFailing in both: {counted(len(changes['failing']), 'finding')}")
