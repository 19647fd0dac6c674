/* Makes a driver fail in ways that are hard to pin down. FAULT_MODE picks the fault and FAULT_COUNT its threshold.
   Those that are not counted through the process apply to programs that hold FAULT_WHEN, but never to the self-test. */
#include "layer.h"
#include <signal.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

static const char *setting(const char *name) { return getenv(name) ? getenv(name) : ""; }
static int planted(const char *mode) { return !strcmp(setting("FAULT_MODE"), mode); }
static int past_threshold(size_t count) { return count > strtoul(setting("FAULT_COUNT"), NULL, 10); }

static void segfault(void) {
  signal(SIGSEGV, SIG_DFL);
  raise(SIGSEGV);
}

static int is_affected(cl_program program) {
  size_t size;
  driver->clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &size);
  char *source = malloc(size);
  driver->clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source, NULL);
  int affected = strstr(source, setting("FAULT_WHEN")) && !strstr(source, "self_test");
  free(source);
  return affected;
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                    void(CL_CALLBACK *notify)(cl_program, void *), void *data) {
  static size_t builds;
  unsigned char coin;
  if (planted("after builds") && past_threshold(++builds)) segfault();
  if (is_affected(program)) {
    if (planted("some builds") && getrandom(&coin, 1, 0) && coin % 2) segfault();
    if (planted("odd signal")) raise(SIGRTMIN + 3);
    if (planted("no memory")) return CL_OUT_OF_HOST_MEMORY;
    if (planted("rejection")) options = "-Dkernel=unknown_type";
    /* In only the first process to get here, which leaves the file FAULT_ONCE behind. */
    if (planted("once") && !symlink(".", setting("FAULT_ONCE"))) segfault();
  }
  return driver->clBuildProgram(program, count, devices, options, notify, data);
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *status) {
  return driver->clCreateKernel(program, planted("no kernel") && is_affected(program) ? "absent" : name, status);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *global, const size_t *local, cl_uint waits, const cl_event *wait, cl_event *event) {
  static size_t launches;
  size_t items = 1;
  cl_program program;
  for (cl_uint axis = 0; axis < dimensions; axis++) items *= global[axis];
  driver->clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
  if (planted("after launches") && past_threshold(++launches)) segfault();
  if (is_affected(program)) {
    if (planted("big launch") && past_threshold(items)) segfault();
    if (planted("no resources")) return CL_OUT_OF_RESOURCES;
    while (planted("hang")) pause();
  }
  return driver->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, waits, wait, event);
}

static void install(void) {
  layer.clBuildProgram = build;
  layer.clCreateKernel = create_kernel;
  layer.clEnqueueNDRangeKernel = launch;
}
