"""The element-wise built-ins as targets of a device."""

from collections.abc import Iterator

from difftest.model.device import Device
from difftest.model.work import Request, Target
from difftest.spec import versions
from difftest.spec.builtins import catalog
from difftest.spec.builtins.overload import Overload
from difftest.spec.builtins.rules import needs

EXHAUSTIVE_BITS = 32
EXHAUSTIVE_SLICE = {"cpu": 1 << 27, "gpu": 1 << 28, "other": 1 << 27}  # inputs in one job


def input_count(overload: Overload) -> int:
    return 1 << sum(kind.bits for kind in overload.operands)


def targets(device: Device, request: Request) -> list[Target]:
    found: dict[str, Target] = {}
    for name, group in catalog.groups().items():
        for overload in group.overloads:
            found |= {target.name: target for target in _targets(overload, name, device, request.exhaustive)}
    return list(found.values())


def _targets(overload: Overload, group: str, device: Device, exhaustive: bool) -> Iterator[Target]:
    rank, _, survey = catalog.groups()[group]
    skip, visits = device.lacks(needs(overload)), None
    if overload.language >= "2.0" and not versions.selectable(device.capabilities, "2.0"):
        skip = skip or "the device lacks OpenCL C 2.0 or later"
    if exhaustive:
        visits = -(-input_count(overload) // EXHAUSTIVE_SLICE[device.type])
        group += f":{overload.name}/{overload.subject.name}" * (visits > 1)
        if input_count(overload) > 1 << EXHAUSTIVE_BITS:
            skip, visits = skip or f"its operands total more than {EXHAUSTIVE_BITS} bits", 1
    for width in overload.widths:
        splat = "it only repeats the scalar's result" if exhaustive and overload.always_scalar and width > 1 else ""
        surveyed = survey if width in catalog.SECTIONS[rank].survey_widths else ""
        yield Target(overload.target(width), group, 1 + rank / 2, skip or splat, visits=visits, survey=surveyed)
