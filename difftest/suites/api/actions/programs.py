"""Programs and kernels: building again, compiling and linking, failing to, cloning and launching."""

import numpy as np

from difftest.model.calls import Callback, New, Ref, Text, Value, call_of
from difftest.model.expectations import Element
from difftest.suites.api.actions.commands import enqueue, get_buffer, uint
from difftest.suites.api.actions.lifetimes import forget
from difftest.suites.api.actions.objects import GROUP
from difftest.suites.api.actions.queries import ask_all
from difftest.suites.api.model import ACTUAL, PLATFORM, Answer, Label, Model, Pending, Thing, source

ROUNDS = (1, 500)  # of the kernel's loop. With many, a launch is still in flight at the next call.
STEP = "step_words"
BUILD_WAITS = 3  # seconds, and more on a busy machine
_STATUS, _TYPE = "CL_PROGRAM_BUILD_STATUS", "CL_PROGRAM_BINARY_TYPE"


def _answers(model: Model) -> dict[str, Answer]:
    devices = model.context.notes["devices"]
    # The order of several devices is the driver's choice.
    listed = {"CL_PROGRAM_DEVICES": None if devices[1:] else devices, "CL_PROGRAM_NUM_DEVICES": len(devices)}
    return {"CL_PROGRAM_CONTEXT": model.context.ref, "CL_PROGRAM_BINARY_SIZES": None} | listed


