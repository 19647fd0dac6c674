"""The `programs` suite."""

from difftest.device.device_worker import DeviceWorker
from difftest.model.device import Device
from difftest.model.finding import Suspect
from difftest.model.work import Job, Report, Request, Target

# Each target is a style of the generator, with its share of the programs.
SHARES = {"barriers": 5, "mixed": 2, "sequential": 1}


def targets(device: Device, request: Request) -> list[Target]:
    if request.files or request.exhaustive:
        return []
    return [Target(f"programs/{style}", "programs", skip=device.lacks(["opencl-c-1.1"])) for style in SHARES]


def explore(job: Job, worker: DeviceWorker) -> Report:
    from difftest.suites.programs.hunt import Hunt

    return Hunt(job, worker, SHARES).run()


def minimize(suspect: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    from difftest.suites.programs.hunt import finish

    return finish(suspect, worker, deadline)
