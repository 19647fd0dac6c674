"""Commands that move words. Each follows the one before it, on whichever queue, so the model runs them in turn."""

import re

import numpy as np
from numpy.typing import NDArray

from difftest.model.calls import New, Ref, Value
from difftest.model.commands import ValueArg
from difftest.model.expectations import Bits
from difftest.model.types import UINT
from difftest.spec.api.functions import FUNCTIONS
from difftest.suites.api.actions.objects import GROUP, OUT_OF_ORDER, make_buffer, make_image, make_queue, noise
from difftest.suites.api.model import Answer, Label, Model, Thing

RULE = "Each command takes effect once, with the arguments that it was enqueued with, after all that it waits for."
# The types of command that are not spelled as their functions are.
_TYPES = {"NDRangeKernel": "NDRANGE_KERNEL", "SVMMemFill": "SVM_MEMFILL", "CommandBufferKHR": "COMMAND_BUFFER_KHR"}
_BLOCKING = ("CL_FALSE", "CL_TRUE")


def uint(value: int) -> ValueArg:
    return ValueArg("uint", UINT.pack(value))


def enqueue(model: Model, function: str, result: str | None = None, /, **given: Value) -> None:
    """On the `queue` that is given, or on any. If it has an event, that becomes `model.last_event`."""
    on = given.pop("queue", None)
    queue = model.things[on.name] if isinstance(on, Ref) else model.get("queue", make_queue)
    event = model.flip() or model.wants_events
    waits = given.pop("wait_list", None) or ()
    assert isinstance(waits, tuple)
    if model.last_queue and (model.last_queue is not queue or OUT_OF_ORDER in queue.notes["flags"]):
        waits += (fence(model).ref,)
        if model.last_queue is not queue and model.references(model.last_queue, shared=True):
            model.call("clFlush", queue=model.last_queue.ref)
    given |= {"queue": queue.ref} if "queue" in FUNCTIONS[function].parameters else {}
    _issue(model, queue, function, result, event=event, given=given | {"wait_list": waits or None})


def _issue(
    model: Model, queue: Thing, function: str, result: str | None, *, event: bool, given: dict[str, Value]
) -> None:
    name = model.name("event") if event else ""
    model.call(function, result, **given, event=New((name,)) if event else None)
    model.last_queue, model.last_event = queue, None
    if event:
        noun = function.removeprefix("clEnqueue").removesuffix("WithWaitList")
        command = _TYPES.get(noun) or re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=SVM)", "_", noun).upper()
        # Before OpenCL 3.0 the type of an SVM migration was the driver's choice.
        known = noun != "SVMMigrateMem" or model.uses("opencl-3.0")
        answers: dict[str, Answer] = {"CL_EVENT_COMMAND_TYPE": f"CL_COMMAND_{command}" if known else None}
        answers |= {"CL_EVENT_COMMAND_QUEUE": queue.ref, "CL_EVENT_CONTEXT": model.context.ref}
        model.last_event = model.adopt(name, "event", answers)


def fence(model: Model) -> Thing:
    """An event that is complete once every command is. There must be one that the host has not waited for."""
    assert model.last_queue
    if not model.last_event:
        function = model.pick_function("clEnqueueMarkerWithWaitList", "clEnqueueMarker")
        _issue(model, model.last_queue, function, None, event=True, given={"queue": model.last_queue.ref})
    assert model.last_event
    return model.last_event


def wait(model: Model) -> None:
    """Returns once every command is complete."""
    by_event, queue = model.flip(), model.last_queue
    if queue and (by_event or not model.references(queue, shared=True)):
        model.call("clWaitForEvents", events=(fence(model).ref,))
    elif queue:
        model.call("clFinish", queue=queue.ref)
    model.last_queue = model.last_event = None


def expect_words(model: Model, array: Ref, words: NDArray[np.uint32], label: Label | None = None) -> None:
    with model.about(label or model.label):
        model.expect(Bits(array.name, words.tobytes(), words.nbytes, rule=RULE))


