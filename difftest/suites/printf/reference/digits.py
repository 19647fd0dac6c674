"""The digits of a number that is not negative, worked out exactly. Each function gives the usual text first."""

import math
from fractions import Fraction

_HALF = Fraction(1, 2)


def decimal(style: str, value: Fraction, precision: int, *, alternate: bool, truncates: bool) -> list[str]:
    """For the style f, e or g. A device that `truncates` may also round toward zero."""
    if style == "f":
        return [_pointed(str(n), precision, alternate) for n in _rounded(value * 10**precision, truncates)]
    places = max(precision - 1, 0) if style == "g" else precision
    first, texts = _exponent(value, 10), []
    for rounded in _rounded(value / Fraction(10) ** (first - places), truncates):
        carry = rounded == 10 ** (places + 1)
        digits, exponent = str(rounded // 10 if carry else rounded), first + carry
        is_fixed = style == "g" and places >= exponent >= -4
        text = _pointed(digits, places - exponent if is_fixed else places, alternate)
        if style == "g" and not alternate and "." in text:
            text = text.rstrip("0").rstrip(".")
        texts.append(text if is_fixed else f"{text}e{exponent:+03}")
    return texts


def hexadecimal(value: Fraction, precision: int | None, *, alternate: bool, truncates: bool) -> list[str]:
    """For the style a, without its 0x. The first digit may hold one to four bits, which moves the rounding."""
    values = [value]
    if precision is not None:
        units = (Fraction(2) ** (_exponent(value, 2) - shift - 4 * precision) for shift in range(4))
        values = [n * unit for unit in units for n in _rounded(value / unit, truncates)]
    texts = []
    for one in values:
        for exponent in (_exponent(one, 2) - shift for shift in range(4 if one else 1)):
            significand = one / Fraction(2) ** exponent
            places = (significand.denominator.bit_length() + 2) // 4 if precision is None else precision
            if (digits := significand * 16**places).denominator == 1:
                texts.append(f"{_pointed(f'{int(digits):x}', places, alternate)}p{exponent:+}")
    return texts


def _rounded(value: Fraction, truncates: bool) -> list[int]:
    """The specification does not say which way a tie goes."""
    below = math.floor(value)
    ties = [below, below + 1] if value - below == _HALF else []
    return list(dict.fromkeys([round(value), *ties, *[below] * truncates]))


def _exponent(value: Fraction, base: int) -> int:
    """Of the largest power of the base that the value reaches, and 0 for zero."""
    if not value:
        return 0
    guess = round(math.log(value.numerator, base) - math.log(value.denominator, base))
    return guess - (value < Fraction(base) ** guess)


def _pointed(digits: str, places: int, alternate: bool) -> str:
    digits = digits.rjust(places + 1, "0")
    return f"{digits[:-places]}.{digits[-places:]}" if places else digits + "." * alternate
