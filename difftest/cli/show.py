from typing import Annotated

import typer

from difftest.cli import options
from difftest.report.terminal import say
lazy from difftest.report import terminal_finding
lazy from difftest.store.search import best_case


def command(
    key: options.FindingId,
    target: Annotated[str | None, typer.Option("--target", metavar="GLOB", help="Show this target's Case.")] = None,
    device: Annotated[str | None, typer.Option("-d", "--device", help="Show this device's Case.")] = None,
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Show a finding: its inputs, expected and actual results, the rule broken, and the kernel."""
    with options.open_store(db) as store:
        finding = store.finding(key)
        stored = best_case(store, finding, target, device and options.device_name(device))
        others = store.findings() if finding.cause != finding.id else []
        alike = [one for one in others if one.cause == finding.cause and one != finding]
    if as_json:
        options.print_json(terminal_finding.details_json(finding, stored))
    else:
        say(terminal_finding.details(finding, stored, alike))
