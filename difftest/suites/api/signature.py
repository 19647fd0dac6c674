"""Names the bug behind a failing Sequence, after the call or the expectation that failed."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from difftest.model.calls import Ref
from difftest.model.case import POISON, Case
from difftest.model.expectations import Returns
from difftest.model.finding import Failure, Mismatch, Signature, Suspect
from difftest.model.work import Known
from difftest.suites.api.emit import ACTIONS, emit
from difftest.suites.api.model import ACTUAL, Label
from difftest.suites.api.recipe import RECIPE, Sequence
from difftest.suites.api.targets import SHAPES

WRONG_CODE = "wrong error code"  # the class of a minor finding
MOST_FORMS = 6  # of one invalid call's failure, after which it is made in no further function
MOST_RACES = 2  # failures with threads, after which a target ends: one race has many symptoms
TRIALS, THREADED_TRIALS = 3, 30
_THREADS = "several threads"
_UNWRITTEN = int.from_bytes(POISON * 4)
_WAITS = ("clFinish", "clWaitForEvents")


def suspect_of(target: str, sequence: Sequence, failure: Failure, call: int) -> Suspect:
    """`call` is the index of the one that failed, or that was under way."""
    case, of_calls, of_expectations = emit(sequence)
    if failure.mismatches:
        label = of_expectations[failure.mismatches[0].expectation]
        if case.has_threads and not failure.cause:  # wrong data, which a race may put anywhere
            label = label._replace(operation=_THREADS)
        operation, failure_class, title = _wrong_answer(label, failure, case)
    elif failure.kind == "api-error" and failure.phase != "build":
        label, operation = of_calls[call], case.calls[call].function
        failure_class, title = failure.cause, f"{failure.summary} for a valid call"
    else:
        label = _at_fault(case, of_calls, failure, call)
        operation, failure_class, title = label.operation, failure.cause, f"{label.operation}: {failure.summary}"
        if label.invalid and not title.startswith(function := case.calls[call].function):
            title = f"{function} with {title}"
    case = replace(case, trials=THREADED_TRIALS if case.has_threads else TRIALS)
    signature = Signature("api", operation, failure.kind, failure_class)
    return Suspect(signature, title, target, case, label.part, RECIPE.encode(sequence))


def _wrong_answer(label: Label, failure: Failure, case: Case) -> tuple[str, str, str]:
    """The operation, the class and the title."""
    mismatch = failure.mismatches[0]
    if mismatch.bits == _UNWRITTEN and label.operation != _THREADS and not label.invalid:
        return "waiting", "value", "a read has not happened when the wait for it returns"
    failure_class = WRONG_CODE if label.invalid else "status" if failure.kind == "api-error" else "value"
    return label.operation, failure_class, _title(label, mismatch, case)


def _title(label: Label, mismatch: Mismatch, case: Case) -> str:
    if label.title:
        return label.title.replace(ACTUAL, mismatch.actual)
    if isinstance(returns := case.expectations[mismatch.expectation], Returns):
        does = "accepts" if mismatch.actual == "CL_SUCCESS" else f"returns {mismatch.actual} for"
        return f"{case.calls[returns.call].function} {does} {label.operation if label.invalid else 'a valid call'}"
    if label.operation == _THREADS:
        return "commands from several threads give wrong data"
    return f"wrong data after the action `{label.operation}`"


def _at_fault(case: Case, labels: list[Label], failure: Failure, call: int) -> Label:
    """For a crash, a hang, or any failure to build the Case's own program."""
    if failure.phase == "build":
        users = (label for one, label in zip(case.calls, labels, strict=True) if Ref("program") in one.args)
        return Label("building", next((label.part for label in users if label.part in ACTIONS), ""))
    if case.has_threads:
        return Label(_THREADS, labels[-1].part)
    # A command may crash at any time until the host has waited for it, so a wait says nothing of the cause.
    made = case.calls[call]
    is_vague = made.function in _WAITS or made.row.needs == "host"
    return labels[call] if labels[call].invalid or is_vague else Label(made.function, labels[call].part)


def left_out(target: str, known: Iterable[Known]) -> frozenset[str]:
    """The parts, and the families of faults, that would only show a known failure again.

    A query or an invalid call fails alike in any target. An action may have failed because of others beside it, so
    other targets try it too, unless they have threads.
    """
    ours, shape = [one for one in known if one.signature.suite == "api"], SHAPES[target]
    parts = {one.variant for one in ours if one.target == target or shape.threads or one.variant not in ACTIONS}
    forms = Counter(one.signature.operation for one in ours)
    parts |= {operation for operation, count in forms.items() if count >= MOST_FORMS}
    parts |= {one.signature.operation for one in ours if one.signature.kind == "hang"}  # each costs the timeout
    if sum(one.signature.operation == _THREADS and one.target == target for one in ours) >= MOST_RACES:
        parts.update(shape.actions.split())
    return frozenset(parts)
