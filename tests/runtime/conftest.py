import time
from itertools import islice

import pytest

from difftest.model.work import Job, Request
from tests.suites import Suite

PATIENCE = 600  # seconds, which only a search that has failed uses up


@pytest.fixture
def hunt(worker):
    """Explores one target until it fails, minimizes, and reproduces in a fresh process. Returns the suspect."""

    def hunt(name, seconds=0.5):
        suite = Suite(name.split("/")[0])
        target = next(target for target in suite.targets(worker.device, Request()) if target.name == name)
        reports = (suite.explore(Job((target,), seed, 0, seconds), worker) for seed in range(100))
        for suspect in islice((suspect for report in reports for suspect in report.suspects), 3):
            smallest = suite.minimize(suspect, worker, time.monotonic() + PATIENCE)
            if (smallest.case, smallest.facts) != (suspect.case, suspect.facts):  # or else a race did not recur
                break
        assert not smallest.recipe
        assert worker.fresh().run(smallest.case).failure.kind == smallest.signature.kind
        return smallest

    return hunt
