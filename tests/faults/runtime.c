/* Plants the runtime fault that FAULT_RUNTIME names. */
#include "layer.h"
#include <stdlib.h>

enum { LONG_CHAIN = 500, LOST_ONE_IN = 700, REMEMBERED = 64 };

static int planted(const char *name) { return getenv("FAULT_RUNTIME") && !strcmp(getenv("FAULT_RUNTIME"), name); }

static unsigned chain;                 /* launches since the last finish */
static cl_kernel launched[REMEMBERED]; /* since they were created */
static cl_command_queue copy_queue;    /* with `copy`, a copy that the next launch overtakes */
static struct { cl_mem source, target; size_t from, to, size; } copy;

static cl_kernel *memory_of(cl_kernel kernel) { return &launched[(size_t)kernel / 16 % 61]; }

static void issue_copy(void) {
  if (copy_queue) driver->clEnqueueCopyBuffer(copy_queue, copy.source, copy.target, copy.from, copy.to, copy.size, 0, NULL, NULL);
  copy_queue = NULL;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset, const size_t *global,
                     const size_t *local, cl_uint waits, const cl_event *list, cl_event *event) {
  if (planted("lost launch") && ++chain > LONG_CHAIN && rand() % LOST_ONE_IN == 0)
    return driver->clEnqueueMarkerWithWaitList(queue, waits, list, event);
  if (planted("ignored wait list")) waits = 0, list = NULL;
  *memory_of(kernel) = kernel;
  cl_int status = driver->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, waits, list, event);
  issue_copy();
  return status;
}

static cl_int copy_buffer(cl_command_queue queue, cl_mem source, cl_mem target, size_t from, size_t to, size_t size,
                          cl_uint waits, const cl_event *list, cl_event *event) {
  if (planted("crashing copy")) abort();
  if (planted("swapped commands")) {
    issue_copy();
    copy_queue = queue, copy.source = source, copy.target = target, copy.from = from, copy.to = to, copy.size = size;
    return driver->clEnqueueMarkerWithWaitList(queue, waits, list, event);
  }
  size -= planted("short copy") && size > 1;
  return driver->clEnqueueCopyBuffer(queue, source, target, from, to, size, waits, list, event);
}

static cl_int finish(cl_command_queue queue) {
  chain = 0;
  issue_copy();
  return driver->clFinish(queue);
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *status) {
  cl_kernel kernel = driver->clCreateKernel(program, name, status);
  *memory_of(kernel) = NULL;
  return kernel;
}

/* Only for values, and not for `add`, where a stale one is a length. */
static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  char name[64] = "";
  if (planted("stale argument") && size == 4 && value && *memory_of(kernel) == kernel) {
    driver->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    if (strcmp(name, "add")) return CL_SUCCESS;
  }
  return driver->clSetKernelArg(kernel, index, size, value);
}

static void install(void) {
  layer.clEnqueueNDRangeKernel = launch;
  layer.clEnqueueCopyBuffer = copy_buffer;
  layer.clFinish = finish;
  layer.clCreateKernel = create_kernel;
  layer.clSetKernelArg = set_argument;
}
