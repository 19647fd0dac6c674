"""The suite's three functions. NumPy is imported only once there is work, so that listing targets is quick."""

import functools

from msgspec.structs import replace

from difftest.device.bench import Bench
from difftest.model import capabilities
from difftest.model.device import Device
from difftest.model.finding import Suspect
from difftest.model.types import SCALARS
from difftest.model.work import Job, Report, Request, Target
from difftest.suites.builtins.movement.table import OPERATIONS, requirements, scalar_of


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


def explore(job: Job, bench: Bench) -> Report:
    from difftest.suites.builtins.movement.search import Search

    return Search(job, bench).run()


def minimize(suspect: Suspect, bench: Bench, deadline: float) -> Suspect:
    from difftest.suites.builtins.movement import shrink, suspects
    from difftest.suites.builtins.movement.attempt import attempt

    outcomes = attempt(bench, suspects.recipes_of(suspect))
    failure = next((outcome.failure for outcome in outcomes if outcome.failure), None)
    if not failure or failure.kind != suspect.signature.kind:
        return replace(suspect, recipe=b"", fallback=None)
    if len(outcomes) == 1:
        best, finished = shrink.shrink(bench, outcomes[0], shrink.THOROUGH, deadline)
        recipes = [best.recipe]
    else:
        recipes, finished = shrink.shrink_company(bench, [outcome.recipe for outcome in outcomes], failure, deadline)
    small = suspects.suspect(suspect.target, set(), recipes, failure, bench.device)
    return replace(suspect, case=small.case, recipe=b"" if finished else small.recipe, fallback=None)
