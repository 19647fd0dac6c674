"""The suite's three functions. NumPy is imported only once there is work, so that listing targets is quick."""

import functools

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.model import capabilities
from difftest.model.device import Device
from difftest.model.finding import Suspect
from difftest.model.types import SCALARS
from difftest.model.work import Job, Report, Request, Target
from difftest.suites.movement.table import OPERATIONS, requirements, scalar_of


def targets(device: Device, request: Request) -> list[Target]:
    if request.files or request.exhaustive:
        return []
    found, lacks, order = [], functools.cache(device.lacks), {name: place for place, name in enumerate(SCALARS)}
    for operation in OPERATIONS.values():
        family = operation.family
        result = [SCALARS[operation.name.removeprefix("as_")]] if operation.blamed == "as_type" else []
        for type_name in operation.types:
            scalar = scalar_of(type_name)
            needs = requirements(operation, type_name) + capabilities.for_types([scalar, *result])
            if operation.language and lacks(("opencl-c-3.0",)):
                needs += (f"opencl-c-{operation.language}",)
            group = f"movement/{family.name}/{order[scalar.name] % family.parts}"
            found.append(Target(f"builtins/{operation.name}/{type_name}", group, family.cost, lacks(needs)))
    return found


def explore(job: Job, worker: DeviceWorker) -> Report:
    from difftest.suites.movement.search import Search

    return Search(job, worker).run()


def minimize(suspect: Suspect, worker: DeviceWorker, deadline: float) -> Suspect:
    from difftest.suites.movement import passes, signature
    from difftest.suites.movement.worker import attempt

    outcomes = attempt(worker, signature.recipes_of(suspect))
    failure = next((outcome.failure for outcome in outcomes if outcome.failure), None)
    if not failure or failure.kind != suspect.signature.kind:
        return replace(suspect, recipe=b"", fallback=None)
    if len(outcomes) == 1:
        best, finished = passes.shrink(worker, outcomes[0], passes.THOROUGH, deadline)
        recipes = [best.recipe]
    else:
        recipes, finished = passes.shrink_company(worker, [outcome.recipe for outcome in outcomes], failure, deadline)
    small = signature.suspect(suspect.target, set(), recipes, failure, worker.device)
    return replace(suspect, case=small.case, recipe=b"" if finished else small.recipe, fallback=None)
