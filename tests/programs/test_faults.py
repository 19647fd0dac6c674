import math
import random
import time

import msgspec
import pytest

from difftest.device.device_worker import DeviceWorker
from difftest.engine.context import Context
from difftest.model.finding import Failure
from difftest.model.work import Job, Known, Request
from difftest.suites.programs import shapes
from difftest.suites.programs.operations import apply
from difftest.suites.programs.passes import edits, order
from difftest.suites.programs.run import reducer_for, results
from difftest.suites.programs.signature import signature_of
from difftest.suites.programs.steering import Steering
from difftest.suites.programs.tree import UINT, Node, declare, index, name, resource, when
from difftest.suites.programs.worker import RunOptions
from tests.programs.kernels import BARRIER, EXCHANGE, FILL, LID, READ_NEXT, TILE, kernel, loop, number, store
from tests.suites import Suite

suite = Suite("programs")
WRONG = Failure("wrong-result", "")
ARGUMENT, KEPT = resource(UINT, "n", "any"), name(UINT, "kept")
BROKEN_ROTATE = "#undef rotate\n#define rotate(x, n) (x)"


def job(device, style, seed, **settings):
    chosen = tuple(target for target in suite.targets(device, Request()) if target.name == f"programs/{style}")
    return Job(chosen, seed, **settings)


def first_suspect(device, worker, style):
    for seed in range(40):
        report = suite.explore(job(device, style, seed), worker)
        assert not report.problems
        if report.suspects:
            return report.suspects[0]
    pytest.fail("the planted fault was not found")


def outcomes(worker, samples, options):
    return list(results(Context(worker, math.inf), "programs/mixed", samples, options))


def reducing(worker, sample):
    return reducer_for(Context(worker, math.inf), "programs/mixed", sample, WRONG, math.inf)


def minimized(suspect, worker):
    return suite.minimize(suspect, worker, time.monotonic() + 3600)


@pytest.mark.slow
def test_a_planted_miscompilation_is_found_and_minimized(device, worker, plant, monkeypatch):
    plant("compiler", prelude="#define else", when="else")
    small = minimized(first_suspect(device, worker, "sequential"), worker)
    assert (small.signature.kind, small.recipe) == ("wrong-result", b"")
    assert "else" in small.case.source
    assert small.case.source.count("\n") <= 8
    assert dict(small.facts)["-cl-opt-disable"] == "This option does not cure it."
    assert worker.run(small.case).failure
    monkeypatch.delenv("OPENCL_LAYERS")
    with DeviceWorker(device) as healthy:
        assert healthy.run(small.case).failure is None


def test_a_crash_in_a_shared_build_is_pinned_on_its_program(worker, plant):
    plant("compiler", when="rotate", action="crash")
    guilty = kernel(store(apply("rotate", LID, LID)))
    done = outcomes(worker, [EXCHANGE, guilty, EXCHANGE], RunOptions(inputs=1))
    assert [outcome.failure and outcome.failure.kind for outcome in done] == [None, "crash", None]
    assert done[2].checked > 0


def test_a_known_crash_is_not_reported_again(device, worker, plant):
    plant("compiler", when="kernel", action="crash")
    signature = signature_of(EXCHANGE, outcomes(worker, [EXCHANGE], RunOptions())[0].failure)
    report = suite.explore(job(device, "barriers", 0, seconds=0, known=(Known(signature, "programs/mixed"),)), worker)
    assert (report.suspects, report.problems) == ([], [])


def test_the_reducer_keeps_a_barrier_that_the_program_needs(worker, plant):
    plant("compiler", prelude=BROKEN_ROTATE)
    neighbour = READ_NEXT.args[1]
    sample = kernel(FILL, BARRIER, when(neighbour, store(apply("rotate", neighbour, neighbour))))
    search = reducing(worker, sample)
    assert search.take_first([kernel(FILL, when(neighbour, store(apply("rotate", neighbour, neighbour))))]) is None
    search.reduce(order.rough(sample))
    assert shapes.traits(search.best).keys() >= {"a barrier", "the built-in rotate"}
    assert not search.best.program.holds("if")


def test_a_known_shape_explains_only_the_failures_that_need_it(worker, plant):
    plant("compiler", prelude=BROKEN_ROTATE)
    rotation = store(apply("rotate", LID, number(1)))
    both = kernel(loop(number(2), BARRIER), rotation)
    for known, explained in ((kernel(rotation), True), (kernel(loop(number(2), BARRIER)), False)):
        signature = signature_of(known, WRONG)
        key = Steering({}, [signature]).explanation(reducing(worker, both))
        assert key == (signature.id if explained else None)


def test_a_shape_that_keeps_failing_is_thinned_but_never_shut_out():
    common = kernel(loop(number(2), BARRIER))
    signature = signature_of(common, WRONG)
    steering, rng = Steering({}, [signature]), random.Random(0)
    for _ in range(100):
        steering.count_tried(common)
        steering.count_failed(signature.id)
    assert 5 < sum(steering.admits(common, rng) for _ in range(200)) < 50
    assert steering.admits(EXCHANGE, rng)


@pytest.mark.parametrize(
    ("statements", "shape"),
    [
        ((when(LID, when(ARGUMENT, Node("return"))), BARRIER), "a return in a varying branch before a barrier"),
        ((when(ARGUMENT, Node("return")), BARRIER), "a barrier that may be skipped"),
        ((when(ARGUMENT, BARRIER),), "a barrier that may be skipped"),
        ((loop(LID, FILL), BARRIER), "a varying loop and a barrier"),
        ((loop(ARGUMENT, BARRIER),), "a barrier in a loop"),
        ((declare(KEPT, index(TILE, LID)), FILL, BARRIER, store(KEPT)), shapes.CONTROL[1]),
        ((FILL, BARRIER), "a barrier, with local memory"),
        ((store(LID),), "plain stores"),
    ],
)
def test_shapes(statements, shape):
    assert signature_of(kernel(*statements), WRONG).failure_class == shape


def test_only_a_plain_run_has_targets(device, tmp_path):
    assert suite.targets(device, Request(files=(tmp_path / "a.cl",))) == []
    ancient = msgspec.structs.replace(device, capabilities=frozenset())
    assert all(target.skip for target in suite.targets(ancient, Request()))


def test_a_search_that_is_cut_short_resumes_without_repeating_itself(worker, plant):
    plant("compiler", prelude=BROKEN_ROTATE)
    first = reducing(worker, kernel(store(apply("rotate", LID, number(1)))))
    first.reduce(order.thorough(first.best))
    worker.close()  # any further run would raise
    second = reducing(worker, first.best)
    second.tried |= first.tried
    second.apply(order.singly(edits.hoist_operands))
    assert second.best == first.best


def test_a_call_whose_value_is_unused_is_not_replaced_by_a_value():
    call = Node("call", UINT, (LID,), "f")
    assert [node for _, node in edits.values(kernel(call).program)] == [LID]
