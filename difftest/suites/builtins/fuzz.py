"""Streams batches through one probe, and turns what fails into suspects. For workers only."""

import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from difftest.device.lanes import Slot
from difftest.device.session import Session
from difftest.model.work import Report
from difftest.suites.builtins import printer, screen, shrink, testers
from difftest.suites.builtins.accuracy import Observation, Tracker
from difftest.suites.builtins.company import Company
from difftest.suites.builtins.operands import Batch, Counted, Drawn, Edges
from difftest.suites.builtins.probe import RUN, Probe, Vectors
from difftest.suites.builtins.rig import Judged, Rig
from difftest.suites.builtins.sighting import (
    OVERRUN,
    Sighting,
    at_width,
    fault_name,
    standalone_case,
    suspect,
)
from difftest.suites.builtins.task import Task

_UNIT = RUN * printer.GROUP  # whole work-groups at every width
FIRST_LANES, SWEEP_LANES = 4 * _UNIT, 16 * _UNIT
_NEAR_MISS, _NEAR_MISS_FACTOR = 0.3, 10  # with this much promise, a probe gets that many times its rounds
FUSED_BUILD_SECONDS = 8  # some compilers are quadratic in the size of a kernel
BULK_LANES = {"cpu": 128 * _UNIT, "gpu": 256 * _UNIT, "other": 128 * _UNIT}

BULK_BYTES = 224 << 20  # for all the batches in flight


class _Seen(NamedTuple):
    sighting: Sighting
    group: Vectors
    item: int


class _Outcome(NamedTuple):
    compared: int  # at each width
    observation: Observation
    failures: list[_Seen]


def fuzz(session: Session, program: printer.Program, probe: Probe, task: Task) -> Report:
    with session.building_within(FUSED_BUILD_SECONDS if len(program.members) > 1 else session.build_seconds):
        return _Fuzzer(Rig(session, program, probe), task).run()


