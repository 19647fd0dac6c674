"""Streams batches through one probe, and turns what fails into suspects."""

import math
import time
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from difftest.device.worker.batches import Slot
from difftest.device.worker.session import Session
from difftest.engine.fuse import FUSED_BUILD_SECONDS
from difftest.model.work import Known, Notes, Report
from difftest.suites.builtins import passes
from difftest.suites.builtins.emit import printer
from difftest.suites.builtins.generate import forms
from difftest.suites.builtins.generate.operands import Batch, Counted, Drawn, Edges, Grid
from difftest.suites.builtins.recipe import OVERRUN, RUN, FailingCall, FusedCall, Probe, Vectors
from difftest.suites.builtins.reference import screen
from difftest.suites.builtins.signature import fused_suspect_of, signature_of, suspect_of
from difftest.suites.builtins.worker import single_calls
from difftest.suites.builtins.worker.accuracy import Observation, Tracker
from difftest.suites.builtins.worker.batch_runner import BatchRunner, Judged

_UNIT = RUN * printer.GROUP  # whole work-groups at every width
FIRST_LANES, SWEEP_LANES = 4 * _UNIT, 16 * _UNIT
_NEAR_MISS, _NEAR_MISS_FACTOR = 0.3, 10  # with this much promise, a probe gets that many times its rounds
BULK_LANES = {"cpu": 128 * _UNIT, "gpu": 256 * _UNIT, "other": 128 * _UNIT}

BULK_BYTES = 224 << 20  # for all the batches in flight


class Task(NamedTuple):
    """What to do with one probe."""

    seed: int = 0
    stream: int = 0  # sets this probe's lanes apart from the others of its job
    rounds: int = 0  # batches after the edge values
    grid: bool = False  # whether a `Grid` follows the edge values
    seconds: float = 0.0  # ends the rounds early in bulk, or on a slow device
    known: frozenset[Known] = frozenset()
    notes: Mapping[str, Notes] = {}
    is_fixed: bool = False  # its work must not depend on how fast the device is
    bulk: bool = False
    threads: int = 1
    inputs: range | None = None  # for an exhaustive run


class _Screened(NamedTuple):
    compared: int  # at each width
    observation: Observation
    failures: list[FusedCall]


def in_form(session: Session, probes: list[Probe], seed: int, turn: int) -> list[Probe]:
    """Literals are drawn by Hypothesis and aimed through the references, which only a worker loads."""
    return forms.for_visit(session.device, probes, seed, turn)


def fuzz(session: Session, program: printer.Program, probe: Probe, task: Task) -> Report:
    with session.building_within(FUSED_BUILD_SECONDS if len(program.members) > 1 else session.build_seconds):
        return _Fuzzer(BatchRunner(session, program, probe), task).run()


