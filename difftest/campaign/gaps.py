"""What was asked for and not tested. Targets that a timed run did not reach are no gap, unless they are a user's."""

from collections.abc import Iterator

from difftest.campaign.planner import Group
from difftest.campaign.scheduler import DeviceScheduler
from difftest.campaign.settings import Settings
from difftest.model.work import LEAST_RESULTS, Problem


def gaps(scheduler: DeviceScheduler, settings: Settings) -> Iterator[Problem]:
    for name in scheduler.unsupported if settings.files else ():
        yield Problem(name, f"difftest cannot test it: {scheduler.skipped[name]}", "not-tested")
    failed = {one.target for one in scheduler.triage.met}
    accounted_for = {*failed, *scheduler.skipped, *(name for name, results in scheduler.checked.items() if results)}
    for group in scheduler.planner.groups.values():
        first, names = group.targets[0].name, {target.name for target in group.targets}
        if settings.exhaustive and (group.given_up or group.again or group.begun < group.limit):
            yield Problem(first, "not every input has been tried", "incomplete")
        elif settings.files:
            if not _is_rejected(names, scheduler):
                yield from (gap for gap in _of_a_file(group, scheduler) if gap.target not in failed)
        elif group.seconds and not (group.is_unvisited or group.has_failed or names & accounted_for):
            yield Problem(first, "its jobs checked nothing", "not-tested")


def _of_a_file(group: Group, scheduler: DeviceScheduler) -> Iterator[Problem]:
    for target in group.targets:
        results = scheduler.checked[target.name]
        if group.is_unvisited:
            yield Problem(target.name, "it got no turn", "not-tested")
        elif not group.seconds:  # its turn came before the run was resumed
            continue
        elif target.name in scheduler.skipped:
            yield Problem(target.name, f"it was skipped: {scheduler.skipped[target.name]}", "not-tested")
        elif results < (1 if target.visits else LEAST_RESULTS):
            yield Problem(target.name, f"only {results} of its results were checked", "not-tested")


def _is_rejected(names: set[str], scheduler: DeviceScheduler) -> bool:
    """The tests of one file share its program, so one failed build stands for them all."""
    return any(one.target in names and one.signature.kind == "build-error" for one in scheduler.triage.met)
