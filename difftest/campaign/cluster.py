"""Nodes on the workers of a Dask cluster, which may come and go."""

import contextlib
import logging
import pickle
import queue
import re
import threading
import uuid
from collections import ChainMap
from collections.abc import Callable
from typing import Any

import distributed

from difftest.campaign import dask_worker, units
from difftest.campaign.nodes import Node, NodeLostError, share_cores
from difftest.campaign.settings import Settings
from difftest.device.discovery import Discovery
from difftest.errors import CancelledError, DifftestError, SetupError, UsageError
from difftest.model.device import Device, matching
from difftest.model.work import Problem

CONNECT_SECONDS = 15
POLL_SECONDS = 0.5
PARTING_SECONDS = 2


class _Machine:
    """A Dask worker. Tasks are pinned to it, so Dask never runs one twice, and the campaign decides what to redo."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self.gone = ""  # why

    def call(self, cancelled: Callable[[], bool], function: Callable[..., Any], *arguments: object) -> Any:
        done = threading.Event()
        try:
            future = self.client.submit(function, *arguments, workers=[self.address], pure=False)
            future.add_done_callback(lambda _: done.set())
            while not done.wait(POLL_SECONDS) or future.status == "lost":
                done.clear()
                if future.done() and future.status != "lost":
                    break
                if self.gone or cancelled():
                    future.cancel()
                    raise NodeLostError(self.gone) if self.gone else CancelledError("the run has ended")
            error = future.exception(CONNECT_SECONDS)
            if error is None:
                return future.result(CONNECT_SECONDS)
        except DifftestError:
            raise
        except Exception as trouble:  # Dask has many ways to say that a connection or a worker went
            raise NodeLostError(self.gone or f"Dask dropped its task ({type(trouble).__name__})") from None
        raise NodeLostError("its worker died") if isinstance(error, distributed.KilledWorker) else error


class _RemoteSlot:
    def __init__(self, machine: _Machine, device: Device, name: str) -> None:
        self._machine, self._device, self._name = machine, device, name
        self._closed = False

    def perform(self, unit: units.Unit) -> object:
        return self._machine.call(
            lambda: self._closed, dask_worker.perform, self._name, pickle.dumps((self._device, unit))
        )

    def close(self) -> None:
        self._closed = True


class ClusterPool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._name = uuid.uuid4().hex
        self._arrivals: queue.SimpleQueue[Node | Problem] = queue.SimpleQueue()
        self._closed = threading.Event()
        self.unmatched = list(settings.devices)
        self._client = _connect(settings)
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    @property
    def may_grow(self) -> bool:
        return self._watcher.is_alive()

    def arrivals(self) -> list[Node | Problem]:
        return [self._arrivals.get() for _ in range(self._arrivals.qsize())]

    def close(self) -> None:
        self._closed.set()
        # Workers that cannot be reached now close their workers when these have been idle for a while.
        with contextlib.suppress(Exception):
            self._client.sync(self._client.run, dask_worker.release, self._name, callback_timeout=PARTING_SECONDS)
        with contextlib.suppress(Exception):
            self._client.close(timeout=PARTING_SECONDS)

    def _watch(self) -> None:
        machines: dict[tuple[str, str], _Machine] = {}
        while not self._closed.is_set():
            try:
                workers = self._client.sync(self._client.scheduler.identity, n_workers=-1)["workers"]
            except Exception:
                for machine in machines.values():
                    machine.gone = "the scheduler cannot be reached"
                self._arrivals.put(Problem("", f"the scheduler at {self._settings.scheduler} is gone", "device-lost"))
                return
            # A worker that restarts may get its old address, but not its old folder.
            present = {(address, str(worker.get("local_directory"))) for address, worker in workers.items()}
            for key in machines.keys() - present:
                machines.pop(key).gone = "its worker has left the cluster"
            for key in present - machines.keys():
                machines[key] = _Machine(self._client, key[0])
                threading.Thread(target=self._enlist, args=[machines[key]], daemon=True).start()
            self._closed.wait(POLL_SECONDS)

    def _enlist(self, machine: _Machine) -> None:
        try:
            each, cores = machine.call(self._closed.is_set, dask_worker.advertise, self._settings.configurations)
        except Exception as error:
            self._arrivals.put(Problem("", f"the worker at {machine.address} is left out: {error}", "device-lost"))
            return
        found = Discovery(
            [device for one in each for device in one.devices], dict(ChainMap(*(one.broken for one in each)))
        )
        self.unmatched = [text for text in self.unmatched if not matching(found.devices, text)]
        for library, why in {} if self._settings.devices else found.broken.items():
            self._arrivals.put(
                Problem("", f"the driver {library} at {machine.address} offers no device: {why}", "device-lost")
            )
        texts = self._settings.devices or [""]
        named = {device for one in each for text in texts for device in matching(one.devices, text)}
        devices = [device for device in found.devices if device in named]
        if not devices:
            offered = ", ".join(device.label for device in found.devices) or "none"
            self._arrivals.put(Problem("", f"the worker at {machine.address} has no device to test; it has: {offered}"))
            return
        counts, threads = share_cores(devices, cores, self._settings)
        for device, count in zip(devices, counts, strict=True):
            slots = [_RemoteSlot(machine, device, self._name + uuid.uuid4().hex) for _ in range(count)]
            self._arrivals.put(Node(device, slots, threads, machine.address))


def _connect(settings: Settings) -> Any:
    for name in ("distributed", "distributed.client"):  # they log tracebacks for what we report in a line
        logging.getLogger(name).setLevel(logging.CRITICAL)
    # So does asyncio, for a task that Dask abandons when a worker dies just as its result is fetched.
    logging.getLogger("asyncio").addFilter(lambda record: "Client._gather" not in record.getMessage())
    # All is checked beforehand, because a client that fails to start over bad settings hangs the exit.
    address = re.fullmatch(r"(?:(tcp|tls)://)?[^/@\s]+:(\d{1,5})/?", settings.scheduler or "")
    if not address or int(address[2]) > 65_535:
        raise UsageError("a scheduler's address looks like tcp://host:8786 or tls://host:8786")
    files = (settings.tls_ca_file, settings.tls_cert, settings.tls_key)
    security = None
    if any(files) or address[1] == "tls":
        if address[1] != "tls" or not all(file and file.is_file() for file in files):
            raise UsageError("TLS needs a tls:// address and three files: --tls-ca-file, --tls-cert and --tls-key")
        authority, certificate, key = map(str, files)
        security = distributed.Security(
            tls_ca_file=authority, tls_client_cert=certificate, tls_client_key=key, require_encryption=True
        )
        try:
            security.get_connection_args("client")
        except OSError as error:
            raise UsageError(f"cannot use the TLS files: {error}") from None
    try:
        return distributed.Client(
            address[0].rstrip("/"), security=security, timeout=CONNECT_SECONDS, set_as_default=False
        )
    except OSError as error:
        raise SetupError(f"cannot reach the scheduler at {settings.scheduler}: {error}") from None
