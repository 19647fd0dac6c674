"""Runs recipes on the device, to test them or to reduce them."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.engine.reduce import Oracle, Reducer, in_shorter_runs, one_at_a_time, runs_of
from difftest.model.case import Case
from difftest.model.finding import Failure
from difftest.suites.movement.emit.cases import case_of
from difftest.suites.movement.emit.probe import write
from difftest.suites.movement.passes import passes
from difftest.suites.movement.recipe import Recipe
from difftest.suites.movement.worker import Attempt, run_kernel

Recipes = tuple[Recipe, ...]


def attempt(worker: DeviceWorker, recipes: Sequence[Recipe]) -> list[Attempt]:
    """A failure other than a wrong result is every recipe's."""
    try:
        return worker.call(run_kernel, recipes)
    except DriverError as error:
        return [Attempt(recipe, error.failure) for recipe in recipes]


def first_failure(attempts: Sequence[Attempt]) -> Failure | None:
    return next((one.failure for one in attempts if one.failure), None)


def reduce_alone(worker: DeviceWorker, start: Attempt, deadline: float, *, thorough: bool = False) -> Attempt:
    assert start.failure
    by_case: dict[Case, Attempt] = {case_of([start.recipe], worker.device): start}  # many recipes give one Case

    def run(batch: Sequence[Attempt]) -> Iterator[tuple[Attempt, Failure | None]]:
        recipe = batch[0].recipe
        if (case := case_of([recipe], worker.device)) not in by_case:
            by_case[case] = attempt(worker, [recipe])[0]
        ran = by_case[case]
        yield ran._replace(recipe=replace(recipe, sub_group_size=ran.recipe.sub_group_size)), ran.failure

    reducer = Reducer(start, start.failure, Oracle(run), deadline, lambda one: replace(one.recipe, sub_group_size=1))
    reducer.admit = lambda candidate, _: candidate if write(candidate.recipe, worker.device) else None
    return reducer.reduce(passes(worker.device, thorough=thorough))


def reduce_fused(worker: DeviceWorker, recipes: Recipes, failure: Failure, deadline: float) -> Recipes:
    """The fewest that still fail together."""

    def fewer(best: Recipes, length: int) -> Iterator[Recipes]:
        return (others for _, others in runs_of(best, length) if others)

    oracle: Oracle[Recipes] = one_at_a_time(lambda some: first_failure(attempt(worker, some)))
    return Reducer(recipes, failure, oracle, deadline).reduce(in_shorter_runs(len(recipes), fewer))
