"""Decides who is to blame for a disagreement on a single lane or a whole launch."""

from typing import Literal, NamedTuple

import numpy as np

from difftest.inputs.edges import Lanes
from difftest.model.case import POISON
from difftest.model.finding import Failure, Kind
from difftest.reference.emulator import launch, source
from difftest.suites.kernels.example import Example
from difftest.suites.kernels.oracle import noise
from difftest.suites.kernels.oracle.bounds import Bounds, FieldBounds, Mask
from difftest.suites.kernels.oracle.host_oracle import Envelope, Flaw, HostOracle, varying
from difftest.suites.kernels.subject import Subject

_ROUNDING = "The worst case of rounding could give that."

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
    fault: launch.Fault | None = None  # of the kernel's source, if that is why the device is not blamed
    lane: int | None = None
    own: bool = False  # the reference is the kernel's source
    on_trust: bool = False  # the kernel's source could not be run to check the reference
    by_rounding: bool = False  # rounding could explain the difference, so a tolerance may be advised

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
    if not example.local_size and subject.section and oracle.compiled().uses_groups:
        return _unchecked(differs, subject, "The device chooses the work-group size, so the host cannot repeat this.")
    if flaw := oracle.flaw(example):
        return _flawed(differs, oracle, flaw, expected, actual)
    found = oracle.envelope(example, [actual] if own else [actual, expected])
    if isinstance(found, Flaw):
        return _flawed(differs, oracle, found, expected, actual)
    return _sound(differs, oracle, found, expected, actual)


def _flawed(differs: Diagnosis, oracle: HostOracle, flaw: Flaw, expected: Bounds, actual: Bounds) -> Diagnosis | None:
    """Some results may be pinned although others are open, or depend on the order of atomic operations."""
    fault, example, subject = flaw.fault, differs.example, oracle.subject
    if fault.kind == launch.UNSUPPORTED:
        why = f"The kernel {fault.what}, which difftest cannot run on the host."
        return _unchecked(differs._replace(fault=fault), subject, why)
    if fault.kind not in (launch.OPEN, launch.ORDER):
        return differs._replace(cause="kernel", detail=str(fault), fault=fault)
    outputs = zip(example.outputs(example.arrays), actual.columns, varying(example, flaw), strict=True)
    pinned = [
        np.full(before.shape, not varies) & (fault.kind == launch.ORDER or _is_unwritten(before, after))
        for before, after, varies in outputs
    ]
    if subject.against or expected.only(pinned).meets(actual):
        return None
    if not (worst := noise.worst_case(oracle, example)):
        return None if fault.kind == launch.OPEN else differs._replace(cause="rounding", note=_ROUNDING)
    bounds = worst.tolerating(subject.config.tolerance).only(pinned)
    note = f"The kernel {fault.what}, but that does not affect these results."
    note = "These outputs are never written." if fault.kind == launch.OPEN else note
    return None if bounds.meets(actual) else differs._replace(cause="device", bounds=bounds, note=note)


def _is_unwritten(before: Lanes, after: FieldBounds) -> Mask:
    """Even an open result must be written. A short number may equal the poison by chance."""
    scalar = after.scalar
    is_poison: Mask = (before == int.from_bytes(POISON * scalar.size)) & (scalar.size > 2)
    return is_poison & ~FieldBounds.exactly(scalar, before).misses(after)


def _sound(
    differs: Diagnosis, oracle: HostOracle, found: Envelope, expected: Bounds, actual: Bounds
) -> Diagnosis | None:
    """For a source that has no flaw on this example, so that only rounding can excuse a difference."""
    example, subject, tolerance = differs.example, oracle.subject, oracle.subject.config.tolerance
    allowed = found.bounds.tolerating(tolerance)

    def explained(results: Bounds) -> bool:
        is_sampled = not (found.complete or example.independent)
        return is_sampled and noise.explains(oracle, example, oracle.run(example).arrays, results)

    gives_actual = allowed.meets(actual) or explained(actual)
    gives_expected = differs.own or found.bounds.meets(expected) or explained(expected)
    if gives_actual and gives_expected:
        return None
    worst = noise.worst_case(oracle, example)
    differs = differs._replace(by_rounding=bool(worst and worst.meets(actual) and worst.meets(expected)))
    if subject.against:
        sides = {True: "allows", False: "does not give"}
        note = f"The source on the host {sides[gives_actual]} this device's result, "
        return differs._replace(note=f"{note}and {sides[gives_expected]} the other's.")
    if gives_actual:
        return differs._replace(cause="reference", note="The cause may be only rounding." * differs.by_rounding)
    if not found.complete and worst:
        allowed = worst.hull(found.bounds).tolerating(tolerance)
    if not found.complete and (not worst or allowed.meets(actual)):
        return differs._replace(cause="rounding", note=_ROUNDING)
    agreed = "" if differs.own or not gives_expected else f", and agrees with {reference_name(subject)}"
    note = f"The kernel's source runs on the host with no undefined behaviour, in any order of work-items{agreed}."
    return differs._replace(cause="device", bounds=allowed, note=note)


def _unchecked(differs: Diagnosis, subject: Subject, why: str) -> Diagnosis:
    """The corpus and piglit's files state what is right; a user's twin is only an opinion."""
    vouched = (subject.trusted or subject.section) and not subject.against
    return differs._replace(cause="device" if vouched else differs.cause, note=why, on_trust=True)
