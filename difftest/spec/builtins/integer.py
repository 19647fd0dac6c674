"""The integer functions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from difftest.model.types import INT, INTEGERS, UINT, Scalar, integer_type
from difftest.spec.builtins.common import ORDERED_LIMITS
from difftest.spec.builtins.overload import Overload, Precondition, result

# Name: the number of operands, and the first OpenCL C that has it.
_FUNCTIONS = {
    **dict.fromkeys(("abs", "clz"), (1, "1.0")),
    "popcount": (1, "1.2"),
    "ctz": (1, "2.0"),
    **dict.fromkeys(("abs_diff", "add_sat", "sub_sat", "hadd", "rhadd", "max", "min", "mul_hi", "rotate"), (2, "1.0")),
    **dict.fromkeys(("mad_hi", "mad_sat"), (3, "1.0")),
    "clamp": (3, "1.1"),
}


def _fits_24_bits(scalar: Scalar, x: Any, y: Any, _: Any = None) -> Any:
    low = -(1 << 23) if scalar.is_signed else 0
    return (x >= low) & (y >= low) & (x < low + (1 << 24)) & (y < low + (1 << 24))


def _mad24_fits(x: Any, y: Any, z: Any) -> Any:
    """The product is cut to 32 bits, as in `mul24`. Nothing says that a signed sum then wraps."""
    total = (x.astype(np.int64) * y).astype(np.int32).astype(np.int64) + z
    return (total >= INT.low) & (total <= INT.high)


def _mad_hi_fits(scalar: Scalar, x: Any, y: Any, z: Any) -> Any:
    """It is defined as `mul_hi(x, y) + z`, and a signed sum need not wrap. Rounding only narrows this domain."""
    total = x.astype(np.longdouble if scalar.size == 8 else float) * y * 2.0**-scalar.bits + z
    return (total > scalar.low) & (total < scalar.high + 1)


def _field_fits(scalar: Scalar, *operands: Any) -> Any:
    offset, count = operands[-2:]
    return offset.astype(int) + count <= scalar.bits


def integer() -> Iterator[Overload]:
    for name, (count, language) in _FUNCTIONS.items():
        for scalar in INTEGERS:
            yield Overload(
                name,
                scalar,
                (scalar,) * count,
                (result(scalar.unsigned if name.startswith("abs") else scalar, name),),
                precondition=ORDERED_LIMITS if name == "clamp" else None,
                domain=partial(_mad_hi_fits, scalar) if name == "mad_hi" and scalar.is_signed else None,
                scalar_forms=(tuple(range(1, count)),) if name in ("max", "min", "clamp") else (),
                language=language,
            )
    for scalar in INTEGERS[:-2]:
        wider = integer_type(2 * scalar.size, signed=scalar.is_signed)
        yield Overload("upsample", scalar, (scalar, scalar.unsigned), (result(wider, "upsample"),))
    for scalar in (INT, UINT):
        fits = Precondition(partial(_fits_24_bits, scalar), "with a factor of more than 24 bits")
        yield Overload("mul24", scalar, (scalar,) * 2, (result(scalar, "multiply"),), precondition=fits)
        mad24 = Overload("mad24", scalar, (scalar,) * 3, (result(scalar, "mad24"),), precondition=fits)
        yield replace(mad24, domain=_mad24_fits if scalar.is_signed else None)
    for scalar in INTEGERS:
        extended = partial(Overload, extension="cl_khr_extended_bit_ops")
        yield extended("bit_reverse", scalar, (scalar,), (result(scalar, "bit_reverse"),))
        fits = Precondition(partial(_field_fits, scalar), "with a field that does not fit")
        for name, values, gives in (
            ("bitfield_insert", 2, scalar),
            ("bitfield_extract_signed", 1, scalar.signed),
            ("bitfield_extract_unsigned", 1, scalar.unsigned),
        ):
            overload = extended(name, scalar, (*(scalar,) * values, UINT, UINT), (result(gives, name),))
            yield replace(overload, precondition=fits, always_scalar=(values, values + 1))