def read(model: Model, thing: Thing, **given: Value) -> None:
    """Enqueues a read of a whole buffer or SVM allocation."""
    host = model.array("result", "uint", len(thing.words))
    given |= {"size": thing.size, "blocking": given.get("blocking") or model.pick(*_BLOCKING)}
    if thing.kind == "svm":
        enqueue(model, "clEnqueueSVMMemcpy", target=host, source=thing.ref, **given)
    else:
        enqueue(model, "clEnqueueReadBuffer", buffer=thing.ref, host=host, **given)
    expect_words(model, host, thing.words, thing.written)
    thing.written = None


def get_buffer(model: Model, besides: Thing | None = None) -> Thing:
    """With `besides`, one that shares no memory with that."""
    taken = besides and (besides.parent or besides)
    return model.get("buffer", make_buffer, lambda one: len(one.words) and (one.parent or one) is not taken)


def span(model: Model, thing: Thing) -> tuple[int, int]:
    """A start and a length, in words. The length suits any other buffer too."""
    count = model.pick(GROUP, 1, 4, 7)
    return model.number(0, min(len(thing.words) - count, 255)), count


def read_buffer(model: Model) -> None:
    read(model, get_buffer(model))


def write_buffer(model: Model) -> None:
    buffer = get_buffer(model)
    start, count = span(model, buffer)
    host, buffer.words[start:][:count] = noise(model, count)
    where: dict[str, Value] = {"buffer": buffer.ref, "offset": 4 * start, "size": 4 * count, "host": host}
    enqueue(model, "clEnqueueWriteBuffer", blocking=model.pick(*_BLOCKING), **where)
    buffer.written = model.label


def copy(model: Model) -> dict[str, Value]:
    """Copies in the model, and gives the arguments for it."""
    source = get_buffer(model)
    target, (start, count) = get_buffer(model, source), span(model, source)
    target.words[:count], target.written = source.words[start:][:count], model.label
    return {"source": source.ref, "target": target.ref, "source_offset": 4 * start, "size": 4 * count}


def copy_buffer(model: Model) -> None:
    enqueue(model, "clEnqueueCopyBuffer", **copy(model))


def fill(model: Model) -> dict[str, Value]:
    """Fills in the model, and gives the arguments for it."""
    buffer = get_buffer(model)
    (start, count), word = span(model, buffer), model.number(1, 99)
    buffer.words[start:][:count], buffer.written = word, model.label
    return {"buffer": buffer.ref, "pattern": uint(word), "offset": 4 * start, "size": 4 * count}


def fill_buffer(model: Model) -> None:
    enqueue(model, "clEnqueueFillBuffer", **fill(model))


def move_rectangle(model: Model) -> None:
    """Two rows of two words, which are four words apart in the buffer and packed on the other side."""
    buffer, verb = get_buffer(model), model.pick("Read", "Write", "Copy")
    rows = buffer.words[:8].reshape(2, 4)[:, 1:3]
    given: dict[str, Value] = {"origin": (4, 0, 0), "region": (8, 2, 1), "row_pitch": 16}
    if verb == "Copy":
        target = get_buffer(model, buffer)
        target.words[:4], target.written = rows.ravel(), model.label
        given |= {"source": buffer.ref, "target": target.ref, "target_origin": (0, 0, 0)}
    else:
        host, words = noise(model, GROUP)
        given |= {"buffer": buffer.ref, "blocking": "CL_FALSE", "host_origin": (0, 0, 0), "host": host}
        if verb == "Read":
            expect_words(model, host, np.append(rows, words[4:]), buffer.written)
        else:
            rows[:], buffer.written = words[:4].reshape(2, 2), model.label
    enqueue(model, f"clEnqueue{verb}BufferRect", **given)


def touch(model: Model, thing: Thing, pointer: Ref, start: int, count: int, *, writing: bool) -> None:
    """The host reads or writes these words of it, through a pointer to them."""
    if writing:
        host, thing.words[start:][:count] = noise(model, count)
        model.call("memcpy", target=pointer, source=host, size=4 * count)
        thing.written = model.label
    else:
        model.call("memcpy", target=(host := model.array("result", "uint", count)), source=pointer, size=4 * count)
        expect_words(model, host, thing.words[start:][:count], thing.written)


