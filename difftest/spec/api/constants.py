"""The named numbers of the API. A Case writes several as `CL_A | CL_B`."""

import functools
import operator

from difftest.spec.api.queries import QUERIES

UNKNOWN = 0x7FFF0000  # no query, property or enumerant has this value
UNUSED_BIT = 1 << 30  # of any bit field
NO_POINTER = 1  # stands for the status of a function that fails by returning NULL


def _run(prefix: str, first: int, names: str, step: int = 1) -> dict[str, int]:
    return {f"CL_{prefix}{name}": first + step * at for at, name in enumerate(names.split()) if name != "-"}


def _bits(prefix: str, names: str) -> dict[str, int]:
    return {name: 1 << bit for name, bit in _run(prefix, 0, names).items()}


STATUSES = (
    _run(
        "",
        0,
        "SUCCESS DEVICE_NOT_FOUND DEVICE_NOT_AVAILABLE COMPILER_NOT_AVAILABLE MEM_OBJECT_ALLOCATION_FAILURE "
        "OUT_OF_RESOURCES OUT_OF_HOST_MEMORY PROFILING_INFO_NOT_AVAILABLE MEM_COPY_OVERLAP IMAGE_FORMAT_MISMATCH "
        "IMAGE_FORMAT_NOT_SUPPORTED BUILD_PROGRAM_FAILURE MAP_FAILURE MISALIGNED_SUB_BUFFER_OFFSET "
        "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST COMPILE_PROGRAM_FAILURE LINKER_NOT_AVAILABLE LINK_PROGRAM_FAILURE "
        "DEVICE_PARTITION_FAILED KERNEL_ARG_INFO_NOT_AVAILABLE",
        -1,
    )
    | _run(
        "INVALID_",
        -30,
        "VALUE DEVICE_TYPE PLATFORM DEVICE CONTEXT QUEUE_PROPERTIES COMMAND_QUEUE HOST_PTR MEM_OBJECT "
        "IMAGE_FORMAT_DESCRIPTOR IMAGE_SIZE SAMPLER BINARY BUILD_OPTIONS PROGRAM PROGRAM_EXECUTABLE KERNEL_NAME "
        "KERNEL_DEFINITION KERNEL ARG_INDEX ARG_VALUE ARG_SIZE KERNEL_ARGS WORK_DIMENSION WORK_GROUP_SIZE "
        "WORK_ITEM_SIZE GLOBAL_OFFSET EVENT_WAIT_LIST EVENT OPERATION GL_OBJECT BUFFER_SIZE MIP_LEVEL "
        "GLOBAL_WORK_SIZE PROPERTY IMAGE_DESCRIPTOR COMPILER_OPTIONS LINKER_OPTIONS DEVICE_PARTITION_COUNT - - SPEC_ID",
        -1,
    )
    | _run("", -1138, "INVALID_COMMAND_BUFFER_KHR INVALID_SYNC_POINT_WAIT_LIST_KHR INCOMPATIBLE_COMMAND_QUEUE_KHR", -1)
    | {"NULL": NO_POINTER}
)
# The specification lets any call fail with one of these.
LACK_OF_RESOURCES = ("CL_OUT_OF_RESOURCES", "CL_OUT_OF_HOST_MEMORY", "CL_MEM_OBJECT_ALLOCATION_FAILURE")
# The keys of property lists whose values are plain numbers.
NUMERIC_PROPERTIES = (
    *("CL_QUEUE_PROPERTIES", "CL_CONTEXT_INTEROP_USER_SYNC", "CL_COMMAND_BUFFER_FLAGS_KHR", UNKNOWN),
    *("CL_SAMPLER_NORMALIZED_COORDS", "CL_SAMPLER_ADDRESSING_MODE", "CL_SAMPLER_FILTER_MODE"),
)

