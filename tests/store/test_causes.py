"""Which findings share a row."""

import pytest

from difftest.model.finding import WITH_OPTIMISER, Evidence, Signature
from difftest.store.records import Finding, by_cause

SIGNATURES = (
    Signature("programs", "program", "wrong-result", "a barrier in a loop"),
    Signature("programs", "program, linked", "wrong-result", "a barrier in a loop"),
    Signature("programs", "program", "wrong-result", "a barrier that may be skipped"),
    Signature("kernels", "hotspot", "wrong-result", "device"),
    Signature("kernels", "scan", "wrong-result", "device"),
)
SWITCH = "POCL_WORK_GROUP_METHOD=cbs"


@pytest.mark.parametrize(
    ("evidence", "rows"),
    [
        pytest.param(Evidence("alike", (SWITCH,)), [2, 1, 1, 1], id="a switch needs the same constructs too"),
        pytest.param(Evidence("alike", (SWITCH,), "a pass"), [5], id="a guilty pass"),
        pytest.param(Evidence("alike", (WITH_OPTIMISER,)), [5], id="only unoptimised"),
        pytest.param(Evidence("alike"), [5], id="a suite's own likeness"),
        pytest.param(Evidence("", ("-cl-opt-disable",)), [1] * 5, id="no likeness"),
    ],
)
def test_what_ties_findings_together(evidence, rows):
    findings = [Finding(one.id, one, "", (), (), evidence) for one in SIGNATURES]
    assert [len(cause) for cause in by_cause(findings)] == rows
