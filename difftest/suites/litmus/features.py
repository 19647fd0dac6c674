"""What a litmus test needs of a device, and why a test cannot be run or judged."""

from collections.abc import Iterable
from dataclasses import replace

from difftest.model.device import Device
from difftest.spec.atomics import FAILURE_ORDERS, FORBIDDEN_ORDERS, ORDERS, SCOPES
from difftest.suites.litmus.program import LOCAL, Access, Barrier, Fence, Statement, Test

LANGUAGES = {"opencl-c-3.0": "-cl-std=CL3.0", "opencl-c-2.0": "-cl-std=CL2.0"}


def language(device: Device) -> str:
    return next((name for name in LANGUAGES if name in device.capabilities), "opencl-c-2.0")


def required(statements: Iterable[Statement], device: Device) -> tuple[str, ...]:
    """The capabilities that the atomic accesses and the fences need."""
    names = set()
    for step in statements:
        if isinstance(step, Access | Fence) and step.order:
            order, scope = ORDERS[step.order], SCOPES[step.scope]
            names |= {language(device), scope.feature}
            if isinstance(step, Access):
                names |= {order.atomic, scope.atomic, order.feature}
            else:  # every device has fences that acquire and release, with or without the feature
                names |= {order.fence, scope.fence, order.feature if step.order == "seq_cst" else ""}
    return tuple(sorted(names - {""}))


def adapted(test: Test, device: Device) -> Test:
    """Narrows the scope of all devices to one device if the device lacks it. On a buffer the two mean the same."""
    if not device.lacks(SCOPES["all_svm_devices"]):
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
        homes = {thread.home for thread in test.threads for access in thread.accesses if access.location == name}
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
        if access.order in FORBIDDEN_ORDERS.get(access.operation, ()):
            return f"a {access.operation} may not be {access.order}"
        if access.compares and access.failure_order not in FAILURE_ORDERS[access.order]:
            return f"a {access.order} compare-exchange may not fail with {access.failure_order}"
    if any(isinstance(step, Access | Fence) and step.scope == "work_item" for step in test.statements()):
        return "memory_scope_work_item is only for image fences"
    if any(isinstance(step, Fence) and not step.spaces for step in test.statements()):
        return "a fence needs an address space"
    return ""
