"""Records to put in a store, with no driver behind them."""

from difftest.model.device import Device
from difftest.model.finding import Failure, Mismatch, Verdict
from difftest.store.finding_writer import FindingWriter
from difftest.store.records import Build, Confirmed
from tests.campaign import toy

WRONG = Failure("wrong-result", "p[0] is 1, expected 0", mismatches=(Mismatch(0, "p[0]", "0", "1"),))


def build(name="Alpha", driver="aaaa1111", label=""):
    device = Device(
        "Lab", "OpenCL 3.0", name, "", "", "1.0", "cpu", "lab.so", 0, frozenset(), 1, 1, 1, (1,), 1, 1, 1, 1, 64
    )
    return Build(device, driver, label)


def confirmed(operation="add", *arguments, hits=20, trials=20, **keywords):
    return Confirmed(toy.suspect(operation, *arguments, **keywords), WRONG, hits, trials)


def replay(store, finding, on=None, *, passes=0):
    """A run in which every Case passes that often, or fails if that is 0. Returns the state that it leaves."""
    on = on or build()
    verdict = Verdict(passes) if passes else Verdict(1, 1, WRONG)
    cases = store.cases(finding, device=on.device.key)
    return FindingWriter.begin(store).replayed([(stored, verdict) for stored in cases], on).state
