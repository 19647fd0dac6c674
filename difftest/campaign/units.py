"""The units of work. Each is plain data, and so is its result, so it runs as well on another machine."""

import contextlib
import threading

import msgspec

from difftest import suites
from difftest.campaign.survey import Health, examine
from difftest.device.bench import Bench
from difftest.device.selftest import self_test
from difftest.errors import CancelledError
from difftest.model.finding import Suspect
from difftest.model.work import Job, Problem, Report
from difftest.store.records import Confirmed, StoredCase
from difftest.triage import replay
from difftest.triage.confirm import confirm, confirm_several
from difftest.triage.minimize import minimize

REPEAT_SECONDS = 3.0  # for the further passes that one Case needs; what is missing is made up in later runs


class Survey(msgspec.Struct, frozen=True):
    """The self-test: when a device joins, and `again` before a failure is believed, since the device may be dying."""

    again: bool = False

    def perform(self, bench: Bench) -> Health:
        if self.again:
            if (test := self_test(bench)).outcome == "works":
                return Health(test, "")
            bench.restart()  # an earlier kernel may have damaged only this process
        return examine(bench)


class Explore(msgspec.Struct, frozen=True):
    suite: str
    group: str
    job: Job

    def perform(self, bench: Bench) -> Report:
        with bench.frugal() if suites.SUITES[self.suite].frugal else contextlib.nullcontext():
            return suites.load(self.suite).explore(self.job, bench)


class Confirm(msgspec.Struct, frozen=True):
    """The first suspect with its signature."""

    suspect: Suspect

    def perform(self, bench: Bench) -> Confirmed | Problem:
        return confirm(self.suspect, bench)


class Widen(msgspec.Struct, frozen=True):
    """Further targets and variants of findings."""

    suspects: tuple[Suspect, ...]

    def perform(self, bench: Bench) -> list[Confirmed | Problem]:
        return confirm_several(self.suspects, bench)


class Minimize(msgspec.Struct, frozen=True):
    stored: StoredCase
    seconds: float
    further: bool = False  # its finding has a minimized Case already

    def perform(self, bench: Bench) -> tuple[Confirmed, Problem | None]:
        stored = self.stored
        return minimize(Confirmed(stored.suspect, stored.failure, stored.hits, stored.trials), bench, self.seconds)


class Recheck(msgspec.Struct, frozen=True):
    """Replays the Cases of each finding until one fails, and stops wherever it is after `seconds`."""

    findings: tuple[tuple[StoredCase, ...], ...]
    seconds: float

    def perform(self, bench: Bench) -> list[list[replay.Replay]]:
        results: list[list[replay.Replay]] = []
        with bench.fresh() as fresh, contextlib.suppress(CancelledError):
            timer = threading.Timer(self.seconds, fresh.close)
            timer.daemon = True
            timer.start()
            try:
                for cases in self.findings:
                    results.append([])
                    for one in cases:
                        results[-1].append(replay.replay(replay.Reproducer.of(one), fresh, REPEAT_SECONDS))
                        if results[-1][-1].result == "fails":
                            break
                        fresh.recycle()
            finally:
                timer.cancel()
        return results


Unit = Survey | Explore | Confirm | Widen | Minimize | Recheck


def perform(unit: Unit, bench: Bench) -> object:
    bench.recycle()
    return unit.perform(bench)
