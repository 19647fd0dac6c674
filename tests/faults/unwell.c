/* Plants faults of a whole device. It calls itself FAULT_NAME, and once the file FAULT_DEAD_IF exists, no launch works.
   A device whose name holds FAULT_IDLE drops every launch. */
#include "layer.h"
#include <stdlib.h>
#include <unistd.h>

static cl_int describe(cl_device_id device, cl_device_info what, size_t size, void *value, size_t *size_out) {
  const char *name = getenv("FAULT_NAME");
  if (what != CL_DEVICE_NAME || !name) return driver->clGetDeviceInfo(device, what, size, value, size_out);
  if (value) strncpy(value, name, size);
  if (size_out) *size_out = strlen(name) + 1;
  return CL_SUCCESS;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *global, const size_t *local, cl_uint waits, const cl_event *wait, cl_event *event) {
  cl_device_id device;
  char name[256] = "";
  driver->clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
  driver->clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
  if (getenv("FAULT_IDLE") && strstr(name, getenv("FAULT_IDLE"))) return driver->clEnqueueMarkerWithWaitList(queue, waits, wait, event);
  if (getenv("FAULT_DEAD_IF") && !access(getenv("FAULT_DEAD_IF"), F_OK)) return CL_OUT_OF_RESOURCES;
  return driver->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, waits, wait, event);
}

static void install(void) {
  layer.clGetDeviceInfo = describe;
  layer.clEnqueueNDRangeKernel = launch;
}
