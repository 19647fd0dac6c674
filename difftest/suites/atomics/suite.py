"""The atomics suite. Its work is imported when needed, since every run lists the targets."""

from difftest.device.device_worker import DeviceWorker
from difftest.model.device import Device
from difftest.model.finding import Suspect
from difftest.model.work import Job, Report, Request, Target
from difftest.spec.atomics import FUNCTIONS, TYPES
from difftest.suites.atomics.recipe import plainest


def targets(device: Device, request: Request) -> list[Target]:
    if request.files or request.exhaustive:
        return []
    found = []
    for name, function in FUNCTIONS.items():
        for rank, scalar in enumerate(TYPES[function.family]):
            call, group = plainest(name, scalar, device), f"atomics/{function.family}/{scalar}"
            cost = 1 + rank / 2 + list(TYPES).index(function.family) / 10
            found.append(Target(call.target, group, cost, device.lacks(call.requires)))
    return found


def explore(job: Job, worker: DeviceWorker) -> Report:
    from difftest.suites.atomics import search

    return search.explore(job, worker)


def minimize(suspect: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    from difftest.suites.atomics import search

    return search.minimize(suspect, worker, deadline)
