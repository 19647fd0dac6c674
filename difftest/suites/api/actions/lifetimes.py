"""Retains and releases objects in any legal order, with commands in flight, and checks their callbacks."""

import itertools

from difftest.model.calls import Callback, Ref
from difftest.model.expectations import Element
from difftest.spec.api.functions import OBJECTS
from difftest.suites.api.actions.commands import fence, get_buffer, read, wait
from difftest.suites.api.model import ACTUAL, Label, Model, Pending, Thing

KINDS = ("buffer", "image", "sampler", "queue", "event", "kernel", "program", "command_buffer", "context", "device")
_DESTROYED = ("buffer", "context")  # the kinds whose callbacks are destructors
_MEMORY_CALLBACK = Label("clSetMemObjectDestructorCallback", "on_destruction")


def _count(model: Model, verb: str, thing: Thing) -> None:
    kind = model.holdings.kinds[thing.name]
    model.call(f"cl{verb}{OBJECTS[kind].noun}", **{kind: thing.ref})


def retain(model: Model) -> None:
    if things := model.held(*KINDS):
        _count(model, "Retain", model.pick(*reversed(things)))


def drop(model: Model, thing: Thing) -> None:
    """Releases one reference. Before the last goes, it secures what the model will need of the object."""
    if model.references(thing, shared=True) == 1:
        with model.plainly():
            if thing.written:
                read(model, thing)
            if thing is model.last_queue:
                fence(model)
            elif thing is model.last_event and model.last_queue and model.references(model.last_queue, shared=True):
                model.last_event = None
            elif thing is model.last_event or thing.kind in ("context", "device"):
                wait(model)
    _count(model, "Release", thing)
    for pending in model.callbacks:
        alive = any(pending.subject in (one, one.parent) for one in model.held("buffer"))
        if alive and pending.subject in (thing, thing.parent):
            expect_no_call_yet(model, pending, "A buffer lives while it or a sub-buffer is referenced.")


def expect_no_call_yet(model: Model, pending: Pending, rule: str) -> None:
    """Copies the count of calls, since the log itself is judged only once the trial has ended."""
    with model.about(pending.label):
        model.call("memcpy", target=(early := model.array("so_far", "int", 1)), source=pending.log, size=4)
        model.compare(Element(early.name), "==", 0, rule, f"{pending.label.operation}: the callback comes too early")


def _droppable(model: Model) -> list[Thing]:
    """A command buffer does not keep the arguments of its kernels alive."""
    recorded = {name for one in model.held("command_buffer") for name in one.notes["arguments"]}
    return [one for one in model.held(*KINDS) if model.references(one) and one.name not in recorded]


def release(model: Model) -> None:
    """The context and its devices keep a reference, since later steps make objects with them."""
    things = [one for one in _droppable(model) if one.kind not in ("context", "device") or model.references(one) > 1]
    if things:
        drop(model, model.pick(*reversed(things)))


def forget(model: Model, kernel: Thing) -> None:
    """Leaves no kernel attached to the program: a driver may count an event of its launch as a reference."""
    wait(model)
    for thing in (*model.held("event"), kernel):
        while model.references(thing):
            drop(model, thing)


def release_all(model: Model) -> None:
    """Then the steps go on in the context that they started in."""
    with model.plainly():
        read_written(model)
    while things := _droppable(model):
        drop(model, model.pick(*reversed(things)))
    model.context = model.things["ctx"]


def on_destruction(model: Model) -> None:
    if model.flip() and model.context.name != "ctx" and model.has("opencl-3.0"):
        thing, label = model.context, Label("clSetContextDestructorCallback", model.label.part)
    else:
        thing, label = get_buffer(model), _MEMORY_CALLBACK
    for _ in range(model.number(1, 2)):
        subject: dict[str, Ref] = {model.holdings.kinds[thing.name]: thing.ref}
        model.call(label.operation, callback=Callback(), data=(log := model.log()), **subject)
        model.callbacks.append(Pending(log, label, thing))


def read_written(model: Model) -> None:
    for thing in model.held("buffer", "svm"):
        if thing.written:
            read(model, thing)


def settle(model: Model) -> None:
    """Ends a thread's steps: reads what they wrote, waits, and checks the callbacks."""
    read_written(model)
    wait(model)
    # An event's callback is due only by the time that it is destroyed. And a driver may keep a buffer for as long as
    # an event, a kernel or a queue that has used it.
    for name in sorted({one.subject.context for one in model.callbacks if one.subject.kind != "program"}):
        model.context = model.things[name]
        release_all(model)
    for pending in model.callbacks:
        with model.about(pending.label):
            model.call("await_callback", data=pending.log)
    for log, label, _, status in model.callbacks:
        with model.about(label):
            title = f"{label.operation}: the callback is called {ACTUAL} times, not once"
            model.compare(Element(log.name), "==", 1, "A callback is called exactly once.", title)
            title = f"a callback for {status} gets the status {ACTUAL}"
            model.compare(Element(log.name, 1), "==", status, "A callback gets the status that it was set for.", title)
    for first, second in itertools.pairwise(model.callbacks):
        if first.subject is second.subject and first.subject.kind in _DESTROYED:
            with model.about(first.label):
                rule = "Destructor callbacks are called in the reverse order of their registration."
                title = "destructor callbacks are called in the wrong order"
                model.compare(Element(second.log.name, 2), "<=", Element(first.log.name, 2), rule, title)
    model.callbacks.clear()
