import pytest
from msgspec.structs import replace

from difftest.campaign.queues.variants import MAX_CASES, MAX_HANG_CASES
from difftest.campaign.result import Log, Observer
from difftest.campaign.triage_queue import TriageQueue
from difftest.model.work import Problem
from difftest.reference import clang
from difftest.store.finding_writer import FindingWriter
from difftest.store.reader import Store
from difftest.store.records import Confirmed
from difftest.triage.confirm import confirm
from tests.campaign import toy
from tests.campaign.conftest import TWIST
from tests.store.samples import WRONG, build


def test_a_suspect_that_passes_gives_way_to_its_fallback(worker, plant):
    plant("compiler", when="context", prelude=TWIST)
    alone, fused = toy.suspect("add"), replace(toy.suspect("add"), case=toy.case("context"))
    assert confirm(replace(alone, fallback=fused), worker).suspect == fused


def test_a_case_that_fails_in_another_way_can_still_be_minimized(worker, plant):
    plant("compiler", when="twisted", prelude=TWIST)
    found = confirm(toy.suspect("twisted", kind="crash", recipe=b"lanes"), worker)
    assert (found.signature.kind, found.suspect.recipe) == ("wrong-result", b"lanes")


def test_what_does_not_recur_or_is_our_own_fault_is_no_finding(worker, plant):
    plant("compiler", when="twisted", prelude=TWIST)
    assert confirm(toy.suspect("add"), worker).reason == "not-reproduced"
    assert confirm(toy.suspect("twisted", kind="crash"), worker).signature.kind == "wrong-result"
    assert isinstance(confirm(toy.suspect("twisted", kind="difference"), worker), Confirmed)
    if clang.find():
        assert "clang rejects" in confirm(toy.suspect("*/ nonsense /*", kind="build-error"), worker).message


@pytest.mark.parametrize(("kind", "most"), [("wrong-result", MAX_CASES), ("hang", MAX_HANG_CASES)])
def test_one_bug_in_many_forms_is_one_finding_with_few_cases(tmp_path, kind, most):
    suspects = [toy.suspect("add", f"form{index}", kind) for index in range(70)]
    with Store(tmp_path / "d.db", create=True) as store:
        triage = TriageQueue(
            FindingWriter.begin(store), build(), {one.target: "" for one in suspects}, Log(Observer()), lambda *_: False
        )
        assert sum(map(triage.offer, suspects * 2)) == 1
        assert len(triage.met) == len(suspects)
        triage.confirmed(triage.to_confirm.next_batch(may_hold=False)[0], Problem("", "passes"), self_test_failed=False)
        second = triage.to_confirm.next_batch(may_hold=False)[0]
        triage.confirmed(second, Confirmed(second, WRONG), self_test_failed=False)
        while batch := triage.variants.next_batch(()):
            for one in batch:
                triage.confirmed(one, Confirmed(one, WRONG), self_test_failed=False)
        assert [len(finding.targets) for finding in store.findings()] == [most]
