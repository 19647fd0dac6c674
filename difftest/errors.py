"""The errors that end up in front of a user, as a message with no traceback."""


class DifftestError(Exception):
    pass


class UsageError(DifftestError):
    """The user's arguments or files are wrong."""


class SetupError(DifftestError):
    """The machine lacks something; the message says what to install."""


class HarnessError(DifftestError):
    """A fault of ours or of the machine, which must never be blamed on the device."""


class InternalError(HarnessError):
    """Our own code failed in a worker, perhaps because a driver had overwritten its memory."""


class OvergrownError(HarnessError):
    """A worker was stopped for the memory that it took. Smaller programs may yet build."""


class CancelledError(DifftestError):
    """The worker was closed under a call, because the run is ending."""
