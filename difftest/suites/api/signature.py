"""Names the bug behind a failing Sequence, after the call or the expectation that failed."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from difftest.model.calls import Ref
from difftest.model.case import POISON, Case
from difftest.model.expectations import Returns
from difftest.model.finding import Failure, Signature, Suspect
from difftest.model.work import Known
from difftest.suites.api.emit import ACTIONS, emit
from difftest.suites.api.model import Label
from difftest.suites.api.recipe import RECIPE, Sequence
from difftest.suites.api.targets import SHAPES

WRONG_CODE = "wrong error code"  # the class of a minor finding
MOST_FORMS = 6  # of one invalid call's failure, after which it is made in no further function
MOST_RACES = 2  # failures with threads, after which a target ends: one race has many symptoms
TRIALS, THREADED_TRIALS = 3, 30
_THREADS = "several threads"
_UNWRITTEN = int.from_bytes(POISON * 4)
_BRIEF = 44  # characters of values in a title, which is too few for two addresses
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
        title = f"{case.calls[call].function} with {title}" if label.invalid else title
    case = replace(case, trials=THREADED_TRIALS if case.has_threads else TRIALS)
    signature = Signature("api", operation, failure.kind, failure_class)
    return Suspect(signature, title, target, case, label.part, RECIPE.encode(sequence))


def _wrong_answer(label: Label, failure: Failure, case: Case) -> tuple[str, str, str]:
    """The operation, the class and the title."""
    mismatch = failure.mismatches[0]
    if label.invalid:
        returns = case.expectations[mismatch.expectation]
        function = case.calls[returns.call].function if isinstance(returns, Returns) else "a call"
        does = "accepts" if mismatch.actual == "CL_SUCCESS" else f"returns {mismatch.actual} for"
        return label.operation, WRONG_CODE, f"{function} {does} {label.operation}"
    if mismatch.bits == _UNWRITTEN and label.operation != _THREADS:
        return "waiting", "value", "a read has not happened when the wait for it returns"
    noun = "status" if failure.kind == "api-error" else "value"
    detail = f"got {mismatch.actual}, expected {mismatch.expected}"
    return label.operation, noun, f"{label.operation}: {detail if len(detail) <= _BRIEF else f'wrong {noun}'}"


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
