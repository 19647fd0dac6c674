import csv
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from difftest.suites.litmus import generate, twins
from difftest.suites.litmus.read import formats
from difftest.suites.litmus.recipe import Origin, Subject, load_files
from difftest.suites.litmus.reference.checker import TooLargeError, check

POINTERS = "global atomic_int *x, global atomic_int *y"
TOTAL_ORDER = {"seq_cst", "plain", "fence_seq_cst"}
SYNCHRONIZING = TOTAL_ORDER | {"rel_acq", "fence_acq_rel"}
# The orderings that forbid each shape's outcome, as the literature on C11 has them. The rest are always forbidden.
FORBIDDING = dict.fromkeys(("SB", "SB-exchange", "R", "2+2W"), TOTAL_ORDER) | {"IRIW": {"seq_cst", "plain"}}
FORBIDDING |= dict.fromkeys(("MP", "MP-data", "MP-add", "LB", "S", "WRC", "ISA2"), SYNCHRONIZING)


def program(bodies, condition="x=0", pointers=POINTERS, together=False):
    threads = (f"P{at}@wg {0 if together else at} ({pointers}) {{ {body} }}" for at, body in enumerate(bodies))
    return formats.parse(f"OPENCL test\n{{}}\n{''.join(threads)} exists ({condition})")


def built_in(name):
    return Subject.load(Origin(f"litmus/{name}"))


def test_published_verdicts(shared):
    folder, verdicts = shared / "litmus/dartagnan", []
    for name, verdict in (("OPENCL-expected", "allowed"), ("OPENCL-DR-expected", "race-free")):
        for path, expected in filter(None, csv.reader((folder / f"{name}.csv").read_text().splitlines())):
            [subject] = load_files([folder / path.removeprefix("litmus/OPENCL/")])
            answer = subject.allowed if verdict == "allowed" else not subject.model.racy
            verdicts.append((path, verdict, answer == (expected == "1")))
    assert len(verdicts) > 200
    assert [verdict for verdict in verdicts if not verdict[2]] == []


def test_every_built_in_is_race_free_with_the_textbook_verdict():
    for name, variant in generate.built_in_tests().items():
        subject = built_in(name)
        assert not subject.model.undefined, name
        if variant.ordering != "barrier":
            assert subject.expects_none == (variant.ordering in FORBIDDING.get(variant.shape, generate.ORDERINGS)), name
        if subject.expects_none and variant.placement != "local":
            assert twins.twin_of(subject.test), name


steps = st.tuples(st.sampled_from(["load", "store", "exchange", "fetch_add"]), st.sampled_from("xy"))


@given(st.lists(st.lists(steps, min_size=1, max_size=2), min_size=2, max_size=3))
def test_seq_cst_allows_exactly_the_interleavings(threads):
    def line(thread, at, operation, location):
        operand = "" if operation == "load" else f", {2 * thread + at + 1}"
        return f"int r{at} = atomic_{operation}({location}{operand});"

    test = program([" ".join(line(n, at, *step) for at, step in enumerate(each)) for n, each in enumerate(threads)])
    interleavings = set()
    for schedule in set(permutations([thread for thread, each in enumerate(threads) for _ in each])):
        state = {"x": 0, "y": 0}
        for turn, thread in enumerate(schedule):
            at = schedule[:turn].count(thread)
            (operation, location), operand = threads[thread][at], 2 * thread + at + 1
            state[f"{thread}:r{at}"] = old = state[location]
            state[location] = {"load": old, "fetch_add": old + operand}.get(operation, operand)
        interleavings.add(tuple(state[str(name)] for name in test.observed))
    model = check(test)
    assert model.allowed == model.tolerated == interleavings


@pytest.mark.parametrize(
    ("flags", "scope", "together", "racy"),
    [
        ("CLK_GLOBAL_MEM_FENCE", "device", False, False),
        ("CLK_GLOBAL_MEM_FENCE", "work_group", True, False),
        ("CLK_GLOBAL_MEM_FENCE", "work_group", False, True),
        ("CLK_LOCAL_MEM_FENCE", "device", True, True),
    ],
)
def test_a_fence_covers_only_its_scope_and_address_space(flags, scope, together, racy):
    fence = f"atomic_work_item_fence({flags}, memory_order_acq_rel, memory_scope_{scope});"
    writer = f"*x = 1; {fence} atomic_store_explicit(y, 1, memory_order_relaxed);"
    reader = f"if (atomic_load_explicit(y, memory_order_relaxed)) {{ {fence} int r = *x; }}"
    assert check(program([writer, reader], "1:r=0", "global int *x, global atomic_int *y", together)).racy == racy


def test_what_only_the_text_of_the_specification_allows_is_tolerated():
    bodies = [
        "atomic_store_explicit(x, 1, memory_order_relaxed);",
        "atomic_store(x, 2); int r = atomic_load(y);",
        "atomic_store(y, 1); int r = atomic_load(x);",
    ]
    test = program(bodies, r"1:r=0 /\ 2:r=1 /\ x=2")
    model = check(test)
    assert not any(map(test.satisfies, model.allowed))
    assert any(map(test.satisfies, model.tolerated))


def test_a_loop_that_gives_up_is_no_witness():
    test = program(
        ["atomic_store(x, 1); atomic_store(y, 1);", "while (!atomic_load(y)); int r = atomic_load(x);"], "1:r=0"
    )
    assert {test.describe(each) for each in check(test).allowed} == {"1:gave_up=0; 1:r=1;", "1:gave_up=1; 1:r=0;"}
    assert not any(map(test.satisfies, check(test).allowed))


def test_barrier_divergence_is_undefined():
    assert "divergence" in check(program(["barrier(CLK_GLOBAL_MEM_FENCE);", ""], together=True)).undefined


@pytest.mark.parametrize("body", ["atomic_fetch_add(x, 1);" * 4, "if (atomic_load(x)) *y = 1;" * 9, "*x = 1;" * 30])
def test_a_large_test_is_refused(body):
    with pytest.raises(TooLargeError, match="too large to enumerate"):
        check(program([body] * 5))


@pytest.mark.parametrize(
    ("name", "outcome", "promise"),
    [
        ("SB+plain+device", (0, 0), "seq_cst"),
        ("R+fence_seq_cst+device", (0, 2), "seq_cst"),
        ("MP+seq_cst+device", (1, 0), "release-acquire"),
        ("MP-data+fence_acq_rel+local", (1, 0), "release-acquire"),
        ("SB+barrier+group", (0, 1), "barrier"),
        ("CoRR+seq_cst+device", (1, 0), "coherence"),
        ("RMW-add+rel_acq+device", (0, 0, 1), "atomicity"),
    ],
)
def test_an_outcome_is_blamed_on_the_most_basic_promise(name, outcome, promise):
    assert twins.broken_promise(built_in(name).test, outcome) == promise
