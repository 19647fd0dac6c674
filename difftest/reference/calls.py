"""Holds what a Case's calls returned and answered against its expectations, in the order of the calls."""

import operator
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from difftest.model.calls import Ref
from difftest.model.case import Case
from difftest.model.expectations import ADDRESS, NOT_MADE, STATUSES, Compare, Element, OfCall, Returns, Says, Term
from difftest.model.finding import Failure, Kind, Mismatch
from difftest.model.types import SCALARS
from difftest.spec.api.constants import status_name, value_of

Results = Mapping[str, NDArray[np.uint8]]

_RELATIONS: dict[str, tuple[Callable[[int, int], bool], str]] = {
    "==": (operator.eq, ""),
    "!=": (operator.ne, "other than "),
    "<=": (operator.le, "at most "),
    ">=": (operator.ge, "at least "),
    "has": (lambda left, right: left & right == right, "every bit of "),
}
_MATCHES: dict[str, Callable[[bytes, bytes], bool]] = {
    "is": operator.eq,
    "starts with": bytes.startswith,
    "contains": operator.contains,
}
_SHOWN = 200  # characters of a text


class Outcome(NamedTuple):
    failure: Failure | None
    call: int  # that failed, or else the last
    compared: int
    complete: bool  # every call was made


def judge(case: Case, results: Results) -> Outcome:
    statuses, compared = results[STATUSES].view(np.int32).tolist(), 0
    by_call: dict[int, list[tuple[int, OfCall]]] = defaultdict(list)
    for index, expectation in enumerate(case.expectations):
        if isinstance(expectation, OfCall):
            by_call[expectation.call].append((index, expectation))
    for at, (call, status) in enumerate(zip(case.calls, statuses, strict=True)):
        if status == NOT_MADE:
            continue
        compared += 1 + len(by_call[at])
        if status and not any(isinstance(expectation, Returns) for _, expectation in by_call[at]):
            cause = f"{call.function} returns {status_name(status)}"
            return Outcome(Failure("api-error", cause, cause), at, compared, False)
        for index, expectation in by_call[at]:
            if mismatch := _mismatch(index, expectation, status, case, results):
                summary = f"{mismatch.where} is {mismatch.actual}, expected {mismatch.expected}"
                kind: Kind = "api-error" if isinstance(expectation, Returns) else "wrong-result"
                return Outcome(Failure(kind, summary, expectation.rule, mismatches=(mismatch,)), at, compared, False)
            if isinstance(expectation, Returns) and status and "CL_SUCCESS" in expectation.allowed:
                return Outcome(None, at, compared, False)
    return Outcome(None, len(statuses) - 1, compared, True)


def _mismatch(index: int, expectation: OfCall, status: int, case: Case, results: Results) -> Mismatch | None:
    match expectation:
        case Returns(call, allowed):
            holds, actual = status_name(status) in allowed, status_name(status)
            where, expected = f"the status of {case.calls[call].function}", " or ".join(allowed)
        case Says(_, where, text, how):
            said, ended, _ = results[where].tobytes().partition(b"\0")
            holds = bool(ended) and _MATCHES[how](said, text.encode())
            actual = repr(said[:_SHOWN].decode("latin-1")) if ended else "not terminated"
            expected = ("" if how == "is" else f"a text that {how} ") + repr(text[:_SHOWN])
        case Compare(_, left, relation, right):
            values, (test, words) = [_value(term, case, results) for term in (left, right)], _RELATIONS[relation]
            holds, where, actual = test(*values), _spelled(left), str(values[0])
            expected = words + _spelled(right) + ("" if isinstance(right, int) else f" ({values[1]})")
    return None if holds else Mismatch(index, where, expected, actual)


def _value(term: Term, case: Case, results: Results) -> int:
    if isinstance(term, Ref):
        return int(results[ADDRESS.format(term.name)].view(np.int64)[0]) + term.offset
    if isinstance(term, Element):
        scalar = SCALARS[case.buffer(term.buffer).type]
        return int(np.frombuffer(results[term.buffer], scalar.code, 1, term.index * scalar.size).astype(np.int64)[0])
    return value_of(term)


def _spelled(term: Term) -> str:
    if isinstance(term, Ref):
        return term.name + (f" + {term.offset}" if term.offset else "")
    return f"{term.buffer}[{term.index}]" if isinstance(term, Element) else str(term)
