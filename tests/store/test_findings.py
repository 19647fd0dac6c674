import pytest
from msgspec.structs import replace

from difftest.engine.hit_rate import HitRate
from difftest.errors import UsageError
from difftest.model.finding import Failure, Verdict
from difftest.store.compare import compare
from difftest.store.coverage_writer import CoverageWriter
from difftest.store.finding_writer import FindingWriter
from difftest.store.merge import merge
from difftest.store.reader import Store
from difftest.store.records import Confirmed, RunDevice
from difftest.store.search import Filter, search
from tests.store.samples import build, confirmed, replay


def minimize(writer, kept, failure_class):
    stored = writer.store.case(kept.case)
    return writer.replace(
        stored, confirmed("add", stored.target.split("/")[2], failure_class=failure_class, lanes=1), build()
    )


def test_a_case_comes_back_whole_and_the_smallest_comes_first(store):
    writer, small = FindingWriter.begin(store), confirmed("add", "int", lanes=1)
    small = replace(small, suspect=replace(small.suspect, title="a NUL \0 in a log", facts=(("Cure", "-O0"),)))
    writer.keep(confirmed("add", "int2"), build())
    key = writer.keep(small, build()).finding
    first = store.cases(key)[0]
    assert (first.case, first.failure, first.facts) == (small.suspect.case, small.failure, small.suspect.facts)
    assert store.first_cases() == {key: first}
    finding = store.finding(key[:4].upper())
    assert (finding.title, finding.targets) == ("a NUL \ufffd in a log", ("toy/add/int", "toy/add/int2"))


def test_a_prefix_must_be_unique_and_is_no_pattern(store):
    writer = FindingWriter.begin(store)
    firsts = [writer.keep(confirmed(f"op{index}"), build()).finding[0] for index in range(17)]
    with pytest.raises(UsageError, match="several ids"):
        store.resolve(max(firsts, key=firsts.count))
    for text in ("%", "_", "", "zz"):
        with pytest.raises(UsageError, match="no finding"):
            store.resolve(text)


def test_states_follow_the_replays_on_each_device_apart(store):
    key = FindingWriter.begin(store).keep(confirmed(), build()).finding
    FindingWriter.begin(store).keep(confirmed(), build("Beta"))
    states = [replay(store, key, passes=passes) for passes in (0, 5, 5, 0, 0)]
    assert states == ["failing", "fixed", "fixed", "regressed", "failing"]
    assert {one.build.device.name: one.state for one in store.finding(key).standings} == {
        "Alpha": "failing",
        "Beta": "new",
    }
    assert [one.state for one in store.occurrences() if one.changed] == ["new", "new", "fixed", "regressed"]


def test_a_rare_failure_is_flaky_until_enough_passes_add_up(store):
    key = FindingWriter.begin(store).keep(confirmed(hits=2), build()).finding
    assert 0.9 ** HitRate(2, 20).passes_needed < 0.001
    assert [replay(store, key, passes=passes) for passes in (0, 20, 20, 20)] == ["flaky", "flaky", "flaky", "fixed"]


def test_a_finding_is_fixed_only_when_all_its_cases_pass(store):
    writer = FindingWriter.begin(store)
    (key,) = {writer.keep(confirmed("add", form), build()).finding for form in ("int", "int2")}
    one, other = store.cases(key)
    assert FindingWriter.begin(store).replayed([(one, Verdict(9))], build()) is None
    assert FindingWriter.begin(store).replayed([(other, Verdict(9))], build()).state == "fixed"


def test_a_failure_outweighs_a_pass_in_the_same_run(store):
    key = FindingWriter.begin(store).keep(confirmed(), build()).finding
    writer = FindingWriter.begin(store)
    writer.replayed([(store.cases(key)[0], Verdict(9))], build())
    assert writer.keep(confirmed("add", "int2"), build()).state == "failing"


