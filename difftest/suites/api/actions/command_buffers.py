"""The life of a command buffer. The queue suite tests what longer ones compute."""

from collections.abc import Callable

from difftest.model.calls import New, Ref, Value
from difftest.suites.api.actions import commands, svm
from difftest.suites.api.actions.commands import enqueue, get_buffer, uint, wait
from difftest.suites.api.actions.objects import GROUP, make_queue
from difftest.suites.api.actions.programs import step, stepping
from difftest.suites.api.actions.queries import ask, ask_all
from difftest.suites.api.model import Answer, Model, Thing

VERSION, REMAPS = "cl_khr_command_buffer", "remaps queues"  # among the facts
_STATE = "CL_COMMAND_BUFFER_STATE_KHR"
_WITH_SVM = 9 << 12 | 4  # version 0.9.4


def _plain_queue(model: Model) -> Thing:
    return model.get("queue", lambda model: make_queue(model, ()), lambda one: not one.notes["flags"])


def begin(model: Model, queue: Thing, *, mutable: bool = False) -> Thing:
    answers: dict[str, Answer] = {"CL_COMMAND_BUFFER_QUEUES_KHR": (queue.ref,), "CL_COMMAND_BUFFER_NUM_QUEUES_KHR": 1}
    answers[_STATE] = "CL_COMMAND_BUFFER_STATE_RECORDING_KHR"
    properties = ("CL_COMMAND_BUFFER_FLAGS_KHR", "CL_COMMAND_BUFFER_MUTABLE_KHR", 0) if mutable else None
    recording = model.make(
        "command_buffer", "clCreateCommandBufferKHR", answers, queues=(queue.ref,), properties=properties
    )
    recording.notes |= {"queue": queue, "arguments": set()}
    return recording


def _finalize(model: Model, recording: Thing) -> None:
    model.call("clFinalizeCommandBufferKHR", command_buffer=recording.ref)
    recording.answers[_STATE] = "CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR"


def _replay(model: Model, recording: Thing, queue: Thing) -> None:
    """The host waits for it, since before version 0.9.8 it may not be enqueued again while it is pending."""
    queues = model.pick(None, (queue.ref,))
    enqueue(model, "clEnqueueCommandBufferKHR", queue=queue.ref, queues=queues, command_buffer=recording.ref)
    model.call("clFinish", queue=queue.ref)
    model.last_queue = model.last_event = None


def record_transfer(model: Model) -> None:
    """These have the same effect however often they run, so the model runs them once."""
    ways: dict[str, Callable[[Model], dict[str, Value]]] = {"FillBuffer": commands.fill, "CopyBuffer": commands.copy}
    if model.has("svm-coarse-grain-buffer") and model.numbers[VERSION] >= _WITH_SVM:
        ways |= {"SVMMemFill": svm.fill, "SVMMemcpy": svm.copy}
    queue, noun = _plain_queue(model), model.pick(*ways)
    given, recording, point = ways[noun](model), begin(model, queue), model.name("point")
    ask_all(model, recording)
    model.call(f"clCommand{noun}KHR", command_buffer=recording.ref, sync_point=New((point,)), **given)
    if model.flip():
        model.call("clCommandBarrierWithWaitListKHR", command_buffer=recording.ref, sync_list=(Ref(point),))
    _finalize(model, recording)
    for _ in range(model.number(1, 2)):
        _replay(model, recording, queue)


def record_launch(model: Model, *, then_change: bool = False) -> None:
    queue, buffer = _plain_queue(model), get_buffer(model)
    kernel, k, rounds = stepping(model, buffer)
    mutable = model.flip() and model.uses("cl_khr_command_buffer_mutable_dispatch")
    recording, name = begin(model, queue, mutable=mutable), model.name("command")
    recording.notes["arguments"].add(buffer.name)
    given: dict[str, Value] = {"kernel": kernel.ref, "globals": (GROUP,), "command": New((name,)) if mutable else None}
    model.call("clCommandNDRangeKernelKHR", command_buffer=recording.ref, **given)
    if then_change:
        model.call("clSetKernelArg", kernel=kernel.ref, index=1, value=uint(k + 1))
    _finalize(model, recording)
    if mutable:
        ask(model, Ref(name), "CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR", recording.ref)
        ask(model, Ref(name), "CL_MUTABLE_DISPATCH_DIMENSIONS_KHR", 1)
    elif model.flip() and model.numbers.get(REMAPS):
        with model.plainly():
            queue = make_queue(model, ())
        given = {"command_buffer": recording.ref, "queues": (queue.ref,)}
        answers = recording.answers | {"CL_COMMAND_BUFFER_QUEUES_KHR": (queue.ref,)}
        recording = model.make("command_buffer", "clRemapCommandBufferKHR", answers, **given)
        recording.notes |= {"queue": queue, "arguments": {buffer.name}}
    wait(model)
    for _ in range(model.number(1, 3)):
        _replay(model, recording, queue)
        step(model, buffer, k, rounds)


def change_recorded_argument(model: Model) -> None:
    """The launch keeps the arguments that it was recorded with."""
    record_launch(model, then_change=True)
