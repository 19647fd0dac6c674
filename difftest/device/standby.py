"""Workers that are started ahead of need, since loading Python and a driver takes most of a short command's time."""

import atexit
import os
import threading
from collections import defaultdict
from collections.abc import Sequence

from difftest.device import drivers
from difftest.device.process import WorkerProcess, import_modules

WAIT_SECONDS = 10  # after which those that nobody took are stopped
_ANY_DRIVER = ""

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


def start_spares(count: int, modules: Sequence[str]) -> None:
    for _ in range(count):
        worker = drivers.new_worker()
        worker.tell(import_modules, modules)
        keep(_ANY_DRIVER, worker)


def take(library: str, settings: Sequence[tuple[str, str]] = (), *, spare: bool = True) -> WorkerProcess:
    """A worker that can see only this driver, and has run nothing on it."""
    if any(os.environ.get(name) != value for name, value in settings):
        return drivers.bound(drivers.new_worker(settings=settings), library)
    with _lock:
        if _waiting[library]:
            return _waiting[library].pop()
        worker = _waiting[_ANY_DRIVER].pop() if spare and _waiting[_ANY_DRIVER] else None
    return drivers.bound(worker or drivers.new_worker(), library)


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
