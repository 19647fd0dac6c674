"""The functions that a whole work-group, or a whole sub-group, must call together.

The size of a sub-group and the work-items in it are the implementation's choice. So sub-group functions come in
expressions that give back their operand under every choice, and the whole work-group reaches them together.
"""

from typing import NamedTuple

from difftest.suites.programs.hints import OPENCL_C_2

_INTEGERS = ("uint", "int", "ulong", "long")
_UNSIGNED = ("uint", "ulong")  # whose sums cannot overflow
_WORK_GROUP = (OPENCL_C_2, "__opencl_c_work_group_collective_functions")
_SUB_GROUP = (OPENCL_C_2, "__opencl_c_subgroups")
_SHUFFLE = (*_SUB_GROUP, "cl_khr_subgroup_shuffle")
_MIRRORED = "get_sub_group_size() - 1 - get_sub_group_local_id()"
BROADCAST, SUB_GROUP_BARRIER = "work_group_broadcast", "sub_group_barrier"


class Collective(NamedTuple):
    text: str  # OpenCL C, for the operand {0} and the local ids {1}
    host: str  # C for a and b; see ref_c/emulator/runtime.h
    kinds: tuple[str, ...]  # of the operand and the result; with none, it is a statement
    requires: tuple[str, ...]
    uniform: bool = False  # the whole work-group gets one result


def _identity(text: str, kinds: tuple[str, ...] = _INTEGERS, requires: tuple[str, ...] = _SUB_GROUP) -> Collective:
    return Collective(text, "barrier(0), a", kinds, requires)


_FOLDS = {"add": "'+', 0", "min": "'<', HIGHEST(a)", "max": "'>', LOWEST(a)"}

WORK_GROUP = {
    **{
        f"work_group_{form}_{operation}": Collective(
            f"work_group_{form}_{operation}({{0}})",
            f"{'(ulong)' * (operation == 'add')}dt_fold(DT_{form.upper()}, {fold}, a)",
            _UNSIGNED if operation == "add" else _INTEGERS,
            _WORK_GROUP,
            uniform=form == "reduce",
        )
        for form in ("reduce", "scan_inclusive", "scan_exclusive")
        for operation, fold in _FOLDS.items()
    },
    **{
        name: Collective(f"({name}({{0}}) != 0)", f"dt_fold(DT_REDUCE, {fold}, a != 0)", ("int",), _WORK_GROUP, True)
        for name, fold in (("work_group_any", "'>', 0"), ("work_group_all", "'<', 1"))
    },
    BROADCAST: Collective(BROADCAST + "({0}, {1})", "dt_broadcast(a, b)", (*_INTEGERS, "float"), _WORK_GROUP, True),
}
SUB_GROUP = {
    SUB_GROUP_BARRIER: Collective("sub_group_barrier(CLK_LOCAL_MEM_FENCE)", "barrier(0)", (), _SUB_GROUP),
    "shuffle": _identity("sub_group_shuffle({0}, get_sub_group_local_id())", (*_INTEGERS, "float"), _SHUFFLE),
    "shuffle twice": _identity(
        f"sub_group_shuffle(sub_group_shuffle({{0}}, {_MIRRORED}), {_MIRRORED})", requires=_SHUFFLE
    ),
    "scans": _identity("(sub_group_scan_inclusive_add({0}) - sub_group_scan_exclusive_add({0}))", _UNSIGNED),
    "reduce_max": _identity("min({0}, sub_group_reduce_max({0}))"),
    "reduce_min": _identity("max({0}, sub_group_reduce_min({0}))"),
    "scan_max": _identity("min({0}, sub_group_scan_inclusive_max({0}))"),
    "broadcast": _identity("({0} ^ (sub_group_broadcast({0}, 0) > sub_group_reduce_max({0})))"),
    "any": _identity("({0} & -(sub_group_any({0}) != 0))", ("int",)),
    "all": _identity("({0} & -!sub_group_all(!{0}))", ("int",)),
}
COLLECTIVES = WORK_GROUP | SUB_GROUP
