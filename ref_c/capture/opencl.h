/* The little of OpenCL that the capture layer needs, so that it builds where the Khronos headers are missing. */
#include <stddef.h>
#include <stdint.h>

typedef void *handle; /* of any OpenCL object */
typedef uint64_t flags;
#define WAITING unsigned, const handle *, handle * /* a command's wait list and its event */
#define QUERY unsigned, size_t, void *, size_t *

enum {
  CL_INVALID_VALUE = -30,
  CL_LAYER_API_VERSION = 0x4240, CL_LAYER_API_VERSION_100 = 100,
  CL_MEM_OBJECT_BUFFER = 0x10F0, CL_MEM_OBJECT_IMAGE1D_ARRAY = 0x10F5,
  CL_MEM_TYPE = 0x1100, CL_MEM_FLAGS, CL_MEM_SIZE, CL_MEM_CONTEXT = 0x1106, CL_MEM_ASSOCIATED_MEMOBJECT, CL_MEM_OFFSET,
  CL_IMAGE_FORMAT = 0x1110, CL_IMAGE_ELEMENT_SIZE,
  CL_IMAGE_WIDTH = 0x1114, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH, CL_IMAGE_ARRAY_SIZE,
  CL_SAMPLER_NORMALIZED_COORDS = 0x1152, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE,
  CL_PROGRAM_NUM_DEVICES = 0x1162, CL_PROGRAM_BINARY_SIZES = 0x1165, CL_PROGRAM_BINARIES,
  CL_KERNEL_FUNCTION_NAME = 0x1190, CL_KERNEL_NUM_ARGS, CL_KERNEL_PROGRAM = 0x1194,
  CL_KERNEL_EXEC_INFO_SVM_PTRS = 0x11B6,
  CL_MEM_HOST_WRITE_ONLY = 1 << 7, CL_MEM_HOST_NO_ACCESS = 1 << 9,
  DISPATCH_ENTRIES = 149,
};

/* Each function's place in the loader's dispatch table, its result, its name and its parameters. */
#define CALLED(X)                                                                                                  \
  X(18, int, clReleaseMemObject, handle)                                                                           \
  X(20, int, clGetMemObjectInfo, handle, QUERY)                                                                    \
  X(21, int, clGetImageInfo, handle, QUERY)                                                                        \
  X(25, int, clGetSamplerInfo, handle, QUERY)                                                                      \
  X(39, int, clGetKernelInfo, handle, QUERY)                                                                       \
  X(44, int, clReleaseEvent, handle)                                                                               \
  X(48, int, clEnqueueReadBuffer, handle, handle, unsigned, size_t, size_t, void *, WAITING)                       \
  X(50, int, clEnqueueCopyBuffer, handle, handle, handle, size_t, size_t, size_t, WAITING)                         \
  X(51, int, clEnqueueReadImage, handle, handle, unsigned, const size_t *, const size_t *, size_t, size_t, void *, \
    WAITING)                                                                                                       \
  X(54, int, clEnqueueCopyImageToBuffer, handle, handle, handle, const size_t *, const size_t *, size_t, WAITING)  \
  X(83, int, clSetMemObjectDestructorCallback, handle, void (*)(handle, void *), void *)                           \
  X(129, int, clEnqueueSVMMemcpy, handle, unsigned, void *, const void *, size_t, WAITING)

/* The layer defines `on_NAME` for each of these. */
#define INTERCEPTED(X)                                                                                             \
  X(14, handle, clCreateBuffer, handle, flags, size_t, void *, int *)                                              \
  X(15, handle, clCreateImage2D, handle, flags, void *, size_t, size_t, size_t, void *, int *)                     \
  X(16, handle, clCreateImage3D, handle, flags, void *, size_t, size_t, size_t, size_t, size_t, void *, int *)     \
  X(22, handle, clCreateSampler, handle, unsigned, unsigned, unsigned, int *)                                      \
  X(26, handle, clCreateProgramWithSource, handle, unsigned, const char **, const size_t *, int *)                 \
  X(27, handle, clCreateProgramWithBinary, handle, unsigned, handle *, const size_t *, const char **, int *, int *) \
  X(30, int, clBuildProgram, handle, unsigned, handle *, const char *, void *, void *)                             \
  X(32, int, clGetProgramInfo, handle, QUERY)                                                                      \
  X(34, handle, clCreateKernel, handle, const char *, int *)                                                       \
  X(35, int, clCreateKernelsInProgram, handle, unsigned, handle *, unsigned *)                                     \
  X(38, int, clSetKernelArg, handle, unsigned, size_t, const void *)                                               \
  X(59, int, clEnqueueNDRangeKernel, handle, handle, unsigned, const size_t *, const size_t *, const size_t *,     \
    WAITING)                                                                                                       \
  X(60, int, clEnqueueTask, handle, handle, WAITING)                                                               \
  X(82, handle, clCreateSubBuffer, handle, flags, unsigned, void *, int *)                                         \
  X(84, handle, clCreateUserEvent, handle, int *)                                                                  \
  X(85, int, clSetUserEventStatus, handle, int)                                                                    \
  X(96, handle, clCreateImage, handle, flags, void *, void *, void *, int *)                                       \
  X(97, handle, clCreateProgramWithBuiltInKernels, handle, unsigned, handle *, const char *, int *)                \
  X(98, int, clCompileProgram, handle, unsigned, handle *, const char *, unsigned, handle *, const char **,        \
    void *, void *)                                                                                                \
  X(99, handle, clLinkProgram, handle, unsigned, handle *, const char *, unsigned, handle *, void *, void *, int *) \
  X(126, void *, clSVMAlloc, handle, flags, size_t, unsigned)                                                      \
  X(133, handle, clCreateSamplerWithProperties, handle, void *, int *)                                             \
  X(134, int, clSetKernelArgSVMPointer, handle, unsigned, const void *)                                            \
  X(135, int, clSetKernelExecInfo, handle, unsigned, size_t, const void *)                                         \
  X(137, handle, clCloneKernel, handle, int *)                                                                     \
  X(138, handle, clCreateProgramWithIL, handle, const void *, size_t, int *)                                       \
  X(146, handle, clCreateBufferWithProperties, handle, void *, flags, size_t, void *, int *)                       \
  X(147, handle, clCreateImageWithProperties, handle, void *, flags, void *, void *, void *, int *)

/* These names call whatever lies below the layer: another layer, or the driver. */
#define DECLARE(place, result, name, ...) static result (*name)(__VA_ARGS__);
CALLED(DECLARE)
INTERCEPTED(DECLARE)
