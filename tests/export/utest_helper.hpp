// The part of Beignet's harness that exported tests use, with the same names and meanings. As there, the macros have
// variables of their own called status, size and msg. `./a.out` runs the tests that have no known issue.
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <cstdio>
#include <cstdlib>

extern cl_device_id device;
extern cl_context ctx;
extern cl_command_queue queue;
extern cl_program program;
extern cl_kernel kernel;
extern cl_mem buf[16];
extern void *buf_data[16];
extern size_t globals[3], locals[3];
enum { SOURCE };

int cl_kernel_init(const char *file, const char *name, int format, const char *options);
void cl_buffer_destroy();
int cl_check_double();
int cl_check_half();
int add_test(void (*test)(), const char *name, bool has_issue);

#define OCL_ASSERT(condition) do { const char *msg = #condition; if (!(condition)) throw msg; } while (0)
#define OCL_CALL(function, ...) do { int status = function(__VA_ARGS__); OCL_ASSERT(!status); } while (0)
#define OCL_CALL2(function, result, ...) \
  do { cl_int status; result = function(__VA_ARGS__, &status); OCL_ASSERT(!status); } while (0)
#define OCL_CREATE_KERNEL_FROM_FILE(file, name) OCL_CALL(cl_kernel_init, file ".cl", name, SOURCE, NULL)
#define OCL_CREATE_BUFFER(buffer, flags, bytes, data) OCL_CALL2(clCreateBuffer, buffer, ctx, flags, bytes, data)
#define OCL_CREATE_USER_EVENT(event) OCL_CALL2(clCreateUserEvent, event, ctx)
#define OCL_SET_USER_EVENT_STATUS(event, value) OCL_CALL(clSetUserEventStatus, event, value)
#define OCL_SET_ARG(index, bytes, value) OCL_CALL(clSetKernelArg, kernel, index, bytes, value)
#define OCL_NDRANGE(dims) OCL_CALL(clEnqueueNDRangeKernel, queue, kernel, dims, NULL, globals, locals, 0, NULL, NULL)
#define OCL_FLUSH() OCL_CALL(clFlush, queue)
#define OCL_FINISH() OCL_CALL(clFinish, queue)
#define OCL_MAP_BUFFER(n) \
  do { \
    size_t size; \
    OCL_CALL(clGetMemObjectInfo, buf[n], CL_MEM_SIZE, sizeof(size), &size, NULL); \
    OCL_CALL2(clEnqueueMapBuffer, buf_data[n], queue, buf[n], CL_TRUE, CL_MAP_READ, 0, size, 0, NULL, NULL); \
  } while (0)
#define OCL_UNMAP_BUFFER(n) OCL_CALL(clEnqueueUnmapMemObject, queue, buf[n], buf_data[n], 0, NULL, NULL)
#define MAKE_UTEST_FROM_FUNCTION(test) static const int added = add_test(test, #test, false)
#define MAKE_UTEST_FROM_FUNCTION_WITH_ISSUE(test) static const int added = add_test(test, #test, true)
