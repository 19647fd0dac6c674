"""Faults in the calls for contexts, queues, events and command buffers, and those that follow from a function's row."""

from collections.abc import Iterator

from difftest.spec.api.constants import UNKNOWN, UNUSED_BIT
from difftest.spec.api.functions import FUNCTIONS, OBJECTS, Function, Parameter
from difftest.spec.api.queries import QUERIES
from difftest.suites.api.actions.command_buffers import begin
from difftest.suites.api.actions.contexts import BY_COUNTS, ON_PLATFORM
from difftest.suites.api.actions.events import make_user_event
from difftest.suites.api.faults.site import Changes, Fault, Site
from difftest.suites.api.model import Model, Thing

_VALUE, _WAIT_LIST, _PROPERTY = "INVALID_VALUE", "INVALID_EVENT_WAIT_LIST", "INVALID_PROPERTY"
_CONTEXTS, _QUEUE_ERRORS = "CreateContext(FromType)?", "INVALID_VALUE INVALID_QUEUE_PROPERTIES"
_ON_SYNC_LIST = "INVALID_SYNC_POINT_WAIT_LIST_KHR"
# Function and parameter, where NULL is valid.
_OPTIONAL = {("clGetKernelWorkGroupInfo", "device"), ("clGetKernelSubGroupInfo", "device")}


def _with(parameter: str) -> str:
    return "|".join(name for name, row in FUNCTIONS.items() if parameter in row.parameters)


def _completed(model: Model) -> Thing:
    event = make_user_event(model)
    model.call("clSetUserEventStatus", event=event.ref, status="CL_COMPLETE")
    return event


def _too_small(site: Site) -> Changes | None:
    size = QUERIES[str(site.args["name"])].size
    return {"size": size - 1} if size else None


def _of_a_command(site: Site) -> Changes | None:
    return {"event": site.model.last_event.ref} if site.model.last_event else None


def _recording(site: Site, *, finalized: bool) -> Changes:
    queue = site.thing("command_buffer").notes["queue"]
    recording = site.spare(lambda model: begin(model, queue))
    if finalized:
        site.model.call("clFinalizeCommandBufferKHR", command_buffer=recording)
    return {"command_buffer": recording} | ({"waits": 0, "sync_list": None} if "sync_list" in site.args else {})


def _null_handles(row: Function, parameter: Parameter, is_first: bool) -> Iterator[Fault]:
    """The loader finds the driver through the first handle, so a NULL there would test only the loader."""
    kind = parameter.kind
    optional = (row.name, parameter.name) in _OPTIONAL or (row.is_extension and parameter.name == "queue")
    if kind.takes not in ("object", "objects") or optional or (is_first and not row.is_extension):
        return
    if not (code := OBJECTS[kind.of[0]].invalid.removeprefix("CL_")):
        return
    noun = kind.of[0].replace("_", " ").replace("mem", "memory object")
    if kind.takes == "object":
        yield Fault(f"a NULL {noun}: NULL for `{parameter.name}`", row.name, {parameter.name: None}, code)
    elif parameter.name == "wait_list":
        yield Fault(
            "a wait list that is not valid: a NULL event in a wait list",
            row.name,
            {"waits": 1, "wait_list": (None,)},
            _WAIT_LIST,
        )
    elif parameter.name != "headers":
        yield Fault(
            f"a NULL {noun}: NULL among `{parameter.name}`",
            row.name,
            {parameter.extent: 1, parameter.name: (None,)},
            code,
        )


def _from_rows() -> Iterator[Fault]:
    for row in FUNCTIONS.values():
        handles = [one for one in row.parameters.values() if one.kind.takes in ("object", "objects")]
        for parameter in handles:
            yield from _null_handles(row, parameter, parameter is handles[0])


