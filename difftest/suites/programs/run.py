"""Runs samples on the device through the engine, to test them or to reduce one."""

import functools
import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from difftest.device.failures import DriverError
from difftest.engine import routes
from difftest.engine.context import Context
from difftest.engine.fuse import Culprit, Interaction, Passed, TooBig, run_fused
from difftest.engine.reduce import Oracle, Reducer, runs_of
from difftest.engine.worker import Tested
from difftest.model.finding import Failure
from difftest.suites.programs.passes import order
from difftest.suites.programs.recipe import Sample, with_inputs
from difftest.suites.programs.signature import together_suspect
from difftest.suites.programs.traits import has_large_array
from difftest.suites.programs.worker import Result, Running, RunOptions, run_together

# Candidates share a build, which on a CPU driver costs more than compiling and running one of them.
TOGETHER = 8
TOGETHER_NODES = 2000  # in all, since those after the first that fails are built for nothing
# A candidate that hangs costs this much. One that is only slow is caught when the result runs with the full limit.
LAUNCH_SECONDS = 1.5


def results(context: Context, target: str, samples: Sequence[Sample], options: RunOptions) -> Iterator[Result]:
    """One for each sample, in order, until the options say to stop. Other trouble is reported for `target`."""

    def run(batch: list[Sample]) -> Iterator[Result]:
        context.worker.recycle()
        try:
            yield from context.worker.call(run_together, batch, options)
        except DriverError as error:
            yield from running.done if (running := error.last(Running)) else ()
            raise

    for _, alike in itertools.groupby(samples, lambda sample: (sample.options, sample.route)):
        for event in run_fused(list(alike), run, context.limits("programs")):
            match event:
                case Passed(_, result):
                    yield result
                case Culprit(sample, error):
                    if running := error.last(Running):
                        sample = running.sample
                    elif options.inputs:
                        sample = with_inputs(sample, np.random.default_rng(options.seed))
                    yield Tested(sample, error.failure)
                case TooBig(sample, reason):
                    if not has_large_array(sample.program):  # for which a refusal is a right answer
                        context.problem(target, reason, "out-of-memory")
                    yield Tested(sample)
                case Interaction(members, error):
                    context.suspect(together_suspect(members, error.failure, target, context.device))
        if time.monotonic() > options.deadline:
            return


def reducer_for(context: Context, target: str, sample: Sample, failure: Failure, deadline: float) -> Reducer[Sample]:
    """It takes any simpler sample that the reference finds defined, and that fails the same way."""
    options = RunOptions(until=failure, deadline=deadline, launch_seconds=LAUNCH_SECONDS)

    def run(batch: Sequence[Sample]) -> Iterator[tuple[Sample, Failure | None]]:
        count = max(TOGETHER_NODES // sum(1 for _ in batch[0].program.walk()), 1)
        for some, _ in runs_of(batch, count):
            done = results(context, target, some, options)
            for candidate in some:
                if (result := next(done, None)) is None:  # time is up
                    return
                yield candidate, None if isinstance(result, str) else result.failure

    oracle = Oracle(run, 1 if failure.phase == "build" else TOGETHER)
    admit = functools.partial(order.admit, keep_shape=failure.kind == "wrong-result")
    return Reducer(sample, failure, oracle, deadline, order.key, admit)


def simplest_route(context: Context, target: str, sample: Sample, failure: Failure, deadline: float) -> Sample:
    """The sample on the plainest route that fails the same way, so that each finding is filed where its cause is."""
    reducer = replace(reducer_for(context, target, sample, failure, deadline), admit=lambda candidate, _: candidate)
    reducer.take_first(msgspec.structs.replace(sample, route=route) for route in routes.simpler(sample.route))
    return reducer.best
