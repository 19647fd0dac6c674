"""Runs atomic calls inside a worker."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from difftest.device.child import leave_breadcrumb
from difftest.device.executor import execute
from difftest.device.session import Session
from difftest.model.work import Job
from difftest.reference.judge import judge
from difftest.suites.atomics.functions import Call
from difftest.suites.atomics.generate import Generator
from difftest.suites.atomics.plan import Plan, case_of, options_of, source_of
from difftest.suites.intermittent import Outcome
from difftest.suites.pace import Pace

TRIAL_SECONDS = 0.012
MAX_OPERATIONS = 1 << 18
FORMS = 3  # of each function in a kernel
GROUP_SIZES = (64, 256, 32, 96)  # by visit, since a driver may compile anew for each

_operations = Pace(1 << 15)


def probe(session: Session, plain_calls: list[Call], job: Job) -> dict[Call, Outcome[Plan]]:
    """Tests forms of each call until one fails. Each Plan is left as the breadcrumb."""
    deadline = time.monotonic() + job.seconds
    generator = Generator(session.device, job.seed)
    count = FORMS if job.visit else 1  # a first visit is for breadth
    forms = {plain: generator.forms(plain, count) for plain in plain_calls}
    outcomes: dict[Call, Outcome[Plan]] = dict.fromkeys(plain_calls, Outcome(0))
    turn = 0
    while True:
        for plain in plain_calls:
            if turn >= count and (time.monotonic() > deadline or all(outcome.failure for outcome in outcomes.values())):
                return outcomes
            if outcomes[plain].failure:
                continue
            call = forms[plain][turn % len(forms[plain])]
            company = tuple(form for other in plain_calls if other.local == plain.local for form in forms[other])
            # Compiling dominates, so calls share a kernel. Every other visit also gives some a kernel to themselves.
            alone = job.visit % 2 and turn >= count and generator.rng.random() < 0.05
            for plan in _plans(session, generator, call, () if alone else company, job.visit):
                outcome = _run(session, plan)
                outcomes[plain] = outcome._replace(checked=outcomes[plain].checked + outcome.checked)
                if outcome.failure:
                    break
        turn += 1


def _plans(session: Session, generator: Generator, call: Call, company: tuple[Call, ...], visit: int) -> Iterator[Plan]:
    """Uncontended first, as a wrong result there would fail under contention too."""
    device = session.device
    size = min(GROUP_SIZES[visit % len(GROUP_SIZES)], device.max_work_group_size, device.max_work_item_sizes[0])
    leave_breadcrumb(
        Plan(call, 1, size, 0, bytes(8), bytes(8), bytes(8), company=company)
    )  # for a failure of the build
    size = min(
        size, session.work_group_limit(session.kernel(source_of(company or (call,), size), options_of(call), "test"))
    )
    # Which work-items share a sub-group is the driver's choice, so none contend at that scope.
    for draw in (generator.uncontended, generator.contended)[: 1 if call.scope == "sub_group" else 2]:
        yield replace(draw(call, size, min(_operations.affordable(TRIAL_SECONDS), MAX_OPERATIONS)), company=company)


def _run(session: Session, plan: Plan) -> Outcome[Plan]:
    leave_breadcrumb(plan)
    case, start = case_of(plan), time.monotonic()
    results = execute(session, case)
    took = time.monotonic() - start
    _operations.record(plan.count, took, 8 * TRIAL_SECONDS)
    failure, compared = judge(case, results)
    return Outcome(compared, plan if failure else None, failure, took)
