"""Each operation that moves data, at each of its types."""

import functools

from difftest.model import capabilities
from difftest.model.device import Device
from difftest.model.types import SCALARS
from difftest.model.work import Request, Target
from difftest.suites.movement.table import OPERATIONS, requirements, scalar_of


def targets(device: Device, request: Request) -> list[Target]:
    if request.exhaustive:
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
