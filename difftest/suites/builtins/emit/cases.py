"""The Cases that show a failing call."""

import functools
import math
from collections.abc import Iterable, Sequence

import msgspec

from difftest.engine import routes
from difftest.model.case import Buffer, Case, guarded_output
from difftest.model.commands import BufferArg, Launch, ValueArg
from difftest.model.device import Device
from difftest.model.expectations import Bits, Expectation, Intervals, Span
from difftest.model.program import Definition
from difftest.model.types import UINT
from difftest.spec.builtins import catalog
from difftest.spec.builtins.overload import Overload
from difftest.spec.builtins.rules import Rule, needs, rule_for
from difftest.suites.builtins.emit import printer
from difftest.suites.builtins.recipe import OVERRUN, FailingCall, FusedCall
from difftest.suites.builtins.reference import exact

# The functions whose edge cases OpenCL C lists itself.
_BEYOND_C99 = (
    *("acospi", "asinpi", "atanpi", "atan2pi", "ceil", "cospi", "exp10", "distance", "fdim", "fmod", "fract", "frexp"),
    *("length", "lgamma_r", "nextafter", "normalize", "pown", "powr", "remquo", "rint", "rootn", "round", "sinpi"),
    *("tanpi", "trunc"),
)
CASE_SECONDS = 5.0  # for one call, which a driver may still have to compile

_printed = functools.lru_cache(2)(printer.fused)  # one bug fails at dozens of a program's members


def standalone_case(failing: FailingCall, device: Device) -> Case:
    """One work-item makes the one call."""
    probe, overload = failing.probe, failing.probe.overload
    source, kernel = printer.standalone(probe, failing.width)
    inputs = [
        Buffer.holding(name, kind, kind.pack(*lanes))
        for index, (name, kind, lanes) in enumerate(zip(printer.INPUTS, overload.operands, failing.call, strict=False))
        if index not in dict(probe.literals)
    ]
    outputs, guards = _outputs(overload, failing.width)
    arguments = tuple(BufferArg(buffer.name) for buffer in (*inputs, *outputs))
    # A hang is seen in a work-group of calls. One call of a few seconds would pass whenever load stretches the timeout.
    hangs = failing.failure and (failing.failure.kind, failing.failure.phase) == ("hang", "run")
    launch = Launch(kernel, arguments, (1,), (1,), repeat=printer.GROUP if hangs else 1)
    return _case(failing, device, source, (*inputs, *outputs), launch, guards, failing.lane)


def fused_case(fused: FusedCall, device: Device) -> Case:
    """The call as it was first made: by one work-item of the fused program, with its work-group's operands."""
    failing, group, item, program = fused.failing, fused.group, fused.item, _printed(fused.members)
    overload, size = failing.probe.overload, len(group[0]) // failing.width
    kernel, which = program.members[failing.probe, failing.width]
    items = (item // size + 1) * size
    inputs = [
        Buffer(name, kind.name, items * failing.width * kind.size, kind.pack(*lanes))
        for name, kind, lanes in zip(printer.INPUTS, overload.operands, group, strict=False)
    ]
    outputs, guards = _outputs(overload, items * failing.width)
    arguments = [ValueArg("uint", UINT.pack(number)) for number in (which, 0)]
    launch = Launch(
        kernel, (*arguments, *_padded(inputs, program.inputs), *_padded(outputs, program.outputs)), (items,), (size,)
    )
    case = _case(
        failing, device, program.definitions, (*inputs, *outputs), launch, guards, item * failing.width + failing.lane
    )
    return msgspec.structs.replace(case, timeout=12 * CASE_SECONDS)


def _padded(buffers: list[Buffer], count: int) -> list[BufferArg]:
    return [BufferArg(buffers[index].name if index < len(buffers) else None) for index in range(count)]


def _outputs(overload: Overload, count: int) -> tuple[list[Buffer], list[Bits]]:
    pairs = [
        guarded_output(name, result.scalar, count)
        for name, result in zip(printer.OUTPUTS, overload.results, strict=False)
    ]
    return [buffer for buffer, _ in pairs], [guard for _, guard in pairs]


def _case(
    failing: FailingCall,
    device: Device,
    source: Sequence[Definition],
    buffers: Iterable[Buffer],
    launch: Launch,
    guards: list[Bits],
    index: int,
) -> Case:
    probe, rule = failing.probe, failing.probe.rule(device)
    expectations: list[Expectation] = [] if failing.failure else [*guards]
    requires = list(needs(probe.overload, probe.options))
    if failing.fault not in ("", OVERRUN) and (allowed := exact.allowed(rule, failing.result, failing.operands)):
        expectations.insert(0, _expectation(failing, rule, allowed, index))
        for optional in sorted(
            device.capabilities & {"full-profile", *(f"{t.name}-denormals" for t in probe.overload.scalars)}
        ):
            without = rule_for(probe.overload, device.capabilities - {optional}, probe.options)
            if exact.allowed(without, failing.result, failing.operands) != allowed:
                requires.append(optional)
    case = Case("", tuple(buffers), (launch,), tuple(expectations), requires=tuple(requires), timeout=CASE_SECONDS)
    return routes.routed(case, probe.route, routes.Source(source, probe.options, device.capabilities))


def _expectation(failing: FailingCall, rule: Rule, allowed: exact.Allowed, index: int) -> Expectation:
    name, scalar = printer.OUTPUTS[failing.result], rule.overload.results[failing.result].scalar
    text = allowed.rule or _rule_text(rule, allowed, scalar.is_float)
    if allowed.mask:
        data, mask = scalar.pack(allowed.bounds[0][0]), scalar.pack(allowed.mask)
        return Bits(name, data, scalar.size, index * scalar.size, mask, text)
    if not scalar.is_float and len(allowed.bounds) == 1:
        return Bits(name, scalar.pack(allowed.bounds[0][0]), scalar.size, index * scalar.size, rule=text)
    spans = tuple(Span(scalar.pack(low), scalar.pack(high)) for low, high in allowed.bounds)
    bound = rule.ulps if 0 < rule.ulps < math.inf and not (allowed.prescribed or rule.allowance) else None
    return Intervals(name, spans, index, (allowed.exact,) if allowed.exact else (), text, bound)


def _rule_text(rule: Rule, allowed: exact.Allowed, floating: bool) -> str:
    name, table = rule.overload.name, 'OpenCL C, "Relative Error as ULPs"'
    section = catalog.section_of(rule.overload).heading
    if not floating or rule.overload.family:
        return f'The result of {name} is defined exactly (OpenCL C, "{section}").'
    if allowed.prescribed:
        if name.removeprefix("half_") in _BEYOND_C99:
            section = "Additional Requirements Beyond C99 TC2"
        elif section == "Math Functions":
            return f'This result of {name} is prescribed by C99, F.9, which OpenCL C adopts in "Edge Case Behavior".'
        return f'This result of {name} is prescribed, with no allowance (OpenCL C, "{section}").'
    if rule.allowance:
        return f"{name} must be within its error tolerance{' for relaxed math' * rule.relaxed} ({table})."
    if 0 < rule.ulps < math.inf:
        return f"{name} must be within {rule.ulps:g} ulp of the exact result ({table})."
    return f"{name} must be exact or correctly rounded ({table})."
