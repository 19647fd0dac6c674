"""C for the built-ins of the catalog, and for floating-point instructions. Lane values are named x0, x1 and so on."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from difftest.model.types import FLOAT, HALF, Scalar
from difftest.reference.emulator.domains import as_c
from difftest.reference.emulator.signatures import Call
from difftest.spec.builtins import catalog
from difftest.spec.builtins.catalog import c_value
from difftest.spec.builtins.overload import Overload
from difftest.spec.builtins.rules import FAST_MATH, Rule, rule_for


class Rules(NamedTuple):
    """What the device, its build options and the source say about accuracy."""

    contraction: bool
    capabilities: frozenset[str]
    options: str

    @property
    def embedded(self) -> bool:
        return "full-profile" not in self.capabilities

    def of(self, overload: Overload) -> Rule:
        """Under relaxed math the runtime leaves every floating result open, so the relaxed bounds are not needed."""
        return rule_for(overload, self.capabilities, self.options.replace(FAST_MATH, ""))


_OPERATORS = {"fdiv": "divide", "fneg": "negate"}  # instructions that the catalog has rules for
_INSTRUCTIONS = {
    "fadd": "SUM({size}, {lane}, {0}, {1})",
    "fsub": "SUM({size}, {lane}, {0}, -{1})",
    "fmul": "PRODUCT({size}, lane, {0}, {1})",
    "mad": "SUM({size}, lane, PRODUCT({size}, lane, {0}, {1}), {2})",
    "touch": "WITHIN({size}, {0}, 0)",
}


def body(call: Call, rules: Rules) -> str | None:
    values = [operand.vector for operand in call.operands if not operand.is_pointer]
    if not values:
        return None
    width = max(vector.width for vector in values)
    scalars = tuple(vector.scalar for vector in values)
    sources = [f"a{index}[{'lane' if vector.width > 1 else 0}]" for index, vector in enumerate(values)]
    loop = f"for (int lane = 0; lane < {width}; lane++)"
    if call.name in _INSTRUCTIONS:
        value = _INSTRUCTIONS[call.name].format(
            *map(c_value, scalars, sources, strict=False),
            size=scalars[0].size,
            lane="lane" if rules.contraction else -1,
        )
        statements = [_store(scalars[0], "result[lane]", value)]
        if call.name != "touch" and scalars[0] == FLOAT and rules.embedded:  # it may give +0 instead
            statements.append("OPEN_IF(NEGATIVE_ZERO(result[lane]));")
        vague = call.name == "mad" and (scalars[0] != FLOAT or rules.embedded)
        return f"{loop} {{ {' '.join(statements)} }} {'dt_unbounded();' * vague}"
    name = re.sub(r"^(convert_[a-z]+)\d+", r"\1", _OPERATORS.get(call.name, call.name))
    for overload in _by_name()[name]:
        if overload.components == width and overload.subject == scalars[0]:
            components = [f"a{index}[{lane}]" for index in range(len(values)) for lane in range(width)]
            targets = [f"result[{index}]" for index in range(len(overload.results))]
            return "\n".join(_lane(rules.of(overload), components, targets))
        if not overload.components and overload.operands == scalars and width in overload.widths:
            pointer, shared = f"*a{len(values)}", int(call.operands[-1].is_shared)
            targets = ["result[lane]", f"*CHECKED({pointer} + lane, 1, 1, DT_WRITE, {shared})"]
            return f"{loop} {{\n" + "\n".join(_lane(rules.of(overload), sources, targets)) + "\n}"
    return None


@functools.cache
def _by_name() -> dict[str, list[Overload]]:
    found = defaultdict(list)
    for overload in catalog.overloads().values():
        found[overload.name].append(overload)
    return found


def _store(scalar: Scalar, target: str, value: str) -> str:
    return f"{target} = half_bits({value});" if scalar == HALF else f"{target} = {value};"


def checks(rule: Rule, operands: list[str]) -> Iterator[str]:
    """Statements that end the launch if the operands break the precondition, or leave the result open."""
    name, kinds = rule.overload.name, rule.overload.operands
    if required := rule.overload.precondition:
        yield f'UNDEFINED_IF(!{as_c(required.holds, kinds, operands)}, "calls {name} {required.violation}");'
    domains = [*rule.domains, *(result.domain for result in rule.overload.results if result.domain)]
    yield from (f"OPEN_IF(!{as_c(domain, kinds, operands)});" for domain in domains)
    if name == "remquo":  # a device may give more than seven bits of the quotient
        yield "OPEN_IF(!(fabs({} / {}) < 127));".format(*map(c_value, kinds, operands, strict=False))
    if rule.overload.may_flush:
        yield from (f"OPEN_IF(IS_TINY({operand}));" for operand in operands)
    for result in rule.overload.results if math.isinf(rule.ulps) else ():
        yield f"OPEN_IF(!{as_c(result.pinned, kinds, operands) if result.pinned else 0});"


def _lane(rule: Rule, sources: list[str], targets: list[str]) -> Iterator[str]:
    overload, operands = rule.overload, [f"x{index}" for index in range(len(sources))]
    values = list(map(c_value, overload.operands, operands, strict=False))
    floats = [each for each in zip(overload.operands, operands, values, strict=True) if each[0].is_float]
    if overload.name == "select":  # it only moves bits
        floats = []
    ulps = 0 if math.isinf(rule.ulps) else rule.ulps

    yield from (f"__auto_type {operand} = {source};" for operand, source in zip(operands, sources, strict=True))
    yield from (f"OPERAND({scalar.size}, {value});" for scalar, _, value in floats)
    yield from checks(rule, operands)
    for index, (result, target) in enumerate(zip(overload.results, targets, strict=False)):
        exact, size = f"exact{index}", result.scalar.size
        yield f"__auto_type {exact} = {catalog.reference_call(overload, index, 0, operands)};"
        for choice in list(rule.choices(index))[1:]:
            yield f"OPEN_IF(DIFFERENT({exact}, {catalog.reference_call(overload, index, choice, operands)}));"
        if not result.scalar.is_float:
            yield f"{target} = {exact};"
            continue
        for scalar, operand, value in floats:
            signalling = f"is_signalling(&{operand}, {scalar.size}, {scalar.precision}, {value})"
            yield f"OPEN_IF({exact} == {exact} && {signalling});"
        yield f"OPEN_IF(NEGATIVE_ZERO({exact}));" if rule.plus_zero else ""
        yield f"OPEN_IF(IS_TINY({exact}));" if overload.may_flush else ""
        allowance = as_c(rule.allowance, overload.operands, operands) if rule.allowance and ulps else ""
        picked = f"AROUND({size}, {exact}, {allowance})" if allowance else f"WITHIN({size}, {exact}, {ulps})"
        picked = f"UNBOUNDED({size}, {exact})" if math.isinf(rule.ulps) else picked
        if result.pinned:
            exactly = f"EITHER_ZERO({size}, {exact})" if rule.either_zero else f"WITHIN({size}, {exact}, 0)"
            picked = f"{as_c(result.pinned, overload.operands, operands)} ? {exactly} : {picked}"
        yield _store(result.scalar, target, picked)
