"""Finds calls of `printf` that print or return the wrong thing, and minimizes them."""

import itertools
from functools import partial

from msgspec.structs import replace

from difftest.device.failures import DriverError
from difftest.engine.context import Context, MinimizeContext
from difftest.engine.reduce import Oracle, Reducer, one_at_a_time
from difftest.errors import GroupTooLargeError
from difftest.model.finding import Suspect
from difftest.model.work import Job
from difftest.suites.printf import passes, recipe, targets, worker
from difftest.suites.printf.emit import case_of
from difftest.suites.printf.recipe import Calls, Concurrent, Directive, Overflow, Recipe
from difftest.suites.printf.run import CallRunner, try_candidates
from difftest.suites.printf.signature import signature_of, suspect_of

RECIPES = (recipe.CALLS, recipe.CONCURRENT, recipe.OVERFLOW)
DRAWS, MOST_A_TARGET = 120, 24  # calls in one round of a job
VALUES = 24  # sets of them for each call with a loaded argument
CANDIDATES = 32  # in one program, while minimizing


class _Stream:
    """Whether this driver's printf has been seen to reach standard output."""

    works = False


def explore(job: Job, context: Context) -> None:
    names = [target.name for target in job.targets]
    if not _reaches_stdout(names, context):
        return
    for turn in itertools.count():
        seed = job.seed + (turn << 16)
        if names == [targets.FULL_BUFFER]:
            _run_whole(context.worker.call(worker.overflow), names[0], context)
            return
        if names == [targets.WORK_ITEMS]:
            if not _run_whole(context.worker.call(worker.draw_concurrent, seed), names[0], context):
                return
        else:
            count, plain = min(DRAWS // len(names), MOST_A_TARGET), not (job.visit or turn)
            CallRunner(context, seed, VALUES).run(context.worker.call(worker.draw, names, seed, count, plain))
        if context.seconds_left <= 0:
            return


def minimize(test: Recipe, context: MinimizeContext) -> Suspect:
    original, device = context.original, context.device
    if isinstance(test, Overflow):
        return original
    if isinstance(test, Concurrent):
        flaky = context.flaky_reducer(test, context.failure, partial(case_of, device=device))
        if not flaky.start(original.case.trials):
            return original
        smaller = flaky.reduce([passes.fewer_work_items])
        case = replace(case_of(smaller, device), trials=flaky.hit_rate.trials_to_reproduce)
        return replace(original, case=case, recipe=recipe.CONCURRENT.encode(smaller))
    failure = context.failure
    oracle: Oracle[Calls] = one_at_a_time(lambda one: context.worker.run(case_of(one, device)).failure)
    if failure.kind == "wrong-result" and not (test.before or test.after):
        oracle = Oracle(partial(try_candidates, context), CANDIDATES)
        ((_, again),) = oracle.run([test])
        if again is None:
            return original
        failure = again
    test = Reducer(test, failure, oracle, context.deadline).reduce(passes.CALLS)
    return replace(original, case=case_of(test, device), recipe=recipe.CALLS.encode(test))


def _reaches_stdout(names: list[str], context: Context) -> bool:
    """The stream is the implementation's choice. If a plain line does not arrive alone, no other can be judged."""
    stream, line = context.worker.state[_Stream], Calls(names[0], ((Directive(text=b"line"),),))
    if stream.works:
        return True
    try:
        wrong = context.worker.call(worker.run_case, line, case_of(line, context.device)).wrong
    except DriverError as error:
        _report(worker.Wrong(line, error.failure, ""), context)
        return False
    if wrong and (not wrong[0].printed or "line\n" in wrong[0].printed):
        seen = f"shares standard output with {wrong[0].printed[:80]!r}" if wrong[0].printed else "prints nothing there"
        context.problem(names[0], f"difftest reads printf from standard output, and this driver {seen}", "not-tested")
        return False
    stream.works = True
    return True


def _run_whole(test: Concurrent | Overflow, target: str, context: Context) -> bool:
    """Whether it passed."""
    context.stop_if_over()
    try:
        tried = context.worker.call(worker.run_case, test, case_of(test, context.device))
    except GroupTooLargeError:
        return _run_whole(replace(test, group_size=test.group_size // 2), target, context)
    except DriverError as error:
        tried = worker.Tried(0, [worker.Wrong(test, error.failure, "")])
    context.report.count(target, tried.checked)
    for wrong in tried.wrong:
        _report(wrong, context)
    return not tried.wrong


def _report(wrong: worker.Wrong, context: Context) -> None:
    signature = signature_of(*wrong, context.device)
    context.suspect(suspect_of(wrong.test, signature, wrong.failure, context.device))
