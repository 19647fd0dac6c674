"""Callbacks, statuses and times of events, and user events that complete or fail."""

import itertools

from difftest.model.calls import Callback, Ref, call_of
from difftest.model.case import POISON
from difftest.model.expectations import Bits, Element
from difftest.suites.api.actions import commands
from difftest.suites.api.actions.commands import enqueue, fence, get_buffer, wait
from difftest.suites.api.actions.contexts import enter_context
from difftest.suites.api.actions.lifetimes import expect_no_call_yet
from difftest.suites.api.actions.objects import PROFILING, make_queue
from difftest.suites.api.actions.programs import run, step, stepping
from difftest.suites.api.actions.queries import ask, ask_all
from difftest.suites.api.model import ACTUAL, DEVICE, Answer, Label, Model, Pending, Thing

STATUS = "CL_EVENT_COMMAND_EXECUTION_STATUS"
HOST_TIMER = "CL_PLATFORM_HOST_TIMER_RESOLUTION"
_TIMES = [f"CL_PROFILING_COMMAND_{name}" for name in ("QUEUED", "SUBMIT", "START", "END", "COMPLETE")]
_FAILURE = -1000


def _command(model: Model, queue: Thing, *waits: Ref) -> Thing:
    """A read or a launch that does not block. Gives its event."""
    buffer, model.wants_events = get_buffer(model), True
    if model.flip():
        kernel, k, rounds = stepping(model, buffer)
        run(model, kernel, queue=queue.ref, wait_list=waits)
        step(model, buffer, k, rounds)
    else:
        commands.read(model, buffer, queue=queue.ref, wait_list=waits, blocking="CL_FALSE")
    return fence(model)


def _watch(model: Model, event: Thing, status: str) -> Pending:
    model.call("clSetEventCallback", event=event.ref, status=status, callback=Callback(), data=(log := model.log()))
    # Before OpenCL 3.0 the status could be read as the event's at that time.
    exact = status == "CL_COMPLETE" or model.uses("opencl-3.0")
    return Pending(log, Label("clSetEventCallback", model.label.part), event, status if exact else None)


def on_status(model: Model) -> None:
    event = model.get("event", lambda model: _command(model, model.get("queue", make_queue)))
    # Before OpenCL 1.2 there were callbacks for completion only.
    status = model.pick(*("CL_COMPLETE", "CL_RUNNING", "CL_SUBMITTED")[: 3 if model.uses("opencl-1.2") else 1])
    model.callbacks.append(_watch(model, event, status))


def poll(model: Model) -> None:
    event, seen = _command(model, model.get("queue", make_queue)), []
    for _ in range(2):
        seen.append(ask(model, event.ref, STATUS, "CL_COMPLETE", ">="))
        with model.about(Label(STATUS, STATUS)):
            before = seen[0] if seen[1:] else "CL_QUEUED"
            model.compare(seen[-1], "<=", before, "A status never goes backwards.", "an event's status goes backwards")
        if not seen[1:] and model.last_queue:
            model.call("clFlush", queue=model.last_queue.ref)
    wait(model)
    rule, title = "A command that the host has waited for is complete.", "a wait returns before its command is complete"
    ask(model, event.ref, STATUS, "CL_COMPLETE", rule=rule, title=title)


def profile(model: Model) -> None:
    """Two commands, of which the second waits for the first."""
    queue = model.get(
        "queue", lambda model: make_queue(model, (PROFILING,)), lambda one: PROFILING in one.notes["flags"]
    )
    events = [_command(model, queue) for _ in range(model.number(1, 2))]
    wait(model)
    times = [[ask(model, event.ref, name) for name in _TIMES] for event in events]
    if (order := "order of profiling times") in model.without:
        return
    with model.about(Label(order, order)):
        for earlier, later in (pair for row in times for pair in itertools.pairwise(filter(None, row))):
            rule = "A command is queued, submitted, started and ended, in that order."
            model.compare(earlier, "<=", later, rule, "the profiling times of a command are out of order")
        for first, second in itertools.pairwise(times):
            rule = "A command starts after the end of one that it waits for."
            model.compare(first[3], "<=", second[2], rule, "a command's start time is before the end of one it awaits")


