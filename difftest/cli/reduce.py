import signal
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from difftest.cli import options
from difftest.report.terminal import say
lazy from difftest.cores import usable_cores
lazy from difftest.engine.source.text import formatted
lazy from difftest.model.case import Case
lazy from difftest.triage import reduce_saved
lazy from difftest.triage.reduce import lines_of

LOG_SECONDS = 10  # between progress lines, when they do not go to a terminal
_INTERRUPTED = 130


def command(
    what: Annotated[str, typer.Argument(metavar="ID|FILE", help="A finding's id or its start, or a JSON case.")],
    device: options.OneDevice = None,
    jobs: options.Jobs = None,
    env: options.Env = None,
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Reduce the source of a finding to a few lines.

    The first Case is kept: a finding gets a second, and NAME.json gets NAME.reduced.json beside it.
    After Ctrl-C, the same command goes on from where it stopped.
    """
    present = options.all_devices(*env or ())
    with reduce_saved.opened(what, db or options.DEFAULT_DB, present, device) as saved:
        with saved.reducer(jobs or usable_cores(), _ProgressLine()) as reducer:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: reducer.stop())
            reducer.reduce()
            reduced = reducer.result()
        place = saved.keep(reduced)
    lines, first = lines_of(reduced.case), reduced.progress.first_lines
    if as_json:
        fields = {"id": saved.id, "lines": lines, "first_lines": first, "finished": reduced.is_finished}
        options.print_json(fields | {"source": reduced.case.source, "file": place if Path(place).is_file() else None})
    else:
        ending = "" if reduced.is_finished else " It was interrupted; the same command goes on."
        say(f"\n{reduced.case.source}\nFrom {first:,} lines to {lines:,}.{ending}")
        say(f"Reproduce it with: difftest reproduce {place}")
    raise typer.Exit(0 if reduced.is_finished else _INTERRUPTED)


class _ProgressLine:
    def __init__(self) -> None:
        self._started, self._shown = time.monotonic(), 0.0

    def __call__(self, best: Case, tried: int) -> None:
        now, is_terminal = time.monotonic(), sys.stderr.isatty()
        if now - self._shown >= (1 if is_terminal else LOG_SECONDS):
            self._shown, lines = now, formatted(best.source).count("\n")
            line = f"{now - self._started:.0f} s: {lines:,} lines, {tried:,} candidates tried"
            print(
                f"\r{line}\x1b[K" if is_terminal else line, end="" if is_terminal else "\n", file=sys.stderr, flush=True
            )
