"""Names the bug behind a failure by how the text is wrong, so that one cause is not a finding for each format."""

import itertools
import math
import re
from collections.abc import Set
from fractions import Fraction

from msgspec.structs import replace

from difftest.inputs.edges import to_bits
from difftest.model.device import Device
from difftest.model.finding import Failure, Signature, Suspect
from difftest.model.types import DOUBLE, FLOAT
from difftest.suites.printf import recipe, targets
from difftest.suites.printf.emit import case_of
from difftest.suites.printf.recipe import FLOATING, INTEGER, Calls, Concurrent, Directive, Overflow, Recipe
from difftest.suites.printf.reference import exact

RACE_TRIALS = 20
OF_VECTORS = Signature("printf", "vector", "wrong-result", "")
OF_FUSED = Signature("printf", "other calls", "wrong-result", "")
_SUBJECTS = {"integer": "an integer", "float": "a floating-point number", "c": "%c", "s": "%s", "": "ordinary text"}
_SUBJECTS |= {"p": "%p"} | {style: f"%{style}" for style in "fega"}
_SYMPTOMS = {
    "padding": "with the wrong padding",
    "sign": "with the wrong sign",
    "case": "in the wrong case",
    "special": "wrongly if it is an infinity or a NaN",
    "notation": "with the right value in the wrong notation",
    "rounding": "with its last digit wrongly rounded",
    "denormal": "wrongly if it is a denormal",
    "narrowed": "as a float though it is a double",
    "digits": "with the wrong digits",
    "nul": "wrongly if it is a NUL",
    "text": "wrongly",
}
_OF_ANY_STYLE = ("padding", "sign", "case", "special", "denormal", "narrowed", "text")
_TITLES = {
    "vector": "printf prints a vector wrongly, though its lane is right as a scalar",
    "return value": "printf returns a wrong value",
    "arguments": "printf prints several arguments wrongly, though each is right alone",
    "excess argument": "printf does not ignore an excess argument",
    "other calls": "printf prints wrongly only in a kernel that holds other calls",
    "work-items": "printf loses or repeats the output of concurrent work-items",
    "full buffer": "printf is wrong once its buffer has been full",
}


def signature_of(test: Recipe, failure: Failure, printed: str, device: Device) -> Signature:
    """`printed` is needed only for the wrong text of a single directive."""
    is_wrong = failure.kind == "wrong-result"
    operation, symptom = "arguments", ""
    if is_wrong and failure.mismatches[0].buffer:
        operation = "return value"
    elif not isinstance(test, Calls):
        operation = "work-items" if isinstance(test, Concurrent) else "full buffer"
    elif test.excess_argument:
        operation = "excess argument"
    elif len(test.directives) == 1:
        directive = test.directives[0]
        operation = "integer" if directive.conversion in INTEGER else directive.conversion.lower()
        symptom = _symptom(directive, printed.removesuffix("\n"), device.capabilities) if is_wrong else "text"
        operation = "float" if directive.conversion in FLOATING and symptom in _OF_ANY_STYLE else operation
    return Signature("printf", operation, failure.kind, symptom if is_wrong else failure.cause)


def suspect_of(test: Recipe, signature: Signature, failure: Failure, device: Device) -> Suspect:
    operation = signature.operation
    if failure.kind != "wrong-result":
        title = f"printf ({_SUBJECTS.get(operation, operation)}): {failure.summary}"
    else:
        title = _TITLES.get(operation) or f"printf prints {_SUBJECTS[operation]} {_SYMPTOMS[signature.failure_class]}"
    case = case_of(test, device)
    match test:
        case Calls():
            return Suspect(signature, title, test.target, case, test.form, recipe.CALLS.encode(test))
        case Concurrent():
            case = replace(case, trials=RACE_TRIALS)
            return Suspect(signature, title, targets.WORK_ITEMS, case, recipe=recipe.CONCURRENT.encode(test))
        case Overflow():
            return Suspect(signature, title, targets.FULL_BUFFER, case, recipe=recipe.OVERFLOW.encode(test))


def _symptom(directive: Directive, printed: str, capabilities: Set[str]) -> str:
    """How the first wrong lane differs from its usual text."""
    if directive.conversion not in INTEGER | FLOATING:
        if directive.conversion == "c" and not directive.values[0] & 0xFF:
            return "nul"
        return "padding" if printed.strip(" ") == exact.allowed(directive, capabilities).text.strip(" ") else "text"
    bits, actual = wrong_lane(directive, printed, capabilities)
    if directive.type == "double":
        narrowed = DOUBLE.encode(FLOAT.value(int(to_bits(FLOAT, DOUBLE.value(bits)))))
        if re.fullmatch(exact.lane(directive, narrowed, capabilities).pattern, actual):
            return "narrowed"
    return _difference(directive, bits, exact.lane(directive, bits, capabilities).text, actual)


def wrong_lane(directive: Directive, printed: str, capabilities: Set[str]) -> tuple[int, str]:
    """The bits of the first lane that is printed wrongly, and its text."""
    texts = printed.removesuffix("\n").split(",", len(directive.values) - 1)
    lanes = list(zip(directive.values, itertools.chain(texts, itertools.repeat("")), strict=False))
    wrong = (one for one in lanes if not re.fullmatch(exact.lane(directive, one[0], capabilities).pattern, one[1]))
    return next(wrong, lanes[-1])


def _difference(directive: Directive, bits: int, expected: str, actual: str) -> str:
    scalar = directive.scalar
    if not math.isfinite(scalar.value(bits)):
        return "special"
    if " " in directive.flags and (
        actual == f" {expected}" or expected == f" {actual}" or actual == f" {expected}"[:-1]
    ):
        return "sign"
    for symptom, ignored in (("padding", r"^[ 0]+| +$|(?<=^[-+])0+|(?<=[xX])0+"), ("sign", r"^[-+ 0]+| +$")):
        if re.sub(ignored, "", expected) == re.sub(ignored, "", actual):
            return symptom
    if expected.lower() == actual.lower():
        return "case"
    wanted, got = (_number(directive.conversion.lower(), text) for text in (expected, actual))
    if wanted is None or got is None:
        return "text"
    if wanted[0] == got[0]:
        return "notation"
    if scalar.is_float and 0 < abs(scalar.value(bits)) < 2.0**scalar.min_exponent:
        return "denormal"
    return "rounding" if scalar.is_float and abs(wanted[0] - got[0]) <= wanted[1] else "digits"


def _number(conversion: str, text: str) -> tuple[Fraction, Fraction] | None:
    """The magnitude that a text stands for, and the unit of its last digit."""
    text = text.strip().lstrip("+-").lower() or "0"
    try:
        if conversion == "a":
            significand, _, exponent = text.partition("p")
            unit = Fraction(2) ** (int(exponent[:6]) - 4 * len(significand.partition(".")[2]))
            return int(significand.replace(".", ""), 16) * unit, unit
        if conversion in INTEGER:
            return Fraction(int(text, {"o": 8, "x": 16}.get(conversion, 10))), Fraction(1)
        significand, _, exponent = text.partition("e")
        unit = Fraction(10) ** (int(exponent[:5] or 0) - len(significand.partition(".")[2]))
        return int(significand.replace(".", "")) * unit, unit
    except ValueError:
        return None
