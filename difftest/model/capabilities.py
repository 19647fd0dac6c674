"""The names under which a device advertises, and a Case requires, optional behaviour.

A capability is an extension (`cl_khr_fp16`), an OpenCL C feature (`__opencl_c_subgroups`), a language version
(`opencl-c-2.0`), an API version (`opencl-1.2`), `full-profile`, `int64`, `64-bit-addresses`,
`non-uniform-work-groups`, `sub-devices` (two, by counts), a version of SPIR-V (`SPIR-V_1.2`), or one of the
flags below.
"""

from collections.abc import Iterable

from difftest.model.types import Scalar

# Capability: the CL_DEVICE_* query, and the CL_* bit that it must have.
FLAGS = {
    "float-denormals": ("SINGLE_FP_CONFIG", "FP_DENORM", 1 << 0),
    "float-inf-nan": ("SINGLE_FP_CONFIG", "FP_INF_NAN", 1 << 1),
    "float-round-to-nearest": ("SINGLE_FP_CONFIG", "FP_ROUND_TO_NEAREST", 1 << 2),
    "correctly-rounded-divide-sqrt": ("SINGLE_FP_CONFIG", "FP_CORRECTLY_ROUNDED_DIVIDE_SQRT", 1 << 7),
    "double-denormals": ("DOUBLE_FP_CONFIG", "FP_DENORM", 1 << 0),
    "half-denormals": ("HALF_FP_CONFIG", "FP_DENORM", 1 << 0),
    "half-inf-nan": ("HALF_FP_CONFIG", "FP_INF_NAN", 1 << 1),
    "half-round-to-nearest": ("HALF_FP_CONFIG", "FP_ROUND_TO_NEAREST", 1 << 2),
    "images": ("IMAGE_SUPPORT", "TRUE", 1),
    "linker": ("LINKER_AVAILABLE", "TRUE", 1),
    "out-of-order-queue": ("QUEUE_PROPERTIES", "QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE", 1 << 0),
    "native-kernels": ("EXECUTION_CAPABILITIES", "EXEC_NATIVE_KERNEL", 1 << 1),
    "svm-coarse-grain-buffer": ("SVM_CAPABILITIES", "DEVICE_SVM_COARSE_GRAIN_BUFFER", 1 << 0),
    "svm-fine-grain-buffer": ("SVM_CAPABILITIES", "DEVICE_SVM_FINE_GRAIN_BUFFER", 1 << 1),
    "svm-atomics": ("SVM_CAPABILITIES", "DEVICE_SVM_ATOMICS", 1 << 3),
} | {
    f"{prefix}-{name}": (query, "DEVICE_ATOMIC_" + name.upper().replace("-", "_"), 1 << bit)
    for prefix, query in (("atomic", "ATOMIC_MEMORY_CAPABILITIES"), ("fence", "ATOMIC_FENCE_CAPABILITIES"))
    for bit, name in enumerate(
        (
            *("order-relaxed", "order-acq-rel", "order-seq-cst"),
            *("scope-work-item", "scope-work-group", "scope-device", "scope-all-devices"),
        )
    )
}

# The features of OpenCL C 3.0 that 2.0 has without saying so.
OPENCL_C_2_FEATURES = (
    *("atomic_order_acq_rel", "atomic_order_seq_cst", "atomic_scope_device"),
    *("generic_address_space", "work_group_collective_functions", "program_scope_global_variables"),
)

_FOR_TYPE = {"half": "cl_khr_fp16", "double": "cl_khr_fp64", "long": "int64", "ulong": "int64"}


def for_types(scalars: Iterable[Scalar]) -> tuple[str, ...]:
    return tuple(sorted({_FOR_TYPE[scalar.name] for scalar in scalars if scalar.name in _FOR_TYPE}))


def pragmas(requires: Iterable[str]) -> str:
    """The lines that enable the extensions among `requires`."""
    return "".join(f"#pragma OPENCL EXTENSION {name} : enable\n" for name in requires if name.startswith("cl_"))
