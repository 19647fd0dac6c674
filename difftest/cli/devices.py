from difftest.cli import options
from difftest.errors import SetupError
from difftest.report.terminal import one_line, say, section, table
lazy from difftest.device.health import health_of_all


def command(db: options.Unused = None, as_json: options.Json = False) -> None:
    """List the devices, and whether each passes the self-test."""
    try:
        devices = options.all_devices()
    except SetupError:
        if as_json:
            options.print_json([])
        raise
    surveyed = list(enumerate(zip(devices, health_of_all(devices), strict=True)))
    if as_json:
        plain = ("platform", "name", "vendor", "type", "version", "driver_version", "library", "configuration")
        options.print_json(
            [
                {"index": index, **{name: getattr(device, name) for name in plain}, "driver": driver}
                | {"self_test": test.outcome, "detail": test.detail, "capabilities": sorted(device.capabilities)}
                for index, (device, (test, driver)) in surveyed
            ]
        )
        return
    header = ("#", "PLATFORM", "DEVICE", "TYPE", "DRIVER", "BUILD", "SELF-TEST", "CONFIGURATION")
    rows = [
        (index, one.platform, one.name, one.type, one.driver_version, driver, test.outcome, one.configuration)
        for index, (one, (test, driver)) in surveyed
    ]
    columns = len(header) if any(device.configuration for device in devices) else -1
    details = (section(one_line(device.label), test.detail) for _, (device, (test, _)) in surveyed)
    say(f"{table((row[:columns] for row in rows), header[:columns])}\n{''.join(details)}".rstrip())
