"""Shared virtual memory, coarse or fine: pointers into the middle of it, and pointers that are stored in it."""

from difftest.model.calls import Ref, Value
from difftest.suites.api.actions.commands import enqueue, map_flags, migration, read, span, touch, uint, wait
from difftest.suites.api.actions.kernels import newest_language
from difftest.suites.api.actions.objects import GROUP, flags, noise
from difftest.suites.api.actions.programs import own_kernel, run, step, stepping
from difftest.suites.api.model import Model, Thing, source

WORDS = 4 * GROUP
_FINE = "CL_MEM_SVM_FINE_GRAIN_BUFFER"


def _allocate(model: Model, size: int) -> Thing:
    model.uses("svm-coarse-grain-buffer")
    fine = model.flip() and model.uses("svm-fine-grain-buffer")
    atomics = model.flip() and fine and model.uses("svm-atomics")
    mask = flags("CL_MEM_READ_WRITE", _FINE * fine, "CL_MEM_SVM_ATOMICS" * atomics)
    alignment = model.pick(0, 8, 128)
    thing = model.make("svm", "clSVMAlloc", {}, context=model.context.ref, flags=mask, size=size, alignment=alignment)
    thing.notes["fine"] = fine
    return thing


def make_svm(model: Model) -> Thing:
    thing = _allocate(model, 4 * WORDS)
    host, thing.words = noise(model, WORDS)
    enqueue(model, "clEnqueueSVMMemcpy", blocking="CL_FALSE", target=thing.ref, source=host, size=thing.size)
    return thing


def get_svm(model: Model, besides: Thing | None = None) -> Thing:
    return model.get("svm", make_svm, lambda one: one.size and one is not besides)


def copy(model: Model) -> dict[str, Value]:
    """Copies in the model, and gives the arguments for it."""
    origin = get_svm(model)
    target, (start, count) = get_svm(model, origin), span(model, origin)
    target.words[3:][:count], target.written = origin.words[start:][:count], model.label
    return {"target": Ref(target.name, 12), "source": Ref(origin.name, 4 * start), "size": 4 * count}


def copy_svm(model: Model) -> None:
    enqueue(model, "clEnqueueSVMMemcpy", **copy(model))


def fill(model: Model) -> dict[str, Value]:
    """Fills in the model, and gives the arguments for it."""
    thing = get_svm(model)
    (start, count), word = span(model, thing), model.number(1, 99)
    thing.words[start:][:count], thing.written = word, model.label
    return {"pointer": Ref(thing.name, 4 * start), "pattern": uint(word), "size": 4 * count}


def fill_svm(model: Model) -> None:
    enqueue(model, "clEnqueueSVMMemFill", **fill(model))


def touch_svm(model: Model) -> None:
    """The host maps it, or if it is fine-grained may just wait for the device."""
    thing, way = get_svm(model), map_flags(model)
    start, count = span(model, thing)
    pointer, mapped = Ref(thing.name, 4 * start), not (model.flip() and thing.notes["fine"])
    if mapped:
        enqueue(model, "clEnqueueSVMMap", blocking="CL_TRUE", map_flags=way, pointer=pointer, size=4 * count)
    else:
        wait(model)
    touch(model, thing, pointer, start, count, writing=way != "CL_MAP_READ")
    if mapped:
        enqueue(model, "clEnqueueSVMUnmap", pointer=pointer)


def launch_on_svm(model: Model) -> None:
    thing, start = get_svm(model), model.number(0, WORDS - GROUP)
    kernel, k, rounds = stepping(model, thing, start)
    run(model, kernel)
    step(model, thing, k, rounds, start)


def follow_pointer(model: Model) -> None:
    """The kernel reaches one allocation only through a pointer that is stored in another."""
    thing, start, k = get_svm(model), model.number(0, WORDS - GROUP), model.number(1, 99)
    link, pointer = _allocate(model, 8), Ref(thing.name, 4 * start)
    model.call("memcpy", target=(host := model.array("pointer", "ulong", 1)), source=(pointer,))
    enqueue(model, "clEnqueueSVMMemcpy", blocking="CL_FALSE", target=link.ref, source=host, size=8)
    newest_language(model)
    kernel = own_kernel(model, source("follow"), "follow")
    model.call("clSetKernelArgSVMPointer", kernel=kernel.ref, pointer=link.ref)
    model.call("clSetKernelArg", kernel=kernel.ref, index=1, value=uint(k))
    model.call(
        "clSetKernelExecInfo",
        kernel=kernel.ref,
        name="CL_KERNEL_EXEC_INFO_SVM_PTRS",
        value=(model.pick(thing.ref, pointer),),
    )
    if model.flip() and model.has("opencl-2.1"):
        kernel = model.make("kernel", "clCloneKernel", {}, kernel=kernel.ref)
    run(model, kernel)
    step(model, thing, k, 1, start)


def migrate_svm(model: Model) -> None:
    thing = get_svm(model)
    (start, count), way = span(model, thing), migration(model)
    sizes = model.pick(None, (4 * count,), (0,))
    enqueue(model, "clEnqueueSVMMigrateMem", pointers=(Ref(thing.name, 4 * start),), sizes=sizes, migration=way)
    thing.written = model.label


def free_svm(model: Model) -> None:
    thing = get_svm(model)
    if thing.written:
        read(model, thing)
    if model.flip() or not all(map(model.holdings.has, model.holdings.busy)):
        enqueue(model, "clEnqueueSVMFree", allocations=(thing.ref,))
    else:
        wait(model)
        for name in sorted(model.holdings.busy):
            model.call("clFinish", queue=Ref(name))
        model.call("clSVMFree", context=model.context.ref, svm=thing.ref)
