"""What a suite offers, and how it is called. Suites run in a process with no driver, and reach one through a worker."""

import contextlib
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Protocol, TypeVar, cast

from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.engine.context import Context, MinimizeContext
from difftest.engine.recipes import RecipeFormat, StaleRecipeError
from difftest.errors import CancelledError, UsageError, explain
from difftest.model.device import Device
from difftest.model.finding import Failure, Suspect
from difftest.model.work import Job, Report, Request, Target
from difftest.suites import SUITES

R = TypeVar("R")


class Suite(Protocol[R]):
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
    own = replace(request, files=tuple(file for file in request.files if file.suffix.lower() in entry.suffixes))
    if request.files and not own.files:
        return []
    modules = (import_module(f"difftest.suites.{package}.targets") for package in (suite, *entry.packages))
    return [target for module in modules for target in module.targets(device, own)]


def explore(suite: str, job: Job, worker: DeviceWorker) -> Report:
    """An error of ours or of the machine ends the job with a problem, and what it had found is kept."""
    entry, prefix = SUITES[suite], job.targets[0].group.partition("/")[0]
    module = _load(prefix if prefix in entry.packages else suite)
    context = Context(worker, time.monotonic() + job.seconds, job.known)
    try:
        with worker.limit_memory() if entry.limit_memory else contextlib.nullcontext():
            module.explore(job, context)
    except (CancelledError, UsageError):
        raise
    except Exception as error:
        context.problem(job.targets[0].name, explain(error))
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
