"""The table of the API, and what is generated, validated and printed from it."""

import itertools
import re
import subprocess

import msgspec
import pytest
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.errors import HarnessError, InvalidCaseError
from difftest.export import describe
from difftest.model.calls import Call, Callback, New, Ref, Text, call_of
from difftest.model.case import Buffer, Case
from difftest.model.commands import ValueArg
from difftest.model.expectations import Compare, Element, Returns, Says
from difftest.model.finding import Failure, Signature, Suspect
from difftest.model.validate import validate
from difftest.model.work import Known
from difftest.spec.api.constants import CONSTANTS
from difftest.spec.api.functions import FUNCTIONS
from difftest.suites.api import passes, worker
from difftest.suites.api.emit import ACTIONS, case_of, emit
from difftest.suites.api.faults.inject import FAULTS
from difftest.suites.api.generate import sequences
from difftest.suites.api.recipe import RECIPE, Sequence, Step
from difftest.suites.api.signature import MOST_FORMS, left_out
from difftest.suites.api.targets import SHAPES
from tests.export.samples import HOSTILE

CONTEXT, DEVICE, QUEUE, BUFFER, HOST = map(Ref, ("ctx", "device", "q", "b", "host"))
SETUP = (
    call_of("clCreateCommandQueue", "q", context=CONTEXT, device=DEVICE),
    call_of("clCreateBuffer", "b", context=CONTEXT, size=64),
)


@pytest.fixture(scope="module")
def facts(device):
    """PoCL's, and all that any action needs."""
    with DeviceWorker(device) as one:
        own = one.call(worker.facts, True)
    needs = {name for _, names in ACTIONS.values() for name in names}
    more = {"cl_khr_command_buffer": 1 << 22, "remaps queues": 1, "CL_PLATFORM_HOST_TIMER_RESOLUTION": 1}
    extensions = {row.needs for row in FUNCTIONS.values()}
    return replace(own, capabilities=own.capabilities | needs | extensions, numbers=(*own.numbers, *more.items()))


def drawn(facts, count):
    return [one for target in SHAPES for one in itertools.islice(sequences(target, facts, 1, frozenset()), count)]


def case_with(*calls, expectations=()):
    return Case("", (Buffer("host", "uint", 16, memory="host"),), (), expectations, calls=(*SETUP, *calls))


def test_every_sequence_is_valid_and_together_they_use_the_tables(facts):
    functions, families = set(), set()
    seldom = itertools.product(("make_image", "make_sampler", "enter_sub_devices"), map(bytes, zip(range(15))))
    alone = [Sequence(facts, (Step(name, choice * 2), Step("retain", choice))) for name, choice in seldom]
    for sequence in (*alone, *drawn(facts, 10)):
        case, labels, _ = emit(sequence)
        if case.calls:
            validate(case)
        functions |= {call.function for call in case.calls}
        families |= {label.operation for label in labels if label.invalid}
    assert msgspec.json.decode(msgspec.json.encode(case), type=Case) == case
    assert RECIPE.decode(RECIPE.encode(sequence)) == sequence
    assert not [name for name in FUNCTIONS.keys() - functions if "clCommand" not in name]  # the queue suite has those
    assert not {fault.family for fault in FAULTS} - families
    assert {name for shape in SHAPES.values() for name in (*shape.actions.split(), shape.first)} - {""} == set(ACTIONS)


def test_a_title_names_no_array_of_the_case(facts):
    for sequence in drawn(facts, 2):
        case, _, labels = emit(sequence)
        arrays = {buffer.name for buffer in case.buffers}
        for expectation, label in zip(case.expectations, labels, strict=True):
            assert label.title or not isinstance(expectation, Compare | Says)
            assert arrays.isdisjoint(re.findall(r"\w+", label.title)), label.title


def test_only_the_error_targets_make_invalid_calls(facts):
    for target in (name for name in SHAPES if not name.startswith("api/errors/")):
        case = case_of(next(sequences(target, facts, 2, frozenset())))
        assert not [one for one in case.expectations if isinstance(one, Returns) and "INVALID" in one.allowed[0]]


