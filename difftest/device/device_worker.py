"""A device as the rest of difftest sees it: a worker that holds the driver, and is replaced when it dies."""

import pkgutil
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

import msgspec

from difftest.device import standby
from difftest.device.failures import DriverError, from_death
from difftest.device.process import WorkerDiedError, WorkerProcess
from difftest.errors import CancelledError, HarnessError, InternalError, OvergrownError
from difftest.model.case import Case
from difftest.model.device import Device
from difftest.model.finding import Verdict

if TYPE_CHECKING:
    from difftest.device.worker.session import Session

P = ParamSpec("P")
T = TypeVar("T")

# Drivers leak memory and fill their caches, so `recycle` replaces a worker that passes either limit.
MAX_RESIDENT_BYTES = 600 << 20
MAX_AGE_SECONDS = 180
# Some compilers take gigabytes over a large kernel. A `frugal` call may reach the ceiling, or grow by the headroom.
CEILING_BYTES, HEADROOM_BYTES = 880 << 20, 200 << 20


@dataclass(frozen=True)
class InWorker:
    """Names a function, as "module:function", whose module only a worker may import because it loads pyopencl."""

    path: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return pkgutil.resolve_name(self.path)(*args, **kwargs)


class DeviceWorker:
    """Serves one thread. Only `close` may be called from another."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._worker: WorkerProcess | None = None
        self._frugal = False
        self._born = 0.0
        self._closed = False
        self._fresh: DeviceWorker | None = None

    def call(self, function: "Callable[Concatenate[Session, P], T]", *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs the module-level `function(session, ...)` beside the driver. Raises `DriverError` if that fails."""
        worker = self._started()
        worker.memory_limit = max(CEILING_BYTES, worker.resident_bytes() + HEADROOM_BYTES) if self._frugal else None
        try:
            result: T = worker.call(_with_session, self.device, function, args, kwargs)
        except (InternalError, OvergrownError):
            self.restart()
            raise
        except WorkerDiedError as death:
            self.restart()
            if death.status in (-signal.SIGKILL, -signal.SIGTERM):
                raise HarnessError("a worker was killed from outside, probably for lack of memory") from None
            raise DriverError(from_death(death), death.breadcrumb) from None
        except DriverError as error:
            failure = msgspec.structs.replace(error.failure, output=(error.failure.output + worker.output()).strip())
            if failure.kind == "api-error":
                self.restart()  # the context may be unusable, or have commands pending
            raise DriverError(failure, error.breadcrumb) from None
        return result

    def warm_up(self) -> None:
        """Starts the worker and its driver, without waiting for them."""
        self._started().tell(_with_session, self.device, id, (), {})

    def run(self, case: Case, *, all_trials: bool = False) -> Verdict:
        """Runs trials until one fails, or all of them to measure the hit rate. A driver failure ends them anyway."""
        try:
            return self.call(_check, case, all_trials)
        except DriverError as error:
            return Verdict(trials=(error.breadcrumb or 0) + 1, hits=1, failure=error.failure)

    @contextmanager
    def frugal(self) -> Iterator[None]:
        """Calls raise `OvergrownError` if they take too much memory. For programs whose size is ours to choose."""
        self._frugal = True
        try:
            yield
        finally:
            self._frugal = False

    def fresh(self) -> "DeviceWorker":
        """A worker on the same device with a new process and empty caches. It closes with this one, or the next."""
        if self._fresh is not None:
            self._fresh.close()
        self._fresh = DeviceWorker(self.device)
        self._fresh._closed = self._closed
        return self._fresh

    def recycle(self) -> None:
        old = time.monotonic() - self._born > MAX_AGE_SECONDS
        if self._worker and (old or self._worker.resident_bytes() > MAX_RESIDENT_BYTES):
            self.restart()

    def restart(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            worker.close()

    def close(self) -> None:
        self._closed = True
        self.restart()
        if self._fresh is not None:
            self._fresh.close()

    def _started(self) -> WorkerProcess:
        if self._worker is None and not self._closed:
            self._worker, self._born = standby.take(self.device.library), time.monotonic()
        worker = self._worker
        if self._closed or worker is None:
            self.restart()
            raise CancelledError("the run has ended")
        return worker

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _with_session(device: Device, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    from difftest.device.worker.session import open_session

    return function(open_session(device), *args, **kwargs)


def _check(session: "Session", case: Case, all_trials: bool) -> Verdict:
    from difftest.device.worker.executor import check

    return check(session, case, all_trials=all_trials)