def from_source(model: Model, text: str) -> Thing:
    cut = model.pick(len(text), len(text) // 2)
    answers: dict[str, Answer] = _answers(model) | {
        "CL_PROGRAM_SOURCE": Text(text),
        _STATUS: "CL_BUILD_NONE",
        _TYPE: f"{_TYPE}_NONE",
    }
    answers |= {"CL_PROGRAM_BUILD_OPTIONS": Text(""), "CL_PROGRAM_BUILD_LOG": Text("")}
    sources = tuple(Text(piece) for piece in (text[:cut], text[cut:]) if piece)
    return model.make("program", "clCreateProgramWithSource", answers, context=model.context.ref, sources=sources)


def _built(options: str, kind: str) -> dict[str, Answer]:
    return {_STATUS: "CL_BUILD_SUCCESS", _TYPE: f"{_TYPE}_{kind}"} | {
        "CL_PROGRAM_BUILD_OPTIONS": Text(options),
        "CL_PROGRAM_BUILD_LOG": None,
    }


def build(model: Model, program: Thing, options: str = "", *, after_launch: bool = False) -> Thing:
    devices = model.pick(None, model.context.notes["devices"])
    given: dict[str, Value] = {"program": program.ref, "devices": devices, "options": Text(options)}
    if after_launch:  # how soon a released kernel is deleted, and so no longer attached, is left open
        model.add(call_of("clBuildProgram", **given), ("CL_SUCCESS", "CL_INVALID_OPERATION"))
    else:
        model.call("clBuildProgram", **given)
    program.answers |= _built(options, "EXECUTABLE")
    return program


def kernel_of(model: Model, program: Ref, name: str) -> Thing:
    answers: dict[str, Answer] = {"CL_KERNEL_FUNCTION_NAME": Text(name), "CL_KERNEL_PROGRAM": program}
    answers["CL_KERNEL_CONTEXT"] = model.context.ref
    return model.make("kernel", "clCreateKernel", answers, program=program, name=Text(name))


def own_kernel(model: Model, text: str, name: str) -> Thing:
    """From the Case's own program, which is built once for many trials."""
    model.sources[text] = None
    return kernel_of(model, Ref("program"), name)


def make_program(model: Model) -> Thing:
    program = build(model, from_source(model, source("step")))
    program.answers |= {"CL_PROGRAM_NUM_KERNELS": 1, "CL_PROGRAM_KERNEL_NAMES": Text(STEP)}
    program.notes[STEP] = True
    return program


def make_kernel(model: Model) -> Thing:
    programs = [one for one in model.held("program") if STEP in one.notes]
    if model.context.name == "ctx" and not programs:
        kernel = own_kernel(model, source("step"), STEP)
    else:
        kernel = kernel_of(model, model.get("program", make_program, lambda one: STEP in one.notes).ref, STEP)
    kernel.answers |= {"CL_KERNEL_NUM_ARGS": 3, "CL_KERNEL_COMPILE_WORK_GROUP_SIZE": (0, 0, 0)}
    kernel.notes[STEP] = True
    return kernel


def stepping(model: Model, thing: Thing, start: int = 0) -> tuple[Thing, int, int]:
    """A kernel that is set to work on a buffer, or on SVM from word `start`, with its two numbers."""
    kernel = model.get("kernel", make_kernel, lambda one: STEP in one.notes)
    k, rounds = model.number(1, 99), model.pick(*ROUNDS)
    if thing.kind == "svm":
        model.call("clSetKernelArgSVMPointer", kernel=kernel.ref, pointer=Ref(thing.name, 4 * start))
    else:
        model.call("clSetKernelArg", kernel=kernel.ref, value=(thing.ref,))
    for index, value in ((1, k), (2, rounds)):
        model.call("clSetKernelArg", kernel=kernel.ref, index=index, value=uint(value))
    return kernel, k, rounds


def step(model: Model, thing: Thing, k: int, rounds: int, start: int = 0, count: int = GROUP) -> None:
    """What the kernel does: x = 3x + k, `rounds` times, which comes to 3^rounds * x + k * (3^rounds - 1) / 2."""
    words, factor = thing.words[start:][:count], pow(3, rounds, 1 << 33)
    words[:] = words * np.uint32(factor % (1 << 32)) + np.uint32(k * (factor // 2) % (1 << 32))
    thing.written = model.label


def run(model: Model, kernel: Thing, **given: Value) -> None:
    enqueue(model, "clEnqueueNDRangeKernel", kernel=kernel.ref, **{"globals": (GROUP,), **given})


def launch(model: Model) -> None:
    buffer = get_buffer(model)
    kernel, k, rounds = stepping(model, buffer)
    run(model, kernel)
    step(model, buffer, k, rounds)


def launch_task(model: Model) -> None:
    buffer = get_buffer(model)
    kernel, k, rounds = stepping(model, buffer)
    enqueue(model, "clEnqueueTask", kernel=kernel.ref)
    step(model, buffer, k, rounds, count=1)
    if model.last_event:  # since OpenCL 2.0 a task may be a launch of one work-item
        model.last_event.answers["CL_EVENT_COMMAND_TYPE"] = None


def launch_nothing(model: Model) -> None:
    """Since OpenCL 2.1, an empty range is valid."""
    buffer = get_buffer(model)
    run(model, stepping(model, buffer)[0], globals=(0,))
    buffer.written = model.label


def clone(model: Model) -> None:
    """The clone has the original's arguments, and from then on each has its own."""
    buffer = get_buffer(model)
    original, k, rounds = stepping(model, buffer)
    twin = model.make("kernel", "clCloneKernel", dict(original.answers), kernel=original.ref)
    twin.notes, (changed, other) = original.notes, model.pick((original, twin), (twin, original))
    model.call("clSetKernelArg", kernel=changed.ref, index=1, value=uint(k + 1))
    for kernel, value in ((other, k), (changed, k + 1)):
        run(model, kernel)
        step(model, buffer, value, rounds)


def _put_value(model: Model, kernel: Thing, value: int) -> None:
    buffer = get_buffer(model)
    model.call("clSetKernelArg", kernel=kernel.ref, value=(buffer.ref,))
    run(model, kernel, globals=(1,))
    buffer.words[0], buffer.written = value, model.label


def rebuild(model: Model) -> None:
    """One program is built with one value and then another, and each kernel has the value of its build."""
    program, launch_first = from_source(model, source("value")), model.flip() and not model.thread
    for value, is_last in ((model.number(1, 2), False), (3, True)):
        build(model, program, f"-D VALUE={value}", after_launch=launch_first and is_last)
        program.answers["CL_PROGRAM_NUM_KERNELS"] = 2
        ask_all(model, program)
        kernel = kernel_of(model, program.ref, "put_value")
        if launch_first or is_last:
            _put_value(model, kernel, value)
        if not is_last:
            forget(model, kernel)


def make_all_kernels(model: Model) -> None:
    program, found = model.get("program", make_program, lambda one: STEP in one.notes), model.array("found", "uint", 1)
    name = model.name("kernel")
    model.call("clCreateKernelsInProgram", program=program.ref, kernels=New((name,)), found=found)
    title = f"clCreateKernelsInProgram counts {ACTUAL} kernels in a program of one"
    model.compare(Element(found.name), "==", 1, "It makes one kernel for each in the program.", title)
    answers: dict[str, Answer] = {"CL_KERNEL_FUNCTION_NAME": Text(STEP), "CL_KERNEL_PROGRAM": program.ref}
    model.adopt(name, "kernel", answers).notes[STEP] = True


def build_with_callback(model: Model) -> None:
    """A build that has a callback need not be over when the call returns."""
    program, log = from_source(model, source("step")), model.log()
    model.call("clBuildProgram", program=program.ref, callback=Callback(), data=log)
    for _ in range(BUILD_WAITS):
        model.call("await_callback", data=log)
    program.answers |= _built("", "EXECUTABLE")
    model.callbacks.append(Pending(log, model.label, program))


def _compiled(model: Model, text: str, header: str = "") -> Thing:
    unit, included = from_source(model, text), dict[str, Value]()
    if header:
        included = {"headers": (from_source(model, header).ref,), "names": (Text("value.h"),)}
    model.call("clCompileProgram", program=unit.ref, options=Text(""), **included)
    unit.answers |= _built("", "COMPILED_OBJECT")
    return unit


def _linked(model: Model, options: str, kind: str, *units: Thing) -> Thing:
    answers, programs = _answers(model) | _built(options, kind), tuple(unit.ref for unit in units)
    return model.make(
        "program", "clLinkProgram", answers, context=model.context.ref, options=Text(options), programs=programs
    )


def link(model: Model) -> None:
    value = model.number(1, 2)
    caller, callee = _compiled(model, source("caller")), _compiled(model, source("callee"), f"#define VALUE {value}\n")
    ask_all(model, callee)
    if model.flip():
        ask_all(model, callee := _linked(model, "-create-library", "LIBRARY", callee))
    ask_all(model, program := _linked(model, "", "EXECUTABLE", caller, callee))
    _put_value(model, kernel_of(model, program.ref, "put_value"), value)


def fail_to_link(model: Model) -> None:
    """A kernel calls a function that no unit defines."""
    unit, name = _compiled(model, source("caller")), model.name("program")
    with model.about(Label("the program of a link that fails", model.label.part)):
        rule = "A link that cannot make an executable gives CL_LINK_PROGRAM_FAILURE."
        call = call_of("clLinkProgram", name, context=model.context.ref, programs=(unit.ref,))
        model.add(call, ("CL_LINK_PROGRAM_FAILURE",), rule, f"a link with an undefined function returns {ACTUAL}")
        rule = "A link that can begin returns a program, which has the status and the log."
        model.compare(Ref(name), "!=", 0, rule, "a link that fails returns no program, and so no log")
    ask_all(model, model.adopt(name, "program", {_STATUS: "CL_BUILD_ERROR", "CL_PROGRAM_BUILD_LOG": None}))


def fail_to_build(model: Model) -> None:
    program = from_source(model, source("broken"))
    function = model.pick_function("clBuildProgram", "clCompileProgram")
    with model.about(Label("a build that fails", model.label.part, invalid=True)):
        code = f"CL_{function.removeprefix('cl').removesuffix('Program').upper()}_PROGRAM_FAILURE"
        title = f"{function} returns {ACTUAL} for a program with an error"
        model.add(call_of(function, program=program.ref), (code,), f"A program with an error gives {code}.", title)
    program.answers = {_STATUS: "CL_BUILD_ERROR", "CL_PROGRAM_BUILD_LOG": None}
    ask_all(model, program)


def unload_compiler(model: Model) -> None:
    """It is only a hint."""
    model.call("clUnloadPlatformCompiler", platform=PLATFORM)
