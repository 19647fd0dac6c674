"""Weakened copies of a test. They show whether a run could have seen an outcome, and which guarantee forbids it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from difftest.suites.litmus import program
from difftest.suites.litmus.program import Access, Assign, Barrier, Binary, Fence, If, Outcome, Statement, Test
from difftest.suites.litmus.reference.checker import TooLargeError, check


def twin_of(test: Test) -> tuple[Test, str] | None:
    """The first weakening under which the model allows what the test seeks, and what was changed."""
    return next(((twin, change) for twin, change in _weakenings(test) if _allows(twin, None)), None)


def broken_promise(test: Test, outcome: Outcome) -> str:
    """The most basic guarantee that a forbidden outcome breaks, so that tests which hit one bug name it alike."""
    if not _allows(_relaxed(test), outcome):
        return "atomicity" if any(access.is_update for access in test.accesses()) else "coherence"
    if _allows(test.rewritten(lambda step: [] if isinstance(step, Barrier) else [_atomic(step, test)]), outcome):
        return "barrier"
    return "seq_cst" if _allows(test.rewritten(_without_total_order), outcome) else "release-acquire"


def _allows(test: Test, outcome: Outcome | None) -> bool:
    try:
        allowed = check(test).tolerated
    except TooLargeError:
        return False
    return outcome in allowed if outcome else any(map(test.seeks, allowed))


def _weakenings(test: Test) -> Iterator[tuple[Test, str]]:
    relaxed = _relaxed(test)
    yield relaxed, "every access relaxed, and no fence or barrier"
    if any(access.is_update for access in test.accesses()):
        yield relaxed.rewritten(_split), "each read-modify-write split in two"
    for index, thread in enumerate(relaxed.threads):
        body = thread.body
        for (a, first), (b, second) in pairwise((at, each) for at, each in enumerate(body) if isinstance(each, Access)):
            # Only assignments lie between them, and they must not need what the first one reads.
            if not first.target or (b == a + 1 and isinstance(second.value, int)):
                swapped = replace(thread, body=(*body[:a], *body[a + 1 : b + 1], first, *body[b + 1 :]))
                threads = (*relaxed.threads[:index], swapped, *relaxed.threads[index + 1 :])
                yield replace(relaxed, threads=threads), f"two accesses of P{index} swapped"


def _atomic(step: Statement, test: Test) -> Statement:
    """Without its synchronization a non-atomic access would race, so it becomes a relaxed one."""
    if not isinstance(step, Access) or step.order:
        return step
    scope = "device" if len({thread.home for thread in test.threads}) > 1 else "work_group"
    return replace(step, order="relaxed", scope=scope)


def _relaxed(test: Test) -> Test:
    def change(step: Statement) -> list[Statement]:
        step = _atomic(step, test)
        if isinstance(step, Access):
            form = "explicit" if step.form == "plain" else step.form
            return [replace(step, order="relaxed", failure_order="relaxed", form=form)]
        return [] if isinstance(step, Fence | Barrier) else [step]

    return test.rewritten(change)


def _without_total_order(step: Statement) -> list[Statement]:
    if isinstance(step, Access) and step.failure_order == "seq_cst":
        step = replace(step, failure_order="acquire")
    return [replace(step, order="acq_rel") if isinstance(step, Access | Fence) and step.order == "seq_cst" else step]


def _split(step: Statement) -> list[Statement]:
    if not isinstance(step, Access) or not step.is_update:
        return [step]
    old, operator = "0_old", program.FETCHES.get(step.operation)
    value = Binary(operator, old, step.value) if operator else step.value
    load = replace(step, operation="load", target=old, succeeded="")
    store: Statement = replace(step, operation="store", target="", value=value, succeeded="")
    matches = Binary("==", old, step.expected)
    results = [Assign(name, each) for name, each in ((step.succeeded, matches), (step.target, old)) if name]
    return [load, If(matches, (store,)) if step.compares else store, *results]
