"""Names the bug behind a failing atomic call."""

from msgspec.structs import replace

from difftest.model.finding import Failure, Signature, Suspect
from difftest.suites.atomics.emit import case_of
from difftest.suites.atomics.recipe import RECIPE, AtomicTest

# A race that is common on an idle machine is rare on a busy one, so it gets this many trials, or this many operations.
RACE_TRIALS, RACE_OPERATIONS = 100, 1 << 25
_LEGACY_SCOPE = (
    "OpenCL 1.0 makes these functions atomic for the whole device, and the conformance suite tests most of them so. "
    "OpenCL C 3.0 promises only work-group scope."
)


def suspect_of(test: AtomicTest, failure: Failure) -> Suspect:
    call, case = test.call, case_of(test)
    facts = [("Memory", "local" if call.local else f"global ({test.memory})")]
    if failure.kind != "wrong-result":
        failure_class, title = failure.cause, f"{call.function}: {failure.summary}"
    elif test.contended:
        failure_class, title = "contended", f"{call.function} is not atomic under contention"
        case = replace(case, trials=min(RACE_TRIALS, max(RACE_OPERATIONS // test.count, 16)))
        spread = "of one work-group" if call.confined or test.groups == 1 else "of different work-groups"
        facts.append(("Contention", f"Work-items {spread} share a cell."))
        if not (call.language or call.confined or test.groups == 1):
            facts.append(("Scope", _LEGACY_SCOPE))
    else:
        failure_class, title = "uncontended", f"{call.function} gives a wrong result with no contention"
    # A compiler's complaint tells one bug from another, and one bug there seldom spares the other functions.
    operation = "compiler" if failure.phase == "build" and " " in failure.cause else call.function
    signature = Signature("atomics", operation, failure.kind, failure_class)
    return Suspect(signature, title, call.target, case, call.space, RECIPE.encode(test), tuple(facts))
