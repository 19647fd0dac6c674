"""What a suite offers, and how it is called. Suites run in a process with no driver, and reach one through a worker."""

import contextlib
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Protocol, cast

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.failures import DriverError
from difftest.device.selftest import self_test_case
from difftest.engine.context import Context, MinimizeContext
from difftest.engine.recipes import RecipeFormat, StaleRecipeError
from difftest.errors import CancelledError, OutOfTimeError, UsageError, explain
from difftest.model.device import Device
from difftest.model.finding import Failure, Signature, Suspect
from difftest.model.reasons import reason_for
from difftest.model.work import Job, Report, Request, Target
from difftest.suites import SUITES, suffix_of


class Suite[R](Protocol):
    """A package's `suite` module. Its `targets` module has `targets(device, request)`, which must be quick."""

    RECIPES: Sequence[RecipeFormat[R]]

    def explore(self, job: Job, context: Context) -> None:
        """Tests the job's targets. A driver failure is reported as a suspect for the one target to blame."""

    def minimize(self, recipe: R, context: MinimizeContext) -> Suspect:
        """The smallest suspect found by the deadline, with its recipe. Its signature may be more exact than before."""


def targets(suite: str, device: Device, request: Request) -> list[Target]:
    """Everything that the suite can test, with a reason on what this device cannot. Bad files raise `UsageError`."""
    entry = SUITES[suite]
    if request.exhaustive and not (entry.exhaustive or request.files):
        return []
    own = replace(request, files=tuple(file for file in request.files if suffix_of(file) in entry.suffixes))
    if request.files and not own.files:
        return []
    modules = (import_module(f"difftest.suites.{package}.targets") for package in (suite, *entry.packages))
    return [target for module in modules for target in module.targets(device, own)]


def explore(suite: str, job: Job, worker: DeviceWorker) -> Report:
    """An error makes the job inconclusive, and what it had found is kept. No failure of the driver is lost."""
    entry, prefix, target = SUITES[suite], job.targets[0].group.partition("/")[0], job.targets[0].name
    module, now = _load(prefix if prefix in entry.packages else suite), time.monotonic()
    context = Context(worker, now + job.seconds, job.known, now + job.run_seconds)
    try:
        with worker.exploring(limit_memory=entry.limit_memory):
            module.explore(job, context)
    except CancelledError, UsageError:
        raise
    except OutOfTimeError:
        context.report.cut_short = True
    except DriverError as error:  # outside any test, so perhaps any kernel would do it
        signature = Signature(suite, "", error.failure.kind, error.failure.cause)
        context.suspect(Suspect(signature, error.failure.summary, target, self_test_case(worker.device)))
    except Exception as error:
        context.problem(target, explain(error), reason_for(error))
    # A slow build only makes programs smaller.
    lost = [one for one in worker.failures if (one.kind, one.phase) != ("hang", "build")]
    if lost:
        context.problem(target, f"{lost[0].summary}, and no test is to blame", "not-reproduced")
    return context.report


def minimize(suspect: Suspect, failure: Failure, worker: DeviceWorker, deadline: float) -> Suspect:
    """The result keeps a recipe only if time ran out. A suspect whose recipe is of no use here stays as it is."""
    suite, context = suspect.signature.suite, MinimizeContext(worker, deadline, suspect, failure)
    for module in map(_load, (suite, *SUITES[suite].packages)):
        for recipe in filter(None, (form.decode(suspect.recipe) for form in module.RECIPES)):
            with contextlib.suppress(StaleRecipeError):
                smaller = module.minimize(recipe, context)
                return replace(smaller, recipe=b"") if context.seconds_left > 0 else smaller
    return replace(suspect, recipe=b"")


def _load(package: str) -> Suite[Any]:
    return cast(Suite[Any], import_module(f"difftest.suites.{package}.suite"))
