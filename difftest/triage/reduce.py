"""Reduces the source of a Case with the engine's passes. The host emulator vouches for each step."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.device.process import WorkerDiedError, WorkerProcess
from difftest.engine.recipes import RecipeFormat
from difftest.engine.reduce import Oracle, Reducer
from difftest.engine.source import launches, order, text
from difftest.errors import HarnessError
from difftest.model.case import Case
from difftest.model.commands import Launch
from difftest.model.finding import PRIVATE_DATA, Failure, Suspect
from difftest.reference import clang
from difftest.reference.emulator import source as emulator
from difftest.reference.emulator.case import run_case
from difftest.suites.kernels.standalone import checked

LONG = 20  # lines, beyond which a run reduces a source by itself
VARIANT = "reduced"
CANDIDATE_SECONDS = 3.0  # for a candidate's launch, which a driver may still have to compile

Facts = tuple[tuple[str, str], ...]

_PASSES_ON_HOST = (
    "it does not fail the same way when judged by its own source, run on the host. That check misses a difference "
    "from a C twin or a second device, a zero's sign and an error of a few ulp"
)


class Progress(msgspec.Struct):
    """The recipe of a Case whose source is being reduced."""

    first_lines: int
    tried: frozenset[int] = frozenset()


RECIPE = RecipeFormat(Progress, b"source")


class Reduced(NamedTuple):
    case: Case
    failure: Failure
    progress: Progress
    is_finished: bool


def lines_of(case: Case) -> int:
    return sum(bool(line.strip()) for line in case.source.splitlines())


def why_not(case: Case) -> str:
    """Why the Case's source cannot be reduced, or "" if it can."""
    route = case.route
    if not case.source or case.programs or route.units or route.spirv or route.reuse:
        return "it has no program, or fails only by a route other than plain source"
    if case.commands[1:] or not all(isinstance(command, Launch) for command in case.commands):
        return "it has other commands than one launch"
    if case.trials > 1:
        return "it fails only now and then"
    return emulator.missing() and f"that {emulator.missing()}"


def is_worth_reducing(suspect: Suspect) -> bool:
    """A difference is from a reference other than the source, which an edit of the source would not follow."""
    return lines_of(suspect.case) > LONG and suspect.signature.kind != "difference" and not why_not(suspect.case)


def is_copy(variant: str) -> bool:
    return variant.endswith(VARIANT)


def copy_to_reduce(suspect: Suspect) -> Suspect:
    """It is stored beside the suspect, whose Case stays as it is."""
    variant = f"{suspect.variant}, {VARIANT}" if suspect.variant else VARIANT
    return replace(suspect, variant=variant, recipe=RECIPE.encode(Progress(lines_of(suspect.case))))


def facts_of(reduced: Reduced, earlier: Facts) -> Facts:
    """Of the `earlier` facts only the warning of private data is kept, since the others describe the first Case."""
    private = (fact for fact in earlier if fact[0] == PRIVATE_DATA)
    return (("Reduction", f"From {reduced.progress.first_lines:,} lines, by editing the source."), *private)


def as_suspect(copy: Suspect, reduced: Reduced) -> Suspect:
    recipe = b"" if reduced.is_finished else RECIPE.encode(reduced.progress)
    facts = copy.facts if reduced.case == copy.case else facts_of(reduced, copy.facts)
    return replace(copy, case=reduced.case, recipe=recipe, facts=facts)


