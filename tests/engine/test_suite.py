"""What the engine does for every suite. No driver is started."""

import math

import pytest
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.engine import suite
from difftest.errors import HarnessError
from difftest.model.work import Job, Target
from difftest.suites import SUITES
from difftest.suites.queue import suite as queue
from tests.campaign import toy
from tests.store.samples import WRONG, build

STALE = (
    b"\xff",
    b'{"unknown": 1}',
    b'movement[{"operation": "gone", "type": "int"}]',
    b'{"probe": {"key": "gone", "widths": [1]}, "call": []}',
    b'{"origin": {"target": "litmus/gone"}, "settings": {}, "seed": 0}',
)


@pytest.fixture
def closed_worker():
    with DeviceWorker(build().device) as worker:
        return worker


@pytest.mark.parametrize("name", SUITES)
@pytest.mark.parametrize("recipe", STALE)
def test_a_case_whose_recipe_no_longer_decodes_keeps_the_rest(name, recipe, closed_worker):
    found = toy.suspect("add")
    found = replace(found, signature=replace(found.signature, suite=name))
    assert suite.minimize(replace(found, recipe=recipe), WRONG, closed_worker, math.inf) == found


def test_what_a_suite_has_reported_survives_its_error(closed_worker, monkeypatch):
    def explore(job, context):
        context.report.count("queue/a", 3)
        context.suspect(toy.suspect("add"))
        context.suspect(toy.suspect("add"))
        raise HarnessError("no room")

    monkeypatch.setattr(queue, "explore", explore)
    report = suite.explore("queue", Job((Target("queue/a", "a"),), 0), closed_worker)
    assert (report.checked, report.suspects) == ({"queue/a": 3}, [toy.suspect("add")])
    assert [problem.message for problem in report.problems] == ["no room"]
