import typer

from difftest.cli import options
from difftest.report.terminal import one_line, say
lazy from difftest.device.discovery import select
lazy from difftest.device.health import health_of_all

_EXIT_CODES = {"works": 0, "silently wrong": 1, "error": 2}


def command(wanted: options.Devices = None, db: options.Unused = None, as_json: options.Json = False) -> None:
    """Run the self-test.

    Exits 0 if the device works, 1 if it is silently wrong, and 2 on an error. Of several devices, the worst counts.
    """
    present = options.all_devices()
    devices = [select(present, text) for text in wanted or ()] or present
    results = [(device, health.self_test) for device, health in zip(devices, health_of_all(devices), strict=True)]
    if as_json:
        options.print_json([{"device": device.label, **test._asdict()} for device, test in results])
    else:
        for device, test in results:
            say(f"{one_line(device.label)}: {test.outcome}\n{test.detail}".strip())
    raise typer.Exit(max(_EXIT_CODES[test.outcome] for _, test in results))
