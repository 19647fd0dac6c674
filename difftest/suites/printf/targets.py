"""Each conversion at each of its types, and the ways in which calls combine."""

from difftest.model import capabilities
from difftest.model.device import Device
from difftest.model.types import FLOATS, INTEGERS, Scalar
from difftest.model.work import Request, Target

LANGUAGE = "opencl-c-1.2"
# By target: the conversions that it tests, and their type.
NUMBERS: dict[str, tuple[str, Scalar]] = {
    f"printf/{conversions[0]}/{scalar.name}": (conversions, scalar)
    for kinds, scalars in (
        (("di",), INTEGERS[::2]),
        (("u", "o", "xX"), INTEGERS[1::2]),
        (("fF", "eE", "gG", "aA"), FLOATS),
    )
    for conversions in kinds
    for scalar in scalars
}
CHARACTER, STRING, TEXT, MIXED, RESULT = (f"printf/{name}" for name in ("c", "s", "text", "mixed", "return_value"))
WORK_ITEMS, FULL_BUFFER = "printf/work_items", "printf/full_buffer"


def targets(device: Device, request: Request) -> list[Target]:
    skip = device.lacks([LANGUAGE])
    found = [Target(name, "printf/calls", 1, skip) for name in (CHARACTER, STRING, TEXT, MIXED, RESULT)]
    for name, (_, scalar) in NUMBERS.items():
        group = "printf/floats" if scalar.is_float else "printf/integers"
        found.append(Target(name, group, 1.5, skip or device.lacks(capabilities.for_types([scalar]))))
    return [*found, Target(WORK_ITEMS, WORK_ITEMS, 2, skip), Target(FULL_BUFFER, FULL_BUFFER, 3, skip, visits=1)]
