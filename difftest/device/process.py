"""A child process that runs functions for its parent, and whose death is an ordinary result."""

import contextlib
import os
import pickle
import shutil
import signal
import socket
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Self

import psutil

from difftest import paths
from difftest.device import fork_server
from difftest.errors import CancelledError, HarnessError, MemoryLimitError

OUTPUT_LIMIT = 16_384  # bytes of a worker's output that are kept, from the end
DYING_SECONDS = 0.1  # to wait for a killed worker; a GPU's driver takes longer to let one go
WATCH_SECONDS = 0.05  # between looks at a worker's memory and processor time
IDLE_SECONDS = 4.0

# Without these, glibc returns each large array to the kernel, and the next batch pays for its page faults again.
_TUNING = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    "OPENBLAS_NUM_THREADS": "1",
}


@dataclass
class WorkerDiedError(Exception):
    status: int  # negative for a signal
    output: str
    phase: str  # of the `watched` block that it was in, or ""
    checkpoint: object

    @property
    def timed_out(self) -> bool:
        return self.status == -signal.SIGALRM


class WorkerProcess:
    """Inherits nothing from its parent but the environment and the current folder, and dies with it.

    In `environment`, "{scratch}" names the worker's private folder, and None removes the variable.
    `modules` are those that it will need, and that are worth importing once for all workers.
    """

    def __init__(self, environment: Mapping[str, str | None] | None = None, modules: Iterable[str] = ()) -> None:
        self.scratch = paths.new_scratch()
        self.memory_limit: int | None = None  # resident bytes at which a call is given up
        self.busy_phases: tuple[str, ...] = ()  # in which a driver that uses no processor time is taken to hang
        self._closed = False
        changes = {"DIFFTEST_SCRATCH": "{scratch}", **_TUNING, **(environment or {})}
        variables = {name: text for name, text in os.environ.items() if name not in changes}
        variables |= {
            name: text.replace("{scratch}", str(self.scratch)) for name, text in changes.items() if text is not None
        }
        ours, theirs = socket.socketpair()
        self._output = (self.scratch / "output").open("a+b", buffering=0)
        with theirs:
            self._process = fork_server.start(variables, modules, theirs.fileno(), self._output.fileno())
        self._connection = Connection(ours.detach())

    def call[**P, T](self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs a module-level function in the child, and raises here what it raises there."""
        try:
            self._output.truncate(0)
            self._connection.send((function, args, kwargs, True))
            self._watch()
            returned, value = self._connection.recv()
        except EOFError, OSError, ValueError:
            raise self._cause_of_death() from None
        if not returned:
            raise value
        result: T = value
        return result

    def tell[**P](self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """Like `call`, for preparations: nobody waits, and only a death shows, in the next call."""
        with contextlib.suppress(OSError):
            self._connection.send((function, args, kwargs, False))

    def output(self, limit: int = OUTPUT_LIMIT) -> str:
        """The end of what the child printed during the last call."""
        start = max(0, os.fstat(self._output.fileno()).st_size - limit)
        return os.pread(self._output.fileno(), limit, start).decode(errors="replace")

    def checkpoint(self) -> object:
        """The last value that the child gave to `leave_checkpoint` during the last call."""
        data = self._read("checkpoint")
        return pickle.loads(data) if data else None

    def resident_bytes(self) -> int:
        try:
            return psutil.Process(self._process.pid).memory_info().rss
        except psutil.NoSuchProcess:
            return 0

    def close(self) -> None:
        """Safe from another thread, where a call in flight then raises `CancelledError`."""
        if self._closed:
            return
        self._closed = True
        with contextlib.suppress(HarnessError):  # it never started
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            reaper = threading.Thread(target=self._process.wait, daemon=True)
            reaper.start()
            reaper.join(DYING_SECONDS)
        self._output.close()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _watch(self) -> None:
        """Waits for the reply, and stops a child that takes too much memory or that waits for nothing."""
        idle, used, below = 0.0, None, list[object]()
        while (self.memory_limit or self.busy_phases) and not self._connection.poll(WATCH_SECONDS):
            if self.memory_limit and self.resident_bytes() > self.memory_limit:
                self.close()
                raise MemoryLimitError(f"the driver took more than {self.memory_limit >> 20} MiB, and was stopped")
            with contextlib.suppress(psutil.NoSuchProcess):
                child = psutil.Process(self._process.pid)
                before, used = used, child.cpu_times()
                idle = idle + WATCH_SECONDS if used == before and child.status() == psutil.STATUS_SLEEPING else 0.0
                if idle > IDLE_SECONDS and self._phase() in self.busy_phases:
                    earlier, below = below, [one.cpu_times() for one in child.children(recursive=True)]
                    if below == earlier:
                        child.send_signal(signal.SIGALRM)
                    idle = 0.0

    def _phase(self) -> str:
        return self._read("phase").decode().strip()

    def _cause_of_death(self) -> Exception:
        status = self._process.wait()
        if self._closed:
            return CancelledError("the worker was stopped")
        return WorkerDiedError(status, self.output(), self._phase(), self.checkpoint())

    def _read(self, name: str) -> bytes:
        file = self.scratch / name
        return file.read_bytes() if file.exists() else b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
