"""Runs recipes as one kernel, and says what became of each."""

import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.model.case import Case
from difftest.model.device import Device
from difftest.model.finding import Failure
from difftest.reference.judge import judge
from difftest.suites.movement.emit.cases import OBSERVED_SIZE, assemble
from difftest.suites.movement.emit.probe import Probe, write
from difftest.suites.movement.recipe import Recipe

if TYPE_CHECKING:
    from difftest.device.worker.session import Session

MAX_SUB_GROUP = 128  # what a ballot can hold


class Outcome(NamedTuple):
    recipe: Recipe  # with the sub-group size that it ran under
    failure: Failure | None
    checked: int = 0
    row: int = 0  # of the first wrong result, if the recipe ran alone
    seconds: float = 0.0  # of processor time, for the whole kernel


def attempt(worker: DeviceWorker, recipes: Sequence[Recipe]) -> list[Outcome]:
    """A failure other than a wrong result is every recipe's."""
    try:
        return worker.call(_timed, recipes)
    except DriverError as error:
        return [Outcome(recipe, error.failure) for recipe in recipes]


def case_of(recipes: Sequence[Recipe], device: Device) -> Case:
    return assemble(_probes(recipes, device))[0]


def _probes(recipes: Sequence[Recipe], device: Device) -> list[Probe]:
    return [probe for recipe in recipes if (probe := write(recipe, device))]


def _timed(session: "Session", recipes: Sequence[Recipe]) -> list[Outcome]:
    start = time.process_time()
    outcomes = _attempt(session, recipes)
    return [outcome._replace(seconds=time.process_time() - start) for outcome in outcomes]


def _attempt(session: "Session", recipes: Sequence[Recipe], *, refit: bool = True) -> list[Outcome]:
    from difftest.device.worker.executor import execute

    probes = _probes(recipes, session.device)
    case, expectations = assemble(probes)
    results = execute(session, case)
    size = int(results[OBSERVED_SIZE].view(np.uint32)[0]) if OBSERVED_SIZE in results else 0
    if refit and 0 < size <= MAX_SUB_GROUP and any(recipe.sub_group_size != size for recipe in recipes):
        # No source depends on the size, so this is the same kernel with other buffers.
        return _attempt(session, [replace(recipe, sub_group_size=size) for recipe in recipes], refit=False)
    outcomes = []
    for probe, own in zip(probes, expectations, strict=True):
        failure = None if probe.recipe.bystander else judge(replace(case, expectations=own), results)[0]
        element = int(re.findall(r"\d+", failure.mismatches[0].where)[-1]) if failure else 0
        stored = not probe.assumes_sub_group_size or size == probe.recipe.sub_group_size
        checked = max(1, int(np.count_nonzero(probe.mask))) * stored  # that it completes is one check
        outcomes.append(Outcome(probe.recipe, failure, checked, element * probe.items // probe.mask.size))
    return outcomes