def test_a_provisional_id_stays_valid_and_does_not_swallow_another_bug(store):
    writer = FindingWriter.begin(store)
    first, second = (writer.keep(confirmed("add", form, recipe=b"r"), build()) for form in ("int", "int2"))
    carry = minimize(writer, first, "carry").finding
    sign = minimize(writer, second, "sign").finding
    assert store.resolve(first.finding) == carry
    assert {one.id: one.targets for one in store.findings()} == {carry: ("toy/add/int",), sign: ("toy/add/int2",)}

    assert replay(store, carry, passes=9) == "fixed"
    later = FindingWriter.begin(store)
    third = later.keep(confirmed("add", "int4", recipe=b"r"), build())
    assert (third.state, store.finding(carry).state) == ("new", "fixed")
    assert minimize(later, third, "carry").state == "regressed"
    assert store.resolve(third.finding) == store.resolve(first.finding) == carry
    assert len(store.findings()) == 2


def asserting(words, operation, recipe=b"r"):
    suspect = confirmed(operation, kind="crash", recipe=recipe).suspect
    return Confirmed(suspect, Failure("crash", words, words, named=True))


def test_a_case_that_minimizes_to_other_words_leaves_the_rest_of_a_named_finding(store):
    writer = FindingWriter.begin(store)
    first, second = (writer.keep(asserting("x > 0", operation), build()) for operation in ("add", "sub"))
    assert first.finding == second.finding
    other = writer.replace(store.case(first.case), asserting("y > 0", "add", b""), build())
    targets = {one.id: one.targets for one in store.findings()}
    assert targets == {first.finding: ("toy/sub/int",), other.finding: ("toy/add/int",)}


@pytest.mark.parametrize("inward", [False, True])
def test_merging_keeps_a_named_finding_that_is_an_alias_on_the_other_side(store, tmp_path, inward):
    writer = FindingWriter.begin(store)
    first = writer.keep(asserting("x > 0", "add"), build())
    renamed = writer.replace(store.case(first.case), asserting("y > 0", "add", b""), build())
    with Store(tmp_path / "other.db", create=True) as other:
        FindingWriter.begin(other).keep(asserting("x > 0", "sub"), build())
        target, source = (store, other) if inward else (other, store)
        merge(target, source)
        targets = {one.id: one.targets for one in target.findings()}
    assert targets == {first.finding: ("toy/sub/int",), renamed.finding: ("toy/add/int",)}


def test_findings_are_filtered_and_compared(store):
    old, new = build(label="v1"), build(driver="bbbb2222", label="v2")
    writer = FindingWriter.begin(store)
    keys = {name: writer.keep(confirmed(name), old).finding for name in ("stays", "goes", "skipped")}
    later = FindingWriter.begin(store)
    later.keep(confirmed("stays"), new)
    later.replayed([(store.cases(keys["goes"])[0], Verdict(9))], new)
    later.keep(confirmed("comes", kind="crash"), new)
    for run, driver in ((writer, old), (later, new)):
        CoverageWriter(run, driver).record_totals(RunDevice(driver))
    FindingWriter.begin(store).keep(confirmed("elsewhere"), build("Beta", "cccc3333"))

    def names(**wanted):
        return {finding.signature.operation for finding, _ in search(store, Filter(**wanted))}

    assert names(states=["fixed"]) == names(targets=["*/go?s/*"]) == {"goes"}
    assert names(kinds=["crash"]) == names(run="2", states=["new"]) == {"comes"}
    assert names(run="1") == set(keys)
    assert names(device="bETA") == {"elsewhere"}
    expected = {"comes": "new", "goes": "fixed", "skipped": "untested", "stays": "failing"}
    for sides in (("1", "2"), ("v1", "v2"), ("aaaa", "bbbb")):
        assert {one.finding.signature.operation: one.change for one in compare(store, *sides)} == expected
    with pytest.raises(UsageError, match="no run"):
        compare(store, "1", "9")
