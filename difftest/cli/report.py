from pathlib import Path

from difftest.cli import options
from difftest.report.terminal import say
lazy from difftest.report.html.site import write_site

DEFAULT_FOLDER = Path("difftest-report")


def command(output: options.Output = DEFAULT_FOLDER, db: options.Db = None, as_json: options.Json = False) -> None:
    """Write the database as static HTML that needs no network."""
    with options.open_store(db) as store:
        findings = write_site(store, output)
    if as_json:
        options.print_json({"index": str(output / "index.html"), "findings": findings})
    else:
        say(str(output / "index.html"))
