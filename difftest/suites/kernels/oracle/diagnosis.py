"""Decides who is to blame for a disagreement on a single lane or a whole launch, and words it."""

from typing import Literal, NamedTuple

from difftest.model.expectations import Expectation
from difftest.model.finding import Failure, Kind, Signature, Suspect
from difftest.model.types import Scalar
from difftest.reference.emulator import launch, source
from difftest.suites.kernels import emit
from difftest.suites.kernels.example import Example
from difftest.suites.kernels.oracle.bounds import Bounds
from difftest.suites.kernels.oracle.host_oracle import Flaw, HostOracle
from difftest.suites.kernels.read import kernel
from difftest.suites.kernels.subject import Subject

Cause = Literal["device", "overrun", "kernel", "reference", "rounding", "unchecked", "against", "failure"]

_RULE = "A kernel computes what its source says, within the allowed contraction and the built-ins' ULP bounds."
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


class Diagnosis(NamedTuple):
    """`bounds` and `actual` are of the whole example, or of its `lane` alone."""

    cause: Cause
    example: Example
    bounds: Bounds | None = None
    actual: Bounds | None = None
    detail: str = ""
    note: str = ""
    failure: Failure | None = None
    lane: int | None = None
    own: bool = False  # the reference is the kernel's source
    on_trust: bool = False  # the kernel's source could not be run to check the reference

    @property
    def kind(self) -> Kind:
        return (
            self.failure.kind
            if self.failure
            else "wrong-result"
            if self.cause in ("device", "overrun")
            else "difference"
        )

    def signature(self, subject: Subject) -> Signature:
        return Signature("kernels", subject.name, self.kind, self.failure.cause if self.failure else self.cause)


def reference_name(subject: Subject, *, own: bool = False) -> str:
    if subject.section:
        return "its file's expected values"
    if subject.against:
        return subject.against.label
    return (
        f"its C twin in {subject.twin.name.rpartition('/')[2]}"
        if subject.twin and not own
        else "its source on the host"
    )


def diagnose(oracle: HostOracle, example: Example, expected: Bounds, actual: Bounds, *, own: bool) -> Diagnosis | None:
    """`actual` lies outside `expected`, which may come from the kernel's `own` source. None means both are allowed."""
    subject = oracle.subject
    differs = Diagnosis("against" if subject.against else "unchecked", example, expected, actual, own=own)
    if missing := source.missing():
        return _unchecked(differs, subject, f"Running the kernel's source on the host {missing}.")
    if not example.local_size and subject.section and _uses_groups(oracle):
        return _unchecked(differs, subject, "The device chooses the work-group size, so the host cannot repeat this.")
    found = oracle.flaw(example) or oracle.envelope(example, [actual] if own else [actual, expected])
    if isinstance(found, Flaw):
        fault = found.fault
        if fault.kind == launch.UNSUPPORTED:
            return _unchecked(differs, subject, f"The kernel {fault.what}, which difftest cannot run on the host.")
        if fault.kind == launch.OPEN:
            return None
        return differs._replace(cause="kernel", detail=fault.what + fault.place + fault.detail)
    allowed = found.bounds.tolerating(subject.config.tolerance)
    if allowed.meets(actual) and (own or found.bounds.meets(expected)):
        return None
    if subject.against:
        sides = {True: "allows", False: "does not give"}
        note = f"The source on the host {sides[allowed.meets(actual)]} this device's result, "
        return differs._replace(note=f"{note}and {sides[found.bounds.meets(expected)]} the other's.")
    if allowed.meets(actual):
        return differs._replace(cause="reference", note="" if found.complete else "The cause may be only rounding.")
    if not found.complete:
        return differs._replace(cause="rounding", note="It can round in too many ways to try them all.")
    agreed = "" if own or not found.bounds.meets(expected) else f", and agrees with {reference_name(subject)}"
    note = f"The kernel's source runs on the host with no undefined behaviour, in any order of work-items{agreed}."
    return differs._replace(cause="device", bounds=allowed, note=note)


def _uses_groups(oracle: HostOracle) -> bool:
    program = oracle.subject.program
    unit = kernel.read_unit(program.source, oracle.subject.file, program.options, oracle.capabilities)
    return kernel.cooperates(unit, kernel.kernel_functions(unit)[program.kernel])


def _unchecked(differs: Diagnosis, subject: Subject, why: str) -> Diagnosis:
    """The corpus and piglit's files state what is right; a user's twin is only an opinion."""
    vouched = (subject.trusted or subject.section) and not subject.against
    return differs._replace(cause="device" if vouched else differs.cause, note=why, on_trust=True)


def suspect(subject: Subject, target: str, diagnosis: Diagnosis, recipe: bytes, cover: str = "") -> Suspect:
    """`cover` is the tolerance for all of the batch that the diagnosis came from."""
    example, bounds, actual, lane = diagnosis.example, diagnosis.bounds, diagnosis.actual, diagnosis.lane
    reference = reference_name(subject, own=diagnosis.own)
    expectations: list[Expectation] = []
    types: dict[str, Scalar] = {}
    facts = [("Input", example.describe())] if example.parameters else []
    facts += [("Reference", reference)] if bounds else []
    facts += [("Cause", diagnosis.note)] if diagnosis.note else []
    if bounds and actual:
        if diagnosis.kind == "difference" and diagnosis.cause != "kernel" and (own := bounds.cover(actual)):
            wider = f", and {cover} all that were seen with it" if cover and cover != own else ""
            facts.append(("Tolerance", f"Under [tolerance] in the kernel's TOML file, {own} covers this input{wider}."))
        if lane is not None:
            bounds, actual = bounds.placed(lane, example.lanes), actual.placed(lane, example.lanes)
        rule = _RULE if diagnosis.cause == "device" else f"None: this compares with {reference}."
        expectations, types = emit.expectations(example, bounds, actual, rule)
    expectations += emit.guards(example) if diagnosis.cause in ("device", "overrun", "kernel") else []
    title = _TITLES[diagnosis.cause].format(name=subject.name, reference=reference, detail=diagnosis.detail)
    case = emit.launch_case(subject.program, example, types, tuple(expectations))
    return Suspect(diagnosis.signature(subject), title, target, case, recipe=recipe, facts=tuple(facts))
