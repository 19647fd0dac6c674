"""Names the bug behind a failing call of a built-in."""

import math

from msgspec.structs import replace

from difftest.engine.routes import ROUTES
from difftest.model.case import Case
from difftest.model.device import Device
from difftest.model.finding import WRONG_VALUE, Evidence, Signature, Suspect
from difftest.model.types import Scalar, Vector
from difftest.suites.builtins.emit.cases import fused_case, standalone_case
from difftest.suites.builtins.recipe import CALL, FUSED_CALL, OVERRUN, FailingCall, FusedCall

MANY_MEMBERS = 8  # a failure that needs more than this is about the kernel's size, and not about its operation
HUGE = 2.0**20
RELATIVES = (
    ("sin", "cos", "tan", "sincos"),
    ("sinpi", "cospi", "tanpi"),
    ("exp", "sinh", "cosh"),
    ("length", "distance", "normalize"),
    ("fast_length", "fast_distance", "fast_normalize"),
    ("fmod", "remainder", "remquo"),
    ("add_sat", "sub_sat"),
)
_BESIDE_OTHERS = "in a kernel with other built-ins"
# Class of failure: how a title says it.
_WRONG = {
    "wrong": WRONG_VALUE,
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
    return _suspect(failing, standalone_case(failing, device), CALL.encode(failing), _condition(failing))


def fused_suspect_of(fused: FusedCall, device: Device) -> Suspect:
    found = _suspect(
        fused.failing,
        fused_case(fused, device),
        FUSED_CALL.encode(fused),
        _BESIDE_OTHERS * (len(fused.members) > 1),
    )
    if len(fused.members) <= MANY_MEMBERS:
        return found
    kind = found.signature.kind
    title = f"a kernel of many built-ins {_BROKEN.get(kind, 'gives a wrong result')}"
    return replace(found, signature=Signature("builtins", "crowd", kind, ""), title=title, evidence=Evidence())


def _suspect(failing: FailingCall, case: Case, recipe: bytes, condition: str) -> Suspect:
    overload, form = failing.probe.overload, failing.probe.form()
    name = overload.family.replace(", ", " (") + ")" if ", " in overload.family else overload.name
    what = _BROKEN[failing.failure.kind] if failing.failure else _WRONG[failing.fault]
    values = ", ".join(map(_describe, overload.operands, failing.call, strict=False))
    type_name = Vector(overload.subject, overload.components or failing.width).name
    call = f"{overload.name}({values}) on {type_name}"
    facts = (("Call", call), ("Form", form)) if form else (("Call", call),)
    name += f"({type_name})" if failing.fault == "wrong" and not overload.family else ""
    title, evidence = f"{name} {what} {condition}".strip(), Evidence(_likeness(failing, condition))
    return Suspect(signature_of(failing), title, failing.target, case, form, recipe, facts, evidence=evidence)


def _condition(failing: FailingCall) -> str:
    """What the failure needs beside its own operands. Minimizing has made the other lanes alike unless they matter."""
    probe = failing.probe
    others = [
        abs(kind.value(bits))
        for kind, lanes in zip(probe.overload.operands, failing.call, strict=True)
        for bits in lanes
        if bits != lanes[failing.lane]
    ]
    if others and not failing.failure and not probe.literals:
        kinds = {"infinite": math.isinf, "a NaN": math.isnan, "huge": lambda size: size > HUGE, "different": bool}
        return f"when another lane is {next((name for name, test in kinds.items() if any(map(test, others))), 'zero')}"
    if probe.literals:
        return "with literal operands"
    return f"under {probe.options}" if probe.options else f"when {ROUTES[probe.route].words}" if probe.route else ""


def _likeness(failing: FailingCall, condition: str) -> str:
    """Functions that share their code, and fail on the same kind of input, have one bug."""
    overload = failing.probe.overload
    relatives = next((names for names in RELATIVES if overload.name.removeprefix("half_") in names), [overload.name])
    if overload.half_memory and not failing.failure and condition == _BESIDE_OTHERS:
        return f"halves in memory {condition}"  # a load or store that strays spoils its neighbours in several ways
    if failing.failure or overload.family:
        return ""
    if condition.startswith("when another lane"):
        return f"{relatives[0]} beside another lane"
    if failing.result:  # such as a sign or an exponent, whose class is only that of the operands
        return f"{overload.name} result {failing.result} {condition}"
    return f"{relatives[0]} {overload.subject.name} {failing.fault} {condition}"


def _describe(kind: Scalar, lanes: tuple[int, ...]) -> str:
    return kind.describe(lanes[0]) if len(set(lanes)) == 1 else f"({', '.join(map(kind.decimal, lanes))})"
