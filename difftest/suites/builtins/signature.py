"""Names the bug behind a failing call of a built-in."""

from msgspec.structs import replace

from difftest.model.case import Case
from difftest.model.device import Device
from difftest.model.finding import Signature, Suspect
from difftest.model.types import Scalar, Vector
from difftest.suites.builtins.emit.cases import fused_case, standalone_case
from difftest.suites.builtins.recipe import CALL, FUSED_CALL, OVERRUN, FailingCall, FusedCall

MANY_MEMBERS = 8  # a failure that needs more than this is about the kernel's size, and not about its operation
# Class of failure: how a title says it.
_WRONG = {
    "wrong": "gives a wrong value",
    "inaccurate": "exceeds its error bound",
    "zero_sign": "gives a zero of the wrong sign",
    "edge_case": "is wrong at a zero, an infinity or a NaN",
    "denormal": "is wrong among denormals",
    OVERRUN: "writes past its result",
}
_BROKEN = {
    "crash": "crashes the driver",
    "hang": "hangs",
    "build-error": "is rejected",
    "api-error": "cannot be launched",
}


def signature_of(failing: FailingCall) -> Signature:
    overload = failing.probe.overload
    # A driver's complaint names types and widths, so only its phase sets one bug apart from another.
    kind, why = (failing.failure.kind, failing.failure.phase) if failing.failure else ("wrong-result", failing.fault)
    return Signature("builtins", overload.family or overload.name, kind, why)


def suspect_of(failing: FailingCall, device: Device) -> Suspect:
    return _suspect(failing, standalone_case(failing, device), CALL.encode(failing))


def fused_suspect_of(fused: FusedCall, device: Device) -> Suspect:
    found = _suspect(fused.failing, fused_case(fused, device), FUSED_CALL.encode(fused))
    if len(fused.members) <= MANY_MEMBERS:
        return found
    kind = found.signature.kind
    title = f"a kernel of many built-ins {_BROKEN.get(kind, 'gives a wrong result')}"
    return replace(found, signature=Signature("builtins", "crowd", kind, ""), title=title)


def _suspect(failing: FailingCall, case: Case, recipe: bytes) -> Suspect:
    overload, form = failing.probe.overload, failing.probe.form()
    name = overload.family.replace(", ", " (") + ")" if ", " in overload.family else overload.name
    what = _BROKEN[failing.failure.kind] if failing.failure else _WRONG[failing.fault]
    values = ", ".join(map(_describe, overload.operands, failing.call))
    call = f"{overload.name}({values}) on {Vector(overload.subject, overload.components or failing.width).name}"
    facts = (("Call", call), ("Form", form)) if form else (("Call", call),)
    return Suspect(signature_of(failing), f"{name} {what}", failing.target, case, form, recipe, facts)


def _describe(kind: Scalar, lanes: tuple[int, ...]) -> str:
    return kind.describe(lanes[0]) if len(set(lanes)) == 1 else f"({', '.join(map(kind.decimal, lanes))})"
