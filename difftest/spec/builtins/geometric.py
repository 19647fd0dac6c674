"""The geometric functions. Each component of their vectors is an operand of its own."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from difftest.model.types import DOUBLE, FLOAT, FLOATS, HALF, Scalar
from difftest.spec.builtins.lanes import LaneFunction, every, largest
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


def _finite(*components: Any) -> Any:
    return every(map(np.isfinite, components))


def _squares_are_normal(*components: Any) -> Any:
    """The fast functions square their operands without scaling them, so the squares may overflow or underflow."""
    return every((size == 0) | ((size >= 2.0**-62) & (size < 2.0**62)) for size in map(abs, components))


def _squared_differences_are_normal(*components: Any) -> Any:
    pairs = zip(components, components[len(components) // 2 :], strict=False)
    return _squares_are_normal(*(x.astype(float) - y for x, y in pairs))


def _products_are_finite(scalar: Scalar, *components: Any) -> Any:
    return largest(components) < 2.0 ** (scalar.max_exponent // 2 - 1)


def _product_allowance(scalar: Scalar, roundings: int, *components: Any) -> Any:
    epsilon = 2.0**-10 if scalar == HALF else 2.0**-23  # the table for double also says FLT_EPSILON
    # For small operands the bound is less than the type can represent, so each step may also underflow.
    return roundings * (np.square(largest(components)) * epsilon + 2.0**scalar.min_exponent)


def _overload(
    name: str,
    scalar: Scalar,
    width: int,
    references: list[Reference],
    ulps: float,
    domain: LaneFunction | None,
    allowance: LaneFunction | None = None,
) -> Overload:
    vectors = 1 if name.endswith(("length", "normalize")) else 2
    return Overload(
        name,
        scalar,
        (scalar,) * (vectors * width),
        tuple(Result(scalar, (reference,)) for reference in references),
        widths=(1,),
        ulps=ulps,
        embedded_ulps=ANY_ACCURACY,
        domain=domain,
        allowance=allowance,
        loose=True,
        composite=True,
        components=width,
    )


def geometric() -> Iterator[Overload]:
    for width in (1, 2, 3, 4):
        padding = (None,) * (4 - width)
        first, second = (*range(width), *padding), (*range(width, 2 * width), *padding)
        references = {
            "length": [Reference("length", first)],
            "distance": [Reference("distance", first + second)],
            "normalize": [Reference("normalize", first[index:] + first[:index]) for index in range(width)],
        }
        for name, bounds in _BOUNDS.items():
            domains = {"normalize": None, "length": _finite, "distance": _finite}
            domain = domains.get(name, _squared_differences_are_normal if "distance" in name else _squares_are_normal)
            for scalar, (constant, each) in bounds.items():
                yield _overload(name, scalar, width, references[name.split("_")[-1]], constant + each * width, domain)
        for scalar in FLOATS:
            finite = partial(_products_are_finite, scalar)
            allowance = partial(_product_allowance, scalar, 2 * width - 1)
            yield _overload("dot", scalar, width, [Reference("dot", first + second)], 1, finite, allowance)
            if width >= 3:
                cross = [Reference("determinant", (a, width + b, b, width + a)) for a, b in ((1, 2), (2, 0), (0, 1))]
                cross += [Reference("identity", (None,))] * (width - 3)
                yield _overload("cross", scalar, width, cross, 1, finite, partial(_product_allowance, scalar, 3))