def test_every_smaller_sequence_is_valid(facts):
    for sequence in drawn(facts, 1)[::3]:
        firsts = (itertools.islice(smaller(sequence), 1) for smaller in passes.passes(sequence, ""))
        for case in map(case_of, itertools.chain(*firsts)):
            if case.calls:
                validate(case)


def test_a_case_that_is_cut_to_one_part_is_valid_and_passes_where_the_whole_does(device):
    with DeviceWorker(device) as one:
        for sequence in itertools.islice(
            sequences("api/events", one.call(worker.facts, False), 3, frozenset({"synchronize"})), 6
        ):
            whole, _, labels = emit(sequence)
            for part in () if one.run(whole).failure else sorted({label.part for label in labels} - ACTIONS.keys()):
                case = case_of(passes.focused(sequence, part)[0])
                validate(case)
                assert (len(case.calls) < len(whole.calls), one.run(case).failure) == (True, None), part


def test_every_action_and_fault_is_written_as_c_and_as_a_beignet_test(facts, export_all):
    steps = [Step(name, bytes([1]) * 40) for name in ACTIONS if not name.startswith("use_")]
    sequence = Sequence(facts, (*steps, Step("launch", thread=1), Step("on_status", thread=2)))
    faults = {part for one in drawn(facts, 2) for part in one.faults}
    case = case_of(replace(sequence, faults=tuple(sorted(faults))[::3]))
    validate(case)
    export_all(Suspect(Signature("api", "all", "crash", ""), "all", "api/all", case), Failure("crash", "it fails"))


def test_the_constants_have_the_values_of_the_headers():
    defined = (
        f'#ifdef {name}\n_Static_assert({name} == {value}, "{name}");\n#endif'
        for name, value in CONSTANTS.items()
        if name != "NULL"
    )
    core = [f"(void){name};" for name in CONSTANTS if not name.endswith("_KHR")]
    text = "\n".join(
        ["#define CL_TARGET_OPENCL_VERSION 300\n#include <CL/opencl.h>", *defined, "void f(void) {", *core, "}"]
    )
    subprocess.run(["cc", "-fsyntax-only", "-x", "c", "-"], input=text.encode(), check=True)


def reading(**changed):
    return call_of("clEnqueueReadBuffer", **{"queue": QUEUE, "buffer": BUFFER, "size": 16, "host": HOST} | changed)


RELEASE = call_of("clReleaseMemObject", mem=BUFFER)
SVM = call_of("clSVMAlloc", "s", context=CONTEXT, size=8)
MAP = call_of("clEnqueueMapBuffer", "m", queue=QUEUE, buffer=BUFFER, size=8)
RECT = {"queue": QUEUE, "buffer": BUFFER, "origin": (0, 0, 0), "host_origin": (0, 0, 0), "host": HOST}
UNSAFE = {
    "not a function": [Call("system", (Text("id"),))],
    "has 9 parameters": [Call("clEnqueueReadBuffer", (QUEUE,))],
    "wrong form": [reading(host=0x1000)],
    "wrong kind": [reading(buffer=QUEUE)],
    "room for 16 of 17": [reading(size=17)],
    "room for 12 of 16": [reading(host=Ref("host", 4))],
    "room for 16 of 18446744073709551615": [reading(size=-1)],
    "room for 1 of 2": [reading(waits=2, wait_list=(None,))],
    "room for 16 of 20": [call_of("clEnqueueReadBufferRect", region=(4, 2, 1), host_row_pitch=16, **RECT)],
    "room for 4 of 8": [call_of("clEnqueueFillBuffer", pattern=ValueArg("uint", bytes(4)), pattern_size=8)],
    "room for 8 of 12": [SVM, call_of("memcpy", target=Ref("s"), source=HOST, size=12)],
    "b is not held": [RELEASE, reading()],
    "m is not held": [
        MAP,
        call_of("clEnqueueUnmapMemObject", queue=QUEUE, mem=BUFFER, mapping=Ref("m")),
        call_of("memcpy", target=Ref("m"), source=HOST, size=4),
    ],
    "outlast the mapping": [MAP, reading(host=Ref("m"), size=8)],
    "behind m": [MAP, RELEASE, call_of("memcpy", target=Ref("m"), source=HOST, size=4)],
    "no reference to ctx": [call_of("clReleaseContext", context=CONTEXT)],
    "no reference to b": [replace(RELEASE, thread=1)],
    "may still use": [SVM, reading(), call_of("clSVMFree", context=CONTEXT, svm=Ref("s"))],
    "unknown query": [call_of("clGetProgramInfo", name=0x1166, size=8, value=HOST)],
    "unknown key": [call_of("clCreateContext", properties=(0x2008, 0x1000, 0))],
    "does not end in 0": [call_of("clCreateContext", properties=("CL_CONTEXT_PLATFORM", Ref("platform")))],
    "takes no numbers": [call_of("clWaitForEvents", events=(0x1000,))],
    "pointer to a log": [call_of("clEnqueueNativeKernel", callback=Callback(), args=ValueArg("ulong", bytes(8)))],
    "is not a number": [reading(offset="exit(0)")],
    "is taken": [reading(event=New(("b",)))],
    "build option": [call_of("clBuildProgram", options=Text("-Xclang -load"))],
}


