import itertools

import pytest
from msgspec.structs import replace

from difftest.inputs.draw import examples
from difftest.model import commands
from difftest.model.validate import validate
from difftest.model.work import Job, Request
from difftest.suites.queue import generate, passes
from difftest.suites.queue.emit import case_of
from difftest.suites.queue.recipe import overlap, uses
from difftest.suites.queue.targets import SHAPES
from tests.suites import Suite

suite = Suite("queue")
LIMITS = generate.TrialBudget(commands=64, elements=1 << 16, group_sizes=((64,), (3, 1, 5)))


def drawn(device, shape, count):
    return examples(generate.scripts(SHAPES[shape], device, LIMITS), 1, count)


def assert_one_answer(case):
    """Derives the order of the commands anew, from the specification's rules, and looks for a race or a deadlock."""
    after, host, pending = [], set(), set()
    for index, command in enumerate(case.commands):
        if isinstance(command, commands.UserEvent | commands.Release | commands.Flush):
            pending ^= {index} if isinstance(command, commands.UserEvent) else set()
            pending -= {getattr(command, "event", None)}
            assert not (pending and isinstance(command, commands.Flush))
            after.append(set())
            continue
        earlier = [at for at in range(index) if case.commands[at].queue == command.queue]
        waits_for_all = isinstance(command, commands.Marker | commands.Barrier | commands.Finish) and not command.wait
        if case.queues[command.queue].out_of_order:
            assert command.repeat == 1
            earlier = [at for at in earlier if waits_for_all or isinstance(case.commands[at], commands.Barrier)]
        after.append(host.union(*({at} | after[at] for at in (*earlier, *command.wait))))
        if isinstance(command, commands.Map | commands.MapImage | commands.Finish):
            assert not pending
            host = after[index]
        for at in set(range(index)) - after[index]:
            for mine, theirs in itertools.product(uses(command), uses(case.commands[at])):
                shared = overlap(case.buffer(mine.buffer), case.buffer(theirs.buffer))
                assert not (shared and (mine.writes or theirs.writes)), (at, index)
        for at in command.wait:
            source = case.commands[at]
            if source.queue != command.queue and not isinstance(source, commands.UserEvent):
                assert commands.Flush(queue=source.queue) in case.commands[at:]
    assert not pending


@pytest.mark.parametrize("shape", ["mixed", "out_of_order", "several_queues", "chains", "images"])
def test_every_script_has_one_right_answer(device, shape):
    for script in drawn(device, shape, 30):
        case = case_of(script)
        validate(case)
        assert_one_answer(case)


@pytest.mark.parametrize("shape", [name for name, shape in SHAPES.items() if shape.form])
def test_every_script_in_another_form_is_valid_and_has_the_same_expectations(device, shape):
    for script in drawn(device, shape, 10):
        case = case_of(script)
        validate(case)
        assert (bool(case.calls), case.expectations) == (True, case_of(replace(script, form="")).expectations)


def test_the_race_check_notices_a_missing_wait(device):
    cases = (case_of(script) for script in drawn(device, "several_queues", 30))
    with pytest.raises(AssertionError):
        for case in cases:
            assert_one_answer(replace(case, commands=tuple(replace(one, wait=()) for one in case.commands)))


def test_every_shrunk_script_is_valid(device):
    for script in (*drawn(device, "mixed", 6), *drawn(device, "images", 3)):
        for candidate in (one for smaller in passes.ALL for one in itertools.islice(smaller(script), 0, 60, 3)):
            case = case_of(candidate)
            validate(case)
            assert_one_answer(case)


def test_a_fast_device_gets_the_full_accumulate_scenario(device):
    script = generate.accumulate(device, generate.TrialBudget(1 << 20, 1 << 40, ()), 256, set_arguments_once=True)
    (launch,) = script.launches
    assert (launch.repeat, script.buffer("total").size // 4) == (4096, 1 << 20)
    assert (launch.global_size, launch.local_size) == ((4 * 256 * device.compute_units,), (256,))


def test_a_sound_driver_agrees_with_the_model(worker):
    names = ("queue/transfers", "queue/rectangles", "queue/launches", "queue/user_events")
    targets = tuple(target for target in suite.targets(worker.device, Request()) if target.name in names)
    report = suite.explore(Job(targets, seed=3, seconds=2), worker)
    assert not report.suspects
    assert all(report.checked[name] for name in names)
