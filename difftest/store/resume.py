"""Finds the run that `--resume` continues."""

import socket
import time
from typing import Any, NamedTuple

import psutil
from sqlalchemy import select

from difftest.store.database import retried
from difftest.store.reader import Store
from difftest.store.records import Run
from difftest.store.schema import runs

SILENCE_SECONDS = 120  # after which a run on another machine counts as dead


class Unfinished(NamedTuple):
    run: Run
    settings: dict[str, Any]


@retried
def latest_unfinished(store: Store) -> Unfinished | None:
    """The newest run that was interrupted or killed. One that is still going is left alone."""
    query = select(runs).where(runs.c.status != "finished").order_by(runs.c.started.desc())
    with store.database.reading() as connection:
        rows = connection.execute(query).all()
    row = next((row for row in rows if row.status == "interrupted" or not _is_alive(row)), None)
    return Unfinished(store.run(row.id), row.settings) if row else None


def _is_alive(row: Any) -> bool:
    if row.host != socket.gethostname():
        return bool(time.time() - row.updated < SILENCE_SECONDS)
    try:
        process = psutil.Process(row.pid)
        # A process that began later only has the same number.
        return bool(process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= row.updated + 1)
    except psutil.Error:
        return False
