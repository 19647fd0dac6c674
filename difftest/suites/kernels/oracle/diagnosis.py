"""Decides who is to blame for a disagreement on a single lane or a whole launch."""

from typing import Literal, NamedTuple

from difftest.model.finding import Failure, Kind
from difftest.reference.emulator import launch, source
from difftest.suites.kernels.example import Example
from difftest.suites.kernels.oracle.bounds import Bounds
from difftest.suites.kernels.oracle.host_oracle import Flaw, HostOracle
from difftest.suites.kernels.read import kernel
from difftest.suites.kernels.subject import Subject

Cause = Literal["device", "overrun", "kernel", "reference", "rounding", "unchecked", "against", "failure"]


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
        return self.as_failure.kind

    @property
    def as_failure(self) -> Failure:
        return self.failure or Failure(
            "wrong-result" if self.cause in ("device", "overrun") else "difference", "", self.cause
        )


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
