from pathlib import Path
from typing import Annotated, Any
lazy from concurrent.futures import ThreadPoolExecutor

import typer

from difftest.cli import options
from difftest.errors import UsageError
from difftest.report.terminal import counted, one_line, say, section, table
lazy from difftest.cores import usable_cores
lazy from difftest.device.discovery import select
lazy from difftest.model.device import Device
lazy from difftest.report.terminal_finding import describe_failure
lazy from difftest.triage import reproduce
lazy from difftest.triage.replay import Replay
lazy from difftest.triage.reproduce import Bug

type Replays = list[tuple[Device, Replay]]

_SKIP = 125  # `git bisect run` takes this as "cannot be tested"


def command(
    wanted: Annotated[
        list[str],
        typer.Argument(metavar="ID|FILE...", help="Findings' ids or their starts, JSON cases, or folders of those."),
    ],
    device: options.OneDevice = None,
    all_devices: Annotated[bool, typer.Option("--all-devices", help="Try every device, and print a table.")] = False,
    env: options.Env = None,
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Replay findings.

    Exits 0 if all pass now, 1 if any fails the same way, and 125 otherwise, as `git bisect run` expects.
    """
    if device and all_devices:
        raise UsageError("give -d or --all-devices, not both")
    with ThreadPoolExecutor(usable_cores()) as pool:
        discovered = pool.submit(options.all_devices, *env or ())  # while the rest is imported, and the database opens

        bugs = [reproduce.load(one, db or options.DEFAULT_DB) for what in wanted for one in _files_of(what)]
        present = discovered.result()
        chosen = present if all_devices else [select(present, device)] if device else []
        devices = [chosen or bug.devices_among(present) for bug in bugs]
        done = list(pool.map(lambda bug, some: [(one, bug.reproduce(one)) for one in some], bugs, devices))
    code = _code([pair for replays in done for pair in replays])
    is_single = len(wanted) == 1 and not Path(wanted[0]).is_dir()
    if as_json:
        values = list(map(_as_json, bugs, done, strict=True))
        options.print_json(values[0] if is_single else {"exit_code": code, "findings": values})
    elif is_single:
        say(_one(bugs[0], done[0], as_table=all_devices))
    else:
        say(_many(bugs, done))
    raise typer.Exit(code)


def _files_of(what: str) -> list[str]:
    if not Path(what).is_dir():
        return [what]
    if files := sorted(map(str, Path(what).rglob("*.json"))):
        return files
    raise UsageError(f"the folder {what} holds no JSON case")


def _code(replays: Replays) -> int:
    results = {replay.result for _, replay in replays}
    return 1 if "fails" in results else 0 if results == {"passes"} else _SKIP


def _as_json(bug: Bug, replays: Replays) -> dict[str, Any]:
    rows = [
        {"device": one.label, "result": replay.result, "target": replay.target, "detail": replay.detail}
        | {"trials": replay.verdict.trials}
        for one, replay in replays
    ]
    return {"id": bug.id, "title": bug.title, "exit_code": _code(replays), "devices": rows}


def _one(bug: Bug, replays: Replays, *, as_table: bool) -> str:
    head, ((first, replay), *others) = f"{one_line(bug.id)}  {one_line(bug.title)}\n", replays
    if as_table or others:
        cells = [(one.label, one.driver_version, replay.result, replay.detail) for one, replay in replays]
        return head + table(cells, ("DEVICE", "DRIVER", "RESULT", "DETAIL"))
    failure = replay.verdict.failure
    detail = f"{describe_failure(failure)}\n{failure.output}" if failure else replay.detail
    return head + section(f"{one_line(replay.target)} {replay.result} on {one_line(first.label)}", detail).rstrip()


def _many(bugs: list[Bug], done: list[Replays]) -> str:
    rows = [
        (replay.result, bug.id, bug.title, one.label)
        for bug, replays in zip(bugs, done, strict=True)
        for one, replay in replays
    ]
    rows.sort(key=lambda row: row[0] == "passes")
    passing = sum(_code(replays) == 0 for replays in done)
    return f"{table(rows, ('RESULT', 'ID', 'TITLE', 'DEVICE'))}\n\n{passing} of {counted(len(bugs), 'finding')} pass."
