"""What a suite must offer. Its methods run in a process with no driver, and reach one through a `DeviceWorker`."""

from typing import Protocol

from difftest.device.device_worker import DeviceWorker
from difftest.model.device import Device
from difftest.model.finding import Suspect
from difftest.model.work import Job, Report, Request, Target


class Suite(Protocol):
    def targets(self, device: Device, request: Request) -> list[Target]:
        """Everything the suite can test, with a reason on what this device cannot. Bad files raise `UsageError`."""

    def explore(self, job: Job, worker: DeviceWorker) -> Report:
        """Tests the job's targets. A driver failure comes back as a suspect for the one target to blame."""

    def minimize(self, suspect: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
        """The smallest suspect that fails the same way, found by `time.monotonic()` reaching `deadline`.

        Its signature may be more exact than before. It keeps a recipe only if time ran out.
        """
