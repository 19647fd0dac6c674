"""A Case of one launch is judged by its own source."""

import pytest

from difftest.device.device_worker import DeviceWorker
from difftest.model.case import Case, guarded_output
from difftest.model.commands import BufferArg, Launch
from difftest.model.types import INT
from difftest.suites.kernels.standalone import checked


def case_of(body: str) -> Case:
    source = f"kernel void k(global int *out) {{\nint i = get_global_id(0);\n{body}\n}}"
    return Case(source, (guarded_output("out", INT, 8)[0],), (Launch("k", (BufferArg("out"),), (8,), (4,)),))


def test_the_expectations_are_those_of_the_source(worker: DeviceWorker) -> None:
    found = checked(case_of("out[i] = 3 * i;"), worker)
    assert not isinstance(found, str)
    assert found[1] is None
    other = case_of("out[i] = 2 * i;")
    assert worker.run(Case(other.source, found[0].buffers, other.commands, found[0].expectations)).failure


@pytest.mark.parametrize(
    ("body", "reason"),
    [("out[i] = ;", "expected expression"), ("out[0] = i;", "race"), ("out[i + 99] = 1;", "out of bounds")],
)
def test_a_source_without_one_meaning_is_refused(worker: DeviceWorker, body: str, reason: str) -> None:
    assert reason in str(checked(case_of(body), worker))
