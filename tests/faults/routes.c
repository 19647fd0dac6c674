/* Plants a fault in one route into the compiler. The kernels of a program do nothing once it has been through a
   FAULT_CALL whose options or source hold FAULT_WHEN. Three faults have names of their own: "stale" gives the last
   program again for the same source, "warm" strikes a source that has been built before, and "constants" ignores one
   specialization constant. */
#include "layer.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static cl_program broken[1000];
static int count_broken;

static int is(const char *call) { return !strcmp(getenv("FAULT_CALL"), call); }

static int is_broken(cl_program program) {
  for (int i = 0; i < count_broken; i++)
    if (broken[i] == program) return 1;
  return 0;
}

static cl_program broken_if(int condition, cl_program program) {
  if (condition && program) driver->clRetainProgram(broken[count_broken++ % 1000] = program);
  return program;
}

static cl_program noted(const char *call, const char *text, cl_program program) {
  return broken_if(is(call) && strstr(text ? text : "", getenv("FAULT_WHEN") ? getenv("FAULT_WHEN") : ""), program);
}

static cl_program create(cl_context context, cl_uint count, const char **parts, const size_t *lengths, cl_int *status) {
  static char *last_text;
  static cl_program last;
  char marker[4096];
  if (is("stale") && last && !strcmp(last_text, *parts)) return *status = driver->clRetainProgram(last), last;
  last_text = strdup(*parts);
  last = driver->clCreateProgramWithSource(context, count, parts, lengths, status);
  snprintf(marker, sizeof marker, "%s/built-%zu", getenv("POCL_CACHE_DIR"), strlen(*parts));
  if (is("warm")) broken_if(!access(marker, F_OK), last), fclose(fopen(marker, "w"));
  return noted("source", *parts, last);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                    void(CL_CALLBACK *notify)(cl_program, void *), void *data) {
  cl_build_status state;
  driver->clGetProgramBuildInfo(program, *devices, CL_PROGRAM_BUILD_STATUS, sizeof state, &state, NULL);
  if (is("stale") && state == CL_BUILD_SUCCESS) return CL_SUCCESS;
  return driver->clBuildProgram(noted("build", options, program), count, devices, options, notify, data);
}

static cl_program link_(cl_context context, cl_uint count, const cl_device_id *devices, const char *options,
                        cl_uint inputs, const cl_program *programs, void(CL_CALLBACK *notify)(cl_program, void *),
                        void *data, cl_int *status) {
  cl_program linked = driver->clLinkProgram(context, count, devices, options, inputs, programs, notify, data, status);
  return noted("link", options, broken_if(is_broken(programs[inputs - 1]), linked));
}

static cl_program load(cl_context context, cl_uint count, const cl_device_id *devices, const size_t *lengths,
                       const unsigned char **binaries, cl_int *statuses, cl_int *status) {
  return noted("binary", "", driver->clCreateProgramWithBinary(context, count, devices, lengths, binaries, statuses, status));
}

static cl_program with_il(cl_context context, const void *module, size_t size, cl_int *status) {
  return noted("il", "", driver->clCreateProgramWithIL(context, module, size, status));
}

static cl_int specialize(cl_program program, cl_uint id, size_t size, const void *value) {
  return is("constants") && size == 2 ? CL_SUCCESS : driver->clSetProgramSpecializationConstant(program, id, size, value);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset, const size_t *size,
                     const size_t *group, cl_uint count, const cl_event *wait, cl_event *event) {
  cl_program program;
  driver->clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
  if (is_broken(program)) return driver->clEnqueueMarkerWithWaitList(queue, count, wait, event);
  return driver->clEnqueueNDRangeKernel(queue, kernel, rank, offset, size, group, count, wait, event);
}

static void install(void) {
  layer.clCreateProgramWithSource = create;
  layer.clBuildProgram = build;
  layer.clLinkProgram = link_;
  layer.clCreateProgramWithBinary = load;
  layer.clCreateProgramWithIL = with_il;
  layer.clSetProgramSpecializationConstant = specialize;
  layer.clEnqueueNDRangeKernel = launch;
}
