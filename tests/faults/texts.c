/* Puts FAULT_SUFFIX, which may be any bytes, after the texts that describe a device and its platform.
   With FAULT_LOG, every program that contains FAULT_WHEN fails to build, and that is its log. */
#include "layer.h"
#include <stdlib.h>

static const char *setting(const char *name) { return getenv(name) ? getenv(name) : ""; }

static char text[1 << 16];

static cl_int answer(const char *suffix, size_t size, void *value, size_t *size_out) {
  strcat(text, suffix);
  if (value) strncpy(value, text, size);
  if (size_out) *size_out = strlen(text) + 1;
  return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info what, size_t size, void *value, size_t *size_out) {
  if (what != CL_PLATFORM_NAME && what != CL_PLATFORM_VERSION)
    return driver->clGetPlatformInfo(platform, what, size, value, size_out);
  driver->clGetPlatformInfo(platform, what, sizeof text, text, NULL);
  return answer(setting("FAULT_SUFFIX"), size, value, size_out);
}

static cl_int device_info(cl_device_id device, cl_device_info what, size_t size, void *value, size_t *size_out) {
  switch (what) {
  case CL_DEVICE_NAME: case CL_DEVICE_VENDOR: case CL_DEVICE_VERSION: case CL_DRIVER_VERSION:
  case CL_DEVICE_OPENCL_C_VERSION: case CL_DEVICE_EXTENSIONS:
    driver->clGetDeviceInfo(device, what, sizeof text, text, NULL);
    return answer(setting("FAULT_SUFFIX"), size, value, size_out);
  }
  return driver->clGetDeviceInfo(device, what, size, value, size_out);
}

static int is_rejected(cl_program program) {
  static char source[1 << 20];
  driver->clGetProgramInfo(program, CL_PROGRAM_SOURCE, sizeof source, source, NULL);
  return getenv("FAULT_LOG") && strstr(source, setting("FAULT_WHEN"));
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                    void(CL_CALLBACK *notify)(cl_program, void *), void *data) {
  return is_rejected(program) ? CL_BUILD_PROGRAM_FAILURE : driver->clBuildProgram(program, count, devices, options, notify, data);
}

static cl_int build_info(cl_program program, cl_device_id device, cl_program_build_info what, size_t size, void *value,
                         size_t *size_out) {
  if (what != CL_PROGRAM_BUILD_LOG || !is_rejected(program))
    return driver->clGetProgramBuildInfo(program, device, what, size, value, size_out);
  *text = 0;
  return answer(setting("FAULT_LOG"), size, value, size_out);
}

static void install(void) {
  layer.clGetPlatformInfo = platform_info;
  layer.clGetDeviceInfo = device_info;
  layer.clBuildProgram = build;
  layer.clGetProgramBuildInfo = build_info;
}
