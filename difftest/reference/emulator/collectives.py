"""C for the sub-group and work-group functions, in terms of ref_c/emulator/collectives.c. Operand N is at `aN`."""

import re

from difftest.model.types import HALF
from difftest.reference.emulator.signatures import Call
from difftest.spec.builtins.catalog import c_value

_TEAM = "struct dt_team team = dt_team({});"
_COUNT = "({0}(0) * {0}(1) * {0}(2) + dt_launch.sub_group_size - 1) / dt_launch.sub_group_size"
_QUERIES = {
    "get_sub_group_size": "team.size",
    "get_sub_group_local_id": "team.rank",
    "get_sub_group_id": "team.first / dt_launch.sub_group_size",
    "get_max_sub_group_size": "dt_launch.sub_group_size",
    "get_num_sub_groups": _COUNT.format("get_local_size"),
    "get_enqueued_num_sub_groups": _COUNT.format("get_enqueued_local_size"),
}
_SHUFFLED_FROM = {"": "*a1", "_xor": "team.rank ^ *a1", "_up": "team.rank - *a1", "_down": "team.rank + *a1"}
# A value is moved as its bits, one lane at a time.
_MOVE = (
    "for (int i = 0; i < {width}; i++) {{ cl_ulong bits = 0; memcpy(&bits, a0 + i, sizeof *a0); "
    "bits = {call}({scope}, bits, {rank}); memcpy(result + i, &bits, sizeof *a0); }}"
)


def body(call: Call) -> str | None:
    """None if the built-in is not one of these."""
    if call.name in _QUERIES:
        return f"{_TEAM.format('DT_SUB_GROUP')} *result = {_QUERIES[call.name]};"
    if not (found := re.fullmatch(r"(?:intel_)?(work|sub)_group_(\w+)", call.name)) or not call.operands:
        return None
    scope, name, width = f"DT_{found[1].upper()}_GROUP", found[2], call.operands[0].vector.width
    if name == "barrier":
        return f"dt_meet({scope}, *a0);"
    if name in ("all", "any"):  # true may be any value but 0
        fold = "'<', 1" if name == "all" else "'>', 0"
        return f"*result = dt_fold_in({scope}, DT_REDUCE, {fold}, *a0 != 0) * OPEN_BITS;"
    if name == "broadcast":
        ids = [*(f"*a{index}" for index in range(1, len(call.operands))), "0", "0"]
        rank = "{} + get_local_size(0) * ({} + get_local_size(1) * {})".format(*ids)
        return _MOVE.format(width=width, call="dt_broadcast_in", scope=scope, rank=rank)
    if (way := name.removeprefix("shuffle")) in _SHUFFLED_FROM and len(call.operands) == 2:
        rank, team = _SHUFFLED_FROM[way], _TEAM.format(scope)
        move = _MOVE.format(width=width, call="dt_shuffle", scope="DT_ACTIVE", rank=rank)
        # The kernel may well ignore a value from outside, so it is no fault.
        return f"{team} {move} if (({rank}) >= team.size) memset(result, OPEN_BITS, {width} * sizeof *a0);"
    parts = re.fullmatch(r"(reduce|scan_inclusive|scan_exclusive)_(add|min|max)", name)
    return _fold(call, scope, f"DT_{parts[1].upper()}", parts[2]) if parts else None


def _fold(call: Call, scope: str, form: str, operation: str) -> str:
    scalar = call.operands[0].vector.scalar
    value = c_value(scalar, "*a0")

    def folded(sign: str, identity: object, operand: str) -> str:
        return f"dt_fold_in({scope}, {form}, '{sign}', {identity}, {operand})"

    if operation == "add" and not scalar.is_float:
        overflows = f"sum < {scalar.low}.0L || sum > {scalar.high}.0L"
        check = f'long double sum = {folded("f", 0, value)}; UNDEFINED_IF({overflows}, "overflows in a signed sum");'
        return f"{check * scalar.is_signed} *result = (cl_ulong){folded('+', 0, f'(cl_ulong){value}')};"
    if not scalar.is_float:
        sign, identity = ("<", scalar.high) if operation == "min" else (">", scalar.low)
        return f"*result = (ref_wide){folded(sign, f'{identity}.0L', value)};"  # `result` may have the other sign
    if operation == "add":  # in any order, each of the additions is off by half an ULP of at most the sum of magnitudes
        margin = f"(dt_team({scope}).size - 1) * {folded('f', 0, f'fabs({value})')} * 0x1p-{scalar.precision}"
        steps = f"long double sum = {folded('f', 0, value)}, margin = {margin};"
        steps += f"OPEN_IF(!(margin < 0x1p{scalar.max_exponent - scalar.precision}));"
        picked = f"AROUND({scalar.size}, sum, margin)"
    else:
        steps = f"OPEN_IF(isnan({value}) || NEGATIVE_ZERO({value}));"
        picked = folded("<", "INFINITY", value) if operation == "min" else folded(">", "-INFINITY", value)
    return f"OPERAND({scalar.size}, {value}); {steps} *result = {'half_bits' * (scalar == HALF)}({picked});"
