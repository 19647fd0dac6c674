"""How much a finding matters, and where Khronos is more lenient than the specification's text."""

from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from difftest.model.case import Case
from difftest.model.expectations import Intervals
from difftest.model.finding import Failure, Signature

Severity = Literal["major", "minor"]


class Rule(NamedTuple):
    """Globs for a signature. `classes` are separated by bars."""

    suite: str
    operation: str
    classes: str
    remark: str = ""

    def matches(self, signature: Signature) -> bool:
        if signature.suite != self.suite or not fnmatchcase(signature.operation, self.operation):
            return False
        return any(fnmatchcase(signature.failure_class.rstrip("'"), glob) for glob in self.classes.split("|"))


# All else is major. A crash, a hang or a rejection has none of these classes.
MINOR = (
    Rule(
        "builtins",
        "fract",
        "zero_sign",
        "Several implementations give +0, and Khronos has the rule under review (OpenCL-Docs issue 998).",
    ),
    Rule("builtins", "lgamma_r", "wrong|edge_case", "The conformance suite checks this sign only on half."),
    Rule(
        "builtins",
        "convert_sat, floating to integer",
        "edge_case",
        "The conformance suite accepts any result of converting a NaN to an integer.",
    ),
    Rule("builtins", "*", "zero_sign|edge_case|denormal|inaccurate|for a dimension past the third*"),
    Rule("images", "*", "normalized channels from *"),
    Rule("printf", "*", "padding|sign|case|special|notation|rounding|denormal|nul"),
    Rule("printf", "return value", ""),
    Rule("api", "*", "wrong error code|The error for *"),  # the second until minimizing has named it
    Rule("api", "CL_KERNEL_ATTRIBUTES", "value"),
)
_NEAR_BOUND = "It is within half an ulp of its bound, so a test that measures from the rounded result may pass it."


def severity_of(signature: Signature) -> Severity:
    return "minor" if any(rule.matches(signature) for rule in MINOR) else "major"


def remarks(signature: Signature, case: Case, failure: Failure) -> list[str]:
    found = [rule.remark for rule in MINOR if rule.remark and rule.matches(signature)]
    for mismatch in failure.mismatches[:1]:
        expectation = case.expectations[mismatch.expectation]
        bound = expectation.bound_ulp if isinstance(expectation, Intervals) else None
        found += [_NEAR_BOUND] if bound and mismatch.error_ulp and mismatch.error_ulp <= bound + 0.5 else []
    return found
