"""Puts a Sequence's invalid calls in, each just before the valid call that it is made from."""

import functools
import re

from difftest.model.calls import Call, New, Value
from difftest.suites.api.faults import images, memory, others, programs
from difftest.suites.api.faults.site import Fault, Site
from difftest.suites.api.model import Label, Model

FAULTS = (*memory.FAULTS, *images.FAULTS, *programs.FAULTS, *others.FAULTS)


@functools.cache
def faults_of(function: str) -> dict[str, Fault]:
    """By the name of the part."""
    short = re.sub(r"clCommand(\w+)KHR|cl(?:Enqueue)?(\w+)", r"\1\2", function)
    suiting = (one for one in FAULTS if re.fullmatch(one.functions, function) or re.fullmatch(one.functions, short))
    return {f"{function}: {fault.detail}": fault for fault in suiting}


def inject(model: Model, call: Call) -> None:
    wanted, model.faults = model.faults, set()  # the calls that a fault makes for itself are all valid
    for part, fault in faults_of(call.function).items() if wanted else ():
        if part in wanted and model.has(*fault.needs):
            with model.plainly(), model.about(Label(fault.family, part)):
                changes = fault.change(Site(model, call)) if callable(fault.change) else fault.change
            if changes is not None:
                wanted.remove(part)
                model.requires.update(fault.needs)
                codes = tuple(code if code == "NULL" else f"CL_{code}" for code in fault.codes.split())
                args = tuple(_apart(model, *pair) for pair in {**call.named, **changes}.items())
                with model.about(Label(fault.family, part, invalid=True)):
                    model.add(
                        Call(call.function, args),
                        codes,
                        f"The error for {fault.detail} is {' or '.join(codes)}.",
                    )
    model.faults = wanted


def _apart(model: Model, parameter: str, value: Value) -> Value:
    """The invalid call shares no name and no log with the valid one."""
    if parameter == "data" and value:
        return model.log()
    return New(tuple(model.name("unmade") for _ in value.names)) if isinstance(value, New) else value
