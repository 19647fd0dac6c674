"""Every text that the specification allows a directive to print."""

import math
import re
from collections.abc import Iterable, Iterator, Set
from fractions import Fraction
from typing import NamedTuple

from difftest.model.expectations import as_printed
from difftest.suites.printf.recipe import FLOATING, INTEGER, Directive
from difftest.suites.printf.reference import digits

# The capabilities without which more is allowed.
OPTIONAL = ("cl_khr_fp64", "float-denormals", "half-denormals", "float-round-to-nearest", "half-round-to-nearest")
# C asks for no more correct digits than tell a value from its neighbours: 17 for a double, and 9 for a float.
# A text with more than that must still have the first 15, or 6.
_DIGITS = {True: (17, 15), False: (9, 6)}
_ANY_DIGIT = "?"


class Allowed(NamedTuple):
    """The usual text, and a POSIX extended regular expression for all of them."""

    text: str
    pattern: str

    @classmethod
    def only(cls, text: str) -> Allowed:
        return cls(text, _quoted(text))

    @classmethod
    def joined(cls, parts: Iterable[Allowed], separator: str = "") -> Allowed:
        parts = list(parts)
        return cls(separator.join(part.text for part in parts), separator.join(part.pattern for part in parts))

    @property
    def is_unique(self) -> bool:
        return self.pattern == _quoted(self.text)


def allowed(directive: Directive, capabilities: Set[str]) -> Allowed:
    conversion = directive.conversion
    if conversion in INTEGER | FLOATING:
        return Allowed.joined((lane(directive, bits, capabilities) for bits in directive.values), ",")
    if conversion == "p":
        return Allowed("(nil)", "[ -~]+")
    text = bytes([directive.values[0] & 0xFF]) if conversion == "c" else directive.text[: _precision(directive)]
    pad = bytes.ljust if "-" in directive.flags else bytes.rjust
    return Allowed.only(as_printed(pad(text, directive.width)))


def lane(directive: Directive, bits: int, capabilities: Set[str]) -> Allowed:
    if directive.conversion in INTEGER:
        return Allowed.only(_cased(directive, _integer(directive, directive.integer(bits))))
    scalar, value = directive.scalar, directive.scalar.value(bits)
    values = [value]
    if 0 < abs(value) < 2.0**scalar.min_exponent and f"{scalar.name}-denormals" not in capabilities:
        values += [math.copysign(0, value), 0]
    forms = [form for one in values for form in _floating(directive, one, capabilities)]
    patterns = list(dict.fromkeys(_cased(directive, form.pattern) for form in forms))
    return Allowed(_cased(directive, forms[0].text), f"({'|'.join(patterns)})" if patterns[1:] else patterns[0])


def _integer(directive: Directive, value: int) -> str:
    conversion, precision, alternate = directive.conversion.lower(), _precision(directive), "#" in directive.flags
    body = format(abs(value), conversion if conversion in "ox" else "d").lstrip("0")
    body = body.rjust(1 if precision is None else precision, "0")
    if alternate and conversion == "o" and not body.startswith("0"):
        body = "0" + body
    prefix = (
        _sign(directive, value < 0) if conversion in "di" else "0x" * (alternate and conversion == "x" and value != 0)
    )
    return _padded(directive, prefix, body, zeros=precision is None)


def _floating(directive: Directive, value: float, capabilities: Set[str]) -> Iterator[Allowed]:
    sign = _sign(directive, math.copysign(1, value) < 0)
    if math.isinf(value):
        yield from (Allowed.only(_padded(directive, sign, word, zeros=False)) for word in ("inf", "infinity"))
    elif math.isnan(value):  # whose sign a conversion to double need not keep
        for either in (sign, _sign(directive, False), "-"):
            yield Allowed.only(_padded(directive, either, "nan", zeros=False))
        yield Allowed("", r" *[-+]?nan\([0-9a-zA-Z_]*\) *")
    else:
        name = directive.type
        truncates = name != "double" and f"{name}-round-to-nearest" not in capabilities
        if directive.conversion in "aA":
            yield from _hexadecimal(directive, sign + "0x", Fraction(abs(value)), truncates)
        else:
            yield from _decimal(directive, sign, Fraction(abs(value)), truncates, "cl_khr_fp64" in capabilities)


