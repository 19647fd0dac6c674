"""Further contexts, on the device or on sub-devices of it. The steps that follow work in the new one."""

from difftest.model.calls import Callback, New, Ref, Value
from difftest.model.expectations import Element
from difftest.suites.api.actions.commands import wait
from difftest.suites.api.actions.lifetimes import read_written
from difftest.suites.api.actions.queries import ask, ask_all
from difftest.suites.api.model import ACTUAL, DEVICE, PLATFORM, Answer, Model, Thing

ON_PLATFORM = ("CL_CONTEXT_PLATFORM", PLATFORM, 0)
BY_COUNTS, EQUALLY = "CL_DEVICE_PARTITION_BY_COUNTS", "CL_DEVICE_PARTITION_EQUALLY"


def make_context(model: Model, devices: tuple[Ref, ...] = (DEVICE,)) -> Thing:
    properties = model.pick((), ON_PLATFORM)
    notified: dict[str, Value] = {"callback": Callback(), "data": model.log()} if model.flip() else {}
    answers: dict[str, Answer] = {"CL_CONTEXT_NUM_DEVICES": len(devices), "CL_CONTEXT_PROPERTIES": properties}
    if not (properties or model.uses("opencl-3.0")):  # before that, a lone 0 was right too
        answers["CL_CONTEXT_PROPERTIES"] = None
    answers["CL_CONTEXT_DEVICES"] = None if devices[1:] else devices
    context = model.make(
        "context", "clCreateContext", answers, properties=properties or None, devices=devices, **notified
    )
    context.context, context.notes["devices"] = context.name, devices
    return context


def _leave(model: Model) -> None:
    with model.plainly():
        read_written(model)
        wait(model)


def enter_context(model: Model) -> None:
    _leave(model)
    model.context = make_context(model)
    ask_all(model, model.context)


def context_from_type(model: Model, kind: str = "CL_DEVICE_TYPE_ALL") -> None:
    context = model.make("context", "clCreateContextFromType", {}, properties=ON_PLATFORM, type=kind)
    context.context = context.name
    ask(model, context.ref, "CL_CONTEXT_PROPERTIES", ON_PLATFORM)
    ask(model, context.ref, "CL_CONTEXT_NUM_DEVICES", 1, ">=")


def default_context(model: Model) -> None:
    context_from_type(model, "CL_DEVICE_TYPE_DEFAULT")


def list_devices(model: Model) -> None:
    found, room = model.array("found", "uint", 1), model.array("devices", "ulong", 16)
    model.call("clGetDeviceIDs", platform=PLATFORM, type="CL_DEVICE_TYPE_ALL", count=16, devices=room, found=found)
    model.compare(Element(found.name), ">=", 1, "A platform lists its devices.", "clGetDeviceIDs finds no device")


def partition(model: Model) -> list[Thing]:
    """Two sub-devices."""
    units, names = model.numbers["CL_DEVICE_MAX_COMPUTE_UNITS"], (model.name("part"), model.name("part"))
    counts = model.pick((1, 1), (1, units - 1))
    way: tuple[int | str, ...] = (BY_COUNTS, *counts, 0, 0)
    if model.flip() and model.numbers.get(EQUALLY) and units != 3:
        way, counts = (EQUALLY, units // 2, 0, 0), (units // 2, units // 2)
    if way != (BY_COUNTS, 1, 1, 0, 0):
        model.assume("CL_DEVICE_MAX_COMPUTE_UNITS", units, units)
    found = model.array("found", "uint", 1)
    model.call("clCreateSubDevices", device=DEVICE, partition=way, devices=New(names), found=found)
    rule = "A partition has as many sub-devices as its counts give."
    model.compare(Element(found.name), "==", 2, rule, f"clCreateSubDevices counts {ACTUAL} sub-devices, not 2")
    answers: dict[str, Answer] = {"CL_DEVICE_PARENT_DEVICE": DEVICE, "CL_DEVICE_PLATFORM": PLATFORM}
    answers["CL_DEVICE_PARTITION_TYPE"] = way[0]
    pairs = zip(names, counts, strict=True)
    return [model.adopt(name, "device", answers | {"CL_DEVICE_MAX_COMPUTE_UNITS": count}) for name, count in pairs]


def enter_sub_devices(model: Model) -> None:
    _leave(model)
    parts = partition(model)
    first, second = (part.ref for part in parts)
    model.context = make_context(model, model.pick((first, second), (first,), (second, DEVICE)))
    for thing in (model.context, *parts):
        thing.context = model.context.name
        ask_all(model, thing)
