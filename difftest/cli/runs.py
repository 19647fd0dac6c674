from datetime import datetime

from difftest.cli import options
from difftest.report.terminal import amount, say, span, table
lazy from difftest.store.records import Build, Run


def command(db: options.Db = None, as_json: options.Json = False) -> None:
    """List the runs."""
    with options.open_store(db) as store:
        runs, trend = store.runs(), store.trend()
    if as_json:
        options.print_json([_as_json(run, trend.get(run.id, {})) for run in runs])
        return
    rows = []
    for run in runs:
        started, checked = f"{_started(run):%Y-%m-%d %H:%M}", amount(run.checked)
        findings = ", ".join(f"{count} {state}" for state, count in trend.get(run.id, {}).items())
        devices = ", ".join(_device(one.build) for one in run.devices)
        rows.append((run.id, started, span(run.seconds), run.status, checked, findings, run.label, devices))
    say(table(rows, ("RUN", "STARTED", "TIME", "STATUS", "CHECKED", "FINDINGS", "LABEL", "DEVICES")))


def _device(build: Build) -> str:
    return f"{build.device.name} ({', '.join(filter(None, (build.driver, build.device.configuration)))})"


def _started(run: Run) -> datetime:
    return datetime.fromtimestamp(run.started).astimezone()


def _as_json(run: Run, findings: object) -> dict[str, object]:
    head = {"run": run.id, "started": _started(run).isoformat(timespec="seconds"), "findings": findings}
    plain = {name: getattr(run, name) for name in ("seconds", "status", "checked", "seed", "label", "host")}
    devices = [
        {
            "device": one.build.device.label,
            "driver": one.build.driver,
            "environment": dict(one.build.device.environment),
        }
        for one in run.devices
    ]
    return head | plain | {"devices": devices}