@pytest.mark.parametrize("complaint", UNSAFE)
def test_a_call_that_could_corrupt_the_host_is_refused(complaint):
    validate(case_with(reading()))
    with pytest.raises(InvalidCaseError, match=complaint):
        validate(case_with(*UNSAFE[complaint]))


@pytest.mark.parametrize(
    "expectation",
    [
        Returns(2, ("CL_SUCCESS",)),
        Returns(0, ("exit(0)",)),
        Compare(0, Element("host", 4), "==", 0),
        Compare(0, BUFFER, "==", 0),
        Says(0, "b", ""),
    ],
)
def test_an_expectation_about_nothing_is_refused(expectation):
    with pytest.raises(InvalidCaseError):
        validate(case_with(expectations=(expectation,)))


def test_a_text_in_a_call_stays_text(export_all):
    text = HOSTILE.replace("\0", "")
    name = call_of("clGetDeviceInfo", device=DEVICE, name="CL_DEVICE_PROFILE", size=16, value=HOST)
    source = call_of("clCreateProgramWithSource", "p", context=CONTEXT, sources=(Text(text),))
    case = case_with(source, name, expectations=(Says(3, "host", text, rule=text),))
    done = export_all(Suspect(Signature("api", "", "wrong-result", ""), "", "", case), Failure("wrong-result", ""))()
    assert (done.returncode, 'actual "FULL_PROFILE"' in done.stdout) == (1, True)


def test_calls_are_shown_as_c():
    case = case_with(
        replace(reading(), thread=1), reading(offset=64), expectations=(Returns(3, ("CL_INVALID_VALUE",)),)
    )
    assert describe.steps(case)[1:] == [
        "b = clCreateBuffer(ctx, 0, 64, NULL, &status);",
        "thread 1:",
        "  clEnqueueReadBuffer(q, b, 0, 0, 16, host, 0, NULL, NULL);",
        "EXPECT_STATUS(clEnqueueReadBuffer(q, b, 0, 64, 16, host, 0, NULL, NULL), CL_INVALID_VALUE);",
    ]


def test_a_case_for_another_limit_is_not_a_failure(device, facts, export_all):
    larger = replace(facts, numbers=(*facts.numbers, ("CL_DEVICE_LOCAL_MEM_SIZE", 1 << 30)))
    case = case_of(Sequence(larger, (Step("use_all_local_memory"),)))
    with DeviceWorker(device) as one, pytest.raises(HarnessError, match="another answer"):
        one.run(case)
    suspect = Suspect(Signature("api", "", "api-error", ""), "", "", case)
    assert export_all(suspect, Failure("api-error", ""))().returncode == 125


def test_a_family_of_faults_that_keeps_failing_is_left_out():
    signature = Signature("api", "a NULL queue", "crash", "")
    known = [Known(signature, "api/errors/events", f"part {number}") for number in range(MOST_FORMS)]
    assert "a NULL queue" not in left_out("api/errors/svm", known[1:])
    assert {"a NULL queue", "part 0"} <= left_out("api/errors/svm", known)


def test_a_target_ends_once_only_actions_that_need_others_are_left(device):
    target = "api/command_buffers"
    without = frozenset(SHAPES[target].actions.split()) - {"retain", "release"}
    with DeviceWorker(device) as one:
        assert one.call(worker.run_sequences, target, 1, 0.1, without) is None
