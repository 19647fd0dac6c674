import os
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer
lazy import msgspec

from difftest.cli import options
from difftest.errors import UsageError
from difftest.report.terminal import say
lazy from difftest.campaign import settings
lazy from difftest.campaign.run import run_campaign
lazy from difftest.campaign.settings import Settings
lazy from difftest.device import discovery, standby, variables
lazy from difftest.report import junit, terminal_run
lazy from difftest.store.reader import Store
lazy from difftest.triage.known import load as load_known


def command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Kernel or litmus files, captures, or a campaign's .toml."),
    ] = None,
    devices: options.Devices = None,
    only: options.Only = None,
    time: Annotated[str | None, typer.Option("--time", metavar="90s|10m|8h", help="The budget [1m].")] = None,
    seed: Annotated[int | None, typer.Option("--seed", metavar="N", help="Makes the inputs repeatable.")] = None,
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="Try every input, and end when done.")] = False,
    ref: Annotated[Path | None, typer.Option("--ref", metavar="FILE.c", help="The kernel's C reference.")] = None,
    macros: options.Macros = None,
    folders: options.Folders = None,
    against: Annotated[str | None, typer.Option("--against", metavar="DEVICE", help="Compare with it.")] = None,
    jobs: options.Jobs = None,
    label: options.Label = None,
    env: options.Env = None,
    known: options.Known = None,
    fail_on: options.FailOn = None,
    config: Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A campaign file.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the last run that was cut short.")] = False,
    ignore_self_test: Annotated[
        bool, typer.Option("--ignore-self-test", help="Also test devices that fail it (or OCL_IGNORE_SELF_TEST=1).")
    ] = False,
    junit_file: options.Junit = None,
    scheduler: Annotated[str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on Dask.")] = None,
    tls_ca_file: Annotated[Path | None, typer.Option(metavar="FILE", help="For a tls:// scheduler.")] = None,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="For a tls:// scheduler.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="For a tls:// scheduler.")] = None,
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Fuzz the built-in targets, or only the given files.

    Exits 0 with no findings beyond the known issues, 1 with findings, 2 on bad usage, and 3 if it is inconclusive.
    """
    stop = stop_on_signals()

    # A kernel's description is read from beside it, and a pattern such as `my.*` names both.
    descriptions = {file.with_suffix(".toml") for file in files or () if file.suffix.lower() == ".cl"}
    files = [file for file in files or () if file not in descriptions]
    campaigns = [file for file in files if file.suffix.lower() == ".toml"] + ([config] if config else [])
    if len(campaigns) > 1:
        raise UsageError(f"a run takes one campaign file, not {' and '.join(map(str, campaigns))}")
    base = settings.load(campaigns[0]) if campaigns else settings.Settings()
    given = {
        "files": tuple(file for file in files if file not in campaigns),
        "devices": tuple(devices or ()),
        "only": tuple(only or ()),
        "seconds": None if time is None else settings.duration(time),
        "known": known and base.known + load_known(known),
        "ignore_self_test": ignore_self_test or os.environ.get("OCL_IGNORE_SELF_TEST", "0") not in ("", "0"),
        "exhaustive": exhaustive,
        "reference": ref,
        "options": options.build_options(macros, folders),
        "against": against,
        "jobs": jobs,
        "label": label,
        "fail_on": fail_on and fail_on.value,
        "env": variables.parsed(env or ()),
        "db": db,
        "resume": resume,
        "scheduler": scheduler,
        "tls_ca_file": tls_ca_file,
        "tls_cert": tls_cert,
        "tls_key": tls_key,
    }
    chosen = {name: value for name, value in given.items() if value} | ({} if seed is None else {"seed": seed})
    carry_out(msgspec.structs.replace(base, **chosen), stop, junit_file, as_json=as_json)


def carry_out(wanted: Settings, stop: threading.Event, junit_file: Path | None, *, as_json: bool) -> None:
    discovering = None
    if not wanted.scheduler:  # workers and drivers load while the rest is imported
        standby.enable()
        discovering = discovery.begin(wanted.configurations)

    if junit_file:
        junit.begin(junit_file)
    with terminal_run.announcing() as observer:
        outcome = run_campaign(wanted, observer, stop, discovering)
    if as_json:
        options.print_json(terminal_run.as_json(outcome))
    else:
        say(terminal_run.summary(outcome))
    if outcome.error:
        say(f"difftest: {outcome.error}", error=True)
    if junit_file:
        with Store(wanted.db) as store:
            junit.write(junit_file, outcome, store)
    raise typer.Exit(outcome.exit_code)


def stop_on_signals() -> threading.Event:
    """The first signal ends the run with a summary, and a second Ctrl-C ends it at once."""
    stop = threading.Event()

    def handle(number: int, _: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop
