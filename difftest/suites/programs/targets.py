"""Each target is a style of the generator."""

from difftest.model.device import Device
from difftest.model.work import Request, Target

SHARES = {"programs/barriers": 5, "programs/mixed": 2, "programs/sequential": 1}  # of the programs


def targets(device: Device, request: Request) -> list[Target]:
    return [Target(name, "programs", skip=device.lacks(["opencl-c-1.1"])) for name in SHARES]
