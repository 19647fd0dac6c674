"""Names the bug behind a diagnosis, and words it for the report."""

from difftest.model.expectations import Expectation
from difftest.model.finding import Signature, Suspect
from difftest.model.types import Scalar
from difftest.suites.kernels import emit
from difftest.suites.kernels.oracle.diagnosis import Diagnosis, reference_name
from difftest.suites.kernels.subject import Subject

RULE = "A kernel computes what its source says, within the allowed contraction and the built-ins' ULP bounds."
_TITLES = {
    "device": "{name} gives a wrong result",
    "overrun": "{name} writes past the end of an output",
    "kernel": "{name} differs from {reference}, and the kernel is the cause: it {detail}",
    "reference": "{name} differs from {reference}, which is the cause: the device does as the kernel's source says",
    "rounding": "{name} differs from {reference} by more than rounding is known to explain",
    "unchecked": "{name} differs from {reference}",
    "against": "{name} differs from {reference}; that does not show which is wrong",
    "failure": "{name}: {detail}",
}


def signature_of(subject: Subject, diagnosis: Diagnosis) -> Signature:
    return Signature("kernels", subject.name, diagnosis.kind, diagnosis.as_failure.cause)


def suspect_of(subject: Subject, target: str, diagnosis: Diagnosis, recipe: bytes, cover: str = "") -> Suspect:
    """`cover` is the tolerance for all of the batch that the diagnosis came from."""
    example, bounds, actual, lane = diagnosis.example, diagnosis.bounds, diagnosis.actual, diagnosis.lane
    reference = reference_name(subject, own=diagnosis.own)
    expectations: list[Expectation] = []
    types: dict[str, Scalar] = {}
    facts = [("Input", example.describe())] if example.parameters else []
    facts += [("Reference", reference)] if bounds else []
    facts += [("Cause", diagnosis.note)] if diagnosis.note else []
    if bounds and actual:
        if diagnosis.kind == "difference" and diagnosis.by_rounding and (own := bounds.cover(actual)):
            wider = f", and {cover} all that were seen with it" if cover and cover != own else ""
            facts.append(("Tolerance", f"Under [tolerance] in the kernel's TOML file, {own} covers this input{wider}."))
        if lane is not None:
            bounds, actual = bounds.placed(lane, example.lanes), actual.placed(lane, example.lanes)
        rule = RULE if diagnosis.cause == "device" else f"None: this compares with {reference}."
        expectations, types = emit.expectations(example, bounds, actual, rule)
    expectations += emit.guards(example) if diagnosis.cause in ("device", "overrun", "kernel") else []
    title = _TITLES[diagnosis.cause].format(name=subject.name, reference=reference, detail=diagnosis.detail)
    case = emit.launch_case(subject.program, example, types, tuple(expectations))
    return Suspect(signature_of(subject, diagnosis), title, target, case, recipe=recipe, facts=tuple(facts))
