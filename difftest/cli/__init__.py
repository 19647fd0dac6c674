"""The command line, which parses and prints and does nothing else.

A command is a module here with a function `command`, and a name in `COMMANDS`. It takes shared options from
`options`, raises `difftest.errors` for `main` to report, and imports the rest of difftest with `lazy`, so that
`--help` is quick.
"""

import contextlib
import gc
import re
import sys
import traceback
from importlib import import_module
lazy from importlib.metadata import version

import typer

from difftest.cli.options import print_json
from difftest.errors import DifftestError, UsageError
from difftest.report.terminal import guard_streams, say

COMMANDS = (
    "devices",
    "selftest",
    "targets",
    "capture",
    "run",
    "check",
    "baseline",
    "list",
    "show",
    "reproduce",
    "reduce",
    "export",
    "litmus",
    "report",
    "runs",
    "diff",
    "merge",
)

_USAGE, _COULD_NOT = 2, 3
# These give 1 or 3 a meaning of their own, so every error has one code.
_ERROR_CODE = {"reproduce": 125, "selftest": 2}


def main() -> None:
    gc.set_threshold(50_000)  # collecting during imports costs a short command a tenth of its time
    guard_streams()
    app = typer.Typer(
        help="Finds bugs in OpenCL implementations, and turns each into a small reproducer.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in COMMANDS:
        app.command(name)(import_module(f"{__name__}.{name}").command)
    special = _ERROR_CODE.get(next((word for word in sys.argv[1:] if word in COMMANDS), ""))
    try:
        if any(re.search("[\udc80-\udcff]", word) for word in sys.argv[1:]):
            raise UsageError("an argument is not valid UTF-8; rename the file that it names")
        _run(app)
    except SystemExit as ending:
        if ending.code == _USAGE:  # Typer has said why, on stderr
            _error_as_json("bad usage")
        sys.exit((special or _USAGE) if ending.code == _USAGE else ending.code)
    except (DifftestError, OSError) as error:
        say(f"difftest: {error}", error=True)
        _error_as_json(str(error))
        sys.exit(special or (_USAGE if isinstance(error, UsageError) else _COULD_NOT))
    except Exception as error:  # Python's own exit code, 1, would say that the device has a bug
        say(traceback.format_exc(), error=True)
        _error_as_json(repr(error))
        sys.exit(special or _COULD_NOT)
    finally:
        gc.freeze()  # spares the last collection


def _run(app: typer.Typer) -> None:
    try:
        app(prog_name="difftest")
    except SystemExit as ending:
        # Typer turns this error, from a file or a socket, into exit code 1, which says that the device has a bug.
        if isinstance(ending.__context__, BrokenPipeError):
            raise ending.__context__ from None
        raise


def _error_as_json(message: str) -> None:
    if "--json" in sys.argv:
        with contextlib.suppress(OSError):  # stderr has it too
            print_json({"error": message})


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"difftest {version('difftest')}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version."),
) -> None:
    pass
