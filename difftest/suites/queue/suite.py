"""The queue suite. Its work is imported when needed, since every run lists the targets."""

from difftest.device.device_worker import DeviceWorker
from difftest.model.device import Device
from difftest.model.finding import Suspect
from difftest.model.work import Job, Report, Request, Target
from difftest.suites.queue.targets import SHAPES


def targets(device: Device, request: Request) -> list[Target]:
    if request.files or request.exhaustive:
        return []
    return [
        Target(f"queue/{name}", f"queue/{name}", 1 + rank / 10, device.lacks(("opencl-1.1", *shape.requires)))
        for rank, (name, shape) in enumerate(SHAPES.items())
    ]


def explore(job: Job, worker: DeviceWorker) -> Report:
    from difftest.suites.queue import search

    return search.explore(job, worker)


def minimize(suspect: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    from difftest.suites.queue import search

    return search.minimize(suspect, worker, deadline)
