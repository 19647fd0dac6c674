import fnmatch
import itertools

import pytest

from difftest.model.work import Job, Known, Request
from tests.suites import Suite

suite = Suite("builtins", "movement/")


@pytest.fixture
def explore():
    """Visits each group of the targets that match, and returns the suspects and what was checked."""

    def explore(worker, *globs, visits=(0,), known=()):
        offered = [target for target in suite.targets(worker.device, Request()) if not target.skip]
        wanted = [target for target in offered if any(fnmatch.fnmatch(target.name, f"builtins/{g}") for g in globs)]
        suspects, checked = list(known), dict.fromkeys((target.name for target in wanted), 0)
        for visit, group in itertools.product(visits, sorted({target.group for target in wanted})):
            met = tuple(Known(found.signature, found.target, found.variant) for found in suspects)
            targets = tuple(target for target in wanted if target.group == group)
            report = suite.explore(Job(targets, seed=7 + 100 * visit, visit=visit, seconds=0, known=met), worker)
            assert not report.problems
            suspects += report.suspects
            for name, count in report.checked.items():
                checked[name] += count
        return suspects[len(known) :], checked

    return explore