class SourceReducer:
    """Tries as many candidates at once as it has workers."""

    def __init__(
        self,
        start: Reduced,
        workers: Sequence[DeviceWorker],
        deadline: float,
        watch: Callable[[Case, int], None] = lambda best, tried: None,
    ) -> None:
        self._start, self._workers, self._watch = start, workers, watch
        self._capabilities = workers[0].device.capabilities
        self._reducer = Reducer(start.case, start.failure, Oracle(self._run, len(workers)), deadline, order.key)
        self._reducer.tried |= start.progress.tried
        self._is_finished, self._is_strict = False, True

    def doubt(self) -> str:
        """Why no step could be trusted, or "" if the first Case fails as it should.

        One work-group of it will do, since the host may need minutes for them all.
        """
        if self._reducer.take_first(launches.first_group(self._start.case)) is not None:
            return ""
        judged = self._judged(self._start.case, self._workers[0])
        if isinstance(judged, str):  # many real kernels let several work-items store one value in one place
            self._is_strict = False
            judged = self._judged(self._start.case, self._workers[0])
        if isinstance(judged, str):
            return f"the host cannot vouch for it: {judged}"
        return "" if self._start.failure.same_way(judged[1]) else _PASSES_ON_HOST

    def reduce(self) -> None:
        host = partial(on_host, capabilities=self._capabilities)
        order.SourcePasses(self._capabilities, host).reduce(self._reducer)
        self._is_finished = not self._reducer.out_of_time

    def stop(self) -> None:
        """Safe from a signal handler."""
        self._reducer.deadline = 0

    def result(self) -> Reduced:
        """The smallest Case that also fails in a new process, where no earlier candidate has corrupted anything."""
        steps, back = [*self._reducer.history[1:], self._reducer.best], 1
        progress = replace(
            self._start.progress, tried=frozenset(key for key in self._reducer.tried if isinstance(key, int))
        )
        while back <= len(steps) and self._reducer.history:
            case = replace(steps[-back], source=text.formatted(steps[-back].source), timeout=self._start.case.timeout)
            with self._workers[0].fresh() as fresh:
                failure = fresh.run(case).failure
            if failure and self._start.failure.same_way(failure):
                return Reduced(case, failure, progress, self._is_finished)
            back *= 2
        return self._start._replace(progress=progress, is_finished=self._is_finished)

    def _run(self, candidates: Sequence[Case]) -> Iterator[tuple[Case, Failure | None]]:
        self._watch(self._reducer.best, len(self._reducer.tried))
        timed = [replace(case, timeout=min(case.timeout, CANDIDATE_SECONDS)) for case in candidates]
        with ThreadPoolExecutor(len(self._workers)) as pool:
            outcomes = list(pool.map(self._judged, timed, self._workers))
        for case, judged in zip(timed, outcomes, strict=True):
            if isinstance(judged, str) or (judged[1] and not self._is_no_more_doubtful(case)):
                yield case, None
            else:
                yield judged

    def _is_no_more_doubtful(self, case: Case) -> bool:
        best = self._reducer.best
        if best.route != case.route:  # it has only been preprocessed
            return True
        new, old = (clang.doubts(one.source, one.options, self._capabilities) for one in (case, best))
        return new <= old

    def _judged(self, case: Case, worker: DeviceWorker) -> tuple[Case, Failure | None] | str:
        """The Case with new expectations and the device's failure on it, or else why it cannot be judged."""
        worker.recycle()
        try:
            if self._start.failure.phase != "build" or (case.commands and _builds(case, worker)):
                return checked(case, worker, strict=self._is_strict)
            # The compiler fails before anything runs, so the program need only be valid.
            if why := clang.rejects(case.source, case.options, self._capabilities, case.route):
                return why
            bare = replace(case, expectations=())
            return bare, worker.run(bare).failure
        except HarnessError as error:
            return str(error)


def _builds(case: Case, worker: DeviceWorker) -> bool:
    """Some drivers finish compiling only at the launch, and then the launch must be defined too."""
    return worker.run(replace(case, buffers=(), commands=(), expectations=())).failure is None


def on_host(case: Case, capabilities: frozenset[str]) -> dict[str, bytes] | None:
    """The buffers after the Case's launch on the host emulator, unless that goes wrong."""
    with WorkerProcess() as process, contextlib.suppress(HarnessError, WorkerDiedError):
        return {name: array.tobytes() for name, array in process.call(run_case, case, capabilities).items()}
    return None