def read_timers(model: Model) -> None:
    if not model.numbers.get(HOST_TIMER):
        return
    model.assume(HOST_TIMER, 1)
    device, host, later, last = (model.array("time", "ulong", 1) for _ in range(4))
    model.call("clGetDeviceAndHostTimer", device=DEVICE, device_time=device, host_time=host)
    model.call("clGetHostTimer", device=DEVICE, host_time=later)
    _never_backwards(model, "host", host, later)
    model.call("clGetDeviceAndHostTimer", device=DEVICE, device_time=last, host_time=model.array("time", "ulong", 1))
    _never_backwards(model, "device", device, last)


def _never_backwards(model: Model, owner: str, earlier: Ref, later: Ref) -> None:
    rule, title = f"The {owner}'s timer never goes backwards.", f"the {owner}'s timer goes backwards"
    model.compare(Element(earlier.name), "<=", Element(later.name), rule, title)


def make_user_event(model: Model) -> Thing:
    answers: dict[str, Answer] = {"CL_EVENT_COMMAND_TYPE": "CL_COMMAND_USER", "CL_EVENT_COMMAND_QUEUE": 0}
    answers |= {"CL_EVENT_CONTEXT": model.context.ref, STATUS: "CL_SUBMITTED"}
    return model.make("event", "clCreateUserEvent", answers, context=model.context.ref)


def hold_back(model: Model) -> None:
    """While the user event is pending nothing blocks and nothing is flushed, since a driver may wait in either."""
    queue = model.get("queue", make_queue)
    wait(model)
    ask_all(model, gate := make_user_event(model))
    event = _command(model, queue, gate.ref)
    rule = "A command does not run before what it waits for."
    title = f"a command has the status {ACTUAL} while its user event is pending"
    ask(model, event.ref, STATUS, "CL_SUBMITTED", ">=", rule=rule, title=title)
    if model.flip():
        model.callbacks.append(pending := _watch(model, model.pick(event, gate), "CL_COMPLETE"))
        expect_no_call_yet(model, pending, "A callback is not called before its event has the status.")
    model.call("clSetUserEventStatus", event=gate.ref, status="CL_COMPLETE")
    gate.answers[STATUS] = "CL_COMPLETE"


def fail_user_event(model: Model) -> None:
    """In a context of its own, which nothing uses afterwards, since its queues need no longer work."""
    with model.plainly():
        enter_context(model)
        buffer, queue, gate = get_buffer(model), make_queue(model), make_user_event(model)
    host, model.wants_events = model.array("result", "uint", len(buffer.words)), True
    enqueue(
        model,
        "clEnqueueReadBuffer",
        queue=queue.ref,
        buffer=buffer.ref,
        size=buffer.size,
        host=host,
        wait_list=(gate.ref,),
    )
    event = fence(model)
    with model.about(callback := Label("clSetEventCallback", "the callback of a terminated command")):
        watched = [_watch(model, event, "CL_COMPLETE")] if model.flip() and callback.part not in model.without else []
    model.call("clSetUserEventStatus", event=gate.ref, status=_FAILURE)
    ask(model, gate.ref, STATUS, _FAILURE)
    with model.about(Label("a user event that fails", model.label.part)):
        rule = "A user event that fails terminates the commands that wait for it."
        waiting = call_of("clWaitForEvents", events=(event.ref,))
        title = f"a wait for a terminated command returns {ACTUAL}"
        model.add(waiting, ("CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",), rule, title)
        # What the context and its queues do is now open, but a negative status is how an event says that it failed.
        title = f"a terminated command has the status {ACTUAL}, not an error code"
        ask(model, event.ref, STATUS, -1, "<=", rule=rule, title=title)
        model.expect(Bits(host.name, POISON, buffer.size, rule=rule), "a command runs though its user event has failed")
    with model.about(callback._replace(operation=callback.part)):
        for pending in watched:
            model.call("await_callback", data=pending.log)
            rule = "A callback for completion is called once, with an error code, if its command is terminated."
            calls, status = Element(pending.log.name), Element(pending.log.name, 1)
            model.compare(calls, "==", 1, rule, f"{callback.part} is called {ACTUAL} times, not once")
            model.compare(status, "<=", -1, rule, f"{callback.part} gets the status {ACTUAL}, not an error code")
    model.last_queue, model.last_event, model.context = None, None, model.things["ctx"]


def native_kernel(model: Model) -> None:
    enqueue(model, "clEnqueueNativeKernel", callback=Callback(), args=((log := model.log()),))
    wait(model)
    model.compare(Element(log.name), "==", 1, "A native kernel runs once.", f"a native kernel runs {ACTUAL} times")
