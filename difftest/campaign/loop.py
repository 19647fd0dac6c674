"""Hands units to idle slots and takes their results. All decisions and all writes happen in this one thread."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from difftest.campaign.clock import Clock
from difftest.campaign.nodes import Node, NodeLostError, Pool, Slot
from difftest.campaign.planner import FEW_GROUPS
from difftest.campaign.result import Log, Progress
from difftest.campaign.scheduler import DeviceScheduler, target_of
from difftest.campaign.settings import Settings
from difftest.campaign.units import CheckHealth, Explore, Unit
from difftest.device.health import Health
from difftest.errors import CancelledError, UsageError, explain
from difftest.model.device import Device
from difftest.model.reasons import Reason
from difftest.model.work import Problem, Report, Target
from difftest.store import coverage_writer
from difftest.store.finding_writer import FindingWriter
from difftest.store.records import Build

TICK_SECONDS = 0.1
SAVE_SECONDS = 2.0


class _Done(NamedTuple):
    node: Node
    slot: Slot
    result: Any  # or the exception
    seconds: float


class Loop:
    """`begin` is not called until the targets are known to be valid. `earlier` has results by suite."""

    def __init__(
        self,
        settings: Settings,
        pool: Pool,
        clock: Clock,
        log: Log,
        targets_for: Callable[[Device], Mapping[str, Sequence[Target]]],
        begin: Callable[[], FindingWriter],
        earlier: Mapping[str, Report],
    ) -> None:
        self._settings, self._pool, self._clock, self._log = settings, pool, clock, log
        self._targets_for, self._begin, self._earlier = targets_for, begin, earlier
        self.schedulers: dict[str, DeviceScheduler] = {}
        self.left_out: list[str] = []
        self.lost: list[DeviceScheduler] = []  # those that had work left, and no node for it
        self._nodes: dict[Node, DeviceScheduler | None] = {}  # with no scheduler until its self-test is back
        self._done: queue.SimpleQueue[_Done] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._saved = 0.0
        self._admitted = False  # a node has arrived

    def run(self, stop: threading.Event) -> None:
        try:
            while not stop.is_set() and self._has_time():
                self._admit()
                for node in list(self._nodes):
                    self._feed(node)
                if self._is_over():
                    break
                self._wait(stop)
            if not stop.is_set():
                self._note_what_is_left()
        finally:
            for node in list(self._nodes):
                self._dismiss(node)
            self._pool.close()
            patience = time.monotonic() + 0.5
            for thread in self._threads:
                thread.join(max(0.0, patience - time.monotonic()))

    def save(self) -> None:
        self._saved = self._clock.since_start
        coverage_writer.record_time(self._begin(), self._clock.elapsed, [one.problem for one in self._log.entries])

    def _leave_out(self, text: str, reason: Reason | None = None, device: Device | None = None) -> None:
        self.left_out.append(text)
        self._log.observer.notice(text)
        if reason:
            self._log.problem(Problem("", text, reason), device)

    def _has_time(self) -> bool:
        """Past the budget, the run goes on only to finish what could change its result."""
        if self._clock.left > 0:
            return True
        # An exhaustive run that is out of time is inconclusive anyway, and its jobs are long.
        awaited = CheckHealth if self._settings.exhaustive else CheckHealth | Explore
        is_busy = any(isinstance(unit, awaited) for node in self._nodes for unit in node.running.values())
        is_unconfirmed = any(one.triage.to_confirm.pending for one in self._nodes.values() if one)
        is_starting = not (self._admitted or self.left_out)
        return (is_busy or is_unconfirmed or is_starting) and self._clock.overtime_left > 0

    def _note_what_is_left(self) -> None:
        self.lost = [one for one in self.schedulers.values() if one not in self._nodes.values() and not one.is_done]
        for node in self._nodes:
            if self._clock.left <= 0 and any(isinstance(unit, CheckHealth) for unit in node.running.values()):
                self._leave_out(f"{node.name} did not finish its self-test in time", "self-test", node.device)
            for unit in node.running.values():
                if isinstance(unit, Explore) and not self._settings.exhaustive:
                    message = f"a job was still running {-self._clock.left:.0f} s after the end of the run"
                    self._log.problem(Problem(target_of(unit), message, "unfinished"), node.device)

    def _is_over(self) -> bool:
        if any(node.running for node in self._nodes):
            return False
        schedulers = [scheduler for scheduler in self.schedulers.values() if not scheduler.set_aside]
        return not self._pool.may_grow or (bool(schedulers) and all(scheduler.is_done for scheduler in schedulers))

    def _admit(self) -> None:
        arrivals = self._pool.arrivals()
        for node in arrivals:
            if isinstance(node, Problem):
                self._leave_out(node.message, node.reason)
            else:
                self._nodes[node], self._admitted = None, True
                self._start(node, node.slots[0], CheckHealth())
        for node in arrivals:  # while the self-tests run
            if isinstance(node, Node):
                groups = {target.group for targets in self._targets_for(node.device).values() for target in targets}
                # A process's first build can take seconds, so slots that are sure to get work have theirs now.
                for slot in node.slots[1:] if len(groups) > FEW_GROUPS else ():
                    self._start(node, slot, CheckHealth())

    def _feed(self, node: Node) -> None:
        scheduler = self._nodes.get(node)
        for slot in node.slots:
            if scheduler is None or CheckHealth(again=True) in node.running.values():
                return
            if slot not in node.running:
                unit = CheckHealth(again=True) if node.in_doubt else scheduler.next_unit(node)
                if unit is None:
                    return
                self._start(node, slot, unit)

    def _start(self, node: Node, slot: Slot, unit: Unit) -> None:
        def work() -> None:
            started = time.monotonic()
            try:
                result = slot.perform(unit)
            except Exception as error:
                result = error
            self._done.put(_Done(node, slot, result, time.monotonic() - started))

        node.running[slot] = unit
        node.in_doubt &= not isinstance(unit, CheckHealth)
        # A daemon, so that a suite that is busy on the host cannot keep the run past its time.
        self._threads = [*filter(threading.Thread.is_alive, self._threads), threading.Thread(target=work, daemon=True)]
        self._threads[-1].start()

    def _wait(self, stop: threading.Event) -> None:
        done = None
        with contextlib.suppress(queue.Empty):
            done = self._done.get(timeout=TICK_SECONDS)
        # Ctrl-C also reaches the compilers that suites have started, so an error after it means nothing.
        if done and done.node in self._nodes and not (stop.is_set() and isinstance(done.result, Exception)):
            self._take(done)
            self._feed(done.node)  # first, so that a suspect is confirmed where it was seen
        if self.schedulers and self._clock.since_start > self._saved + SAVE_SECONDS:
            self.save()
        groups = [group for scheduler in self.schedulers.values() for group in scheduler.planner.groups.values()]
        visited = sum(not group.is_unvisited and 0 not in group.running for group in groups)
        checked = sum(scheduler.results for scheduler in self.schedulers.values())
        self._log.observer.progress(Progress(self._clock.elapsed, self._clock.budget, checked, visited, len(groups)))

    def _take(self, done: _Done) -> None:
        node, slot, result, seconds = done
        if isinstance(result, NodeLostError | CancelledError):
            self._dismiss(node)
            self._leave_out(f"{node.name} is gone: {result}")  # another may take over
            return
        unit, scheduler = node.running.pop(slot), self._nodes[node]
        if isinstance(result, UsageError) and self._settings.files:
            raise result
        if isinstance(unit, CheckHealth) or scheduler is None:
            self._health_checked(node, result)
        elif isinstance(result, Exception):
            node.in_doubt = True
            scheduler.fail(unit, result, seconds)
        else:
            scheduler.finish(unit, result, seconds, self_test_failed=node.self_test != "works")
            if isinstance(unit, Explore):
                is_empty = not (any(result.checked.values()) or result.cut_short)
                node.in_doubt |= bool(result.suspects and scheduler.triage.to_confirm.waiting) or is_empty

    def _health_checked(self, node: Node, health: Health | Exception) -> None:
        if isinstance(health, Exception):
            self._dismiss(node)
            self._leave_out(f"{node.name} is left out: {explain(health)}", "device-lost", node.device)
            return
        outcome, detail = health.self_test
        scheduler = self._nodes[node]
        if scheduler is not None:
            if outcome not in ("works", node.self_test):
                self._set_aside(node, scheduler, f"it now fails the self-test ({outcome}): {detail}")
            return
        build = Build(node.device, health.driver, self._settings.label)
        if build.id not in self.schedulers:
            targets = self._targets_for(node.device)
            self.schedulers[build.id] = DeviceScheduler(
                self._begin(), build, targets, self._settings, self._clock, self._log
            )
            self.schedulers[build.id].self_test = outcome
            for suite, report in self._earlier.items():
                self.schedulers[build.id].add_results(suite, report)
        scheduler = self._nodes[node] = self.schedulers[build.id]
        node.self_test = outcome
        if outcome != "works" and not self._settings.ignore_self_test:
            hint = "--ignore-self-test tests it all the same"
            self._set_aside(node, scheduler, f"it fails the self-test ({outcome}): {detail}\n{hint}")
            return
        if outcome != "works":
            warning = f"{node.name} fails the self-test ({outcome}), so its findings may mean little: {detail}"
            self._log.observer.notice(f"warning: {warning}")
            self._log.problem(Problem("", warning, "self-test"), node.device)
        elif node.machine:
            self._log.observer.notice(f"{node.name} has joined")
        scheduler.set_aside = ""
        scheduler.save()

    def _set_aside(self, node: Node, scheduler: DeviceScheduler, why: str) -> None:
        self._dismiss(node)
        self._leave_out(f"{node.name} is set aside: {why}", "self-test", node.device)
        if scheduler not in self._nodes.values():
            scheduler.set_aside = why
            scheduler.save()

    def _dismiss(self, node: Node) -> None:
        """Whatever its slots still return is ignored, so work that is handed back is never counted twice."""
        scheduler = self._nodes.pop(node)
        node.close()
        for unit in node.running.values():
            if scheduler is not None and not isinstance(unit, CheckHealth):
                scheduler.put_back(unit)