FAULTS = (
    *_from_rows(),
    Fault("an unknown query", _with("size_out"), {"name": UNKNOWN}, _VALUE),
    Fault("too little room for an answer", _with("size_out"), _too_small, _VALUE),
    Fault(
        "a wait list that is not valid: a count of events with no wait list",
        _with("wait_list"),
        {"waits": 1, "wait_list": None},
        _WAIT_LIST,
    ),
    Fault(
        "a wait list that is not valid: a wait list with no count",
        _with("wait_list"),
        lambda site: {"waits": 0, "wait_list": (site.spare(_completed),)},
        _WAIT_LIST,
    ),
    Fault(
        "a wait list that is not valid: an event of another context in a wait list",
        _with("wait_list").replace("|clEnqueueSVMFree", ""),
        lambda site: {"waits": 1, "wait_list": (site.spare(_completed, elsewhere=True),)},
        f"INVALID_CONTEXT {_WAIT_LIST}",
    ),
    Fault("a wait for no events", "WaitForEvents", {"count": 0}, _VALUE),
    Fault("a marker with no event", "Marker", {"event": None}, _VALUE),
    Fault("a NULL callback", "Set.*Callback|NativeKernel", {"callback": None}, _VALUE),
    Fault("a callback for an unknown status", "SetEventCallback", {"status": UNKNOWN}, _VALUE),
    Fault("a user event that is set to run", "SetUserEventStatus", {"status": "CL_RUNNING"}, _VALUE),
    Fault(
        "a user event that is set twice",
        "SetUserEventStatus",
        lambda site: {"event": site.spare(_completed)},
        "INVALID_OPERATION",
    ),
    Fault("a command's event for a user event", "SetUserEventStatus", _of_a_command, "INVALID_EVENT"),
    Fault(
        "the times of a user event",
        "GetEventProfilingInfo",
        lambda site: {"event": site.spare(_completed)},
        "PROFILING_INFO_NOT_AVAILABLE",
    ),
    Fault("a timer with nowhere to write", "Get(DeviceAnd)?HostTimer", {"host_time": None}, _VALUE),
    Fault(
        "queue properties that are not valid: an unknown queue flag",
        "CreateCommandQueue",
        {"flags": UNUSED_BIT},
        _QUEUE_ERRORS,
    ),
    Fault(
        "queue properties that are not valid: an unknown queue property",
        "CreateCommandQueueWithProperties",
        {"properties": (UNKNOWN, 0, 0)},
        _QUEUE_ERRORS,
    ),
    Fault(
        "context properties that are not valid: an unknown context property",
        _CONTEXTS,
        {"properties": (*ON_PLATFORM[:2], UNKNOWN, 0, 0)},
        _PROPERTY,
    ),
    Fault(
        "context properties that are not valid: a context property given twice",
        _CONTEXTS,
        {"properties": (*ON_PLATFORM[:2], *ON_PLATFORM)},
        _PROPERTY,
    ),
    Fault(
        "context properties that are not valid: a context property with a wrong value",
        _CONTEXTS,
        {"properties": (*ON_PLATFORM[:2], "CL_CONTEXT_INTEROP_USER_SYNC", -1, 0)},
        _PROPERTY,
        ("opencl-1.2",),
    ),
    Fault("a device type with no bits", "GetDeviceIDs|CreateContextFromType", {"type": 0}, "INVALID_DEVICE_TYPE"),
    Fault("nowhere to list the devices", "GetDeviceIDs", {"count": 0, "devices": None, "found": None}, _VALUE),
    Fault("an unknown way to partition", "CreateSubDevices", {"partition": (UNKNOWN, 0, 0)}, _VALUE),
    Fault("no room for the sub-devices", "CreateSubDevices", {"count": 1}, _VALUE),
    Fault(
        "a partition with too many compute units",
        "CreateSubDevices",
        lambda site: {"partition": (BY_COUNTS, site.past("CL_DEVICE_MAX_COMPUTE_UNITS") - 1, 1, 0, 0)},
        "INVALID_DEVICE_PARTITION_COUNT",
    ),
    Fault("a command buffer for no queue", "CreateCommandBufferKHR", {"count": 0}, _VALUE),
    Fault(
        "a command buffer with an unknown property", "CreateCommandBufferKHR", {"properties": (UNKNOWN, 0, 0)}, _VALUE
    ),
    Fault(
        "a command after the last",
        _with("sync_list"),
        lambda site: _recording(site, finalized=True),
        "INVALID_OPERATION",
    ),
    Fault(
        "a command buffer that is not finalized",
        "clEnqueueCommandBufferKHR",
        lambda site: _recording(site, finalized=False),
        "INVALID_OPERATION",
    ),
    Fault("a count of queues with no list", "clEnqueueCommandBufferKHR", {"count": 1, "queues": None}, _VALUE),
    Fault("a count of sync points with no list", _with("sync_list"), {"waits": 1, "sync_list": None}, _ON_SYNC_LIST),
)
