"""A device as the rest of difftest sees it: a worker that holds the driver, and is replaced when it dies."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate, Self

from difftest.device import standby
from difftest.device.failures import DriverError, error_for, with_output
from difftest.device.process import WorkerDiedError, WorkerProcess
from difftest.device.state import State
from difftest.device.worker.executor import check
from difftest.device.worker.session import Session, open_session
from difftest.errors import CancelledError, InternalError, MemoryLimitError
from difftest.model.case import Case
from difftest.model.device import Device
from difftest.model.finding import Failure, Verdict

# Drivers leak memory and fill their caches, so `recycle` replaces a worker that passes either limit.
MAX_RESIDENT_BYTES = 600 << 20
MAX_AGE_SECONDS = 180
# Some compilers take gigabytes over a large kernel. A limited call may reach this, or grow by that.
CEILING_BYTES, HEADROOM_BYTES = 880 << 20, 200 << 20


class DeviceWorker:
    """Serves one thread. Only `close` may be called from another."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._computing_phases = ("build", "run") if device.type == "cpu" else ("build",)
        self.state = State()  # outlives its processes
        self._process: WorkerProcess | None = None
        self._exploring = self._limit_memory = False
        self.failures: list[Failure] = []  # while exploring: those that nobody has accounted for yet
        self._born = 0.0
        self._modules: set[str] = set()  # that its processes have needed
        self._closed = False
        self._fresh: DeviceWorker | None = None

    def call[**P, T](self, function: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs the module-level `function(session, ...)` beside the driver. Raises `DriverError` if that fails."""
        self._modules.add(function.__module__)
        process = self._started()
        process.memory_limit = (
            max(CEILING_BYTES, process.resident_bytes() + HEADROOM_BYTES) if self._limit_memory else None
        )
        process.busy_phases = self._computing_phases if self._exploring else ()
        try:
            result: T = process.call(_with_session, self.device, function, args, kwargs)
        except InternalError, MemoryLimitError:
            self.restart()
            raise
        except WorkerDiedError as death:
            self.restart()
            raise self._noted(error_for(death)) from None
        except DriverError as error:
            failure = with_output(error.failure, process.output())
            checkpoint = process.checkpoint()
            if failure.kind == "api-error":
                self.restart()  # the context may be unusable, or have commands pending
            raise self._noted(DriverError(failure, checkpoint)) from None
        return result

    def warm_up(self) -> None:
        """Starts the worker and its driver, without waiting for them."""
        self._started().tell(_with_session, self.device, id, (), {})

    def run(self, case: Case, *, all_trials: bool = False, rebuild: bool = False) -> Verdict:
        """Runs trials until one fails, or all of them to measure the hit rate. A driver failure ends them anyway.

        With `rebuild`, each trial builds the program afresh.
        """
        try:
            return self.call(check, case, all_trials=all_trials, rebuild=rebuild)
        except DriverError as error:
            return Verdict(trials=(error.last(int) or 0) + 1, hits=1, failure=error.failure)

    @contextmanager
    def exploring(self, *, limit_memory: bool) -> Iterator[None]:
        """Gives up early on a driver that has stopped computing, or that takes too much memory."""
        self._exploring, self._limit_memory, self.failures = True, limit_memory, []
        try:
            yield
        finally:
            self._exploring = self._limit_memory = False

    def fresh(self, device: Device | None = None) -> DeviceWorker:
        """A worker, by default on the same device, with a new process and empty caches. It closes with this one,
        or the next.
        """
        if self._fresh is not None:
            self._fresh.close()
        self._fresh = DeviceWorker(device or self.device)
        self._fresh._closed = self._closed
        return self._fresh

    def output(self, limit: int) -> str:
        """What the driver printed during the last call, if it lived."""
        return self._process.output(limit) if self._process else ""

    def recycle(self) -> None:
        """Replaces the process if it is old or large."""
        old = time.monotonic() - self._born > MAX_AGE_SECONDS
        if self._process and (old or self._process.resident_bytes() > MAX_RESIDENT_BYTES):
            self.restart()

    def restart(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.close()

    def close(self) -> None:
        self._closed = True
        self.restart()
        self.state.close()
        if self._fresh is not None:
            self._fresh.close()

    def _noted(self, error: Exception) -> Exception:
        if self._exploring and isinstance(error, DriverError):
            self.failures.append(error.failure)
        return error

    def _started(self) -> WorkerProcess:
        if self._process is None and not self._closed:
            modules = sorted(name for name in self._modules if name.startswith("difftest."))
            self._process = standby.take(self.device.library, self.device.environment, modules)
            self._born = time.monotonic()
        process = self._process
        if self._closed or process is None:
            self.restart()
            raise CancelledError("the run has ended")
        return process

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _with_session(device: Device, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return function(open_session(device), *args, **kwargs)
