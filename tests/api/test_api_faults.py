"""Each planted fault is found, and gives a small C program that fails only with the fault."""

import re
import time

import pytest

from difftest.model.finding import Signature
from difftest.model.work import Job, Known, Request
from difftest.suites.api.faults.inject import FAULTS
from tests.suites import Suite

suite = Suite("api")
PATIENCE = 200  # seconds, which only a search that has failed uses up

# Fault: its target, a pattern for its title, a function that it needs, and the most calls that its Case may have.
PLANTED = {
    "early destructor": ("lifetimes", "[dD]estructor", "clSetMemObjectDestructorCallback", 14),
    "shallow clone": ("lifetimes", "`clone`", "clCloneKernel", 16),
    "stale build": ("programs/building", "`rebuild`", "clBuildProgram", 24),
    "rounded pointer": ("svm", "`launch on svm`", "clSetKernelArgSVMPointer", 12),
    "short fill": ("svm", "`fill svm`", "clEnqueueSVMMemFill", 8),
    "one replay": ("command_buffers", "`record launch`", "clEnqueueCommandBufferKHR", 18),
    "callback twice": ("events", "is called 2 times, not once", "clSetEventCallback", 14),
    "end before start": ("events", "times of a command are out of order", "clGetEventProfilingInfo", 12),
    "ignored failure": ("events/failing", "STATUS is 0, not -1000", "clSetUserEventStatus", 14),
    "shared variable": ("threads", "several threads", "clSetKernelArg", 45),
    "lossy migration": ("sub_devices", "`migrate`", "clEnqueueMigrateMemObjects", 12),
    "no offset": ("queries/objects", "CL_MEM_OFFSET is 0, not", "clCreateSubBuffer", 6),
    "missing entry point": ("queries/device", "has no address", "clGetExtensionFunctionAddressForPlatform", 1),
    "wrong code": ("errors/buffers", "clCreateBuffer returns", "clCreateBuffer", 6),
    "harmful refusal": ("errors/buffers", "`write buffer`", "clEnqueueWriteBuffer", 8),
}


# What PoCL 3.1 fails at itself, and the invalid calls that the faults do not need. A run would spend its time on them.
LEFT_OUT = {"synchronize", "move_rectangle", "change_recorded_argument", "link", "CL_PROGRAM_BUILD_OPTIONS"} | {
    fault.family for fault in FAULTS if fault.detail not in ("a missing host pointer", "a transfer with no host memory")
}


def suspects(name, worker):
    (target,) = (target for target in suite.targets(worker.device, Request()) if target.name == f"api/{name}")
    known = [Known(Signature("api", part, "crash", ""), target.name, part) for part in LEFT_OUT]
    for seed in range(100):
        report = suite.explore(Job((target,), seed, seed, 0.2, known=tuple(known)), worker)
        assert not report.problems
        known += map(Known.of, report.suspects)
        yield from (one for one in report.suspects if one.signature.kind not in ("crash", "hang"))


@pytest.mark.parametrize("fault", PLANTED)
@pytest.mark.sampled(6)
def test_a_planted_fault_is_found_and_exported(fault, worker, plant, export_all, monkeypatch):
    target, title, function, most_calls = PLANTED[fault]
    plant("api", api=fault)
    suspect = next(one for one in suspects(target, worker) if re.search(title, one.title))
    smallest = suite.minimize(suspect, worker, time.monotonic() + PATIENCE)
    functions = [call.function for call in smallest.case.calls]
    assert (smallest.signature, function in functions) == (suspect.signature, True)
    assert len(functions) <= most_calls
    assert smallest.case.has_threads == (fault == "shared variable")
    run = export_all(smallest, worker.run(smallest.case).failure)
    assert run().returncode == 1
    monkeypatch.delenv("OPENCL_LAYERS")
    assert run().returncode == 0
