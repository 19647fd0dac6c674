"""The units of work. Each is plain data, and so is its result, so it runs as well on another machine."""

import contextlib
import threading
import time

import msgspec

from difftest.device.device_worker import DeviceWorker
from difftest.device.health import Health, health_of
from difftest.device.selftest import self_test
from difftest.engine import suite
from difftest.engine.hit_rate import HitRate
from difftest.errors import CancelledError
from difftest.model.finding import Evidence, Suspect
from difftest.model.work import Job, Problem, Report
from difftest.store.records import Confirmed, StoredCase
from difftest.triage import causes, replay
from difftest.triage.confirm import confirm, confirm_several
from difftest.triage.minimize import minimize

REPEAT_SECONDS = 12.0  # for the further passes that one Case needs; what is missing is made up in later runs


class CheckHealth(msgspec.Struct, frozen=True):
    """The self-test: when a device joins, and `again` before a failure is believed, since the device may be dying."""

    again: bool = False

    def perform(self, worker: DeviceWorker) -> Health:
        if self.again:
            if (test := self_test(worker)).outcome == "works":
                return Health(test, "")
            worker.restart()  # an earlier kernel may have damaged only this process
        return health_of(worker)


class Explore(msgspec.Struct, frozen=True):
    suite: str
    group: str
    job: Job
    restart: bool = False  # it is tried again, and what earlier work left in the driver may be why it failed

    def perform(self, worker: DeviceWorker) -> Report:
        if self.restart:
            worker.restart()
        return suite.explore(self.suite, self.job, worker)


class Confirm(msgspec.Struct, frozen=True):
    suspects: tuple[Suspect, ...]
    are_variants: bool = False  # further targets and forms of findings, and not the first with their signatures

    def perform(self, worker: DeviceWorker) -> list[Confirmed | Problem]:
        return confirm_several(self.suspects, worker) if self.suspects[1:] else [confirm(self.suspects[0], worker)]


class Minimize(msgspec.Struct, frozen=True):
    stored: StoredCase
    seconds: float
    further: bool = False  # its finding has a minimized Case already

    def perform(self, worker: DeviceWorker) -> tuple[Confirmed, Problem | None]:
        stored = self.stored
        return minimize(Confirmed(stored.suspect, stored.failure, stored.hits, stored.trials), worker, self.seconds)


class Investigate(msgspec.Struct, frozen=True):
    stored: StoredCase

    def perform(self, worker: DeviceWorker) -> Evidence:
        return causes.investigate(self.stored.case, self.stored.failure, worker)


class Recheck(msgspec.Struct, frozen=True):
    """Replays the Cases of each finding until one fails, and stops wherever it is after `seconds`."""

    findings: tuple[tuple[StoredCase, ...], ...]
    seconds: float

    def perform(self, worker: DeviceWorker) -> list[list[replay.Replay]]:
        results: list[list[replay.Replay]] = []
        end = time.monotonic() + self.seconds
        with worker.fresh() as fresh, contextlib.suppress(CancelledError):
            timer = threading.Timer(self.seconds, fresh.close)
            timer.daemon = True
            timer.start()
            try:
                for cases in self.findings:
                    results.append([])
                    for one in cases:
                        reproducer = replay.Reproducer.of(one)
                        is_fixed = one.passes >= HitRate(one.hits, one.trials).passes_needed
                        seconds = 0 if is_fixed else min(REPEAT_SECONDS, 0.6 * (end - time.monotonic()))
                        results[-1].append(replay.replay(reproducer, fresh, seconds))
                        if results[-1][-1].result == "fails":
                            break
                        fresh.recycle()
            finally:
                timer.cancel()
        return results


Unit = CheckHealth | Explore | Confirm | Minimize | Investigate | Recheck


def perform(unit: Unit, worker: DeviceWorker) -> object:
    worker.recycle()
    return unit.perform(worker)
