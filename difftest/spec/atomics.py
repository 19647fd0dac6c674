"""The atomic operations, the functions that perform them, and the memory orders and scopes that a device may have."""

from typing import Literal, NamedTuple, get_args

from difftest.model.expectations import AtomicOperation
from difftest.model.types import ScalarName

OPERATIONS: tuple[AtomicOperation, ...] = get_args(AtomicOperation)
EXTENDED = ("min", "max", "and", "or", "xor")  # as `atom_` functions, they need an "extended_atomics" extension
WRAPPING = ("add", "sub", "inc", "dec")
COMMUTING = (*EXTENDED, *WRAPPING)  # any number of one of these leave the same value in every order
FETCHES = tuple(name for name in OPERATIONS if name in ("add", "sub", *EXTENDED))  # each has an `atomic_fetch_`

_NEW_VALUES = {
    "add": "({sum_type}){old} + {operand}",
    "sub": "({sum_type}){old} - {operand}",
    "inc": "({sum_type}){old} + 1",
    "dec": "({sum_type}){old} - 1",
    "and": "{old} & {operand}",
    "or": "{old} | {operand}",
    "xor": "{old} ^ {operand}",
    "xchg": "{operand}",
    "min": "{operand} < {old} ? {operand} : {old}",
    "max": "{operand} > {old} ? {operand} : {old}",
    "cmpxchg": "{old} == {compare} ? {operand} : {old}",
}


def new_value(operation: str, old: str, operand: str, compare: str = "", sum_type: str = "cl_ulong") -> str:
    """C for what the operation stores, given C for its terms. Sums are done in an unsigned type, so that they wrap."""
    return _NEW_VALUES[operation].format(old=old, operand=operand, compare=compare, sum_type=sum_type)


# The functions of OpenCL C 1.1, those of the extensions, and those of OpenCL C 2.0.
Family = Literal["atomic", "atom", "c11"]


class Function(NamedTuple):
    family: Family
    operation: AtomicOperation


WEAK = "atomic_compare_exchange_weak"  # it may fail although the values are equal
FUNCTIONS = {
    **{f"atomic_{operation}": Function("atomic", operation) for operation in OPERATIONS},
    **{f"atom_{operation}": Function("atom", operation) for operation in OPERATIONS},
    **{f"atomic_fetch_{operation}": Function("c11", operation) for operation in FETCHES},
    "atomic_exchange": Function("c11", "xchg"),
    "atomic_compare_exchange_strong": Function("c11", "cmpxchg"),
    WEAK: Function("c11", "cmpxchg"),
}
# The integer types that each family takes. A run tests them in this order.
TYPES: dict[Family, tuple[ScalarName, ...]] = {
    "atomic": ("uint", "int"),
    "atom": ("long", "ulong", "int", "uint"),
    "c11": ("int", "ulong", "uint", "long"),
}


class Requirement(NamedTuple):
    """The capabilities of a device that an order or a scope needs."""

    atomic: str  # in an atomic function
    fence: str  # in a fence
    feature: str = ""  # of OpenCL C 3.0


_ACQUIRE_RELEASE = Requirement("atomic-order-acq-rel", "fence-order-acq-rel", "__opencl_c_atomic_order_acq_rel")
ORDERS = {
    "relaxed": Requirement("atomic-order-relaxed", "fence-order-relaxed"),
    **dict.fromkeys(("acquire", "release", "acq_rel"), _ACQUIRE_RELEASE),
    "seq_cst": Requirement("atomic-order-seq-cst", "fence-order-seq-cst", "__opencl_c_atomic_order_seq_cst"),
}
# From the narrowest to the widest. Only a fence on images may use `work_item`.
SCOPES = {
    "work_item": Requirement("atomic-scope-work-item", "fence-scope-work-item"),
    "sub_group": Requirement("__opencl_c_subgroups", "__opencl_c_subgroups"),
    "work_group": Requirement("atomic-scope-work-group", "fence-scope-work-group"),
    "device": Requirement("atomic-scope-device", "fence-scope-device", "__opencl_c_atomic_scope_device"),
    "all_svm_devices": Requirement(
        "atomic-scope-all-devices", "fence-scope-all-devices", "__opencl_c_atomic_scope_all_devices"
    ),
}
# The orders that a compare-exchange may fail with, strongest first, by the order of its success.
FAILURE_ORDERS = {
    "relaxed": ("relaxed",),
    "acquire": ("acquire", "relaxed"),
    "release": ("relaxed",),
    "acq_rel": ("acquire", "relaxed"),
    "seq_cst": ("seq_cst", "acquire", "relaxed"),
}
FORBIDDEN_ORDERS = {"load": ("release", "acq_rel"), "store": ("acquire", "acq_rel")}