class _Fuzzer:
    def __init__(self, runner: BatchRunner, task: Task) -> None:
        self.runner, self.task, self.probe = runner, task, runner.probe
        self.report = Report()
        self.tracker = Tracker(runner.rule, runner.widths, dict(task.notes))
        self.met = set(task.known)
        self.smallest: dict[str, list[int]] = {}  # operands, by class of failure
        self.threads = task.threads if task.bulk else 1
        self.slots = self.threads + (self.threads > 1)
        # Beside a GPU a launch costs a millisecond, and counting needs no memory of its own.
        lanes = BULK_LANES[runner.session.device.type] * (2 if task.inputs and self.threads > 1 else 1)
        room = BULK_BYTES // (self.slots * runner.bytes_per_lane * SWEEP_LANES)
        self.bulk = min(lanes, max(room, 1) * SWEEP_LANES) if task.bulk else SWEEP_LANES

    def run(self) -> Report:
        (self._in_threads if self.threads > 1 else self._alone)(self._batches())
        if not self.probe.form():
            self.report.notes, self.report.promise = self.tracker.notes(), self.tracker.promise()
        return self.report

    @property
    def _is_slow(self) -> bool:
        return self.runner.is_slow and not self.task.is_fixed

    def _alone(self, batches: Iterator[Batch]) -> None:
        for batch in batches:
            slot = self.runner.slot(0, max(batch.count, self.bulk))
            self.runner.load(slot, batch)
            self.runner.launch(slot, batch)
            self._absorb(self._screen(slot, batch))

    def _in_threads(self, batches: Iterator[Batch]) -> None:
        """Threads screen and refill the slots in turn, while this one keeps the device busy."""
        with ThreadPoolExecutor(self.threads) as pool:
            turns: deque[tuple[Slot, Batch | None, Future[_Screened | None]]] = deque()
            for index, first in zip(range(self.slots), batches, strict=False):
                slot = self.runner.slot(index, max(first.count, self.bulk))
                turns.append((slot, first, pool.submit(self._turn, slot, None, first)))
            while turns:
                slot, batch, future = turns.popleft()
                if screened := future.result():
                    self._absorb(screened)
                if batch is not None:
                    self.runner.launch(slot, batch)
                    following = next(batches, None)
                    turns.append((slot, following, pool.submit(self._turn, slot, batch, following)))

    def _batches(self) -> Iterator[Batch]:
        task = self.task
        if task.inputs is not None:
            for start in range(task.inputs.start, task.inputs.stop, self.bulk):
                stop = min(start + self.bulk, task.inputs.stop)
                yield Counted(
                    start, stop, self.bulk if len(task.inputs) > self.bulk else -((start - stop) // _UNIT) * _UNIT
                )
            return
        if self.probe.is_all_literal:
            yield self.runner.given([tuple(lanes for _, lanes in self.probe.literals)])
            return
        deadline = time.monotonic() + task.seconds
        yield Edges(task.seed, FIRST_LANES)
        if task.grid and not self._is_slow:
            yield Grid(SWEEP_LANES)
        for number in range(task.rounds * _NEAR_MISS_FACTOR):
            if number >= task.rounds and (self.tracker.promise() < _NEAR_MISS or self.report.suspects):
                return
            if time.monotonic() > deadline and (self._is_slow or task.bulk):
                return
            count = FIRST_LANES if self._is_slow else self.bulk
            yield Drawn(task.seed, count, (task.stream, number), self.tracker.parents(), -(-count // SWEEP_LANES))

    def _turn(self, slot: Slot, done: Batch | None, following: Batch | None) -> _Screened | None:
        screened = None if done is None else self._screen(slot, done)
        if following is not None:
            self.runner.load(slot, following)
        return screened

    def _screen(self, slot: Slot, batch: Batch) -> _Screened:
        judged = self.runner.judge(slot, batch)
        compared = sum(screening.checked for screening in judged.results)
        plot = not isinstance(batch, Drawn) or batch.stream[-1] < 2
        return _Screened(compared, self.tracker.observe(judged, plot=plot), list(self._failures(judged)))

    def _absorb(self, screened: _Screened) -> None:
        self.tracker.absorb(screened.observation)
        compared = screened.compared // (printer.GROUP if self.probe.is_all_literal else 1)
        for width in self.runner.widths:
            # With no defined result, the guard bytes are all that is compared.
            self.report.count(self.probe.overload.target(width), compared or int(self.task.inputs is None))
        for seen in screened.failures:
            self._investigate(seen)

    def _failures(self, judged: Judged) -> Iterator[FusedCall]:
        for width in judged.overruns:
            yield self._seen(judged, width, len(judged.operands[0]) - 1, 0, OVERRUN)
        for result, screening in enumerate(judged.results):
            for index, (width, column) in enumerate(zip(self.runner.widths, screening.columns, strict=True)):
                for code in np.flatnonzero(np.bincount(column.classes[column.classes > 0])) if column.failures else ():
                    if not self._is_new(
                        FailingCall(self.probe.at_width(width), (), fault=screen.Fault(int(code)).name.lower())
                    ):
                        continue
                    # The exact judge may clear those at the very bound, so the worst is asked about first.
                    lanes = np.flatnonzero(column.classes == code)
                    for lane in (int(lanes[screening.errors[lanes].argmin()]), *lanes[:: -(-len(lanes) // 4)].tolist()):
                        if fault := self.runner.fault(judged, result, index, lane):
                            yield self._seen(judged, width, lane, result, fault)
                            break

    def _seen(self, judged: Judged, width: int, lane: int, result: int, fault: str) -> FusedCall:
        def lanes_around(size: int) -> Vectors:
            return tuple(tuple(lanes[lane - lane % size :][:size].tolist()) for lanes in judged.operands)

        failing = FailingCall(self.probe.at_width(width), lanes_around(width), lane % width, result, fault)
        if fault in ("inaccurate", "denormal") and 0 < (bound := self.runner.rule.ulps) < math.inf:
            alone = screen.screen(
                self.runner.rule, result, *judged.one_lane(result, self.runner.widths.index(width), lane)
            )
            failing = replace(failing, least_error=min((bound - float(alone.errors[0])) / 2, 2 * bound))
        return FusedCall(
            failing, self.runner.program.beside(failing.probe), lanes_around(width * self.runner.group), lane // width
        )

    def _is_new(self, failing: FailingCall) -> bool:
        forms = ("", failing.probe.form())
        return not any(Known(signature_of(failing), failing.target, form) in self.met for form in forms)

    def _meet(self, failing: FailingCall) -> bool:
        new = self._is_new(failing)
        self.met.add(Known(signature_of(failing), failing.target, failing.probe.form()))
        return new

    def _investigate(self, seen: FusedCall) -> None:
        runner, first, device = self.runner, seen.failing, self.runner.session.device
        if not self._meet(first):
            return
        small = passes.without_undefined_lanes(first, runner.rule)
        fallback = fused_suspect_of(seen, device) if small == first else None
        if first.fault != OVERRUN:
            small = self._simplify_loaded(small)
            if (small.fault, small.probe.form()) != (first.fault, first.probe.form()) and not self._meet(small):
                return
        found = suspect_of(small, device)  # only literals are left to minimize later
        self.report.suspects.append(
            replace(found, recipe=found.recipe if small.probe.literals else b"", fallback=fallback)
        )

    def _simplify_loaded(self, failing: FailingCall) -> FailingCall:
        """A failure that needs its literals is left as it is: simplifying those takes the compiler."""
        session, rule = self.runner.session, self.runner.rule
        loaded = replace(failing, probe=replace(failing.probe, literals=()))
        if failing.probe.literals:
            runner = BatchRunner(session, printer.fused([loaded.probe]), loaded.probe)
        else:
            runner = BatchRunner(session, self.runner.program, self.probe, [failing.width])
        tester = partial(single_calls.loaded, runner, loaded)
        if failing.probe.literals and not failing.as_failure.same_way(next(tester([loaded.call]))):
            return failing
        general = passes.generalise(loaded, rule, tester)
        if general != failing and not self._is_new(general):
            return general
        small = self.smallest.get(general.fault, ())
        splat = tuple((bits,) * general.width for bits in small)
        if small and general.as_failure.same_way(next(tester([splat]))):  # as it was simplified at another width
            return general.with_call(splat)
        general = passes.simplest_call(general, rule, tester)
        self.smallest[general.fault] = general.operands
        return general
