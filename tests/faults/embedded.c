/* Makes a device report the embedded profile. FAULT_PRELUDE is prepended to every program, to make the device use
   the freedom of that profile, or exceed it. */
#include "layer.h"
#include <stdio.h>
#include <stdlib.h>

static cl_int describe(cl_device_id device, cl_device_info what, size_t size, void *value, size_t *size_out) {
  static const char profile[] = "EMBEDDED_PROFILE";
  if (what != CL_DEVICE_PROFILE) return driver->clGetDeviceInfo(device, what, size, value, size_out);
  if (value && size < sizeof profile) return CL_INVALID_VALUE;
  if (value) memcpy(value, profile, sizeof profile);
  if (size_out) *size_out = sizeof profile;
  return CL_SUCCESS;
}

static cl_program create(cl_context context, cl_uint count, const char **parts, const size_t *lengths, cl_int *status) {
  char *text;
  size_t size;
  FILE *joined = open_memstream(&text, &size);
  fprintf(joined, "%s\n", getenv("FAULT_PRELUDE") ? getenv("FAULT_PRELUDE") : "");
  for (cl_uint i = 0; i < count; i++) fwrite(parts[i], 1, lengths && lengths[i] ? lengths[i] : strlen(parts[i]), joined);
  fclose(joined);
  cl_program program = driver->clCreateProgramWithSource(context, 1, (const char **)&text, NULL, status);
  free(text);
  return program;
}

static void install(void) {
  layer.clGetDeviceInfo = describe;
  layer.clCreateProgramWithSource = create;
}
