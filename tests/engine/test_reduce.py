"""The reduction loop, on lists of numbers in the place of programs."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from difftest.engine.flaky import KEPT_SHARE, FlakyReducer
from difftest.engine.hit_rate import MISS_CHANCE, HitRate, trials_needed
from difftest.engine.reduce import Oracle, Reducer, in_shorter_runs, one_at_a_time, runs_of
from difftest.engine.values import cost, simpler
from difftest.model.finding import Failure, Verdict
from difftest.model.types import FLOAT, INT, SCALARS

WRONG, CRASH = Failure("wrong-result", ""), Failure("crash", "", "memory fault")
START = tuple(range(64))
FEWER = in_shorter_runs(len(START), lambda items, length: (others for _, others in runs_of(items, length)))


@given(st.sets(st.sampled_from(START), max_size=4), st.sampled_from((1, 8)))
def test_only_what_the_failure_needs_is_left_and_nothing_runs_twice(needed, batch_size):
    ran = []

    def run(batch):
        for items in batch:
            ran.append(items)
            yield items, WRONG if needed <= set(items) else None

    assert Reducer(START, WRONG, Oracle(run, batch_size), math.inf).reduce(FEWER) == tuple(sorted(needed))
    assert len(set(ran)) == len(ran) < 30 * (len(needed) + 1)


def test_a_candidate_that_fails_another_way_is_not_taken():
    oracle = one_at_a_time(lambda items: WRONG if 7 in items else CRASH)
    assert Reducer(START, WRONG, oracle, math.inf).reduce(FEWER) == (7,)


def test_nothing_runs_after_the_deadline_or_without_being_admitted():
    never = one_at_a_time(pytest.fail)
    assert Reducer(START, WRONG, never, 0).reduce(FEWER) == START
    assert Reducer(START, WRONG, never, math.inf, admit=lambda candidate, best: None).reduce(FEWER) == START


def failing_at(rate, rng):
    def run(items, trials):
        first = next((at for at in range(trials) if rng.random() < rate(items)), None)
        return Verdict(trials) if first is None else Verdict(first + 1, 1, WRONG)

    return run


@pytest.mark.parametrize("seed", range(5))
def test_a_flaky_failure_keeps_what_makes_it_likely(seed):
    run = failing_at(lambda items: (3 in items) * (0.6 if 9 in items else 0.02), random.Random(seed))
    reducer = FlakyReducer(START, WRONG, run, math.inf)
    assert reducer.start(20)
    best = reducer.reduce(FEWER)
    assert {3, 9} <= set(best) and len(best) <= 8


def test_a_rare_failure_is_amplified_and_an_absent_one_is_noticed():
    reducer = FlakyReducer(1, WRONG, failing_at(lambda size: size / 64, random.Random(0)), math.inf)
    assert reducer.start(200)
    reducer.amplify(lambda size: (4, 16, 64))
    assert reducer.hit_rate.rate >= KEPT_SHARE
    assert not FlakyReducer(0, WRONG, failing_at(lambda _: 0, random.Random(0)), math.inf).start(200)


@given(st.floats(1e-4, 0.99))
def test_the_trials_needed_are_the_fewest_that_keep_the_promise(rate):
    assert (
        (1 - rate) ** trials_needed(rate) <= MISS_CHANCE * 1.000001 < (1 - rate) ** (trials_needed(rate) - 1) * 1.00001
    )


def test_one_hit_proves_little():
    assert (HitRate(1, 1).passes_needed, HitRate(20, 20).passes_needed) == (10, 3)


@given(st.sampled_from(list(SCALARS.values())), st.integers(0, 2**64 - 1))
def test_simpler_values_fit_their_type_and_cost_less(kind, bits):
    bits &= kind.all_ones
    assert all(0 <= one <= kind.all_ones and cost(kind, one) < cost(kind, bits) for one in simpler(kind, bits))


@pytest.mark.parametrize(("kind", "start", "simplest"), [(INT, 987_654_321, 1008), (FLOAT, 3.21e17, 1024)])
def test_a_value_comes_down_to_a_round_one_past_its_threshold(kind, start, simplest):
    oracle = one_at_a_time(lambda bits: WRONG if 1000 < kind.value(bits) < math.inf else None)
    best = Reducer(kind.encode(start), WRONG, oracle, math.inf).reduce([lambda bits: simpler(kind, bits)])
    assert kind.value(best) == simplest
