"""Each target is a style of the generator, or a family of routes into the compiler."""

from difftest.engine.routes import ROUTES, why_not
from difftest.model.device import Device
from difftest.model.work import Request, Target

# Of the programs.
SHARES = {
    "programs/barriers": 3,
    "programs/mixed": 2,
    "programs/sequential": 2,
    "programs/memory": 3,
    "programs/collectives": 3,
    "programs/large": 1,
}


def target_of(route: str) -> str:
    return f"programs/{ROUTES[route].family}"


def targets(device: Device, request: Request) -> list[Target]:
    skips = dict.fromkeys(SHARES, "")
    for name in ROUTES:  # the first of a family needs the least
        skips.setdefault(target_of(name), why_not(name, device))
    return [Target(name, "programs", skip=device.lacks(["opencl-c-1.1"]) or skip) for name, skip in skips.items()]
