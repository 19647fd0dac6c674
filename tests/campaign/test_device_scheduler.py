"""The order of a device's work, with made-up results in the place of a driver's."""

from collections import Counter

import pytest
from msgspec.structs import replace

from difftest.campaign.clock import Clock
from difftest.campaign.nodes import Node
from difftest.campaign.queues.confirm import ConfirmQueue
from difftest.campaign.result import Log, Observer
from difftest.campaign.scheduler import DeviceScheduler
from difftest.campaign.settings import Settings
from difftest.campaign.units import Confirm
from difftest.model.finding import Signature
from difftest.model.work import Report, Target
from difftest.store.finding_writer import FindingWriter
from difftest.store.reader import Store
from difftest.store.records import Confirmed
from tests.campaign import toy
from tests.store.samples import WRONG, build

NIGHT = 8 * 3600


@pytest.fixture
def new_scheduler(tmp_path):
    def new_scheduler(**groups):
        targets = {suite: [Target(f"{suite}/{at}", str(at)) for at in range(count)] for suite, count in groups.items()}
        return DeviceScheduler(FindingWriter.begin(store), build(), targets, Settings(), Clock(NIGHT), Log(Observer()))

    with Store(tmp_path / "d.db", create=True) as store:
        yield new_scheduler


@pytest.fixture
def node():
    return Node(build().device, [], 1)


def test_first_visits_come_first_and_then_suites_get_their_shares(new_scheduler, node):
    scheduler, units = new_scheduler(builtins=30, programs=1, queue=1), []
    for _ in range(150):
        units.append(scheduler.next_unit(node))
        scheduler.finish(units[-1], Report({"t": 1}), units[-1].job.seconds, self_test_failed=False)
    assert len({unit.group for unit in units[:36]}) == 32
    later = Counter(unit.suite for unit in units[60:])
    assert later["builtins"] > 2 * later["programs"] > 4 * later["queue"] > 0


def test_surveys_come_first_on_a_new_device_and_only_among_many_groups(tmp_path, node):
    def first_jobs(groups, **settings):
        targets = [Target(f"builtins/{at}", str(at), visits=9, survey=f"s{at % 2}" * (at < 4)) for at in range(groups)]
        writer, log, jobs = FindingWriter.begin(store), Log(Observer()), []
        scheduler = DeviceScheduler(writer, build(), {"builtins": targets}, Settings(**settings), Clock(NIGHT), log)
        for _ in range(3):
            unit = scheduler.next_unit(node)
            scheduler.finish(unit, Report({"t": 1}), 1.0, self_test_failed=False)
            jobs.append((unit.job.is_survey, [one.name[9:] for one in unit.job.targets]))
        return jobs

    with Store(tmp_path / "d.db", create=True) as store:
        assert not any(is_survey for is_survey, _ in first_jobs(3) + first_jobs(30, shard=(1, 1)))
        assert first_jobs(30) == [(True, ["0", "2"]), (True, ["1", "3"]), (False, ["6"])]
        assert not any(is_survey for is_survey, _ in first_jobs(30))


def test_a_crash_in_a_survey_ends_the_surveys(tmp_path, node):
    targets = {"builtins": [Target(f"builtins/{at}", str(at), survey=f"s{at % 3}") for at in range(30)]}
    with Store(tmp_path / "d.db", create=True) as store:
        writer = FindingWriter.begin(store)
        scheduler = DeviceScheduler(writer, build(), targets, Settings(), Clock(NIGHT), Log(Observer()))
        report = Report(suspects=[toy.suspect("div", "", "crash")])
        scheduler.finish(scheduler.next_unit(node), report, 1.0, self_test_failed=False)
        assert (scheduler.planner.next_survey(), len(scheduler.planner.groups)) == (None, 31)


def test_a_suite_that_needs_the_device_alone_runs_one_job_at_a_time(new_scheduler, node):
    scheduler = new_scheduler(litmus=2)
    node.running["slot"] = scheduler.next_unit(node)
    assert scheduler.next_unit(node) is None
    assert scheduler.next_unit(Node(build().device, [], 1, "another machine")).suite == "litmus"


def test_a_suspect_seen_as_the_run_ends_is_confirmed_by_the_next(new_scheduler, node):
    found = replace(toy.suspect("add"), target="queue/0")
    scheduler = new_scheduler(queue=1)
    scheduler.finish(scheduler.next_unit(node), Report(suspects=[found]), 1.0, self_test_failed=False)
    scheduler.close()
    scheduler = new_scheduler(queue=1)
    assert scheduler.next_unit(node) == Confirm((found,))
    scheduler.finish(Confirm((found,)), [Confirmed(found, WRONG)], 1.0, self_test_failed=False)
    assert not new_scheduler(queue=1).triage.to_confirm.waiting


def test_minor_suspects_wait_for_each_other_and_a_crash_gets_its_own_process():
    queue, crash = ConfirmQueue(), toy.suspect("div", "", "crash")
    minor = [
        replace(toy.suspect(name), signature=Signature("builtins", name, "wrong-result", "zero_sign")) for name in "ab"
    ]
    for suspect in (minor[0], crash, minor[1]):
        queue.add(suspect)
    batches = [queue.next_batch(may_hold=may_hold) for may_hold in (True, True, False)]
    assert batches == [(crash,), (), (minor[1], minor[0])]
