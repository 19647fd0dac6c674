from datetime import datetime

from difftest.cli import options
from difftest.report.terminal import amount, say, span, table


def command(db: options.Db = None, as_json: options.Json = False) -> None:
    """List the runs."""
    with options.open_store(db) as store:
        runs, trend = store.runs(), store.trend()
    started = {run.id: datetime.fromtimestamp(run.started).astimezone() for run in runs}
    if as_json:
        options.print_json(
            [
                {
                    "run": run.id,
                    "started": started[run.id].isoformat(timespec="seconds"),
                    "findings": trend.get(run.id, {}),
                }
                | {name: getattr(run, name) for name in ("seconds", "status", "checked", "seed", "label", "host")}
                | {"devices": [{"device": one.build.device.label, "driver": one.build.driver} for one in run.devices]}
                for run in runs
            ]
        )
        return
    rows = [
        (
            *(run.id, f"{started[run.id]:%Y-%m-%d %H:%M}", span(run.seconds), run.status, amount(run.checked)),
            ", ".join(f"{count} {state}" for state, count in trend.get(run.id, {}).items()),
            run.label,
            ", ".join(f"{one.build.device.name} ({one.build.driver})" for one in run.devices),
        )
        for run in runs
    ]
    say(table(rows, ("RUN", "STARTED", "TIME", "STATUS", "CHECKED", "FINDINGS", "LABEL", "DEVICES")))
