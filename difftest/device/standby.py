"""Keeps the workers that listed the drivers' devices, since loading a driver takes much of a short command's time."""

import atexit
import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence

from difftest.device import drivers
from difftest.device.process import WorkerProcess

WAIT_SECONDS = 10  # after which those that nobody took are stopped

_lock = threading.Lock()
_waiting: dict[str, list[WorkerProcess]] = defaultdict(list)  # by the library that they have loaded
_open = threading.Event()


def enable() -> None:
    """For a program that leaves its environment alone, because a worker gets it as it was when it started."""
    timer = threading.Timer(WAIT_SECONDS, _dismiss)
    timer.daemon = True
    _open.set()
    timer.start()
    atexit.register(_dismiss)


def take(library: str, settings: Sequence[tuple[str, str]] = (), modules: Iterable[str] = ()) -> WorkerProcess:
    """A worker that can see only this driver, and has run nothing on it."""
    with _lock:
        if _waiting[library] and all(os.environ.get(name) == value for name, value in settings):
            return _waiting[library].pop()
    return drivers.bound(drivers.new_worker(settings=settings, modules=modules), library)


def keep(library: str, worker: WorkerProcess) -> None:
    with _lock:
        if _open.is_set():
            _waiting[library].append(worker)
            return
    worker.close()


def _dismiss() -> None:
    with _lock:
        _open.clear()
        workers = [worker for waiting in _waiting.values() for worker in waiting]
        _waiting.clear()
    for worker in workers:
        worker.close()
