"""C for the built-ins that move data: loads, stores, shuffles, copies and atomics.

Operand N is at `aN`, and the result goes to `result`.
"""

import re

from difftest.reference.emulator.signatures import Call
from difftest.spec import atomics

_ATOMIC = "__auto_type old = *CHECKED(*a0, 1, 1, DT_ATOMIC, {shared});"
_COPY = "dt_group_copy((char *)*a0, {}, (char *)*a1, {}, sizeof **a0 * {{stored}}, *a2); *result = 0;"
_EACH = "for (int i = 0; i < {n}; i++)"

# {n} is the width in the name, {room} that of an aligned vector, and {shared} says that the pointer is not private.
_BODIES = {
    r"(?:work_group_)?barrier": "barrier(*a0);",
    r"(?:read_|write_)?mem_fence|atomic_work_item_fence|prefetch|wait_group_events": "",
    r"__to_(?P<space>global|local|private)": "*result = dt_space_of((char *)*a0) == {fence} ? *a0 : 0;",
    r"get_fence": "*result = dt_space_of((char *)*a0); OPEN_IF(!*result);",
    r"get_enqueued_local_size": "*result = get_enqueued_local_size(*a0);",
    r"vload(?P<n>\d+)": "memcpy(result, CHECKED(*a1 + *a0 * {n}, {n}, 1, DT_READ, {shared}), {n} * sizeof *result);",
    r"vstore(?P<n>\d+)": "memcpy(CHECKED(*a2 + *a1 * {n}, {n}, 1, DT_WRITE, {shared}), a0, {n} * sizeof *a0);",
    r"vload(?P<aligned>a?)_half(?P<n>\d*)": "cl_half *from = CHECKED(*a1 + *a0 * {room}, {n}, {alignment}, DT_READ, "
    f"{{shared}}); {_EACH} result[i] = HALF_IN_MEMORY(half_value(from[i]));",
    # An aligned half3 takes the room of four, and what the fourth gets is open.
    r"vstore(?P<aligned>a?)_half(?P<n>\d*)(?:_(?P<mode>rt.))?": "OPEN_IF({room} != {n}); "
    "cl_half *to = CHECKED(*a2 + *a1 * {room}, {n}, "
    f"{{alignment}}, DT_WRITE, {{shared}}); {_EACH} {{{{ OPERAND(sizeof *a0, a0[i]); "
    "to[i] = half_bits(HALF_IN_MEMORY(real_round_{mode}(REF_HALF, a0[i]))); }}",
    r"any": "*result = 0; for (int i = 0; i < {width}; i++) *result |= a0[i] < 0;",
    r"all": "*result = 1; for (int i = 0; i < {width}; i++) *result &= a0[i] < 0;",
    r"bitselect": "for (size_t i = 0; i < {width} * sizeof *a0; i++) "
    "((char *)result)[i] = ref_bitselect(REF_CHAR, ((char *)a0)[i], ((char *)a1)[i], ((char *)a2)[i]);",
    r"shuffle": "for (int i = 0; i < {returned}; i++) result[i] = a0[a1[i] % {width}];",
    r"shuffle2": "for (int i = 0; i < {returned}; i++) result[i] = (a2[i] & {width} ? a1 : a0)[a2[i] % {width}];",
    r"async_work_group_copy": _COPY.format(1, 1),
    r"async_work_group_strided_copy": _COPY.format("{to_local} ? 1 : *a3", "{to_local} ? *a3 : 1"),
    r"atomic_(?:init|store)(?:_explicit)?": _ATOMIC + "**a0 = *a1;",
    r"atomic_load(?:_explicit)?": _ATOMIC + "*result = old;",
    r"atomic_flag_clear(?:_explicit)?": _ATOMIC + "**a0 = 0;",
    r"atomic_flag_test_and_set(?:_explicit)?": _ATOMIC + "*result = old != 0; **a0 = 1;",
    r"atomic_compare_exchange_\w+": _ATOMIC
    + "if ((*result = !memcmp(&old, *a1, sizeof old))) **a0 = *a2; else **a1 = old;",
}


def body(call: Call, symbol: str) -> str | None:
    """None if the built-in is not one of these."""
    shared = int(any(operand.is_shared for operand in call.operands))
    for pattern, template in _BODIES.items():
        if found := re.fullmatch(pattern, call.name):
            named, first = found.groupdict(), call.operands[0].vector
            count = int(named.get("n") or 1)
            room = count + (count == 3) if named.get("aligned") else count
            return template.format(
                n=count,
                room=room,
                alignment=room if named.get("aligned") else 1,
                mode=named.get("mode") or "rte",
                shared=shared,
                width=first.width,
                stored=first.stored_lanes,
                returned=call.returns.width,
                fence={"global": 2, "local": 1}.get(named.get("space", ""), 0),
                to_local=int("copyPU3AS3" in symbol),
            )
    if function := atomics.FUNCTIONS.get(call.name.removesuffix("_explicit")):
        cell, operand = call.operands[0], "*a2" if function.operation == "cmpxchg" else "*a1"
        sum_type = cell.c_type if cell.vector.scalar.is_float else "cl_ulong"
        stored = atomics.new_value(function.operation, "old", operand, "*a1", sum_type)
        return f"{_ATOMIC.format(shared=shared)} **a0 = {stored}; *result = old;"
    return None
