"""Starts workers by forking a server that has done their imports, which are a third of a new worker's time.

The server never loads a driver or runs a reference, so each worker is as fresh as one that was spawned.
"""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterable, Mapping

from difftest.device.worker.main import NUMBER, Start
from difftest.errors import HarnessError

# A process reads these as it starts or imports, so workers that differ in one need servers of their own.
_READ_EARLY = ("LD_", "PY", "MALLOC_", "GLIBC_", "ASAN_", "OPENBLAS_", "XDG_", "HOME")

_lock = threading.Lock()
_servers: dict[frozenset[tuple[str, str]], _Server] = {}


class Child:
    """The server says on `news` first which process it has started, and later how that ended."""

    def __init__(self, news: socket.socket) -> None:
        self._news, self._pid_lock, self._status_lock = news, threading.Lock(), threading.Lock()
        self._pid: int | None = None
        self._status: int | None = None

    @property
    def pid(self) -> int:
        with self._pid_lock:
            self._pid = self._pid or self._next()
        if self._pid is None:
            raise HarnessError(f"a worker could not be started with {sys.executable}")
        return self._pid

    def wait(self) -> int:
        """The exit status, which is negative for a signal."""
        with self._status_lock:
            if self._status is None:
                status = self.pid and self._next()
                self._status = -signal.SIGKILL if status is None else status  # it dies with its server
                self._news.close()
            return self._status

    def _next(self) -> int | None:
        data = self._news.recv(NUMBER.size)
        return NUMBER.unpack(data)[0] if data else None


def start(variables: Mapping[str, str], modules: Iterable[str], connection: int, output: int) -> Child:
    """Does not wait. The worker gets this environment and the current folder, and `modules` are imported already."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    folder = os.open(".", os.O_PATH)
    try:
        with _lock, theirs:
            key = frozenset(item for item in variables.items() if item[0].startswith(_READ_EARLY))
            if key not in _servers or _servers[key].has_ended():
                _servers[key] = _Server(dict(key))
            _servers[key].send(Start(dict(variables), tuple(modules)), [connection, output, theirs.fileno(), folder])
    finally:
        os.close(folder)
    return Child(ours)


class _Server:
    """It ends when this process does, which closes its socket, and takes its workers with it."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        others = {name: text for name, text in os.environ.items() if not name.startswith(_READ_EARLY)}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "difftest.device.worker.main", str(theirs.fileno())],
                env=others | dict(variables),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )
        atexit.register(self._stop)

    def _stop(self) -> None:
        """Waiting for it makes the workers' processor time count as this process's."""
        self._process.kill()
        self._process.wait()

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def send(self, request: Start, descriptors: list[int]) -> None:
        socket.send_fds(self._socket, [pickle.dumps(tuple(request))], descriptors)
