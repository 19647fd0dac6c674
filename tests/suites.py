"""Calls a suite through the engine, as a campaign does."""

from typing import NamedTuple

from difftest.engine import suite


class Suite(NamedTuple):
    name: str
    group: str = ""  # the start of the groups that are wanted

    def targets(self, device, request):
        return [target for target in suite.targets(self.name, device, request) if target.group.startswith(self.group)]

    def explore(self, job, worker):
        report = suite.explore(self.name, job, worker)
        assert not [problem for problem in report.problems if "internal error" in problem.message]
        return report

    def minimize(self, suspect, worker, deadline):
        trials = (each.run(suspect.case).failure for each in [worker, worker.fresh()] * 50)  # a race may be rare
        failure = next(filter(None, trials))
        return suite.minimize(suspect, failure, worker, deadline)
