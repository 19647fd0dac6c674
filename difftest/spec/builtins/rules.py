"""What the specification demands of an overload on a device, under some build options."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from difftest.inputs.edges import Lanes
from difftest.model import capabilities
from difftest.model.types import DOUBLE, FLOAT, FLOATS, HALF, Scalar
from difftest.spec.builtins.lanes import LaneFunction, every
from difftest.spec.builtins.overload import ANY_ACCURACY, Overload, Reference
from difftest.spec.builtins.relaxed import DERIVED, RELAXED

CORRECTLY_ROUNDED = "-cl-fp32-correctly-rounded-divide-sqrt"
FAST_MATH = "-cl-fast-relaxed-math"


@dataclass(frozen=True, eq=False)
class Rule:
    overload: Overload
    ulps: float
    flushes: frozenset[Scalar]  # the types whose denormals may become zero
    allowance: LaneFunction | None
    domains: tuple[LaneFunction, ...]  # outside any of them the result may be anything
    relaxed: bool = False
    checks: bool = True  # otherwise only a crash is a failure

    @property
    def loose(self) -> bool:
        return self.overload.loose or self.relaxed

    @property
    def one_is_edge(self) -> bool:
        """Whether a first operand of 1 has a prescribed result that is not a zero."""
        return self.overload.name in ("pow", "powr", "half_powr")

    def choices(self, result: int) -> dict[int, Reference]:
        """The references that the device may agree with, by index. It is empty if the result is not judged."""
        references = self.overload.results[result].references if self.checks else ()
        flushing = self.overload.subject in self.flushes
        return {index: choice for index, choice in enumerate(references) if flushing or not choice.when_flushing}

    def defined(self, operands: Sequence[Lanes], result: int | None = None) -> Any:
        """Which lanes meet the precondition and lie in the domains, or None if there are no such limits."""
        precondition = self.overload.precondition.holds if self.overload.precondition else None
        own = None if result is None else self.overload.results[result].domain
        masks = [self._apply(condition, operands) for condition in (precondition, *self.domains, own) if condition]
        return every(masks) if masks else None

    def allowances(self, operands: Sequence[Lanes]) -> Any:
        return np.broadcast_to(self._apply(self.allowance, operands), len(operands[0])) if self.allowance else None

    def _apply(self, function: LaneFunction, operands: Sequence[Lanes]) -> Any:
        with np.errstate(all="ignore"):
            return function(
                *(lanes.view(kind.code) for kind, lanes in zip(self.overload.operands, operands, strict=True))
            )


def language(options: str) -> str:
    """The version of OpenCL C that the options select. Without -cl-std a driver uses its newest 1.x."""
    match = re.search(r"-cl-std=CL(\S+)", options)
    return match[1] if match else "1.2"


def needs(overload: Overload, options: str = "") -> tuple[str, ...]:
    """The capabilities that a device must have to build the overload, and for these rules to apply to it."""
    computed = {scalar for scalar in overload.scalars if not (overload.half_memory and scalar == HALF)}
    needed = [*capabilities.for_types(computed), overload.extension]
    needed += [
        f"{kind.name}-{flag}" for kind in (FLOAT, HALF) if kind in computed for flag in ("inf-nan", "round-to-nearest")
    ]
    if "-cl-std" in options:
        needed.append(f"opencl-c-{language(options)}")
    elif "1.0" < overload.language < "2.0":
        needed.append(f"opencl-c-{overload.language}")
    if CORRECTLY_ROUNDED in options:
        needed.append("correctly-rounded-divide-sqrt")
    return tuple(filter(None, needed))


def _clear_of_underflow(scalar: Scalar, *operands: Any) -> Any:
    """No difference between two such operands is a denormal."""
    least = 2.0 ** (scalar.min_exponent + scalar.precision)
    return every((x == 0) | ~(abs(x) < least) for x in operands)


def _no_denormal(*operands: Any) -> Any:
    """Relaxed math may violate "Edge Case Behavior", which is where the results for flushed operands are laid down."""
    normal = [(x == 0) | ~(np.abs(x) < np.finfo(x.dtype).tiny) for x in operands if x.dtype.kind == "f"]
    return every([np.ones(len(operands[0]), bool), *normal])


@functools.lru_cache(4096)
def rule_for(overload: Overload, device_capabilities: frozenset[str], options: str) -> Rule:
    embedded = "full-profile" not in device_capabilities
    flushes = {scalar for scalar in FLOATS if f"{scalar.name}-denormals" not in device_capabilities}
    if overload.may_flush or "-cl-denorms-are-zero" in options or FAST_MATH in options:
        flushes |= {FLOAT, DOUBLE}
    if overload.half_memory:
        flushes.discard(HALF)
    domains = [overload.domain] if overload.domain else []
    if overload.composite and overload.subject in flushes:
        domains.append(functools.partial(_clear_of_underflow, overload.subject))
    ulps = overload.embedded_ulps if embedded and overload.embedded_ulps is not None else overload.ulps
    if CORRECTLY_ROUNDED in options and overload.subject == FLOAT and overload.name in ("divide", "sqrt"):
        ulps = 0
    rule = Rule(overload, ulps, frozenset(flushes), overload.allowance, tuple(domains))
    # Where `mad` may be any value, so may an expression that is turned into one.
    any_mad = (
        overload.name == "multiply_add" and "-cl-mad-enable" in options and (embedded or overload.subject != FLOAT)
    )
    if any_mad or (ulps == ANY_ACCURACY and not overload.name.startswith("lgamma")):  # C99 gives it edge cases
        return replace(rule, checks=False)
    if FAST_MATH not in options or not overload.is_floating:
        return rule
    return replace(rule, checks=False) if embedded else _relaxed(rule, options)


def _relaxed(rule: Rule, options: str) -> Rule:
    overload = rule.overload
    only_float = all(scalar == FLOAT for scalar in overload.scalars if scalar.is_float)
    unbounded = overload.name.removeprefix("half_") in DERIVED or overload.composite or overload.ulps == ANY_ACCURACY
    if language(options) < "2.0" or not only_float or unbounded:
        return replace(rule, checks=False)
    rule = replace(rule, domains=(*rule.domains, _no_denormal))
    row = RELAXED.get(overload.name.removeprefix("half_"))
    if row is None:
        return replace(rule, relaxed=True)
    domains = (*rule.domains, row.domain) if row.domain else rule.domains
    return replace(rule, relaxed=True, ulps=max(rule.ulps, row.ulps), allowance=row.allowance, domains=domains)
