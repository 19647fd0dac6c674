"""Runs atomic calls inside a worker."""

import math
import time
from typing import NamedTuple

from msgspec.structs import replace

from difftest.device.worker.executor import execute
from difftest.device.worker.session import Session
from difftest.device.worker.watchdog import leave_breadcrumb
from difftest.engine.pace import Pace
from difftest.model.work import Job
from difftest.reference.judge import judge
from difftest.suites.atomics.emit import Plan, case_of, options_of, source_of
from difftest.suites.atomics.generate import Generator
from difftest.suites.atomics.recipe import Call
from difftest.suites.intermittent import Outcome

FORMS = 3  # of each function in a kernel
GROUP_SIZES = (64, 256, 32, 96)  # by visit, since a driver may compile anew for each
LONG_SHARE = 0.2  # of the plans that a job has time for, once it has tried every form


class Budget(NamedTuple):
    pace: Pace
    seconds: float
    most: int

    @property
    def operations(self) -> int:
        return min(self.pace.affordable(self.seconds), self.most)


_recording = Pace(1 << 16)
_SHORT, _LONG = Budget(_recording, 0.012, 1 << 18), Budget(_recording, 0.15, 1 << 20)
_LOOPING = Budget(Pace(1 << 16), 0.08, 1 << 23)


def probe(session: Session, plain_calls: list[Call], job: Job) -> dict[Call, Outcome[Plan]]:
    """Tests forms of each call until one fails. Each Plan is left as the breadcrumb."""
    deadline = time.monotonic() + job.seconds
    generator = Generator(session.device, job.seed)
    forms = {plain: generator.forms(plain, FORMS if job.visit else 1) for plain in plain_calls}  # breadth first
    outcomes: dict[Call, Outcome[Plan]] = dict.fromkeys(plain_calls, Outcome(0))

    def test(plain: Call, call: Call, budget: Budget, *, alone: bool) -> None:
        company = () if alone else tuple(one for other in forms if other.local == plain.local for one in forms[other])
        size = _group_size(session, call, company, job.visit)
        # Uncontended first, as a wrong result there would fail under contention too.
        draws = [(generator.uncontended, _SHORT)]
        # Which work-items share a sub-group is the driver's choice, so none contend at that scope.
        if call.scope != "sub_group":
            draws.append((generator.looping, _LOOPING) if call.looped else (generator.contended, budget))
        for draw, allowed in draws:
            if not outcomes[plain].failure:
                outcome = _run(session, replace(draw(call, size, allowed.operations), company=company), allowed)
                outcomes[plain] = outcome._replace(checked=outcomes[plain].checked + outcome.checked)

    for plain in plain_calls:
        for call in forms[plain]:
            test(plain, call, _SHORT, alone=False)
    while time.monotonic() < deadline and (sound := [plain for plain in forms if not outcomes[plain].failure]):
        plain, (long, alone) = generator.pick(sound), generator.rng.random(2)
        # Compiling dominates, so calls share a kernel. Every other visit also gives a few a kernel to themselves.
        budget = _LONG if long < LONG_SHARE and not plain.local else _SHORT
        test(plain, generator.pick(forms[plain]), budget, alone=alone < 0.1 * (job.visit % 2))
    return outcomes


def _group_size(session: Session, call: Call, company: tuple[Call, ...], visit: int) -> int:
    device = session.device
    size = min(GROUP_SIZES[visit % len(GROUP_SIZES)], device.max_work_group_size, device.max_work_item_sizes[0])
    leave_breadcrumb(Plan(call, 1, size, 0, bytes(8), bytes(8), bytes(8), company=company))  # for a failed build
    kernel = session.kernel(source_of(company or (call,), size), options_of(call), "test")
    return min(size, session.work_group_limit(kernel))


def _run(session: Session, plan: Plan, budget: Budget) -> Outcome[Plan]:
    leave_breadcrumb(plan)
    case, start = case_of(plan), time.monotonic()
    results = execute(session, case)
    took = time.monotonic() - start
    budget.pace.record(plan.count * plan.laps, took, 0.1 + 2 * budget.seconds)
    _LOOPING.pace.record(plan.count, took, math.inf)  # looping is no slower than recording
    failure, compared = judge(case, results)
    return Outcome(compared, plan if failure else None, failure, took)
