"""A small kernel that every working device gets right. Findings on a device that fails it mean little."""

from pathlib import Path
from typing import Literal, NamedTuple

from difftest.device.device_worker import DeviceWorker
from difftest.errors import HarnessError
from difftest.model.case import Buffer, Case, guarded_output
from difftest.model.commands import BufferArg, Launch
from difftest.model.device import Device
from difftest.model.expectations import Bits
from difftest.model.types import INT

_VALUES = (2, 30, 500, 7000)
_SECONDS = 60


class SelfTest(NamedTuple):
    outcome: Literal["works", "silently wrong", "error"]
    detail: str = ""


def self_test_case(device: Device) -> Case:
    values = _VALUES[: device.max_work_group_size]
    size = len(values)
    # Neighbours on both sides are read, so the result is wrong in whatever order a broken barrier runs them.
    expected = INT.pack(*(values[(me + 1) % size] + 2 * values[me - 1] for me in range(size)))
    output, guard = guarded_output("out", INT, size)
    return Case(
        source=Path(__file__).with_suffix(".cl").read_text(),
        buffers=(Buffer.holding("in", INT, INT.pack(*values)), output),
        commands=(Launch("self_test", (BufferArg("in"), BufferArg("out")), (size,), (size,)),),
        expectations=(Bits("out", expected, len(expected)), guard),
        timeout=_SECONDS,
    )


def self_test(worker: DeviceWorker) -> SelfTest:
    try:
        failure = worker.run(self_test_case(worker.device)).failure
    except HarnessError as error:
        return SelfTest("error", str(error))
    if failure is None:
        return SelfTest("works")
    if failure.kind != "wrong-result":
        return SelfTest("error", f"{failure.summary}\n{failure.output}".strip())
    wrong = (f"{item.where}: expected {item.expected}, got {item.actual}" for item in failure.mismatches)
    return SelfTest("silently wrong", "values passed through __local memory came back wrong\n" + "\n".join(wrong))
