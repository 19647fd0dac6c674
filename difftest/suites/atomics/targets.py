"""Each atomic function at each of its types."""

from difftest.model.device import Device
from difftest.model.work import Request, Target
from difftest.spec.atomics import FUNCTIONS, TYPES
from difftest.suites.atomics.recipe import plainest


def targets(device: Device, request: Request) -> list[Target]:
    found = []
    for name, function in FUNCTIONS.items():
        for rank, scalar in enumerate(TYPES[function.family]):
            call, group = plainest(name, scalar, device), f"atomics/{function.family}/{scalar}"
            cost = 1 + rank / 2 + list(TYPES).index(function.family) / 10
            found.append(Target(call.target, group, cost, device.lacks(call.requires)))
    return found
