"""One launch of one atomic call, and the Case that checks it."""

import functools
from pathlib import Path

import jinja2
import numpy as np

from difftest.model import capabilities
from difftest.model.case import Buffer, Case, Memory, guarded_output
from difftest.model.commands import Argument, BufferArg, Launch, ValueArg
from difftest.model.data import Record, repeated
from difftest.model.expectations import Bits, Expectation, SerialOrder
from difftest.model.types import SCALARS, UINT
from difftest.reference.serial import Operations, Values
from difftest.spec.atomics import WEAK
from difftest.suites.atomics.recipe import MEMORIES, Call

TIMEOUT = 30.0
RESULT_RULE = "An atomic function stores the result of its operation, and returns the value that it found."
ORDER_RULE = "Atomic operations on one object take effect one at a time, so some serial order explains their results."


class Plan(Record, frozen=True):
    """The three byte strings repeat."""

    call: Call
    groups: int
    group_size: int
    shared_cells: int  # that the work-items contend for (each group's, if the call is confined), or 0 for one each
    initial: bytes
    operands: bytes
    compares: bytes
    memory: Memory = "device"
    company: tuple[Call, ...] = ()  # all the calls in the kernel, if this one is not alone there
    laps: int = 1  # of a looped call; odd

    @property
    def work_items(self) -> int:
        return self.groups * self.group_size

    @property
    def count(self) -> int:
        return self.work_items * self.call.repeats

    @property
    def cell_count(self) -> int:
        return self.shared_cells * (self.groups if self.call.confined else 1) or self.work_items

    @property
    def contended(self) -> bool:
        return self.cell_count < self.work_items

    def lanes(self, pattern: bytes, count: int) -> Values:
        scalar = SCALARS[self.call.type]
        return np.frombuffer(repeated(pattern, count * scalar.size), scalar.unsigned.code)


def case_of(plan: Plan) -> Case:
    call, calls, scalar = plan.call, plan.company or (plan.call,), SCALARS[plan.call.type]
    size = plan.count * scalar.size
    operands = plan.operands if call.constant is None else scalar.pack(call.constant)
    buffers = {
        "cells": Buffer("cells", scalar.name, plan.cell_count * scalar.size, plan.initial, memory=plan.memory),
        "operands": Buffer("operands", scalar.name, size, operands),
        "compares": Buffer("compares", scalar.name, size, plan.compares),
    }
    passed = _pointers(calls)
    expectations = _expectations(plan, operands)
    for name in (name for name in ("olds", "succeeded") if name in passed):
        written = name in _pointers((call,))
        buffers[name], guard = guarded_output(name, scalar, plan.count * written)
        expectations.append(guard)
    numbers = {"cell_count": plan.cell_count, "laps": plan.laps, "which": calls.index(call)}
    args: list[Argument] = [*map(BufferArg, passed)]
    args += (ValueArg("uint", UINT.pack(numbers[name])) for name in _numbers(calls))
    judged = ["operands"] if isinstance(expectations[0], SerialOrder) else []
    return Case(
        source=source_of(calls, plan.group_size),
        buffers=tuple(buffers[name] for name in dict.fromkeys(passed + judged)),
        commands=(Launch("test", tuple(args), (plan.work_items,), (plan.group_size,)),),
        expectations=tuple(expectations),
        options=options_of(call),
        requires=_requires(calls) + MEMORIES[plan.memory],
        timeout=TIMEOUT,
    )


def options_of(call: Call) -> str:
    return f"-cl-std=CL{call.language}" if call.language else ""


@functools.lru_cache(16)
def source_of(calls: tuple[Call, ...], group_size: int) -> str:
    first = calls[0]
    cell_type = f"atomic_{first.type}" if first.language else first.type
    types = {"cells": first.type if first.local else cell_type, "olds": first.type, "succeeded": first.type}
    parameters = [f"global {types.get(name, f'const {first.type}')} *{name}" for name in _pointers(calls)]
    parameters += (f"uint {name}" for name in _numbers(calls))
    kernel = _template().render(calls=calls, parameters=parameters, cell_type=cell_type, slots=group_size)
    return capabilities.pragmas(_requires(calls)) + kernel


def _expectations(plan: Plan, operands: bytes) -> list[Expectation]:
    call, scalar = plan.call, SCALARS[plan.call.type]
    comparing = call.operation == "cmpxchg"
    if call.function == WEAK or (plan.contended and not call.discard):
        optional = ("compares" if comparing else None, "succeeded" if call.function == WEAK else None)
        buffers = ("cells", plan.cell_count, "olds", "operands", *optional)
        return [SerialOrder(call.operation, scalar.name, plan.count, *buffers, rule=ORDER_RULE)]
    # Only operations that commute discard their results, so every order ends like this one.
    compares = plan.lanes(plan.compares, plan.count)
    operation, lanes = call.operation, plan.lanes(operands, plan.count)
    if call.looped and operation != "xor":  # the laps come to one larger step, and an odd number of xors to one
        lanes = (np.ones_like(lanes) if operation in ("inc", "dec") else lanes) * plan.laps
        operation = "add" if operation in ("add", "inc") else "sub"
    operations = Operations(operation, scalar, plan.cell_count, lanes, compares)
    cells, olds = operations.run_in_order(plan.lanes(plan.initial, plan.cell_count))
    results = {"cells": cells, "olds": olds, "succeeded": (olds == compares).astype(olds.dtype)}
    return [
        Bits(name, values.tobytes(), values.nbytes, rule=ORDER_RULE if plan.contended else RESULT_RULE)
        for name, values in results.items()
        if name in _pointers((call,))
    ]


def _pointers(calls: tuple[Call, ...]) -> list[str]:
    used = {
        "cells": True,
        "olds": any(not call.discard for call in calls),
        "operands": any(call.has_operands for call in calls),
        "compares": any(call.operation == "cmpxchg" for call in calls),
        "succeeded": any(call.has_flag for call in calls),
    }
    return [name for name, is_used in used.items() if is_used]


def _numbers(calls: tuple[Call, ...]) -> list[str]:
    return ["cell_count", *["laps"] * any(call.looped for call in calls), *["which"] * (len(calls) > 1)]


def _requires(calls: tuple[Call, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for call in calls for name in call.requires))


def _expression(call: Call, cell: str) -> str:
    arguments = [cell]
    if call.operation == "cmpxchg":
        arguments.append("&expected" if call.has_flag else "compares[i]")
    if call.constant is not None:
        arguments.append(SCALARS[call.type].literal(call.constant))
    elif call.has_operands:
        arguments.append("operands[i]")
    if call.order:
        arguments += [f"memory_order_{order}" for order in (call.order, call.failure_order)[: 1 + call.has_flag]]
        arguments += [f"memory_scope_{call.scope}"] if call.scope else []
    return f"{call.function}{'_explicit' if call.order else ''}({', '.join(arguments)})"


@functools.cache
def _template() -> jinja2.Template:
    text = (Path(__file__).parent / "kernel.cl.j2").read_text()
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(text, {"expression": _expression})
