"""The geometric functions. Each component of their vectors is an operand of its own."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from difftest.model.types import DOUBLE, FLOAT, FLOATS, HALF, Scalar
from difftest.spec.builtins.lanes import LaneFunction, clear_of_underflow, every, highest, largest, some
from difftest.spec.builtins.overload import ANY_ACCURACY, Overload, Reference, Result

# Function: for each type, its bound in ULP as a constant and a multiple of the vector's width.
_BOUNDS: dict[str, dict[Scalar, tuple[float, float]]] = {
    "length": {FLOAT: (2.75, 0.5), DOUBLE: (5.5, 1), HALF: (0.25, 0.5)},
    "distance": {FLOAT: (2.5, 2), DOUBLE: (5.5, 2), HALF: (0, 2)},
    "normalize": {FLOAT: (2, 1), DOUBLE: (4.5, 1), HALF: (1, 1)},
    "fast_length": {FLOAT: (8191.5, 1)},
    "fast_distance": {FLOAT: (8191.5, 2)},
    "fast_normalize": {FLOAT: (8192, 1)},
}
_BELOW_OVERFLOW = 0.99  # of the greatest value, which leaves room for the roundings of a sum


def _not_both_infinity_and_nan(*components: Any) -> Any:
    """The formula gives NaN for such a vector, and `hypot` gives infinity."""
    return ~(some(map(np.isnan, components)) & some(map(np.isinf, components)))


def _zero_or_with_nan(*components: Any) -> Any:
    return ~(largest(components) > 0)


def _sum_of_squares_is_normal(*components: Any) -> Any:
    """The fast functions square their operands without scaling them. Zero and NaN count as normal here."""
    total = sum(np.square(x.astype(float)) for x in components)
    outside = ((total > 0) & (total < 2.0**-125)) | (total > _BELOW_OVERFLOW * highest(FLOAT))
    return ~outside & _not_both_infinity_and_nan(*components)


def _fast_length_domain(*components: Any) -> Any:
    return _sum_of_squares_is_normal(*components) | np.isinf(largest(components))


def _no_square_underflows(scalar: Scalar, *components: Any) -> Any:
    return every((x == 0) | ~(abs(x) < 2.0 ** (scalar.min_exponent // 2 + 1)) for x in components)


def _no_squared_difference_underflows(scalar: Scalar, *components: Any) -> Any:
    return _on_differences(partial(_no_square_underflows, scalar), *components)


def _not_only_denormals(scalar: Scalar, *components: Any) -> Any:
    """A device that flushes may take such a vector for zero, and `normalize` then returns it as it is."""
    size = largest(components)
    return (size == 0) | ~(size < 2.0**scalar.min_exponent)


def _on_differences(function: LaneFunction, *components: Any) -> Any:
    pairs = zip(components, components[len(components) // 2 :], strict=False)
    return function(*(x.astype(float) - y for x, y in pairs))


def _distance_domain(of_length: LaneFunction, scalar: Scalar, *components: Any) -> Any:
    """It is `length(p0 - p1)`, and a difference that overflows the type is an infinity there."""

    def domain(*differences: Any) -> Any:
        overflows = some(abs(difference) > highest(scalar) for difference in differences)
        return of_length(*differences) & ~(overflows & some(map(np.isnan, differences)))

    return _on_differences(domain, *components)


def _products_fit(scalar: Scalar, pairs: list[tuple[int, int]], *components: Any) -> Any:
    """The operands are finite, and these products can be added in any order without overflow."""
    total = sum(abs(components[a].astype(float) * components[b]) for a, b in pairs)
    return (total < _BELOW_OVERFLOW * highest(scalar)) & every(map(np.isfinite, components))


def _product_allowance(scalar: Scalar, roundings: int, *components: Any) -> Any:
    epsilon = 2.0**-10 if scalar == HALF else 2.0**-23  # the table for double also says FLT_EPSILON
    # For small operands the bound is less than the type can represent, so each step may also underflow.
    return roundings * (np.square(largest(components)) * epsilon + 2.0**scalar.min_exponent)


# Function: its domain (for a distance, that of the differences), and the further limit where denormals may be
# flushed, which also takes the type.
_DOMAINS: dict[str, tuple[LaneFunction | None, LaneFunction | None]] = {
    "length": (_not_both_infinity_and_nan, None),
    "distance": (_not_both_infinity_and_nan, clear_of_underflow),
    "normalize": (None, _not_only_denormals),
    "fast_length": (_fast_length_domain, _no_square_underflows),
    "fast_distance": (_fast_length_domain, _no_squared_difference_underflows),
    "fast_normalize": (_sum_of_squares_is_normal, _no_square_underflows),
}


def _overload(name: str, scalar: Scalar, width: int, results: list[Result], ulps: float) -> Overload:
    vectors = 1 if name.endswith(("length", "normalize")) else 2
    return Overload(
        name,
        scalar,
        (scalar,) * (vectors * width),
        tuple(results),
        widths=(1,),
        ulps=ulps,
        embedded_ulps=ANY_ACCURACY,
        loose=True,
        composite=True,
        components=width,
    )


def _padded(start: int, width: int) -> tuple[int | None, ...]:
    """The references take four components for each vector, with zeros for those that it lacks."""
    return (*range(start, start + width), *(None,) * (4 - width))


def _bounded(name: str, scalar: Scalar, width: int, ulps: float) -> Overload:
    """`length`, `distance` or `normalize`, or the fast form of one."""
    function, first = name.removeprefix("fast_"), _padded(0, width)
    results = [Result(scalar, (Reference(function, first + _padded(width, width) * (function == "distance")),))]
    if function == "normalize":
        pinned = _zero_or_with_nan if name == "normalize" else None
        results = [
            Result(scalar, (Reference(function, first[at:] + first[:at]),), pinned=pinned) for at in range(width)
        ]
    domain, flushing_domain = _DOMAINS[name]
    domain = partial(_distance_domain, domain, scalar) if domain and function == "distance" else domain
    flushing_domain = partial(flushing_domain, scalar) if flushing_domain else None
    overload = _overload(name, scalar, width, results, ulps)
    return replace(overload, domain=domain, flushing_domain=flushing_domain, stays_finite=name == function)


def _dot(scalar: Scalar, width: int) -> Overload:
    results = [Result(scalar, (Reference("dot", _padded(0, width) + _padded(width, width)),))]
    return replace(
        _overload("dot", scalar, width, results, 1),
        domain=partial(_products_fit, scalar, [(at, width + at) for at in range(width)]),
        allowance=partial(_product_allowance, scalar, 2 * width - 1),
    )


def _cross(scalar: Scalar, width: int) -> Overload:
    results = [
        Result(
            scalar,
            (Reference("determinant", (a, width + b, b, width + a)),),
            domain=partial(_products_fit, scalar, [(a, width + b), (b, width + a)]),
        )
        for a, b in ((1, 2), (2, 0), (0, 1))
    ]
    if width == 4:
        results.append(Result(scalar, (Reference("identity", (None,)),), pinned=lambda *_: True))
    overload = _overload("cross", scalar, width, results, 1)
    return replace(overload, allowance=partial(_product_allowance, scalar, 3), either_zero=True)


def geometric() -> Iterator[Overload]:
    for width in (1, 2, 3, 4):
        for name, bounds in _BOUNDS.items():
            for scalar, (constant, each) in bounds.items():
                yield _bounded(name, scalar, width, constant + each * width)
        for scalar in FLOATS:
            yield _dot(scalar, width)
            if width >= 3:
                yield _cross(scalar, width)
