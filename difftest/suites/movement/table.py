"""Every operation that moves data: its types, what it needs of a device, and the function that writes its probes."""

from collections.abc import Iterator
from itertools import product
from typing import Literal, NamedTuple

from difftest.model.types import FLOATS, INT, INTEGERS, LONG, SCALARS, UINT, ULONG, WIDTHS, Scalar, Vector

Launches = Literal["items", "tiles", "line", "groups", "grid"]  # see `generate.geometries`


class Family(NamedTuple):
    """Operations that share kernels. Their targets are split by scalar type into `parts` groups."""

    name: str
    launches: Launches
    parts: int
    batch: int  # the most probes in a kernel
    cost: float
    rounds: int = 1  # of forms and launches, in each visit
    costly: bool = False  # a round that would fill several kernels takes every other shape


class Operation(NamedTuple):
    name: str
    family: Family
    writer: str  # module.function in `emit`, named so that listing targets imports no NumPy
    types: tuple[str, ...]
    shapes: tuple[str, ...] = ("",)  # each gets a probe in every round; the first is the simplest
    requires: tuple[str, ...] = ()
    language: str = ""  # the oldest OpenCL C that has it, if that needs -cl-std
    blamed: str = ""  # the name in a finding's signature, if several operations share their code in a driver
    variant: str = ""  # tells apart the operations that have one writer: "rotate", or a fold's operator
    fold: str = ""  # "reduce", "scan_inclusive" or "scan_exclusive"


def _types(scalars: tuple[Scalar, ...], widths: tuple[int, ...] = (1,)) -> tuple[str, ...]:
    return tuple(Vector(scalar, width).name for scalar in scalars for width in widths)


WORK_ITEMS = Family("work-items", "grid", 1, 100, 2, rounds=3)
COMPONENTS = Family("components", "items", 2, 300, 3)
NESTED_SWIZZLES = Family("nested-swizzles", "items", 1, 1, 4)
SHUFFLES = Family("shuffles", "items", 3, 64, 3, costly=True)
REINTERPRETATIONS = Family("as_type", "items", 1, 300, 4)
LOADS = Family("vload", "tiles", 2, 150, 3)
STORES = Family("vstore", "tiles", 2, 150, 3)
COPIES = Family("async", "tiles", 3, 24, 5, costly=True)
WORK_GROUPS = Family("work-groups", "groups", 1, 24, 5)
SUB_GROUPS = Family("sub-groups", "line", 4, 48, 6, costly=True)

_ALL = INTEGERS + FLOATS
_SCALARS, _VECTORS, _EVERY = _types(_ALL), _types(_ALL, WIDTHS[1:]), _types(_ALL, WIDTHS)
_SPACES = ("global", "private", "local", "generic")
MASK_WIDTHS = {f"mask{width}": width for width in (2, 4, 8, 16)}  # the shapes of a shuffle
_SELECTORS = ("numeric", "xyzw", "halves", "rgba")
_DIMENSIONS = ("dimension-0", "dimension-1", "dimension-2", "out-of-range")
_DIRECTIONS = ("to-local", "to-global")
_FOLDS = ("reduce", "scan_inclusive", "scan_exclusive")
_BITWISE = ("and", "or", "xor")
LOGICAL = ("logical_and", "logical_or", "logical_xor")
_Operators = dict[str, tuple[str, ...]]  # the types that each operator of a fold takes


