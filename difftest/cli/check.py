import re
from pathlib import Path
from typing import Annotated

import typer

from difftest.cli import options, run
from difftest.errors import UsageError
lazy from difftest.campaign.settings import Settings
lazy from difftest.device import variables
lazy from difftest.triage.known import load


def command(
    devices: options.Devices = None,
    only: options.Only = None,
    known: options.Known = None,
    shard: Annotated[str, typer.Option("--shard", metavar="I/N", help="Do only the Ith of N parts.")] = "1/1",
    fail_on: options.FailOn = None,
    env: options.Env = None,
    jobs: options.Jobs = None,
    label: options.Label = None,
    junit_file: options.Junit = None,
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Do a fixed amount of work, as a gate for a merge request.

    Exits 0 with no findings beyond the known issues, 1 with findings, 2 on bad usage, and 3 if it is inconclusive.
    """
    stop = run.stop_on_signals()

    parts = re.fullmatch(r"(\d{1,4})/(\d{1,4})", shard)
    if not (parts and 1 <= int(parts[1]) <= int(parts[2])):
        raise UsageError(f"{shard!r} is no shard; write it like 1/2 or 2/2")
    settings = Settings(
        shard=(int(parts[1]), int(parts[2])),
        seed=0,
        devices=tuple(devices or ()),
        only=tuple(only or ()),
        known=load(known) if known else (),
        fail_on=fail_on.value if fail_on else "minor",
        env=variables.parsed(env or ()),
        jobs=jobs,
        label=label or "",
        db=db or Path(options.DEFAULT_DB),
    )
    run.carry_out(settings, stop, junit_file, as_json=as_json)
