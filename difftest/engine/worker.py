"""Runs a recipe's Case inside a worker."""

import time
from typing import NamedTuple

from difftest.device.worker.executor import execute
from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import leave_checkpoint
from difftest.model.case import Case
from difftest.model.finding import Failure
from difftest.reference.judge import judge


class Tested[R](NamedTuple):
    recipe: R
    failure: Failure | None = None
    checked: int = 0  # results
    seconds: float = 0.0  # that the device took


def run_recipe[R](session: Session, recipe: R, case: Case) -> Tested[R]:
    """One trial, with the recipe as the checkpoint."""
    leave_checkpoint(recipe)
    start = time.monotonic()
    results = execute(session, case)
    seconds = time.monotonic() - start
    return Tested(recipe, *judge(case, results), seconds)
