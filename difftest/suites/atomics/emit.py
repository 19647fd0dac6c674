"""The Case that checks an atomic call."""

import functools
from pathlib import Path

import numpy as np

from difftest import templates
from difftest.model import capabilities
from difftest.model.case import Buffer, Case, guarded_output
from difftest.model.commands import Argument, BufferArg, Launch, ValueArg
from difftest.model.expectations import Bits, Expectation, SerialOrder
from difftest.model.types import SCALARS, UINT
from difftest.reference.serial import Operations
from difftest.spec.atomics import WEAK
from difftest.suites.atomics.recipe import MEMORIES, AtomicTest, Call

TIMEOUT = 30.0
RESULT_RULE = "An atomic function stores the result of its operation, and returns the value that it found."
ORDER_RULE = "Atomic operations on one object take effect one at a time, so some serial order explains their results."


def case_of(test: AtomicTest) -> Case:
    call, calls, scalar = test.call, test.fused or (test.call,), SCALARS[test.call.type]
    size = test.count * scalar.size
    operands = test.operands if call.constant is None else scalar.pack(call.constant)
    buffers = {
        "cells": Buffer("cells", scalar.name, test.cell_count * scalar.size, test.initial, memory=test.memory),
        "operands": Buffer("operands", scalar.name, size, operands),
        "compares": Buffer("compares", scalar.name, size, test.compares),
    }
    passed = _pointers(calls)
    expectations = _expectations(test, operands)
    for name in (name for name in ("olds", "succeeded") if name in passed):
        written = name in _pointers((call,))
        buffers[name], guard = guarded_output(name, scalar, test.count * written)
        expectations.append(guard)
    numbers = {"cell_count": test.cell_count, "laps": test.laps, "which": calls.index(call)}
    args: list[Argument] = [*map(BufferArg, passed)]
    args += (ValueArg("uint", UINT.pack(numbers[name])) for name in _numbers(calls))
    judged = ["operands"] if isinstance(expectations[0], SerialOrder) else []
    return Case(
        source=source_of(calls, test.group_size),
        buffers=tuple(buffers[name] for name in dict.fromkeys(passed + judged)),
        commands=(Launch("test", tuple(args), (test.work_items,), (test.group_size,)),),
        expectations=tuple(expectations),
        options=options_of(call),
        requires=_requires(calls) + MEMORIES[test.memory],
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
    template = _TEMPLATES.get_template("kernel.cl.j2")
    kernel = template.render(calls=calls, parameters=parameters, cell_type=cell_type, slots=group_size)
    return capabilities.pragmas(_requires(calls)) + kernel


def _expectations(test: AtomicTest, operands: bytes) -> list[Expectation]:
    call, scalar = test.call, SCALARS[test.call.type]
    comparing = call.operation == "cmpxchg"
    if call.function == WEAK or (test.contended and not call.discard):
        optional = ("compares" if comparing else None, "succeeded" if call.function == WEAK else None)
        buffers = ("cells", test.cell_count, "olds", "operands", *optional)
        return [SerialOrder(call.operation, scalar.name, test.count, *buffers, rule=ORDER_RULE)]
    # Only operations that commute discard their results, so every order ends like this one.
    compares = test.lanes(test.compares, test.count)
    operation, lanes = call.operation, test.lanes(operands, test.count)
    if call.looped and operation != "xor":  # the laps come to one larger step, and an odd number of xors to one
        lanes = (np.ones_like(lanes) if operation in ("inc", "dec") else lanes) * test.laps
        operation = "add" if operation in ("add", "inc") else "sub"
    operations = Operations(operation, scalar, test.cell_count, lanes, compares)
    cells, olds = operations.run_in_order(test.lanes(test.initial, test.cell_count))
    results = {"cells": cells, "olds": olds, "succeeded": (olds == compares).astype(olds.dtype)}
    return [
        Bits(name, values.tobytes(), values.nbytes, rule=ORDER_RULE if test.contended else RESULT_RULE)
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


_TEMPLATES = templates.environment(Path(__file__).parent)
_TEMPLATES.globals["expression"] = _expression
