"""Each way in which a driver can fail, against each suite: it is a finding or inconclusive, and never passes."""

import pytest

from difftest.device import process
from difftest.device.selftest import self_test_case
from difftest.model.work import Job, Request
from difftest.suites.programs import suite as programs
from difftest.triage import repeat
from difftest.triage.confirm import confirm
from tests.suites import Suite

# A target of each suite, and a text that its programs hold.
TARGETS = {
    "builtins/abs/int": "abs(",
    "builtins/any/int2": "any(",
    "programs/sequential": "kernel",
    "kernels/morton": "kernel",
    "queue/launches": "kernel",
    "api/svm": "kernel",
    "atomics/atomic_sub/int": "atomic_sub",
    "images/read/1d_buffer": "read_image",
    "printf/work_items": "printf",
    "litmus/MP+relaxed+device": "kernel",
}
# The fault with its threshold, and the kind of finding or the reason that must come of it.
FAULTS = {
    "some builds": (0, "crash"),
    "after builds": (1, "crash"),
    "after launches": (2, "crash"),
    "big launch": (1, "crash"),
    "odd signal": (0, "crash"),
    "rejection": (0, "build-error"),
    "no kernel": (0, "api-error"),
    "hang": (0, "hang"),
    "no memory": (0, "out-of-memory"),
    "no resources": (0, "out-of-memory"),
    "once": (0, "not-reproduced"),
}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(process, "IDLE_SECONDS", 0.5)
    monkeypatch.setattr(programs, "ROUGH_SECONDS", 0)
    for name in ("LAUNCH_SECONDS", "BUILD_SECONDS"):
        monkeypatch.setattr(repeat, name, 0.05)


@pytest.mark.parametrize("mode", FAULTS)
@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.sampled(7)
def test_a_failure_of_the_driver_is_a_finding_or_inconclusive(name, mode, worker, plant, monkeypatch, tmp_path):
    count, wanted = FAULTS[mode]
    plant("unreliable", mode=mode, count=count, when=TARGETS[name], once=tmp_path / "once")
    monkeypatch.setattr(repeat, "LEAST_BUILDS", 1 if mode == "once" else 30)
    suite = Suite(name.split("/")[0])
    (target,) = (target for target in suite.targets(worker.device, Request()) if target.name == name)
    if mode == "after builds":  # some suites build only one program
        assert worker.run(self_test_case(worker.device)).failure is None
    for visit in range(40):
        if mode == "some builds":
            worker.restart()  # so that it builds again
        report = suite.explore(Job((target,), visit, visit, 0.01), worker)
        fatal = [one for one in report.suspects if one.signature.kind != "wrong-result"]  # PoCL has those anyway
        if fatal or report.problems:
            break
    if not fatal:
        assert {problem.reason for problem in report.problems} == {wanted}
    elif mode == "hang":  # confirming it would take the Case's timeout
        assert fatal[0].signature.kind == wanted
    else:
        result = confirm(fatal[0], worker)
        assert (result.failure.kind if hasattr(result, "failure") else result.reason) == wanted
