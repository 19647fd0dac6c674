"""Finds image operations that fail, and minimizes them."""

import contextlib
import itertools
from collections import Counter
from functools import partial

from difftest.device.failures import DriverError
from difftest.engine.context import Context, MinimizeContext
from difftest.engine.reduce import Reducer, one_at_a_time
from difftest.model.finding import Failure, Suspect
from difftest.model.work import Job
from difftest.suites.images import passes, worker
from difftest.suites.images.emit import case_of
from difftest.suites.images.recipe import RECIPE, ImageTest
from difftest.suites.images.signature import kind_of, suspect_of

RECIPES = (RECIPE,)
MOST_FATAL = 3  # tests of one kind that may stop the driver in one turn, as each costs a process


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
    formats, fatal = context.worker.call(worker.formats_of, target), Counter[tuple[str, str]]()
    if not formats:
        context.report.skipped[target] = "the device lists no format for it"
    for index, image_format in enumerate(formats):
        context.stop_if_over()
        known = frozenset(one for one in context.known if one.target.startswith("images/"))
        avoided = frozenset(kind for kind, count in fatal.items() if count >= MOST_FATAL)
        try:
            tried = context.worker.call(
                worker.run_format, worker.Turn(target, turn, known, avoided), image_format, turn << 8 | index
            )
        except DriverError as error:
            if (test := error.last(ImageTest)) is None:
                raise
            context.suspect(suspect_of(test, case_of(test, context.device), error.failure))
            fatal[kind_of(test)] += MOST_FATAL if error.failure.kind == "hang" else 1
        else:
            context.report.count(target, tried.checked)
            for suspect in tried.suspects:
                context.suspect(suspect)
    return bool(formats) and not fatal
