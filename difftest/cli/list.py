from typing import Annotated

import typer

from difftest.cli import options
from difftest.report.terminal import say
lazy from difftest.report import terminal_finding
lazy from difftest.store import search
lazy from difftest.store.database import NoDatabaseError


def command(
    states: Annotated[
        list[str] | None, typer.Option("--state", help="new, failing, fixed, regressed, flaky or retired. Repeatable.")
    ] = None,
    device: Annotated[str | None, typer.Option("-d", "--device", help="Only findings on this device.")] = None,
    kinds: Annotated[
        list[str] | None, typer.Option("--kind", help="Such as wrong-result or crash. Repeatable.")
    ] = None,
    targets: Annotated[
        list[str] | None, typer.Option("--target", "--only", metavar="GLOB", help="Only these targets. Repeatable.")
    ] = None,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN", help="What that run saw: N or latest.")] = None,
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """List the findings."""
    wanted = search.Filter(states or (), kinds or (), targets or (), device and options.device_name(device), run)
    try:
        with options.open_store(db) as store:
            found = search.search(store, wanted)
    except NoDatabaseError:
        if db:
            raise
        found = []
    if as_json:
        options.print_json([terminal_finding.as_json(finding, state) for finding, state in found])
    else:
        say(terminal_finding.listing(found) if found else "No findings.")
