from pathlib import Path
from typing import Annotated

import typer
lazy import msgspec

from difftest.cli import options
from difftest.report.terminal import counted, say, section, table
lazy from difftest.triage import baseline


def command(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The file to write or update.")],
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Write the open findings as known issues. An existing file keeps its notes."""
    with options.open_store(db) as store:
        added, removed, entries, excused = baseline.update(output, store)
    if as_json:
        options.print_json(
            {"added": [one.id for one in added], "entries": entries}
            | msgspec.to_builtins({"removed": removed, "excused": excused})
        )
        return
    fixed = ((one.id, one.title, one.link, one.note) for one in removed)
    changes = section("Added", table((one.id, one.title) for one in added)) + section(
        "Fixed, and removed", table(fixed)
    )
    changes += section("Inconclusive, and now excused", table((str(one.reason), one.target) for one in excused))
    say(f"{changes}\n{output} has {counted(entries, 'known issue')}.".lstrip())