def _vectors() -> Iterator[Operation]:
    yield Operation("load_store", COMPONENTS, "vectors.load_store", _EVERY)
    yield Operation("swizzle_read", COMPONENTS, "vectors.swizzle_read", _VECTORS, _SELECTORS)
    yield Operation("swizzle_write", COMPONENTS, "vectors.swizzle_write", _VECTORS, _SELECTORS)
    yield Operation("swizzle_of_3_lanes", NESTED_SWIZZLES, "vectors.half_of_three", ("float4",), ("read", "write"))
    yield Operation("vector_literal", COMPONENTS, "vectors.literal", _VECTORS, ("parts", "broadcast"))
    yield Operation("vec_step", COMPONENTS, "vectors.vec_step", _EVERY)
    for name in ("any", "all"):
        yield Operation(name, COMPONENTS, "vectors.sign_test", _types(INTEGERS[::2], WIDTHS))
    for name in ("shuffle", "shuffle2"):
        yield Operation(name, SHUFFLES, "vectors.shuffle", _types(_ALL, (2, 4, 8, 16)), tuple(MASK_WIDTHS))
    every = [Vector(scalar, width) for scalar in _ALL for width in WIDTHS]
    for result in _ALL:
        sizes = {Vector(result, width).size for width in WIDTHS}
        sources = tuple(source.name for source in every if source.size in sizes)
        row = (REINTERPRETATIONS, "vectors.reinterpret", sources, ("", "to-3-vector"))
        yield Operation(f"as_{result.name}", *row, blamed="as_type", variant=result.name)


def _memory() -> Iterator[Operation]:
    for width in WIDTHS[1:]:
        types = _types(_ALL, (width,))
        yield Operation(f"vload{width}", LOADS, "memory.vload", types, (*_SPACES, "constant"), blamed="vloadn")
        yield Operation(f"vstore{width}", STORES, "memory.vstore", types, _SPACES, blamed="vstoren")
    yield Operation("prefetch", LOADS, "memory.prefetch", _EVERY)
    for kind in ("copy", "strided_copy"):
        yield Operation(f"async_work_group_{kind}", COPIES, "memory.async_copy", _EVERY, _DIRECTIONS, variant=kind)
    yield Operation("wait_group_events", COPIES, "memory.wait", ("event_t",), ("event-list", "shared-event"))


def _work_items() -> Iterator[Operation]:
    row = (WORK_ITEMS, "work_items.query")
    yield Operation("get_work_dim", *row, ("uint",))
    for name in ("global_id", "global_size", "global_offset", "local_id", "local_size", "group_id", "num_groups"):
        yield Operation(f"get_{name}", *row, ("size_t",), _DIMENSIONS)
    yield Operation("get_enqueued_local_size", *row, ("size_t",), _DIMENSIONS, language="2.0")
    for name in ("global", "local"):
        yield Operation(f"get_{name}_linear_id", *row, ("size_t",), language="2.0")


def _core_operators(scalars: tuple[Scalar, ...]) -> _Operators:
    return dict.fromkeys(("add", "min", "max"), _types(scalars))


def _extended_operators(scalars: tuple[Scalar, ...]) -> _Operators:
    integers = tuple(scalar for scalar in scalars if not scalar.is_float)
    return {"mul": _types(scalars)} | dict.fromkeys(_BITWISE, _types(integers)) | dict.fromkeys(LOGICAL, ("int",))


def _folds(base: Operation, operators: _Operators, folds: tuple[str, ...] = _FOLDS) -> Iterator[Operation]:
    """A driver has one reduction and one of each scan for all operators, and one way to read a predicate."""
    for fold, (operator, types) in product(folds, operators.items()):
        blamed = f"{base.name}_logical_<op>" if operator in LOGICAL else f"{base.name}_{fold}_<op>"
        name = f"{base.name}_{fold}_{operator}"
        yield base._replace(name=name, types=types, blamed=blamed, variant=operator, fold=fold)


def _votes(base: Operation) -> Iterator[Operation]:
    for vote, operator in (("all", "logical_and"), ("any", "logical_or")):
        yield base._replace(name=f"{base.name}_{vote}", types=("int",), variant=operator, fold="reduce")


def _work_groups() -> Iterator[Operation]:
    feature, scalars = "__opencl_c_work_group_collective_functions", (INT, UINT, LONG, ULONG, *FLOATS)
    base = Operation("work_group", WORK_GROUPS, "work_groups.fold", _types(scalars), ("",), (feature,), "2.0")
    yield from _folds(base, _core_operators(scalars))
    yield from _votes(base)
    extended = base._replace(requires=(feature, "cl_khr_work_group_uniform_arithmetic"))
    yield from _folds(extended, _extended_operators(scalars))
    yield base._replace(name="work_group_broadcast", writer="work_groups.broadcast")


