"""The forms of a call to an atomic function, and what a device needs for each."""

import numpy as np
from msgspec import field

from difftest.engine.recipes import RecipeFormat
from difftest.model.case import Memory
from difftest.model.data import Record, repeated
from difftest.model.device import Device
from difftest.model.expectations import AtomicOperation
from difftest.model.types import SCALARS, ScalarName
from difftest.reference.serial import Values
from difftest.spec.atomics import EXTENDED, FUNCTIONS, ORDERS, SCOPES, WRAPPING

SUMS = (*WRAPPING, "xor")  # every one of these changes the final value, and they commute
# The kinds of buffer that may hold the cells, and the capabilities that each needs.
MEMORIES = {
    "device": (),
    "alloc_host_ptr": (),
    "use_host_ptr": (),
    "svm": ("svm-fine-grain-buffer",),
    "svm_atomics": ("svm-fine-grain-buffer", "svm-atomics"),
}


class Call(Record, frozen=True):
    """Compilers treat a constant operand, an unused result and a run of calls specially, so those are forms too."""

    function: str
    type: ScalarName
    local: bool = False
    language: str = ""  # the version of OpenCL C, for the C11 functions
    order: str = ""  # left out, it is seq_cst
    failure_order: str = ""
    scope: str = ""  # left out, it is the device
    constant: int | None = None
    discard: bool = False
    repeats: int = 1
    looped: bool = False  # for one of `SUMS` that discards its result

    @property
    def operation(self) -> AtomicOperation:
        return FUNCTIONS[self.function].operation

    @property
    def target(self) -> str:
        return f"atomics/{self.function}/{self.type}"

    @property
    def space(self) -> str:
        return "local" if self.local else "global"

    @property
    def confined(self) -> bool:
        """Whether only the work-items of one group may share a cell."""
        return self.local or self.scope == "work_group"

    @property
    def has_flag(self) -> bool:
        return bool(self.language) and self.operation == "cmpxchg"

    @property
    def has_operands(self) -> bool:
        return self.constant is None and self.operation not in ("inc", "dec")

    @property
    def requires(self) -> tuple[str, ...]:
        family, wide = FUNCTIONS[self.function].family, SCALARS[self.type].size == 8
        if family == "atomic":
            return ("opencl-c-1.1",)
        if family == "atom":
            tier = "extended" if self.operation in EXTENDED else "base"
            return ("int64", f"cl_khr_int64_{tier}_atomics") if wide else (f"cl_khr_{self.space}_int32_{tier}_atomics",)
        needs = (ORDERS[self.order or "seq_cst"], SCOPES[self.scope or "device"])
        names = [f"opencl-c-{self.language}", *(need.atomic for need in needs)]
        names += [need.feature for need in needs if need.feature and self.language != "2.0"]
        return (*names, *(("int64", "cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics") if wide else ()))


def plainest(function: str, scalar: ScalarName, device: Device, *, local: bool = False) -> Call:
    """The form that asks the least of a device."""
    if FUNCTIONS[function].family != "c11":
        return Call(function, scalar, local)
    language = "3.0" if "opencl-c-3.0" in device.capabilities else "2.0"
    return Call(function, scalar, local, language, "relaxed", "relaxed", "work_group")


class AtomicTest(Record, frozen=True):
    """One launch of one call. The three byte strings repeat."""

    call: Call
    groups: int
    group_size: int
    shared_cells: int  # that the work-items contend for (each group's, if the call is confined), or 0 for one each
    initial: bytes
    operands: bytes
    compares: bytes
    memory: Memory = "device"
    # All the calls in the kernel, if this one is not alone there.
    fused: tuple[Call, ...] = field(default=(), name="company")
    laps: int = 1  # of a looped call; odd

    @property
    def work_items(self) -> int:
        return self.groups * self.group_size

    @property
    def count(self) -> int:
        return self.work_items * self.call.repeats

    @property
    def cell_count(self) -> int:
        return self.shared_cells * (self.groups if self.call.confined else 1) or self.work_items

    @property
    def contended(self) -> bool:
        return self.cell_count < self.work_items

    def lanes(self, pattern: bytes, count: int) -> Values:
        scalar = SCALARS[self.call.type]
        return np.frombuffer(repeated(pattern, count * scalar.size), scalar.unsigned.code)


RECIPE = RecipeFormat(AtomicTest)
