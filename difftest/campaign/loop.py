"""Hands units to idle slots and takes their results. All decisions and all writes happen in this one thread."""

import contextlib
import queue
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from difftest.campaign.clock import Clock
from difftest.campaign.lane import Lane
from difftest.campaign.outcome import Log, Progress
from difftest.campaign.settings import Settings
from difftest.campaign.stations import Pool, Slot, Station, StationLostError
from difftest.campaign.survey import Health
from difftest.campaign.units import Explore, Survey, Unit
from difftest.errors import CancelledError, DifftestError, UsageError
from difftest.model.device import Device
from difftest.model.work import Target
from difftest.store import journal
from difftest.store.ledger import Ledger
from difftest.store.records import Build

TICK_SECONDS = 0.1
SAVE_SECONDS = 2.0


class _Done(NamedTuple):
    station: Station
    slot: Slot
    result: Any  # or the exception
    seconds: float


class Loop:
    """`begin` gives the ledger, and is not called until the targets are known to be valid."""

    def __init__(
        self,
        settings: Settings,
        pool: Pool,
        clock: Clock,
        log: Log,
        targets_for: Callable[[Device], Mapping[str, Sequence[Target]]],
        begin: Callable[[], Ledger],
    ) -> None:
        self._settings, self._pool, self._clock, self._log = settings, pool, clock, log
        self._targets_for, self._begin = targets_for, begin
        self.lanes: dict[str, Lane] = {}
        self.left_out: list[str] = []
        self.stranded = False  # it ended because no device was left
        self._stations: dict[Station, Lane | None] = {}  # with no lane until its self-test is back
        self._done: queue.SimpleQueue[_Done] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._saved = 0.0

    def run(self, stop: threading.Event) -> None:
        try:
            while not stop.is_set() and self._has_time():
                self._admit()
                for station in list(self._stations):
                    self._feed(station)
                if self._is_over():
                    self.stranded = not self._stations and not self._pool.may_grow
                    break
                self._wait(stop)
        finally:
            for station in list(self._stations):
                self._dismiss(station)
            self._pool.close()
            patience = time.monotonic() + 0.5
            for thread in self._threads:
                thread.join(max(0.0, patience - time.monotonic()))

    def save(self) -> None:
        self._saved = self._clock.since_start
        journal.record_time(self._begin(), self._clock.elapsed, self._log.problems)

    def leave_out(self, text: str) -> None:
        self.left_out.append(text)
        self._log.observer.notice(text)

    def _has_time(self) -> bool:
        if self._clock.left > 0:
            return True
        lanes = self.lanes.values()
        waiting = (suspect.signature.kind for lane in lanes for suspect in lane.desk.opening.values())
        unfinished = any(kind != "hang" for kind in waiting) or not any(lane.results for lane in lanes)
        return unfinished and self._clock.left > -self._clock.overtime

    def _is_over(self) -> bool:
        if any(station.running for station in self._stations):
            return False
        lanes = [lane for lane in self.lanes.values() if not lane.set_aside]
        return not self._pool.may_grow or (bool(lanes) and all(lane.is_done for lane in lanes))

    def _admit(self) -> None:
        arrivals = self._pool.arrivals()
        for station in arrivals:
            if isinstance(station, str):
                self.leave_out(station)
            else:
                self._stations[station] = None
                self._start(station, station.slots[0], Survey())
        for station in arrivals:  # while the self-tests run
            if isinstance(station, Station):
                self._targets_for(station.device)

    def _feed(self, station: Station) -> None:
        lane = self._stations.get(station)
        for slot in station.slots:
            if lane is None or any(isinstance(unit, Survey) for unit in station.running.values()):
                return
            if slot not in station.running:
                unit = Survey(again=True) if station.in_doubt else lane.next_unit(station)
                if unit is None:
                    return
                self._start(station, slot, unit)

    def _start(self, station: Station, slot: Slot, unit: Unit) -> None:
        def work() -> None:
            started = time.monotonic()
            try:
                result = slot.perform(unit)
            except Exception as error:
                result = error
            self._done.put(_Done(station, slot, result, time.monotonic() - started))

        station.running[slot] = unit
        station.in_doubt &= not isinstance(unit, Survey)
        # A daemon, so that a suite that is busy on the host cannot keep the run past its time.
        self._threads = [*filter(threading.Thread.is_alive, self._threads), threading.Thread(target=work, daemon=True)]
        self._threads[-1].start()

    def _wait(self, stop: threading.Event) -> None:
        done = None
        with contextlib.suppress(queue.Empty):
            done = self._done.get(timeout=TICK_SECONDS)
        # Ctrl-C also reaches the compilers that suites have started, so an error after it means nothing.
        if done and done.station in self._stations and not (stop.is_set() and isinstance(done.result, Exception)):
            self._take(done)
            self._feed(done.station)  # first, so that a suspect is confirmed where it was seen
        if self.lanes and self._clock.since_start > self._saved + SAVE_SECONDS:
            self.save()
        groups = [group for lane in self.lanes.values() for group in lane.planner.groups.values()]
        visited = sum(not group.is_unvisited and 0 not in group.running for group in groups)
        checked = sum(lane.results for lane in self.lanes.values())
        self._log.observer.progress(Progress(self._clock.elapsed, self._clock.budget, checked, visited, len(groups)))

    def _take(self, done: _Done) -> None:
        station, slot, result, seconds = done
        if isinstance(result, StationLostError | CancelledError):
            self._dismiss(station)
            self.leave_out(f"{station.name} is gone: {result}")
            return
        unit, lane = station.running.pop(slot), self._stations[station]
        if isinstance(result, UsageError) and self._settings.files:
            raise result
        if isinstance(unit, Survey) or lane is None:
            self._surveyed(station, result)
        elif isinstance(result, Exception):
            station.in_doubt = True
            lane.fail(unit, _explain(result), seconds)
        else:
            lane.finish(unit, result, seconds, self_test_failed=station.self_test != "works")
            if isinstance(unit, Explore):
                station.in_doubt |= bool(lane.desk.urgent) or not any(result.checked.values())

    def _surveyed(self, station: Station, health: Health | Exception) -> None:
        if isinstance(health, Exception):
            self._dismiss(station)
            self.leave_out(f"{station.name} is left out: {_explain(health)}")
            return
        outcome, detail = health.self_test
        lane = self._stations[station]
        if lane is not None:
            if outcome not in ("works", station.self_test):
                self._set_aside(station, lane, f"it now fails the self-test ({outcome}): {detail}")
            return
        build = Build(station.device, health.driver, self._settings.label)
        if build.id not in self.lanes:
            targets = self._targets_for(station.device)
            self.lanes[build.id] = Lane(self._begin(), build, targets, self._settings, self._clock, self._log)
            self.lanes[build.id].self_test = outcome
        lane = self._stations[station] = self.lanes[build.id]
        station.self_test = outcome
        if outcome != "works" and not self._settings.ignore_self_test:
            hint = "--ignore-self-test tests it all the same"
            self._set_aside(station, lane, f"it fails the self-test ({outcome}): {detail}\n{hint}")
            return
        if outcome != "works":
            warning = f"{station.name} fails the self-test ({outcome}), so its findings may mean little: {detail}"
            self._log.observer.notice(f"warning: {warning}")
        elif station.machine:
            self._log.observer.notice(f"{station.name} has joined")
        lane.set_aside = ""
        lane.save()

    def _set_aside(self, station: Station, lane: Lane, why: str) -> None:
        self._dismiss(station)
        self.leave_out(f"{station.name} is set aside: {why}")
        if lane not in self._stations.values():
            lane.set_aside = why
            lane.save()

    def _dismiss(self, station: Station) -> None:
        """Whatever its slots still return is ignored, so work that is handed back is never counted twice."""
        lane = self._stations.pop(station)
        station.close()
        for unit in station.running.values():
            if lane is not None and not isinstance(unit, Survey):
                lane.hand_back(unit)


def _explain(error: Exception) -> str:
    if isinstance(error, DifftestError | OSError):
        return str(error)
    return f"internal error: {error!r}\n" + "".join(traceback.format_tb(error.__traceback__)[-4:])
