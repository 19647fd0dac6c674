"""What runs on a Dask worker. Drivers stay in child processes there too, so a crash does not cost the worker."""

import pickle
import threading

from distributed import get_worker, secede

from difftest.campaign import units
from difftest.device.device_worker import DeviceWorker
from difftest.device.discovery import Discovery, discover_each

IDLE_SECONDS = 60  # after which a slot's worker is closed, in case its campaign was killed

_lock = threading.Lock()
_workers: dict[str, DeviceWorker] = {}  # by slot
_reapers: dict[str, threading.Timer] = {}


def advertise(configurations: dict[str, dict[str, str]]) -> tuple[list[Discovery], int]:
    """The worker's devices in each configuration, and how many cores it was given."""
    return discover_each(configurations), get_worker().state.nthreads


def perform(slot: str, payload: bytes) -> object:
    """The payload is pickled by us, so that Dask does not walk through every Case."""
    secede()  # slots limit the work, and there may be more of them than threads
    device, unit = pickle.loads(payload)
    with _lock:
        if reaper := _reapers.pop(slot, None):
            reaper.cancel()
        worker = _workers.setdefault(slot, DeviceWorker(device))
    try:
        return units.perform(unit, worker)
    finally:
        with _lock:
            _reapers[slot] = threading.Timer(IDLE_SECONDS, release, [slot])
            _reapers[slot].daemon = True
            _reapers[slot].start()


def release(prefix: str) -> None:
    """Closes the slots whose names start so, which cancels their units."""
    with _lock:
        workers = [_workers.pop(slot) for slot in list(_workers) if slot.startswith(prefix)]
        for slot in [slot for slot in _reapers if slot.startswith(prefix)]:
            _reapers.pop(slot).cancel()
    for worker in workers:
        worker.close()
