"""The errors that end up in front of a user, as a message with no traceback."""

import traceback


class DifftestError(Exception):
    pass


class UsageError(DifftestError):
    """The user's arguments or files are wrong."""


class InvalidCaseError(DifftestError):
    """A Case from a file is not safe to run."""


class SetupError(DifftestError):
    """The machine lacks something; the message says what to install."""


class HarnessError(DifftestError):
    """A fault of ours or of the machine, which must never be blamed on the device."""


class InternalError(HarnessError):
    """Our own code failed in a worker, perhaps because a driver had overwritten its memory."""


class MemoryLimitError(HarnessError):
    """The driver ran out of memory or resources, or was stopped for the memory that it took. Less may yet work."""


class GroupTooLargeError(HarnessError):
    """A launch has more work-items in a group than the driver allows for its kernel."""

    def __init__(self, kernel: str, local_size: tuple[int, ...], limit: int) -> None:
        super().__init__(kernel, local_size, limit)
        self.limit = limit

    def __str__(self) -> str:
        return f"the device cannot run {self.args[0]} in groups of {' x '.join(map(str, self.args[1]))}"


class OutOfTimeError(DifftestError):
    """The run's time is up, and the job has nothing to finish."""


class CancelledError(DifftestError):
    """The worker was closed under a call, because the run is ending."""


def need(condition: object, otherwise: str) -> None:
    if not condition:
        raise InvalidCaseError(otherwise)


def explain(error: Exception) -> str:
    """The message of an expected error, and the end of the traceback of any other."""
    if isinstance(error, DifftestError | OSError):
        return str(error)
    return f"internal error: {error!r}\n" + "".join(traceback.format_tb(error.__traceback__)[-4:])
