from typing import Annotated
lazy from contextlib import ExitStack

import typer

from difftest.cli import options
from difftest.report.terminal import counted, say
lazy from difftest.store.merge import merge


def command(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Database files or URLs.")],
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Add other databases to the one that --db names."""
    with ExitStack() as stack:
        # All are opened first, so that a wrong name changes nothing.
        opened = [stack.enter_context(options.open_store(source)) for source in sources]
        target = stack.enter_context(options.open_store(db, create=True))
        results = [(source.database.name, merge(target, source)) for source in opened]
    if as_json:
        options.print_json([{"source": name, **added._asdict()} for name, added in results])
        return
    for name, added in results:
        say(f"{name}: added {counted(added.runs, 'run')} and {counted(added.findings, 'finding')}")
