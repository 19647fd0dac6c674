"""The options that commands share, and what they resolve to."""

import functools
import itertools
import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from difftest.report.terminal import say
lazy from difftest.device import discovery, standby, variables
lazy from difftest.device.discovery import select
lazy from difftest.errors import SetupError
lazy from difftest.model.device import Device
lazy from difftest.reference.includes import as_options
lazy from difftest.store.reader import Store

DEFAULT_DB = "difftest.db"
_json_values = itertools.count()
_DEVICE_HELP = "A device's index, or part of its name or its platform's."


class Severity(StrEnum):
    major = "major"
    minor = "minor"


Db = Annotated[
    str | None,
    typer.Option(
        "--db", envvar="DIFFTEST_DB", metavar="PATH|URL", help=f"SQLite file or PostgreSQL URL [{DEFAULT_DB}]."
    ),
]
# Scripts pass --db to every command, also to those that have no use for it.
Unused = Annotated[str | None, typer.Option("--db", hidden=True)]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
OneDevice = Annotated[str | None, typer.Option("-d", "--device", metavar="TEXT", help=_DEVICE_HELP)]
Devices = Annotated[
    list[str] | None, typer.Option("-d", "--device", metavar="TEXT", help=f"{_DEVICE_HELP} Repeatable.")
]
Env = Annotated[
    list[str] | None, typer.Option("--env", metavar="NAME=VALUE", help="Set a variable for the driver. Repeatable.")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", metavar="N", min=1, max=1024, help="Workers for each device.")
]
Label = Annotated[str | None, typer.Option("--label", help="A name for this build of the driver.")]
Known = Annotated[Path | None, typer.Option("--known", metavar="FILE", help="Known issues, in TOML.")]
Junit = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Write JUnit XML.")]
FailOn = Annotated[Severity | None, typer.Option("--fail-on", help="The least severity that fails the run [minor].")]
Only = Annotated[list[str] | None, typer.Option("--only", metavar="GLOB", help="Only matching targets. Repeatable.")]
Macros = Annotated[list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="Defines a macro. Repeatable.")]
Folders = Annotated[list[Path] | None, typer.Option("-I", metavar="DIR", help="Has headers. Repeatable.")]
Output = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write to.")]
FindingId = Annotated[str, typer.Argument(metavar="ID", help="A finding's id, or its start.")]


def print_json(value: object) -> None:
    """Prints only the first value that it is given, so that an error after a result does not add a second."""
    if next(_json_values) == 0:
        print(json.dumps(value), flush=True)


def build_options(macros: list[str] | None, folders: list[Path] | None) -> str:
    return as_options(macros or (), folders or ())


def open_store(db: str | None, *, create: bool = False) -> Store:
    return Store(db or DEFAULT_DB, create=create)


@functools.cache
def all_devices(*env: str) -> list[Device]:
    """Says on stderr why any driver offers none, and raises `SetupError` if there are none at all."""
    standby.enable()
    found = discovery.discover(variables.parsed(env))
    for library, why in found.broken.items():
        say(f"the driver {library} offers no device: {why}", error=True)
    if not found.devices:
        raise SetupError(discovery.NO_DEVICE)
    return found.devices


def one_device(text: str | None) -> Device:
    return select(all_devices(), text)


def device_name(text: str) -> str:
    """For looking a device up in the database. Only an index needs the drivers to be asked."""
    return one_device(text).label if text.isdecimal() and len(text) == 1 else text
