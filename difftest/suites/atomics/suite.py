"""The atomics suite. Its work is imported when needed, since every run lists the targets."""

from difftest.device.bench import Bench
from difftest.model.device import Device
from difftest.model.finding import Suspect
from difftest.model.work import Job, Report, Request, Target
from difftest.suites.atomics.functions import FUNCTIONS, TYPES, plainest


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


def explore(job: Job, bench: Bench) -> Report:
    from difftest.suites.atomics import search

    return search.explore(job, bench)


def minimize(suspect: Suspect, bench: Bench, deadline: float) -> Suspect:
    from difftest.suites.atomics import search

    return search.minimize(suspect, bench, deadline)