class _Fuzzer:
    def __init__(self, rig: Rig, task: Task) -> None:
        self.rig, self.task, self.probe = rig, task, rig.probe
        self.report = Report()
        self.tracker = Tracker(rig.rule, rig.widths, task.notes)
        self.met = set(task.known)
        self.smallest: dict[str, list[int]] = {}  # operands, by class of failure
        self.threads = task.threads if task.bulk else 1
        self.slots = self.threads + (self.threads > 1)
        # Beside a GPU a launch costs a millisecond, and counting needs no memory of its own.
        lanes = BULK_LANES[rig.session.device.type] * (2 if task.inputs and self.threads > 1 else 1)
        room = BULK_BYTES // (self.slots * rig.bytes_per_lane * SWEEP_LANES)
        self.bulk = min(lanes, max(room, 1) * SWEEP_LANES) if task.bulk else SWEEP_LANES

    def run(self) -> Report:
        (self._in_threads if self.threads > 1 else self._alone)(self._batches())
        if not self.probe.form():
            self.report.notes, self.report.promise = self.tracker.notes(), self.tracker.promise()
        return self.report

    def _alone(self, batches: Iterator[Batch]) -> None:
        for batch in batches:
            slot = self.rig.slot(0, max(batch.count, self.bulk))
            self.rig.load(slot, batch)
            self.rig.launch(slot, batch)
            self._absorb(self._screen(slot, batch))

    def _in_threads(self, batches: Iterator[Batch]) -> None:
        """Threads screen and refill the slots in turn, while this one keeps the device busy."""
        with ThreadPoolExecutor(self.threads) as pool:
            turns: deque[tuple[Slot, Batch | None, Future[_Outcome | None]]] = deque()
            for index, first in zip(range(self.slots), batches, strict=False):
                slot = self.rig.slot(index, max(first.count, self.bulk))
                turns.append((slot, first, pool.submit(self._turn, slot, None, first)))
            while turns:
                slot, batch, future = turns.popleft()
                if outcome := future.result():
                    self._absorb(outcome)
                if batch is not None:
                    self.rig.launch(slot, batch)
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
            yield self.rig.given([tuple(lanes for _, lanes in self.probe.literals)])
            return
        deadline = time.monotonic() + task.seconds
        yield Edges(task.seed, FIRST_LANES)
        for number in range(task.rounds * _NEAR_MISS_FACTOR):
            if number >= task.rounds and (self.tracker.promise() < _NEAR_MISS or self.report.suspects):
                return
            if time.monotonic() > deadline and (self.rig.is_slow or task.bulk):
                return
            count = FIRST_LANES if self.rig.is_slow else self.bulk
            yield Drawn(task.seed, count, (task.stream, number), self.tracker.parents(), -(-count // SWEEP_LANES))

    def _turn(self, slot: Slot, done: Batch | None, following: Batch | None) -> _Outcome | None:
        outcome = None if done is None else self._screen(slot, done)
        if following is not None:
            self.rig.load(slot, following)
        return outcome

    def _screen(self, slot: Slot, batch: Batch) -> _Outcome:
        judged = self.rig.judge(slot, batch)
        compared = sum(screening.checked for screening in judged.results)
        plot = not isinstance(batch, Drawn) or batch.stream[-1] < 2
        return _Outcome(compared, self.tracker.observe(judged, plot=plot), list(self._failures(judged)))

    def _absorb(self, outcome: _Outcome) -> None:
        self.tracker.absorb(outcome.observation)
        compared = outcome.compared // (printer.GROUP if self.probe.is_all_literal else 1)
        for width in self.rig.widths:
            # With no defined result, the guard bytes are all that is compared.
            self.report.count(self.probe.overload.target(width), compared or int(self.task.inputs is None))
        for seen in outcome.failures:
            self._investigate(seen)

    def _failures(self, judged: Judged) -> Iterator[_Seen]:
        for width in judged.overruns:
            yield self._seen(judged, width, len(judged.operands[0]) - 1, 0, OVERRUN)
        for result, screening in enumerate(judged.results):
            for index, (width, column) in enumerate(zip(self.rig.widths, screening.columns, strict=True)):
                for code in np.flatnonzero(np.bincount(column.classes[column.classes > 0])) if column.failures else ():
                    if not self._is_new(Sighting(at_width(self.probe, width), (), fault=fault_name(int(code)))):
                        continue
                    # The exact judge may clear those at the very bound, so the worst is asked about first.
                    lanes = np.flatnonzero(column.classes == code)
                    for lane in (int(lanes[screening.errors[lanes].argmin()]), *lanes[:: -(-len(lanes) // 4)].tolist()):
                        if fault := testers.confirmed_fault(self.rig, judged, result, index, lane):
                            yield self._seen(judged, width, lane, result, fault)
                            break

    def _seen(self, judged: Judged, width: int, lane: int, result: int, fault: str) -> _Seen:
        def lanes_around(size: int) -> Vectors:
            return tuple(tuple(lanes[lane - lane % size :][:size].tolist()) for lanes in judged.operands)

        sighting = Sighting(at_width(self.probe, width), lanes_around(width), lane % width, result, fault)
        if fault in ("inaccurate", "denormal") and 0 < (bound := self.rig.rule.ulps) < math.inf:
            alone = screen.screen(self.rig.rule, result, *judged.one_lane(result, self.rig.widths.index(width), lane))
            sighting = replace(sighting, least_error=min((bound - float(alone.errors[0])) / 2, 2 * bound))
        return _Seen(sighting, lanes_around(width * self.rig.group), lane // width)

    def _is_new(self, sighting: Sighting) -> bool:
        forms = ("", sighting.probe.form())
        return not any((sighting.signature.id, sighting.target, form) in self.met for form in forms)

    def _meet(self, sighting: Sighting) -> bool:
        new = self._is_new(sighting)
        self.met.add((sighting.signature.id, sighting.target, sighting.probe.form()))
        return new

    def _investigate(self, seen: _Seen) -> None:
        rig, first, device = self.rig, seen.sighting, self.rig.session.device
        if not self._meet(first):
            return
        small = shrink.without_undefined_lanes(first, rig.rule)
        company = Company.of(first, rig.program, seen.group, seen.item) if small == first else None
        if first.fault != OVERRUN:
            small = self._shrink_loaded(small)
            if (small.fault, small.probe.form()) != (first.fault, first.probe.form()) and not self._meet(small):
                return
        case, in_company = standalone_case(small, device), company.suspect(device) if company else None
        self.report.suspects.append(suspect(small, case, minimized=not small.probe.literals, fallback=in_company))

    def _shrink_loaded(self, sighting: Sighting) -> Sighting:
        """A failure that needs its literals is left as it is: those shrink through the compiler, once it is stored."""
        session, rule = self.rig.session, self.rig.rule
        loaded = replace(sighting, probe=replace(sighting.probe, literals=()))
        if sighting.probe.literals:
            rig = Rig(session, printer.fused([loaded.probe]), loaded.probe)
        else:
            rig = Rig(session, self.rig.program, self.probe, [sighting.width])
        tester = partial(testers.loaded, rig, loaded)
        if sighting.probe.literals and next(tester([loaded.call])) != sighting.fault:
            return sighting
        general = shrink.generalise(loaded, rule, tester)
        if general != sighting and not self._is_new(general):
            return general
        small = self.smallest.get(general.fault, ())
        splat = tuple((bits,) * general.width for bits in small)
        if small and next(tester([splat])) == general.fault:  # as at another width, where it is shrunk already
            return general.with_call(splat)
        general = shrink.shrink(general, rule, tester)
        self.smallest[general.fault] = general.operands
        return general
