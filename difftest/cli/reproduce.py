from typing import Annotated

import typer

from difftest.cli import options
from difftest.errors import UsageError
from difftest.report.terminal import one_line, say, section, table

_SKIP = 125  # `git bisect run` takes this as "cannot be tested"


def command(
    what: Annotated[str, typer.Argument(metavar="ID|FILE", help="A finding's id or its start, or a JSON case.")],
    device: options.OneDevice = None,
    all_devices: Annotated[bool, typer.Option("--all-devices", help="Try every device, and print a table.")] = False,
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Replay a finding.

    Exits 0 if it passes now, 1 if it fails the same way, and 125 otherwise, as `git bisect run` expects.
    """
    from concurrent.futures import ThreadPoolExecutor

    from difftest.device.discovery import label_among, select

    if device and all_devices:
        raise UsageError("give -d or --all-devices, not both")
    with ThreadPoolExecutor(1) as pool:
        discovered = pool.submit(options.all_devices)  # while the rest is imported, and the database opens
        from difftest.triage import reproduce

        bug = reproduce.load(what, db or options.DEFAULT_DB)
        present = discovered.result()
    devices = present if all_devices else [select(present, device)] if device else bug.devices_among(present)
    replays = [(one, bug.reproduce(one)) for one in devices]
    results = {replay.result for _, replay in replays}
    code = 1 if "fails" in results else 0 if results == {"passes"} else _SKIP
    if as_json:
        rows = [
            {"device": one.label, "result": replay.result, "target": replay.target, "detail": replay.detail}
            | {"trials": replay.verdict.trials}
            for one, replay in replays
        ]
        options.print_json({"id": bug.id, "title": bug.title, "exit_code": code, "devices": rows})
        raise typer.Exit(code)
    from difftest.report.terminal_finding import describe_failure

    say(f"{one_line(bug.id)}  {one_line(bug.title)}")
    (first, replay), *others = replays
    if all_devices or others:
        cells = [
            (label_among(present, one), one.driver_version, replay.result, replay.detail) for one, replay in replays
        ]
        say(table(cells, ("DEVICE", "DRIVER", "RESULT", "DETAIL")))
    else:
        failure = replay.verdict.failure
        detail = f"{describe_failure(failure)}\n{failure.output}" if failure else replay.detail
        say(section(f"{one_line(replay.target)} {replay.result} on {one_line(first.label)}", detail).rstrip())
    raise typer.Exit(code)
