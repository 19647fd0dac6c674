"""The `builtins` suite: element-wise built-ins here, and those that move data in `movement`."""

from difftest.device.device_worker import DeviceWorker
from difftest.model.device import Device
from difftest.model.finding import Suspect
from difftest.model.work import Job, Report, Request, Target
from difftest.suites.builtins import explore as elementwise
from difftest.suites.builtins.targets import targets as elementwise_targets
from difftest.suites.movement import suite as movement


def targets(device: Device, request: Request) -> list[Target]:
    if request.files:
        return []
    return elementwise_targets(device, exhaustive=request.exhaustive) + movement.targets(device, request)


def explore(job: Job, worker: DeviceWorker) -> Report:
    moves = job.targets[0].group.startswith("movement/")
    return movement.explore(job, worker) if moves else elementwise.explore(job, worker)


def minimize(suspect: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    moves = suspect.recipe.startswith(b"movement")
    return movement.minimize(suspect, worker, deadline) if moves else elementwise.minimize(suspect, worker, deadline)
