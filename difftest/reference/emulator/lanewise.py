"""C for the built-ins of the catalog, and for floating-point instructions. Lane values are named x0, x1 and so on."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from difftest.model.types import FLOAT, HALF, Scalar
from difftest.reference.emulator import domains
from difftest.reference.emulator.signatures import Call
from difftest.spec.builtins import catalog
from difftest.spec.builtins.overload import Overload


class Rules(NamedTuple):
    """What the device, its build options and the source say about accuracy."""

    contraction: bool = True
    embedded: bool = False
    exact_division: bool = False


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
            *map(_value, scalars, sources), size=scalars[0].size, lane="lane" if rules.contraction else -1
        )
        vague = call.name == "mad" and (scalars[0] != FLOAT or rules.embedded)
        return f"{loop} {_store(scalars[0], 'result[lane]', value)} {'dt_unbounded();' * vague}"
    name = re.sub(r"^(convert_[a-z]+)\d+", r"\1", call.name).replace("fdiv", "divide")
    for overload in _by_name()[name]:
        if overload.components == width and overload.subject == scalars[0]:
            components = [f"a{index}[{lane}]" for index in range(len(values)) for lane in range(width)]
            targets = [f"result[{index}]" for index in range(len(overload.results))]
            return "\n".join(_lane(overload, components, targets, rules))
        if not overload.components and overload.operands == scalars and width in overload.widths:
            pointer, shared = f"*a{len(values)}", int(call.operands[-1].is_shared)
            targets = ["result[lane]", f"*CHECKED({pointer} + lane, 1, 1, DT_WRITE, {shared})"]
            return f"{loop} {{\n" + "\n".join(_lane(overload, sources, targets, rules)) + "\n}"
    return None


@functools.cache
def _by_name() -> dict[str, list[Overload]]:
    found = defaultdict(list)
    for group in catalog.groups().values():
        for overload in group.overloads:
            found[overload.name].append(overload)
    return found


def _value(scalar: Scalar, text: str) -> str:
    return f"half_value({text})" if scalar == HALF else text


def _store(scalar: Scalar, target: str, value: str) -> str:
    return f"{target} = half_bits({value});" if scalar == HALF else f"{target} = {value};"


def _lane(overload: Overload, sources: list[str], targets: list[str], rules: Rules) -> Iterator[str]:
    name, subject = overload.name, overload.subject
    operands = [f"x{index}" for index in range(len(sources))]
    values = list(map(_value, overload.operands, operands))
    floats = [each for each in zip(overload.operands, operands, values, strict=True) if each[0].is_float]

    yield from (f"__auto_type {operand} = {source};" for operand, source in zip(operands, sources, strict=True))
    yield from (f"OPERAND({scalar.size}, {value});" for scalar, _, value in floats if name != "select")
    yield from domains.checks(overload, values)

    ulps = overload.embedded_ulps if rules.embedded and overload.embedded_ulps is not None else overload.ulps
    ulps = 0 if rules.exact_division and subject == FLOAT and name in ("divide", "sqrt") else ulps
    if math.isinf(ulps) or not overload.results[0].references:
        yield "OPEN_IF(1);"
        overload, ulps = _stand_in(overload), 0
    for index, (result, target) in enumerate(zip(overload.results, targets, strict=False)):
        exact, size = f"exact{index}", result.scalar.size
        yield f"__auto_type {exact} = {catalog.reference_call(overload, index, 0, operands)};"
        for choice, reference in list(enumerate(result.references))[1:]:
            other = catalog.reference_call(overload, index, choice, operands)
            yield f"OPEN_IF({'dt_launch.flushed_sizes && ' * reference.when_flushing}DIFFERENT({exact}, {other}));"
        if not result.scalar.is_float:
            yield f"{target} = {exact};"
            continue
        for scalar, operand, value in floats if name != "select" else ():
            signalling = f"is_signalling(&{operand}, {scalar.size}, {scalar.precision}, {value})"
            yield f"OPEN_IF({exact} == {exact} && {signalling});"
            yield f"OPEN_IF({exact} == 0 && NEGATIVE_ZERO({value}));" if overload.loose else ""
        yield f"OPEN_IF(IS_TINY({exact}));" if overload.may_flush else ""
        allowance = domains.allowance(overload, values) if ulps else ""
        picked = f"AROUND({size}, {exact}, {allowance})" if allowance else f"WITHIN({size}, {exact}, {ulps})"
        yield _store(result.scalar, target, picked)


def _stand_in(overload: Overload) -> Overload:
    """An overload with a reference, for one whose accuracy is the implementation's choice."""
    if overload.results[0].references:
        return overload
    like = next(other for other in _by_name()[overload.name.replace("native_", "half_")] if other.subject == FLOAT)
    results = tuple(
        replace(ours, references=theirs.references) for ours, theirs in zip(overload.results, like.results, strict=True)
    )
    return replace(overload, results=results, ulps=1)
