"""Runs recipes as one kernel inside a worker, and says what became of each."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from difftest.device.worker.executor import execute
from difftest.device.worker.session import Session
from difftest.model.finding import Failure
from difftest.reference.judge import judge
from difftest.suites.movement.emit.cases import OBSERVED_SIZE, assemble, probes_of
from difftest.suites.movement.generate import batches
from difftest.suites.movement.recipe import Recipe

MAX_SUB_GROUP = 128  # what a ballot can hold


class Attempt(NamedTuple):
    recipe: Recipe  # with the sub-group size that it ran under
    failure: Failure | None = None
    checked: int = 0
    row: int = 0  # of the first wrong result, if the recipe ran alone
    seconds: float = 0.0  # of processor time, for the whole kernel


def plan_round(session: Session, targets: list[str], seed: int, turn: int) -> list[list[Recipe]]:
    # Even an empty kernel may be held to smaller groups than the device advertises.
    limit = session.kernel("kernel void test(global int *out) {}", "", "test").group_limit
    return batches(replace(session.device, max_work_group_size=limit), targets, seed, turn)


def run_kernel(session: Session, recipes: Sequence[Recipe]) -> list[Attempt]:
    start = time.process_time()
    for _ in range(2):
        probes = probes_of(recipes, session.device)
        case, expectations = assemble(probes)
        results = execute(session, case)
        size = int(results[OBSERVED_SIZE].view(np.uint32)[0]) if OBSERVED_SIZE in results else 0
        if not 0 < size <= MAX_SUB_GROUP or all(recipe.sub_group_size == size for recipe in recipes):
            break
        # No source depends on the size, so the second run is the same kernel with other buffers.
        recipes = [replace(recipe, sub_group_size=size) for recipe in recipes]
    attempts, seconds = [], time.process_time() - start
    for probe, own in zip(probes, expectations, strict=True):
        failure = None if probe.recipe.unjudged else judge(replace(case, expectations=own), results)[0]
        row = failure.mismatches[0].element * probe.items // probe.mask.size if failure else 0
        stored = not probe.assumes_sub_group_size or size == probe.recipe.sub_group_size
        checked = max(1, int(np.count_nonzero(probe.mask))) if stored else 0  # that it completes is one check
        attempts.append(Attempt(probe.recipe, failure, checked, row, seconds))
    return attempts
