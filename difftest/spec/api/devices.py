"""What the specification demands of a device's answers, and what its extensions bring."""

from typing import NamedTuple


class Minimum(NamedTuple):
    """For the full profile."""

    query: str  # after CL_DEVICE_
    values: dict[str, int]  # by the version of OpenCL from which each holds
    needs: tuple[str, ...] = ()
    is_mask: bool = False


def _with_images(query: str, values: dict[str, int]) -> Minimum:
    return Minimum(query, values, ("images",))


MINIMA = (
    Minimum("MAX_COMPUTE_UNITS", {"1.0": 1}),
    Minimum("MAX_WORK_ITEM_DIMENSIONS", {"1.0": 3}),
    Minimum("MAX_WORK_GROUP_SIZE", {"1.0": 1}),
    Minimum("MAX_MEM_ALLOC_SIZE", {"1.0": 32 << 20}),
    Minimum("MAX_PARAMETER_SIZE", {"1.0": 256, "1.1": 1024}),
    Minimum("MEM_BASE_ADDR_ALIGN", {"1.1": 1024}),
    Minimum("MAX_CONSTANT_BUFFER_SIZE", {"1.0": 64 << 10}),
    Minimum("MAX_CONSTANT_ARGS", {"1.0": 8}),
    Minimum("LOCAL_MEM_SIZE", {"1.0": 16 << 10, "1.1": 32 << 10}),
    Minimum("PRINTF_BUFFER_SIZE", {"1.2": 1 << 20}),
    Minimum("COMPILER_AVAILABLE", {"1.0": 1}),
    Minimum("LINKER_AVAILABLE", {"1.2": 1}),
    Minimum("EXECUTION_CAPABILITIES", {"1.0": 0x1}, is_mask=True),
    Minimum("QUEUE_PROPERTIES", {"1.0": 0x2}, is_mask=True),
    Minimum("SINGLE_FP_CONFIG", {"1.0": 0x6}, is_mask=True),
    Minimum("DOUBLE_FP_CONFIG", {"1.2": 0x27}, ("cl_khr_fp64",), is_mask=True),
    Minimum("ATOMIC_MEMORY_CAPABILITIES", {"3.0": 0x11}, is_mask=True),
    Minimum("ATOMIC_FENCE_CAPABILITIES", {"3.0": 0x13}, is_mask=True),
    _with_images("MAX_READ_IMAGE_ARGS", {"1.0": 128}),
    _with_images("MAX_WRITE_IMAGE_ARGS", {"1.0": 8, "2.0": 64}),
    _with_images("MAX_SAMPLERS", {"1.0": 16}),
    *(_with_images(f"IMAGE2D_MAX_{side}", {"1.0": 8192, "2.0": 16384}) for side in ("WIDTH", "HEIGHT")),
    *(_with_images(f"IMAGE3D_MAX_{side}", {"1.0": 2048}) for side in ("WIDTH", "HEIGHT", "DEPTH")),
    _with_images("IMAGE_MAX_BUFFER_SIZE", {"1.2": 65536}),
    _with_images("IMAGE_MAX_ARRAY_SIZE", {"1.2": 2048}),
    # A feature of OpenCL C comes with the query that announces it.
    *(
        Minimum(query, {"3.0": least}, (f"__opencl_c_{feature}",))
        for feature, query, least in (
            ("images", "IMAGE_SUPPORT", 1),
            ("read_write_images", "MAX_READ_WRITE_IMAGE_ARGS", 64),
            ("program_scope_global_variables", "MAX_GLOBAL_VARIABLE_SIZE", 64 << 10),
            ("generic_address_space", "GENERIC_ADDRESS_SPACE_SUPPORT", 1),
            ("work_group_collective_functions", "WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT", 1),
            ("subgroups", "MAX_NUM_SUB_GROUPS", 1),
            ("pipes", "PIPE_SUPPORT", 1),
            ("device_enqueue", "DEVICE_ENQUEUE_CAPABILITIES", 1),
        )
    ),
)

# The extensions that change OpenCL C, and so have a macro.
LANGUAGE_EXTENSIONS = (
    *(f"cl_khr_{name}" for name in ("fp16", "fp64", "byte_addressable_store", "3d_image_writes", "depth_images")),
    *(
        f"cl_khr_{of}_{kind}_atomics"
        for of in ("global_int32", "local_int32", "int64")
        for kind in ("base", "extended")
    ),
    *(f"cl_khr_{name}" for name in ("extended_bit_ops", "integer_dot_product", "kernel_clock", "mipmap_image")),
    *(f"cl_khr_subgroup_{name}" for name in ("ballot", "shuffle", "shuffle_relative", "extended_types", "rotate")),
    *(f"cl_khr_subgroup_{name}" for name in ("non_uniform_vote", "non_uniform_arithmetic", "clustered_reduce")),
    *("cl_khr_subgroups", "cl_khr_work_group_uniform_arithmetic", "cl_ext_float_atomics"),
)

# Besides those of `functions.txt`.
ENTRY_POINTS = {
    "cl_khr_il_program": ("clCreateProgramWithILKHR",),
    "cl_khr_subgroups": ("clGetKernelSubGroupInfoKHR",),
    "cl_khr_create_command_queue": ("clCreateCommandQueueWithPropertiesKHR",),
    "cl_khr_suggested_local_work_size": ("clGetKernelSuggestedLocalWorkSizeKHR",),
    "cl_khr_terminate_context": ("clTerminateContextKHR",),
    "cl_khr_command_buffer_mutable_dispatch": ("clUpdateMutableCommandsKHR",),
    "cl_khr_semaphore": (
        *("clCreateSemaphoreWithPropertiesKHR", "clEnqueueWaitSemaphoresKHR", "clEnqueueSignalSemaphoresKHR"),
        *("clGetSemaphoreInfoKHR", "clRetainSemaphoreKHR", "clReleaseSemaphoreKHR"),
    ),
    "cl_khr_external_memory": ("clEnqueueAcquireExternalMemObjectsKHR", "clEnqueueReleaseExternalMemObjectsKHR"),
    "cl_ext_buffer_device_address": ("clSetKernelArgDevicePointerEXT",),
    "cl_ext_migrate_memobject": ("clEnqueueMigrateMemObjectEXT",),
}
