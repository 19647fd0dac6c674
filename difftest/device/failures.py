"""Turns a driver's death or complaint into a `Failure` whose cause is the same every time."""

import re
import signal
from typing import Any

from difftest.device.worker import WorkerDiedError
from difftest.errors import DifftestError
from difftest.model.finding import Failure

_COMPLAINT = re.compile(r"(?i)(Assertion .*|LLVM ERROR.*|UNREACHABLE.*|panicked at.*|what\(\):.*|Cannot select.*)")
_BUILD_ERROR = re.compile(r"(?i)\berror\b:? *(.*)")
_VOLATILE = re.compile(r"\S*/\S+|0x[0-9a-f]+|\d+")
_DOING = {"build": "while building the program", "run": "while running the commands", "": "after a call returned"}


class DriverError(DifftestError):
    """The driver crashed, hung, or rejected a program or a call."""

    def __init__(self, failure: Failure, breadcrumb: Any = None) -> None:
        super().__init__(failure, breadcrumb)
        self.failure = failure
        self.breadcrumb = breadcrumb

    def __str__(self) -> str:
        return self.failure.summary


def _stable(text: str) -> str:
    return _VOLATILE.sub("#", text).strip()[:200]


def from_death(death: WorkerDiedError) -> Failure:
    doing = _DOING.get(death.phase, f"during {death.phase}")
    if death.timed_out:
        return Failure("hang", f"the driver does not return {doing}", death.phase, death.output, death.phase)
    ending = signal.Signals(-death.status).name if death.status < 0 else f"exit status {death.status}"
    complaint = _COMPLAINT.search(death.output)
    summary = f"the driver ends the process with {ending} {doing}" + (f": {complaint[1]}" if complaint else "")
    # Corrupted memory kills with one signal or another, so a crash outside the compiler has one cause.
    cause = _stable(complaint[1]) if complaint else ending if death.phase == "build" else "memory fault"
    return Failure("crash", summary, cause, death.output, death.phase)


def from_build_log(log: str) -> Failure:
    first = _BUILD_ERROR.search(log)
    reason = first[1] if first else "no reason given"
    return Failure("build-error", f"the driver rejects the program: {reason}", _stable(reason), log, "build")
