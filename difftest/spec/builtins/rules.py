"""What the specification demands of an overload on a device, under some build options."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from difftest.inputs.consecutive import Operand
from difftest.model import capabilities
from difftest.model.types import DOUBLE, FLOAT, FLOATS, HALF, Scalar
from difftest.spec import versions
from difftest.spec.builtins.lanes import LaneFunction, every
from difftest.spec.builtins.overload import ANY_ACCURACY, Overload, Reference
from difftest.spec.builtins.relaxed import RELAXED, Relaxed, moderate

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
    plus_zero: bool = False  # +0 is allowed where the result is -0
    only_pinned: bool = False  # a floating result is judged only where it is pinned

    @property
    def loose(self) -> bool:
        return self.overload.loose or self.relaxed

    @property
    def either_zero(self) -> bool:
        return self.overload.either_zero or self.relaxed

    @property
    def one_is_edge(self) -> bool:
        """Whether a first operand of 1 has a prescribed result that is not a zero."""
        return self.overload.name in ("pow", "powr", "half_powr")

    def choices(self, result: int) -> dict[int, Reference]:
        """The references that the device may agree with, by index. It is empty if the result is not judged."""
        row = self.overload.results[result]
        if not self.checks or (self.only_pinned and row.scalar.is_float and not row.pinned):
            return {}
        flushing = row.scalar in self.flushes
        return {index: choice for index, choice in enumerate(row.references) if flushing or not choice.when_flushing}

    def defined(self, operands: Sequence[Operand], result: int | None = None) -> Any:
        """Which lanes meet the precondition and lie in the domains, or None if there are no such limits."""
        precondition = self.overload.precondition.holds if self.overload.precondition else None
        row = None if result is None else self.overload.results[result]
        own = (row.domain, row.pinned if self.only_pinned else None) if row else ()
        masks = [self._apply(condition, operands) for condition in (precondition, *self.domains, *own) if condition]
        return every(masks) if masks else None

    def pinned(self, operands: Sequence[Operand], result: int) -> Any:
        """Which lanes must be exact, or None if none must."""
        pinned = self.overload.results[result].pinned
        return self._apply(pinned, operands) if pinned else None

    def allowances(self, operands: Sequence[Operand]) -> Any:
        return self._apply(self.allowance, operands) if self.allowance else None

    def _apply(self, function: LaneFunction, operands: Sequence[Operand]) -> Any:
        values = (lanes[:].view(kind.code) for kind, lanes in zip(self.overload.operands, operands, strict=True))
        with np.errstate(all="ignore"):
            answer = function(*values)
        return answer if np.ndim(answer) else np.full(len(operands[0]), answer)


def needs(overload: Overload, options: str = "") -> tuple[str, ...]:
    """The capabilities that a device must have to build the overload, and for these rules to apply to it."""
    computed = {scalar for scalar in overload.scalars if not (overload.half_memory and scalar == HALF)}
    needed = [*capabilities.for_types(computed), overload.extension]
    needed += [
        f"{kind.name}-{flag}" for kind in (FLOAT, HALF) if kind in computed for flag in ("inf-nan", "round-to-nearest")
    ]
    if "-cl-std" in options:
        needed.append(f"opencl-c-{versions.selected(options)}")
    elif "1.0" < overload.language < "2.0":
        needed.append(f"opencl-c-{overload.language}")
    if CORRECTLY_ROUNDED in options:
        needed.append("correctly-rounded-divide-sqrt")
    return tuple(filter(None, needed))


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
        flushes = flushes | {HALF} if embedded else flushes - {HALF}
    domains = [overload.domain] if overload.domain else []
    if overload.flushing_domain and overload.subject in flushes:
        domains.append(overload.flushing_domain)
    ulps = overload.embedded_ulps if embedded and overload.embedded_ulps is not None else overload.ulps
    if CORRECTLY_ROUNDED in options and overload.subject == FLOAT and overload.name in ("divide", "sqrt"):
        ulps = 0
    # Of the functions whose accuracy is the implementation's choice, only these have edge cases.
    has_edge_cases = overload.stays_finite or overload.name.startswith("lgamma")
    only_pinned = ulps == ANY_ACCURACY and not has_edge_cases
    rule = Rule(overload, ulps, frozenset(flushes), overload.allowance, tuple(domains), only_pinned=only_pinned)
    rule = replace(rule, plus_zero=embedded and overload.embedded_plus_zero and overload.subject == FLOAT)
    # Where `mad` may be any value, so may an expression that is turned into one.
    enables_mad = "-cl-mad-enable" in options or FAST_MATH in options
    if overload.name == "multiply_add" and enables_mad and (embedded or overload.subject != FLOAT):
        return replace(rule, checks=False)
    return _relaxed(rule, options, embedded) if FAST_MATH in options and overload.is_floating else rule


def _relaxed(rule: Rule, options: str, embedded: bool) -> Rule:
    overload = rule.overload
    if versions.selected(options) < "2.0" or any(scalar.is_float and scalar != FLOAT for scalar in overload.scalars):
        return replace(rule, checks=False)
    row = RELAXED.get(overload.name.removeprefix("half_"), Relaxed())
    # Avoiding overflow and underflow inside a formula is edge case behaviour too.
    domains = (*rule.domains, _no_denormal, row.domain, moderate if overload.composite else None)
    return replace(
        rule,
        relaxed=True,
        only_pinned=rule.ulps == ANY_ACCURACY,
        ulps=max(rule.ulps, row.ulps),
        allowance=(row.embedded_allowance if embedded else None) or row.allowance or rule.allowance,
        domains=tuple(filter(None, domains)),
    )