def _sub_groups() -> Iterator[Operation]:
    def row(writer: str, extension: str, name: str, types: tuple[str, ...] = ("int",)) -> Operation:
        requires = ("__opencl_c_subgroups", *([f"cl_khr_subgroup_{extension}"] if extension else []))
        shapes = ("converged", "divergent") if extension and writer != "mask" else ("",)
        return Operation(name, SUB_GROUPS, f"sub_groups.{writer}", types, shapes, requires, "3.0")

    def rows(writer: str, extension: str, pattern: str, variants: str, types: tuple[str, ...]) -> list[Operation]:
        return [row(writer, extension, pattern.format(one), types)._replace(variant=one) for one in variants.split()]

    numbering = rows("query", "", "get_{}", "sub_group_id sub_group_local_id max_sub_group_size", ("uint",))
    yield from (operation._replace(blamed="sub-group numbering") for operation in numbering)
    yield from rows("query", "", "get_{}", "sub_group_size num_sub_groups enqueued_num_sub_groups", ("uint",))
    yield from _folds(row("fold", "", "sub_group"), _core_operators(_ALL))
    yield from _votes(row("fold", "", "sub_group"))
    yield from rows("exchange", "", "sub_group_{}", "broadcast", _EVERY)
    for operators in (_core_operators(_ALL), _extended_operators(_ALL)):
        yield from _folds(row("fold", "non_uniform_arithmetic", "sub_group_non_uniform"), operators)
    clustered = row("clustered_fold", "clustered_reduce", "sub_group_clustered")
    yield from _folds(clustered, _core_operators(_ALL) | _extended_operators(_ALL), ("reduce",))
    yield from _votes(row("fold", "non_uniform_vote", "sub_group_non_uniform"))
    yield row("elect", "non_uniform_vote", "sub_group_elect")
    yield row("all_equal", "non_uniform_vote", "sub_group_non_uniform_all_equal", _SCALARS)
    yield from rows("exchange", "shuffle", "sub_group_{}", "shuffle shuffle_xor", _SCALARS)
    yield from rows("exchange", "shuffle_relative", "sub_group_{}", "shuffle_up shuffle_down", _SCALARS)
    yield from rows("exchange", "rotate", "sub_group_{}", "rotate clustered_rotate", _SCALARS)
    yield from rows("exchange", "ballot", "sub_group_{}", "broadcast_first", _SCALARS)
    yield from rows("exchange", "ballot", "sub_group_non_uniform_{}", "broadcast", _EVERY)
    yield row("ballot", "ballot", "sub_group_ballot")
    readers = "bit_extract bit_count inclusive_scan exclusive_scan find_lsb find_msb"
    yield from rows("read_ballot", "ballot", "sub_group_ballot_{}", readers, ("uint4",))
    yield from rows("read_ballot", "ballot", "sub_group_{}_ballot", "inverse", ("uint4",))
    yield from rows("mask", "ballot", "get_sub_group_{}_mask", "eq ge gt le lt", ("uint4",))


OPERATIONS = {row.name: row for rows in (_vectors, _memory, _work_items, _work_groups, _sub_groups) for row in rows()}


def blamed_name(operation: Operation) -> str:
    return operation.blamed or operation.name


def scalar_of(type_name: str) -> Scalar:
    """The element type. Targets of `size_t` and `event_t` need nothing of a device that `uint` does not."""
    return SCALARS.get(type_name.rstrip("0123456789"), SCALARS["uint"])


def requirements(operation: Operation, type_name: str) -> tuple[str, ...]:
    """What a target needs, apart from its types."""
    scalar = scalar_of(type_name)
    narrow = type_name != scalar.name or (scalar.size < 4 and not scalar.is_float)
    if narrow and operation.requires == ("__opencl_c_subgroups",):
        return (*operation.requires, "cl_khr_subgroup_extended_types")
    return operation.requires or ("opencl-c-1.1",)
