"""Finds image operations that fail, and minimizes them."""

import contextlib
import itertools
from functools import partial

from difftest.device.failures import DriverError
from difftest.engine.context import Context, MinimizeContext
from difftest.engine.reduce import Reducer, one_at_a_time
from difftest.model.finding import Failure, Suspect
from difftest.model.image import Format
from difftest.model.work import Job
from difftest.suites.images import passes, worker
from difftest.suites.images.emit import case_of
from difftest.suites.images.recipe import RECIPE, ImageTest
from difftest.suites.images.signature import form_of, suspect_of

RECIPES = (RECIPE,)
TOLERATED = 2  # failures that stop the driver, in one form of a target; the other formats may well work


def explore(job: Job, context: Context) -> None:
    names = [target.name for target in job.targets]
    for turn in itertools.count(job.seed):
        names = [name for name in names if _try_formats(name, turn, context)]
        if context.seconds_left <= 0 or not names:
            return


def minimize(test: ImageTest, context: MinimizeContext) -> Suspect:
    original, device = context.original, context.device
    suspects = {test: original}

    def wrong_result(candidate: ImageTest) -> Failure | None:
        with contextlib.suppress(DriverError):
            for suspect in context.worker.call(worker.suspects_of, candidate):
                if suspect.signature == original.signature:
                    suspects[candidate] = suspect
                    return context.failure
        return None

    def fatal(candidate: ImageTest) -> Failure | None:
        case = case_of(candidate, device)
        suspects[candidate] = suspect_of(candidate, case, context.failure)
        return context.worker.run(case).failure

    oracle = one_at_a_time(wrong_result if context.failure.kind == "wrong-result" else fatal)
    reducer = Reducer(test, context.failure, oracle, context.deadline, admit=partial(passes.admit, device))
    return suspects[reducer.reduce(passes.ALL)]


def _try_formats(target: str, turn: int, context: Context) -> bool:
    """Whether the target is worth another turn in this job."""
    context.stop_if_over()
    formats = context.worker.call(worker.formats_of, target)
    if not formats:
        context.report.skipped[target] = "the device lists no format for it"
    survived = [_try_format(target, turn, one, turn << 8 | index, context) for index, one in enumerate(formats)]
    return bool(formats) and all(survived)


def _try_format(target: str, turn: int, image_format: Format, seed: int, context: Context) -> bool:
    """Whether the driver got through. If a test stops it, the format's other tests run again without that form."""
    stopping: set[tuple[str, str]] = set()
    while True:
        context.stop_if_over()
        known = frozenset(one for one in context.known if one.target.startswith("images/"))
        avoided = context.fatal_forms(TOLERATED) | stopping
        try:
            tried = context.worker.call(
                worker.run_format, worker.Turn(target, turn, known, avoided), image_format, seed
            )
        except DriverError as error:
            if (test := error.last(ImageTest)) is None:
                raise
            context.suspect(suspect_of(test, case_of(test, context.device), error.failure))
            if (test.target, form_of(test)) in avoided:  # it was run to explain another test
                return False
            stopping.add((test.target, form_of(test)))
        else:
            context.report.count(target, tried.checked)
            for suspect in tried.suspects:
                context.suspect(suspect)
            return not stopping
