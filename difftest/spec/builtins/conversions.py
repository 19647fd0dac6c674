"""Conversions, casts, and the loads and stores that convert to and from half."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from difftest.model.types import DOUBLE, FLOAT, FLOATS, HALF, INTEGERS, WIDTHS, Scalar
from difftest.spec.builtins.overload import VECTOR_WIDTHS, Overload, Precondition, Reference, Result, result

_SUFFIXES = ("", "_rte", "_rtz", "_rtp", "_rtn")


def _in_range(source: Scalar, target: Scalar, x: Any) -> Any:
    """A value that is out of range by only a fraction is out of range too."""
    if not source.is_float:
        return (x >= target.low) & (x <= target.high)
    x = x.astype(FLOAT.code) if source == HALF else x
    return (x >= target.low) & (np.ceil(x) < target.high + 1)


def _conversion(source: Scalar, target: Scalar, saturate: str, suffix: str) -> Overload:
    mode = suffix[1:] or ("rte" if target.is_float else "rtz")
    precondition = None
    if target.is_float:
        references = [Reference(f"round_{mode}")]
        if source.is_float and source.size > target.size:  # a value may be flushed that would round up to a normal one
            references.append(Reference(f"flush_or_round_{mode}", when_flushing=True))
    else:
        references = [Reference(f"to_integer_{mode}" if source.is_float else "saturate" if saturate else "identity")]
        if not saturate and (source.is_float or (target.is_signed and source.high > target.high)):
            precondition = Precondition(partial(_in_range, source, target), "on a value that overflows the type")
    kinds = " to ".join("floating" if scalar.is_float else "integer" for scalar in (source, target))
    return Overload(
        f"convert_{target.name}{saturate}{suffix}",
        source,
        (source,),
        (Result(target, tuple(references)),),
        f"convert_{target.name}{{n}}{saturate}{suffix}({{0}})",
        computes_in=target,
        precondition=precondition,
        family=f"convert{saturate}, {kinds}",
    )


def conversions() -> Iterator[Overload]:
    for source in FLOATS + INTEGERS:
        for target in FLOATS + INTEGERS:
            for saturate in ("",) if target.is_float else ("", "_sat"):
                yield from (_conversion(source, target, saturate, suffix) for suffix in _SUFFIXES)
            cast = _conversion(source, target, "", "")
            cast = replace(cast, name=f"cast_{target.name}", call=f"({target.name}{{n}}){{0}}", always_scalar=(0,))
            yield replace(cast, family=cast.family.replace("convert", "cast"))


def half_memory() -> Iterator[Overload]:
    for aligned, widths in (("", WIDTHS), ("a", VECTOR_WIDTHS)):
        name = f"vload{aligned}_half"
        load = Overload(name, FLOAT, (HALF,), (result(FLOAT, "identity"),), f"{name}{{n}}", widths)
        yield replace(load, half_memory="load", family="vload_half")
        for source in (FLOAT, DOUBLE):
            for suffix in _SUFFIXES:
                name = f"vstore{aligned}_half"
                store = replace(_conversion(source, HALF, "", suffix), name=name + suffix, call=f"{name}{{n}}{suffix}")
                yield replace(store, widths=widths, half_memory="store", family="vstore_half")
