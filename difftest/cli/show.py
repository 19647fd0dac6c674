from typing import Annotated

import typer

from difftest.cli import options
from difftest.errors import UsageError
from difftest.report.terminal import say, some


def command(
    key: options.FindingId,
    target: Annotated[str | None, typer.Option("--target", metavar="GLOB", help="Show this target's Case.")] = None,
    device: Annotated[str | None, typer.Option("-d", "--device", help="Show this device's Case.")] = None,
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Show a finding: its inputs, expected and actual results, the rule broken, and the kernel."""
    from fnmatch import fnmatchcase

    from difftest.report import terminal_finding
    from difftest.store.search import stored_device

    with options.open_store(db) as store:
        finding = store.finding(key)
        where = stored_device(store, options.device_name(device)).key if device else None
        cases = store.cases(finding.id, device=where, limit=None if target else 1)
    stored = next((one for one in cases if fnmatchcase(one.target, target or "*")), None)
    if stored is None:
        raise UsageError(f"{finding.id} has no such Case; its targets are {some(finding.targets, 20)}")
    if as_json:
        options.print_json(terminal_finding.details_json(finding, stored))
    else:
        say(terminal_finding.details(finding, stored))