CONSTANTS = (
    STATUSES
    | {name: query.value for name, query in QUERIES.items()}
    | _run("", 0, "FALSE TRUE")
    | _run("", 0, "COMPLETE RUNNING SUBMITTED QUEUED")
    | _run("BUILD_", 0, "SUCCESS NONE ERROR IN_PROGRESS", -1)
    | _run("PROGRAM_BINARY_TYPE_", 0, "NONE COMPILED_OBJECT LIBRARY - EXECUTABLE")
    | _run("", 0x1084, "CONTEXT_PLATFORM CONTEXT_INTEROP_USER_SYNC DEVICE_PARTITION_EQUALLY DEVICE_PARTITION_BY_COUNTS")
    | _run("", 0x10B5, "RGBA")
    | _run("", 0x10DA, "UNSIGNED_INT8 - UNSIGNED_INT32")
    | _run("MEM_OBJECT_", 0x10F0, "BUFFER IMAGE2D IMAGE3D IMAGE2D_ARRAY IMAGE1D IMAGE1D_ARRAY")
    | _run("ADDRESS_", 0x1130, "NONE CLAMP_TO_EDGE CLAMP REPEAT MIRRORED_REPEAT")
    | _run("FILTER_", 0x1140, "NEAREST LINEAR")
    | _run("KERNEL_ARG_ADDRESS_", 0x119B, "GLOBAL LOCAL CONSTANT PRIVATE")
    | _run("KERNEL_ARG_ACCESS_", 0x11A0, "READ_ONLY WRITE_ONLY READ_WRITE NONE")
    | _run(
        "COMMAND_",
        0x11F0,
        "NDRANGE_KERNEL TASK NATIVE_KERNEL READ_BUFFER WRITE_BUFFER COPY_BUFFER READ_IMAGE WRITE_IMAGE COPY_IMAGE "
        "COPY_IMAGE_TO_BUFFER COPY_BUFFER_TO_IMAGE MAP_BUFFER MAP_IMAGE UNMAP_MEM_OBJECT MARKER - - READ_BUFFER_RECT "
        "WRITE_BUFFER_RECT COPY_BUFFER_RECT USER BARRIER MIGRATE_MEM_OBJECTS FILL_BUFFER FILL_IMAGE SVM_FREE "
        "SVM_MEMCPY SVM_MEMFILL SVM_MAP SVM_UNMAP SVM_MIGRATE_MEM",
    )
    | _run("COMMAND_BUFFER_STATE_", 0, "RECORDING_KHR EXECUTABLE_KHR")
    | _bits("DEVICE_TYPE_", "DEFAULT CPU GPU ACCELERATOR")
    | _bits("QUEUE_", "OUT_OF_ORDER_EXEC_MODE_ENABLE PROFILING_ENABLE")
    | _bits("MAP_", "READ WRITE WRITE_INVALIDATE_REGION")
    | _bits("MIGRATE_MEM_OBJECT_", "HOST CONTENT_UNDEFINED")
    | _bits("KERNEL_ARG_TYPE_", "CONST RESTRICT VOLATILE")
    | _bits("COMMAND_BUFFER_", "- MUTABLE_KHR")
    | _bits(
        "MEM_",
        "READ_WRITE WRITE_ONLY READ_ONLY USE_HOST_PTR ALLOC_HOST_PTR COPY_HOST_PTR - HOST_WRITE_ONLY HOST_READ_ONLY "
        "HOST_NO_ACCESS SVM_FINE_GRAIN_BUFFER SVM_ATOMICS",
    )
    | {"CL_DEVICE_TYPE_ALL": 0xFFFFFFFF, "CL_BUFFER_CREATE_TYPE_REGION": 0x1220}
    | {"CL_COMMAND_BUFFER_FLAGS_KHR": 0x1293, "CL_COMMAND_COMMAND_BUFFER_KHR": 0x12A8}
)


def names_in(number: str) -> list[str]:
    return number.split(" | ")


def value_of(number: int | str) -> int:
    """Raises `KeyError` for a name that is not listed."""
    if isinstance(number, int):
        return number
    return functools.reduce(operator.or_, (CONSTANTS[name] for name in names_in(number)))


def status_name(status: int) -> str:
    return next((name for name, value in STATUSES.items() if value == status), f"error {status}")
