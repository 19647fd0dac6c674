"""The queries of each function, with the type of the answer and the version of OpenCL that brought them.

A query that would follow a pointer, as CL_PROGRAM_BINARIES does, must not be listed.
"""

from typing import NamedTuple

_SIZES = {"uint": 4, "int": 4, "ulong": 8, "size": 8, "handle": 8, "text": 0, "list": 0}
_WIDTHS = ("CHAR", "SHORT", "INT", "LONG", "FLOAT", "DOUBLE")

# Function: the start of the names, and runs of consecutive values. A type or a version holds until the next one.
_RUNS: dict[str, tuple[str, dict[int, str]]] = {
    "clGetPlatformInfo": (
        "PLATFORM",
        {
            0x900: "text PROFILE VERSION NAME VENDOR EXTENSIONS 2.1 ulong HOST_TIMER_RESOLUTION "
            "3.0 uint NUMERIC_VERSION list EXTENSIONS_WITH_VERSION"
        },
    ),
    "clGetDeviceInfo": (
        "DEVICE",
        {
            0x1000: "ulong TYPE uint VENDOR_ID MAX_COMPUTE_UNITS MAX_WORK_ITEM_DIMENSIONS size MAX_WORK_GROUP_SIZE "
            "list MAX_WORK_ITEM_SIZES uint " + " ".join(f"PREFERRED_VECTOR_WIDTH_{name}" for name in _WIDTHS),
            0x100C: "uint MAX_CLOCK_FREQUENCY ADDRESS_BITS MAX_READ_IMAGE_ARGS MAX_WRITE_IMAGE_ARGS "
            "ulong MAX_MEM_ALLOC_SIZE size IMAGE2D_MAX_WIDTH IMAGE2D_MAX_HEIGHT IMAGE3D_MAX_WIDTH IMAGE3D_MAX_HEIGHT "
            "IMAGE3D_MAX_DEPTH uint IMAGE_SUPPORT size MAX_PARAMETER_SIZE uint MAX_SAMPLERS MEM_BASE_ADDR_ALIGN "
            "MIN_DATA_TYPE_ALIGN_SIZE ulong SINGLE_FP_CONFIG uint GLOBAL_MEM_CACHE_TYPE GLOBAL_MEM_CACHELINE_SIZE "
            "ulong GLOBAL_MEM_CACHE_SIZE GLOBAL_MEM_SIZE MAX_CONSTANT_BUFFER_SIZE uint MAX_CONSTANT_ARGS "
            "LOCAL_MEM_TYPE ulong LOCAL_MEM_SIZE uint ERROR_CORRECTION_SUPPORT size PROFILING_TIMER_RESOLUTION "
            "uint ENDIAN_LITTLE AVAILABLE COMPILER_AVAILABLE ulong EXECUTION_CAPABILITIES QUEUE_PROPERTIES "
            "text NAME VENDOR",
            0x102E: "text PROFILE VERSION EXTENSIONS handle PLATFORM 1.2 ulong DOUBLE_FP_CONFIG",
            0x1034: "1.1 uint PREFERRED_VECTOR_WIDTH_HALF HOST_UNIFIED_MEMORY "
            + " ".join(f"NATIVE_VECTOR_WIDTH_{name}" for name in (*_WIDTHS, "HALF")),
            0x103D: "1.1 text OPENCL_C_VERSION 1.2 uint LINKER_AVAILABLE text BUILT_IN_KERNELS "
            "size IMAGE_MAX_BUFFER_SIZE IMAGE_MAX_ARRAY_SIZE handle PARENT_DEVICE uint PARTITION_MAX_SUB_DEVICES "
            "list PARTITION_PROPERTIES ulong PARTITION_AFFINITY_DOMAIN list PARTITION_TYPE uint REFERENCE_COUNT "
            "PREFERRED_INTEROP_USER_SYNC size PRINTF_BUFFER_SIZE 2.0 uint IMAGE_PITCH_ALIGNMENT "
            "IMAGE_BASE_ADDRESS_ALIGNMENT MAX_READ_WRITE_IMAGE_ARGS size MAX_GLOBAL_VARIABLE_SIZE "
            "ulong QUEUE_ON_DEVICE_PROPERTIES uint QUEUE_ON_DEVICE_PREFERRED_SIZE QUEUE_ON_DEVICE_MAX_SIZE "
            "MAX_ON_DEVICE_QUEUES MAX_ON_DEVICE_EVENTS ulong SVM_CAPABILITIES "
            "size GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE uint MAX_PIPE_ARGS PIPE_MAX_ACTIVE_RESERVATIONS "
            "PIPE_MAX_PACKET_SIZE PREFERRED_PLATFORM_ATOMIC_ALIGNMENT PREFERRED_GLOBAL_ATOMIC_ALIGNMENT "
            "PREFERRED_LOCAL_ATOMIC_ALIGNMENT 2.1 text IL_VERSION uint MAX_NUM_SUB_GROUPS "
            "SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS 3.0 NUMERIC_VERSION",
            0x1060: "3.0 list EXTENSIONS_WITH_VERSION ILS_WITH_VERSION BUILT_IN_KERNELS_WITH_VERSION "
            "ulong ATOMIC_MEMORY_CAPABILITIES ATOMIC_FENCE_CAPABILITIES uint NON_UNIFORM_WORK_GROUP_SUPPORT "
            "list OPENCL_C_ALL_VERSIONS size PREFERRED_WORK_GROUP_SIZE_MULTIPLE "
            "uint WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT GENERIC_ADDRESS_SPACE_SUPPORT",
            0x106F: "3.0 list OPENCL_C_FEATURES ulong DEVICE_ENQUEUE_CAPABILITIES uint PIPE_SUPPORT "
            "text LATEST_CONFORMANCE_VERSION_PASSED",
        },
    ),
    "clGetContextInfo": ("CONTEXT", {0x1080: "uint REFERENCE_COUNT list DEVICES PROPERTIES 1.1 uint NUM_DEVICES"}),
    "clGetCommandQueueInfo": (
        "QUEUE",
        {0x1090: "handle CONTEXT DEVICE uint REFERENCE_COUNT ulong PROPERTIES", 0x1098: "3.0 list PROPERTIES_ARRAY"},
    ),
    "clGetMemObjectInfo": (
        "MEM",
        {
            0x1100: "uint TYPE ulong FLAGS size SIZE handle HOST_PTR uint MAP_COUNT REFERENCE_COUNT handle CONTEXT "
            "1.1 ASSOCIATED_MEMOBJECT size OFFSET 2.0 uint USES_SVM_POINTER 3.0 list PROPERTIES"
        },
    ),
    "clGetImageInfo": (
        "IMAGE",
        {
            0x1110: "ulong FORMAT size ELEMENT_SIZE ROW_PITCH SLICE_PITCH WIDTH HEIGHT DEPTH "
            "1.2 ARRAY_SIZE handle BUFFER uint NUM_MIP_LEVELS NUM_SAMPLES"
        },
    ),
    "clGetPipeInfo": ("PIPE", {0x1120: "2.0 uint PACKET_SIZE"}),
    "clGetSamplerInfo": (
        "SAMPLER",
        {
            0x1150: "uint REFERENCE_COUNT handle CONTEXT uint NORMALIZED_COORDS ADDRESSING_MODE FILTER_MODE",
            0x1158: "3.0 list PROPERTIES",
        },
    ),
    "clGetProgramInfo": (
        "PROGRAM",
        {
            0x1160: "uint REFERENCE_COUNT handle CONTEXT uint NUM_DEVICES list DEVICES text SOURCE list BINARY_SIZES",
            0x1167: "1.2 size NUM_KERNELS text KERNEL_NAMES 2.1 list IL",
        },
    ),
    "clGetProgramBuildInfo": (
        "PROGRAM",
        {
            0x1181: "int BUILD_STATUS text BUILD_OPTIONS BUILD_LOG 1.2 uint BINARY_TYPE "
            "2.0 size BUILD_GLOBAL_VARIABLE_TOTAL_SIZE"
        },
    ),
    "clGetKernelInfo": (
        "KERNEL",
        {0x1190: "text FUNCTION_NAME uint NUM_ARGS REFERENCE_COUNT handle CONTEXT PROGRAM 1.2 text ATTRIBUTES"},
    ),
    "clGetKernelArgInfo": (
        "KERNEL_ARG",
        {0x1196: "1.2 uint ADDRESS_QUALIFIER ACCESS_QUALIFIER text TYPE_NAME ulong TYPE_QUALIFIER text NAME"},
    ),
    "clGetKernelWorkGroupInfo": (
        "KERNEL",
        {
            0x11B0: "size WORK_GROUP_SIZE list COMPILE_WORK_GROUP_SIZE ulong LOCAL_MEM_SIZE "
            "1.1 size PREFERRED_WORK_GROUP_SIZE_MULTIPLE ulong PRIVATE_MEM_SIZE"
        },
    ),
    "clSetKernelExecInfo": ("KERNEL_EXEC_INFO", {0x11B6: "2.0 list SVM_PTRS uint SVM_FINE_GRAIN_SYSTEM"}),
    "clGetKernelSubGroupInfo": (
        "KERNEL",
        {
            0x2033: "2.1 size MAX_SUB_GROUP_SIZE_FOR_NDRANGE SUB_GROUP_COUNT_FOR_NDRANGE",
            0x11B8: "2.1 size LOCAL_SIZE_FOR_SUB_GROUP_COUNT MAX_NUM_SUB_GROUPS COMPILE_NUM_SUB_GROUPS",
        },
    ),
    "clGetEventInfo": (
        "EVENT",
        {0x11D0: "handle COMMAND_QUEUE uint COMMAND_TYPE REFERENCE_COUNT int COMMAND_EXECUTION_STATUS"}
        | {0x11D4: "1.1 handle CONTEXT"},
    ),
    "clGetEventProfilingInfo": ("PROFILING_COMMAND", {0x1280: "ulong QUEUED SUBMIT START END 2.0 COMPLETE"}),
    "clGetCommandBufferInfoKHR": (
        "COMMAND_BUFFER",
        {0x1294: "list QUEUES_KHR uint NUM_QUEUES_KHR REFERENCE_COUNT_KHR STATE_KHR"},
    ),
    "clGetMutableCommandInfoKHR": (
        "MUTABLE",
        {
            0x12A1: "handle COMMAND_COMMAND_BUFFER_KHR",
            0x12A3: "handle DISPATCH_KERNEL_KHR uint DISPATCH_DIMENSIONS_KHR",
        },
    ),
}


class Query(NamedTuple):
    name: str
    function: str
    value: int
    type: str  # of the answer
    since: str

    @property
    def size(self) -> int:
        """In bytes, or 0 if that varies."""
        return _SIZES[self.type]


def _read() -> dict[str, Query]:
    queries = {}
    for function, (prefix, runs) in _RUNS.items():
        for value, words in runs.items():
            answer, since = "", "1.0"
            for word in words.split():
                if word in _SIZES:
                    answer = word
                elif word[0].isdigit():
                    since = word
                else:
                    name = f"CL_{prefix}_{word}"
                    queries[name] = Query(name, function, value, answer, since)
                    value += 1
    return queries


QUERIES = _read()
