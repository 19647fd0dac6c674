"""C expressions that compare and print values. Each asks the writer for the helpers that it calls."""

from difftest.export import values
from difftest.export.host.writer import Writer
from difftest.model.types import Scalar

_FLOAT_FORMATS = {"half": ("%.5g", "0x%04x"), "float": ("%.9g", "0x%08x"), "double": ("%.17g", "0x%016llx")}


def bits_of(out: Writer, scalar: Scalar, value: str) -> str:
    if not scalar.is_float or scalar.name == "half":  # the host holds a half as its bits
        return value
    out.need("bits", scalar)
    return f"{scalar.name}_bits({value})"


def printed(out: Writer, scalar: Scalar, value: str, *, with_bits: bool = True) -> tuple[str, str]:
    """A format for printf, and its arguments."""
    if scalar.is_float:
        (digits, hexadecimal), number = _FLOAT_FORMATS[scalar.name], _number(out, scalar, value)
        return (
            (f"{digits} ({hexadecimal})", f"{number}, {bits_of(out, scalar, value)}") if with_bits else (digits, number)
        )
    if scalar.size == 8:
        return ("%lld", f"(long long){value}") if scalar.is_signed else ("%llu", f"(unsigned long long){value}")
    return "%d" if scalar.is_signed else "%u", value


def within(out: Writer, scalar: Scalar, value: str, low: int, high: int) -> str:
    """For bounds that are known. A NaN there allows any NaN."""
    if scalar.is_nan(low):
        return _is_nan(out, scalar, value)
    # C takes -0 for +0, and a driver may have left the thread flushing denormals.
    is_plain = not scalar.is_float or (scalar.size > 2 and low & scalar.infinity and high & scalar.infinity)
    first, last = values.c_literal(scalar, low), values.c_literal(scalar, high)
    if low == high:
        return f"{value} == {first}" if is_plain else f"{bits_of(out, scalar, value)} == {low:#x}"
    return f"({first} <= {value} && {value} <= {last})" if is_plain else _between(out, scalar, value, first, last)


def within_table(out: Writer, scalar: Scalar, value: str, low: str, high: str) -> str:
    """The same, for bounds that are read from a table."""
    between = _between(out, scalar, value, low, high)
    return f"({_is_nan(out, scalar, low)} ? {_is_nan(out, scalar, value)} : {between})" if scalar.is_float else between


def _between(out: Writer, scalar: Scalar, value: str, low: str, high: str) -> str:
    if scalar.is_float:
        bits_of(out, scalar, value)
        out.need("rank", scalar)
        value, low, high = (f"{scalar.name}_rank({one})" for one in (value, low, high))
    return f"({low} <= {value} && {value} <= {high})"


def _is_nan(out: Writer, scalar: Scalar, value: str) -> str:
    number = _number(out, scalar, value)
    return f"{number} != {number}"


def _number(out: Writer, scalar: Scalar, value: str) -> str:
    if scalar.name != "half":
        return value
    out.need("half_value")
    return f"half_value({value})"
