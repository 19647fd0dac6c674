import pytest

from difftest.model.commands import Copy, CopyImage, Finish, Launch
from difftest.model.work import Job, Known, Request
from tests.suites import Suite

suite = Suite("queue")


def kinds(suspect):
    return [type(command) for command in suspect.case.commands]


@pytest.mark.slow
def test_a_launch_that_is_rarely_lost_keeps_its_long_chain(hunt, plant):
    plant("runtime", runtime="lost launch")
    found = hunt("queue/accumulate")
    (launch,) = found.case.commands
    assert found.signature.failure_class == "long chain"
    assert launch.repeat > 500
    assert launch.global_size == (1,)
    assert found.case.trials >= 10
    assert ("Cured by", "A finish after each launch.") in found.facts


def test_swapped_commands_shrink_to_the_pair(hunt, plant):
    plant("runtime", runtime="swapped commands")
    found = hunt("queue/transfers")
    assert (found.signature.operation, found.signature.failure_class) == ("in-order queue", "order")
    assert (kinds(found)[0], len(kinds(found))) == (Copy, 2)
    assert ("Cured by", "A finish after each command.") in found.facts


@pytest.mark.slow
def test_an_ignored_wait_list_stays_in_the_reproducer(hunt, plant):
    plant("runtime", runtime="ignored wait list")
    found = hunt("queue/several_queues")
    assert found.signature.operation == "wait list"
    assert any(isinstance(command, Launch) and command.wait for command in found.case.commands)
    assert Finish not in kinds(found)
    assert ("Cured by", "A single in-order queue.") in found.facts


def test_a_short_copy_shrinks_to_two_bytes(hunt, plant):
    plant("runtime", runtime="short copy")
    found = hunt("queue/transfers")
    assert found.signature.operation == "clEnqueueCopyBuffer"
    assert (kinds(found), found.case.commands[0].size, found.case.source) == ([Copy], 2, "")


def test_a_stale_argument_shrinks_to_two_launches_of_one_kernel(hunt, plant):
    plant("runtime", runtime="stale argument")
    found = hunt("queue/launches")
    first, second = found.case.commands
    assert (first.kernel, found.case.source.count("kernel void")) == (second.kernel, 1)
    assert ("Not cured by", "A finish after each launch.") in found.facts


def test_a_crash_is_blamed_on_its_command_which_later_jobs_leave_out(hunt, plant, worker):
    plant("runtime", runtime="crashing copy")
    found = hunt("queue/transfers")
    assert (found.signature.kind, found.signature.operation, kinds(found)) == ("crash", "clEnqueueCopyBuffer", [Copy])
    (target,) = (target for target in suite.targets(worker.device, Request()) if target.name == found.target)
    report = suite.explore(Job((target,), 1, known=(Known(found.signature, found.target),)), worker)
    assert report.checked[target.name] > 0
    assert not report.suspects


def test_a_copy_between_images_that_loses_a_row_is_found_in_a_sequence(hunt, plant):
    plant("images", images="one row")
    found = hunt("queue/images")
    assert (found.signature.operation, kinds(found)) == ("clEnqueueCopyImage", [CopyImage])


def test_a_short_fill_of_svm_keeps_its_form_and_is_exported(hunt, plant, worker, export_all, monkeypatch):
    plant("api", api="short fill")
    found = hunt("queue/svm/coarse")
    assert found.signature.operation == "clEnqueueSVMMemFill on coarse-grained SVM"
    run = export_all(found, worker.run(found.case).failure)
    assert run().returncode == 1
    monkeypatch.delenv("OPENCL_LAYERS")
    assert run().returncode == 0