def map_flags(model: Model) -> str:
    ways = ("CL_MAP_READ", "CL_MAP_WRITE", "CL_MAP_WRITE_INVALIDATE_REGION")
    way = model.pick(*ways[: 2 + model.has("opencl-1.2")])
    model.requires.update(["opencl-1.2"] * (way == ways[2]))
    return way


def map_buffer(model: Model) -> None:
    buffer, name = get_buffer(model), model.name("mapping")
    (start, count), way, blocking = span(model, buffer), map_flags(model), model.pick(*_BLOCKING[::-1])
    where: dict[str, Value] = {"buffer": buffer.ref, "offset": 4 * start, "size": 4 * count}
    enqueue(model, "clEnqueueMapBuffer", name, blocking=blocking, map_flags=way, **where)
    if blocking == "CL_FALSE":
        wait(model)
    if isinstance(host := buffer.answers["CL_MEM_HOST_PTR"], Ref):
        rule = "A buffer that uses a host pointer is mapped there."
        title = "a buffer that uses a host pointer is mapped at another address"
        model.compare(Ref(name), "==", Ref(host.name, host.offset + 4 * start), rule, title)
    touch(model, buffer, Ref(name), start, count, writing=way != "CL_MAP_READ")
    enqueue(model, "clEnqueueUnmapMemObject", mem=buffer.ref, mapping=Ref(name))


def migration(model: Model) -> int | str:
    return "CL_MIGRATE_MEM_OBJECT_HOST" if model.flip() else 0


def migrate(model: Model) -> None:
    buffer = get_buffer(model)
    buffer.written = model.label
    enqueue(model, "clEnqueueMigrateMemObjects", objects=(buffer.ref,), migration=migration(model))


def through_image(model: Model) -> None:
    """Words go into an image, perhaps into a second, and out again."""
    image, buffer = model.get("image", make_image), get_buffer(model)
    place: dict[str, Value] = {"origin": (0, 0, 0), "region": image.notes["region"]}
    way = model.pick(*("Write", "Copy", "Fill")[: 2 + model.has("opencl-1.2")])
    if way == "Write":
        host, words = noise(model, 4 * GROUP)
        enqueue(model, "clEnqueueWriteImage", image=image.ref, host=host, **place)
    elif way == "Copy":
        words = buffer.words.copy()
        enqueue(model, "clEnqueueCopyBufferToImage", buffer=buffer.ref, image=image.ref, **place)
    else:
        words, color = np.full(GROUP, 0x04030201, np.uint32), ValueArg("uint", UINT.pack(1, 2, 3, 4))
        enqueue(model, "clEnqueueFillImage", image=image.ref, color=color, **place)
    if model.flip():
        first, image = image, make_image(model, str(image.answers["CL_MEM_TYPE"]).removeprefix("CL_MEM_OBJECT_"))
        sides: dict[str, Value] = {"image": first.ref, "target_image": image.ref, "target_origin": (0, 0, 0)}
        enqueue(model, "clEnqueueCopyImage", **sides, **place)
    if model.flip():
        enqueue(model, "clEnqueueCopyImageToBuffer", image=image.ref, buffer=buffer.ref, **place)
        buffer.words[:GROUP], buffer.written = words[:GROUP], model.label
    else:
        host = model.array("result", "uint", 4 * GROUP)
        enqueue(model, "clEnqueueReadImage", image=image.ref, host=host, **place)
        expect_words(model, host, words[:GROUP])


def synchronize(model: Model) -> None:
    function = model.pick_function(
        "clFlush", "clEnqueueMarkerWithWaitList", "clEnqueueBarrierWithWaitList", "clEnqueueBarrier"
    )
    if "event" in FUNCTIONS[function].parameters:
        enqueue(model, function)
    else:
        model.call(function, queue=model.get("queue", make_queue).ref)
    if model.flip() and model.last_queue:
        event = fence(model)
        model.call("clEnqueueWaitForEvents", queue=model.get("queue", make_queue).ref, events=(event.ref,))
        if model.references(model.last_queue, shared=True):
            model.call("clFlush", queue=model.last_queue.ref)
