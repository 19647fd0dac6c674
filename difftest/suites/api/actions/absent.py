"""An OpenCL 3.0 device has every function, and must refuse those of a feature that it lacks."""

from difftest.model.calls import Ref, Text, Value, call_of
from difftest.suites.api.actions.commands import get_buffer, uint
from difftest.suites.api.actions.events import HOST_TIMER
from difftest.suites.api.actions.objects import make_queue
from difftest.suites.api.actions.programs import make_kernel
from difftest.suites.api.model import ACTUAL, DEVICE, Label, Model

_REFUSED = ("CL_INVALID_OPERATION",)


def call_absent_features(model: Model) -> None:
    queue, kernel, buffer = model.get("queue", make_queue).ref, make_kernel(model).ref, get_buffer(model).ref
    context, program, answer = model.context.ref, Ref("program"), model.array("answer", "ulong", 1)
    asking: dict[str, Value] = {"size": 8, "value": answer}
    # The query that is 0 without the feature (none if every device must refuse it), the call, and its statuses.
    rows: list[tuple[str, str, dict[str, Value], tuple[str, ...]]] = [
        ("CL_DEVICE_PIPE_SUPPORT", "clCreatePipe", {"context": context, "packet_size": 4, "packets": 4}, _REFUSED),
        ("", "clGetPipeInfo", {"mem": buffer, "name": "CL_PIPE_PACKET_SIZE", **asking}, ("CL_INVALID_MEM_OBJECT",)),
        (
            "CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES",
            "clSetDefaultDeviceCommandQueue",
            {"context": context, "device": DEVICE, "queue": queue},
            (*_REFUSED, "CL_INVALID_COMMAND_QUEUE"),
        ),
        ("CL_DEVICE_SVM_CAPABILITIES", "clSVMAlloc", {"context": context, "size": 4}, ("NULL",)),
        ("CL_DEVICE_SVM_CAPABILITIES", "clSetKernelArgSVMPointer", {"kernel": kernel}, _REFUSED),
        (
            "CL_DEVICE_MAX_NUM_SUB_GROUPS",
            "clGetKernelSubGroupInfo",
            {"kernel": kernel, "device": DEVICE, "name": "CL_KERNEL_MAX_NUM_SUB_GROUPS", **asking},
            _REFUSED,
        ),
        (HOST_TIMER, "clGetHostTimer", {"device": DEVICE, "host_time": answer}, _REFUSED),
        (
            HOST_TIMER,
            "clGetDeviceAndHostTimer",
            {"device": DEVICE, "device_time": answer, "host_time": answer},
            _REFUSED,
        ),
        (
            "",
            "clCreateProgramWithBuiltInKernels",
            {"context": context, "devices": (DEVICE,), "names": Text("no_such_kernel")},
            ("CL_INVALID_VALUE",),
        ),
        ("", "clSetProgramReleaseCallback", {"program": program}, (*_REFUSED, "CL_INVALID_VALUE")),
        (
            "",
            "clSetProgramSpecializationConstant",
            {"program": program, "value": uint(1)},
            (*_REFUSED, "CL_INVALID_PROGRAM", "CL_INVALID_SPEC_ID"),
        ),
    ]
    for query, function, given, allowed in rows:
        if model.numbers.get(query, 1 if query else 0) or function in model.without:
            continue
        with model.about(Label(f"{function} where it does not apply", function, invalid=True)):
            if query:
                model.assume(query, 0, 0)
            rule = f"{function} is refused where it does not apply."
            title = f"{function} returns {ACTUAL} where it does not apply"
            model.add(call_of(function, **given), allowed, rule, title)