def _decimal(directive: Directive, sign: str, value: Fraction, truncates: bool, doubles: bool) -> Iterator[Allowed]:
    style, given = directive.conversion.lower(), _precision(directive)
    precision = 6 if given is None else given
    most, pinned = _DIGITS[doubles]

    def texts(of: Fraction) -> list[str]:
        return digits.decimal(style, of, precision, alternate="#" in directive.flags, truncates=truncates)

    usual = texts(value)
    yield from (Allowed.only(_padded(directive, sign, text)) for text in usual)
    if len(_significant(usual[0])) <= most:
        return
    if style == "g":  # whose length then depends on the digits that are free
        yield _at_any_width(directive, sign, "[0-9.]+e?[-+]?[0-9]*")
        return
    for step in (0, -1, 1):  # a tiny error may carry into the pinned digits
        text = texts(value + step * value / 10 ** (pinned + 1))[0]
        free = set(_significant(text)[pinned:])
        text = _padded(directive, sign, "".join(_ANY_DIGIT if at in free else one for at, one in enumerate(text)))
        yield Allowed("", re.sub(r"(\\\?)+", lambda run: f"[0-9]{{{len(run[0]) // 2}}}", _quoted(text)))


def _hexadecimal(directive: Directive, prefix: str, value: Fraction, truncates: bool) -> Iterator[Allowed]:
    precision = _precision(directive)
    for text in digits.hexadecimal(value, precision, alternate="#" in directive.flags, truncates=truncates):
        yield Allowed.only(_padded(directive, prefix, text))
        if precision is None:  # any precision that is exact will do
            significand, _, exponent = text.partition("p")
            significand += "" if "." in significand else "."
            yield _at_any_width(directive, prefix, f"{_quoted(significand)}0+p{_quoted(exponent)}")
    if 0 < value < 2.0**directive.scalar.min_exponent:  # the first digit is unspecified, so rounding may be at any bit
        yield _at_any_width(directive, prefix, r"[01]\.?[0-9a-f]*p-[0-9]+")


def _significant(text: str) -> list[int]:
    """The positions of the significant digits."""
    significand = text.partition("e")[0]
    return [at for at in range(len(significand) - len(significand.lstrip("0.")), len(significand)) if text[at] != "."]


def _precision(directive: Directive) -> int | None:
    return None if directive.precision is None else max(directive.precision, 0)


def _sign(directive: Directive, negative: bool) -> str:
    return "-" if negative else "+" if "+" in directive.flags else " " if " " in directive.flags else ""


def _padded(directive: Directive, prefix: str, body: str, *, zeros: bool = True) -> str:
    if "-" in directive.flags:
        return (prefix + body).ljust(directive.width)
    if zeros and "0" in directive.flags:
        return prefix + body.rjust(directive.width - len(prefix), "0")
    return (prefix + body).rjust(directive.width)


def _at_any_width(directive: Directive, prefix: str, pattern: str) -> Allowed:
    """For a body whose length is not known."""
    return Allowed("", f" *{_quoted(prefix)}0*{pattern} *" if directive.width else _quoted(prefix) + pattern)


def _cased(directive: Directive, text: str) -> str:
    return text.upper().replace("A-ZA-Z", "a-zA-Z") if directive.conversion.isupper() else text


def _quoted(text: str) -> str:
    """POSIX defines a backslash before these characters only, so `re.escape` would not do."""
    return re.sub(r"[.[\\()*+?{|^$]", r"\\\g<0>", text)
