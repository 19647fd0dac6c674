"""Every operation that moves data: its types, what it needs of a device, and the function that writes its probes."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from difftest.model.types import FLOATS, INTEGERS, SCALARS, WIDTHS, Scalar, Vector

Launches = Literal["items", "tiles", "line", "groups", "grid"]  # see `plan`


class Family(NamedTuple):
    """Operations that share a kernel. `parts` groups divide the scalar types among them."""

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
    writer: str  # module.function in this package, named so that listing targets imports no NumPy
    types: tuple[str, ...]
    shapes: tuple[str, ...] = ("",)  # each gets a probe in every round; the first is the simplest
    requires: tuple[str, ...] = ()
    language: str = ""  # the oldest OpenCL C that has it, if that needs -cl-std
    blamed: str = ""  # the operation in a signature, where several rows are one piece of a driver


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
_WIDE_INTEGERS = INTEGERS[4:]
_SPACES = ("global", "private", "local", "generic")
_SELECTORS = ("numeric", "xyzw", "halves", "rgba")
_DIMENSIONS = ("dimension-0", "dimension-1", "dimension-2", "out-of-range")
_DIRECTIONS = ("to-local", "to-global")
_FOLDS = ("reduce", "scan_inclusive", "scan_exclusive")
_BITWISE = ("and", "or", "xor")
_FLOW = ("converged", "divergent")


def _vectors() -> Iterator[Operation]:
    yield Operation("load_store", COMPONENTS, "vectors.load_store", _EVERY)
    yield Operation("swizzle_read", COMPONENTS, "vectors.swizzle_read", _VECTORS, _SELECTORS)
    yield Operation("swizzle_write", COMPONENTS, "vectors.swizzle_write", _VECTORS, _SELECTORS)
    yield Operation("swizzle_of_3_lanes", NESTED_SWIZZLES, "vectors.half_of_three", ("float4",), ("read", "write"))
    yield Operation("vector_literal", COMPONENTS, "vectors.literal", _VECTORS, ("parts", "broadcast"))
    yield Operation("vec_step", COMPONENTS, "vectors.vec_step", _EVERY)
    for name in ("any", "all"):
        yield Operation(name, COMPONENTS, "vectors.sign_test", _types(INTEGERS[::2], WIDTHS))
    masks = ("mask2", "mask4", "mask8", "mask16")
    for name in ("shuffle", "shuffle2"):
        yield Operation(name, SHUFFLES, "vectors.shuffle", _types(_ALL, (2, 4, 8, 16)), masks)
    every = [Vector(scalar, width) for scalar in _ALL for width in WIDTHS]
    for result in _ALL:
        sizes = {Vector(result, width).size for width in WIDTHS}
        sources = tuple(source.name for source in every if source.size in sizes)
        row = (REINTERPRETATIONS, "vectors.reinterpret", sources, ("", "to-3-vector"))
        yield Operation(f"as_{result.name}", *row, blamed="as_type")


def _memory() -> Iterator[Operation]:
    for width in WIDTHS[1:]:
        types = _types(_ALL, (width,))
        yield Operation(f"vload{width}", LOADS, "memory.vload", types, (*_SPACES, "constant"), blamed="vloadn")
        yield Operation(f"vstore{width}", STORES, "memory.vstore", types, _SPACES, blamed="vstoren")
    yield Operation("prefetch", LOADS, "memory.prefetch", _EVERY)
    for name in ("async_work_group_copy", "async_work_group_strided_copy"):
        yield Operation(name, COPIES, "memory.async_copy", _EVERY, _DIRECTIONS)
    yield Operation("wait_group_events", COPIES, "memory.wait", ("event_t",), ("event-list", "shared-event"))


def _work_items() -> Iterator[Operation]:
    row = (WORK_ITEMS, "work_items.query")
    yield Operation("get_work_dim", *row, ("uint",))
    for name in ("global_id", "global_size", "global_offset", "local_id", "local_size", "group_id", "num_groups"):
        yield Operation(f"get_{name}", *row, ("size_t",), _DIMENSIONS)
    yield Operation("get_enqueued_local_size", *row, ("size_t",), _DIMENSIONS, language="2.0")
    for name in ("global", "local"):
        yield Operation(f"get_{name}_linear_id", *row, ("size_t",), language="2.0")


def _folds(prefix: str, folds: tuple[str, ...], types: tuple[Scalar, ...]) -> dict[str, tuple[str, ...]]:
    """The types of each reduction and scan that goes beyond add, min and max."""
    integers = tuple(scalar for scalar in types if not scalar.is_float)
    operators = {"mul": _types(types)} | dict.fromkeys(_BITWISE, _types(integers))
    operators |= {f"logical_{operator}": ("int",) for operator in _BITWISE}
    return {f"{prefix}_{fold}_{operator}": names for fold in folds for operator, names in operators.items()}


def _core_folds(prefix: str, folds: tuple[str, ...], types: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    return {f"{prefix}_{fold}_{operator}": types for fold in folds for operator in ("add", "min", "max")}


def _work_groups() -> Iterator[Operation]:
    feature, scalars = ("__opencl_c_work_group_collective_functions",), _WIDE_INTEGERS + FLOATS
    core = _core_folds("work_group", _FOLDS, _types(scalars)) | {"work_group_all": ("int",), "work_group_any": ("int",)}
    extension = (*feature, "cl_khr_work_group_uniform_arithmetic")
    for requires, rows in ((feature, core), (extension, _folds("work_group", _FOLDS, scalars))):
        for name, types in rows.items():
            yield Operation(name, WORK_GROUPS, "work_groups.fold", types, ("",), requires, "2.0")
    yield Operation(
        "work_group_broadcast", WORK_GROUPS, "work_groups.broadcast", _types(scalars), ("",), feature, "2.0"
    )


def _sub_groups() -> Iterator[Operation]:
    def rows(writer: str, extension: str, functions: dict[str, tuple[str, ...]], blamed: str = "") -> list[Operation]:
        requires = ("__opencl_c_subgroups", *([f"cl_khr_subgroup_{extension}"] if extension else []))
        shapes = _FLOW if extension and writer != "mask" else ("",)
        row = (SUB_GROUPS, f"sub_groups.{writer}")
        return [Operation(name, *row, types, shapes, requires, "3.0", blamed) for name, types in functions.items()]

    def named(pattern: str, words: str, *types: str) -> dict[str, tuple[str, ...]]:
        return {pattern.format(word): types for word in words.split()}

    numbering = named("get_{}", "sub_group_id sub_group_local_id max_sub_group_size", "uint")
    yield from rows("query", "", numbering, "sub-group numbering")
    yield from rows("query", "", named("get_{}", "sub_group_size num_sub_groups enqueued_num_sub_groups", "uint"))
    yield from rows("fold", "", _core_folds("sub_group", _FOLDS, _SCALARS) | named("sub_group_{}", "all any", "int"))
    yield from rows("exchange", "", {"sub_group_broadcast": _EVERY})
    for extension, prefix, folds in (
        ("non_uniform_arithmetic", "sub_group_non_uniform", _FOLDS),
        ("clustered_reduce", "sub_group_clustered", _FOLDS[:1]),
    ):
        yield from rows("fold", extension, _core_folds(prefix, folds, _SCALARS) | _folds(prefix, folds, _ALL))
    yield from rows("fold", "non_uniform_vote", named("sub_group_non_uniform_{}", "all any", "int"))
    yield from rows("elect", "non_uniform_vote", {"sub_group_elect": ("int",)})
    yield from rows("all_equal", "non_uniform_vote", {"sub_group_non_uniform_all_equal": _SCALARS})
    for extension, words in (
        ("shuffle", "shuffle shuffle_xor"),
        ("shuffle_relative", "shuffle_up shuffle_down"),
        ("rotate", "rotate clustered_rotate"),
        ("ballot", "broadcast_first"),
    ):
        yield from rows("exchange", extension, named("sub_group_{}", words, *_SCALARS))
    yield from rows("exchange", "ballot", {"sub_group_non_uniform_broadcast": _EVERY})
    yield from rows("ballot", "ballot", {"sub_group_ballot": ("int",)})
    readers = named("sub_group_ballot_{}", "bit_extract bit_count inclusive_scan exclusive_scan", "uint4")
    readers |= named("sub_group_{}", "ballot_find_lsb ballot_find_msb inverse_ballot", "uint4")
    yield from rows("read_ballot", "ballot", readers)
    yield from rows("mask", "ballot", named("get_sub_group_{}_mask", "eq ge gt le lt", "uint4"))


OPERATIONS = {row.name: row for rows in (_vectors, _memory, _work_items, _work_groups, _sub_groups) for row in rows()}


def blamed_name(operation: Operation) -> str:
    """A driver has one reduction and one of each scan for all operators, and one way to read a predicate."""
    name = re.sub(r"(?:reduce|scan_..clusive)_logical_.*", "logical_<op>", operation.name)
    return operation.blamed or re.sub(r"(reduce|scan_..clusive)_.*", r"\1_<op>", name)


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
