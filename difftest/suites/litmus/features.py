"""What a test needs of a device, and what becomes of it on a device that has less."""

from collections.abc import Iterable
from dataclasses import replace

from difftest.model.device import Device
from difftest.suites.litmus.program import (
    LOCAL,
    Access,
    Barrier,
    Fence,
    Statement,
    Test,
    walk,
)

LANGUAGES = {"opencl-c-3.0": "-cl-std=CL3.0", "opencl-c-2.0": "-cl-std=CL2.0"}
_ALL_DEVICES = ("__opencl_c_atomic_scope_all_devices", "atomic-scope-all-devices", "fence-scope-all-devices")


def language(device: Device) -> str:
    return next((name for name in LANGUAGES if name in device.capabilities), "opencl-c-2.0")


def required(statements: Iterable[Statement], device: Device) -> tuple[str, ...]:
    names = set()
    for step in statements:
        if isinstance(step, Access | Fence) and step.order:
            kind = "fence" if isinstance(step, Fence) else "atomic"
            order = step.order if step.order in ("relaxed", "seq_cst") else "acq_rel"
            scope = step.scope.replace("_svm", "")
            names |= {language(device), f"{kind}-order-{order}".replace("_", "-")}
            names.add("__opencl_c_subgroups" if scope == "sub_group" else f"{kind}-scope-{scope}".replace("_", "-"))
            if order == "seq_cst" or (kind, order) == ("atomic", "acq_rel"):
                names.add(f"__opencl_c_atomic_order_{order}")
            if scope in ("device", "all_devices"):
                names.add(f"__opencl_c_atomic_scope_{scope}")
    return tuple(sorted(names))


def adapted(test: Test, device: Device) -> Test:
    """The same test in words that the device has: on a buffer, all devices are the same as one."""
    if not device.lacks(_ALL_DEVICES):
        return test
    return test.rewritten(
        lambda step: [
            replace(step, scope="device")
            if isinstance(step, Access | Fence) and step.scope == "all_svm_devices"
            else step
        ]
    )


def obstacle(test: Test) -> str:
    """Why no single launch can run the test, or ""."""
    if len({thread.launch for thread in test.threads}) > 1:
        return "its threads are on several devices or in several kernels"
    for name, location in test.locations.items():
        homes = {
            thread.home
            for thread in test.threads
            for step in walk(thread.body)
            if isinstance(step, Access) and step.location == name
        }
        if location.space == LOCAL and len(homes) > 1:
            return f"{name} is in local memory, but several work-groups use it"
    barriers = [(each.home, [step for step in each.body if isinstance(step, Barrier)]) for each in test.threads]
    if sum(len(met) for _, met in barriers) < sum(isinstance(step, Barrier) for step in test.statements()):
        return "a barrier lies in a branch or after a loop"
    if any(met != dict(barriers)[home] for home, met in barriers):
        return "the threads of a work-group meet different barriers"
    return test.obstacle


def misuse(test: Test) -> str:
    """How the test breaks the rules of OpenCL C, so that no outcome can be held against a device, or ""."""
    accesses = test.accesses()
    for access in accesses:
        if access.order and any(other.location == access.location and not other.order for other in accesses):
            return f"it uses {access.location} both atomically and not"
        if access.order in {"load": ("release", "acq_rel"), "store": ("acquire", "acq_rel")}.get(access.operation, ()):
            return f"a {access.operation} may not be {access.order}"
        failures = {"relaxed": (), "release": (), "seq_cst": ("acquire", "seq_cst")}.get(access.order, ("acquire",))
        if access.compares and access.failure_order not in ("relaxed", *failures):
            return f"a {access.order} compare-exchange may not fail with {access.failure_order}"
    if any(isinstance(step, Access | Fence) and step.scope == "work_item" for step in test.statements()):
        return "memory_scope_work_item is only for image fences"
    if any(isinstance(step, Fence) and not step.spaces for step in test.statements()):
        return "a fence needs an address space"
    return ""
