/* Every kernel takes groups of at most FAULT_GROUP_LIMIT work-items, whatever the device advertises. */
#include "layer.h"
#include <stdlib.h>

static cl_int group_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name, size_t size,
                         void *value, size_t *size_out) {
  cl_int status = driver->clGetKernelWorkGroupInfo(kernel, device, name, size, value, size_out);
  if (status == CL_SUCCESS && name == CL_KERNEL_WORK_GROUP_SIZE && value)
    *(size_t *)value = atoi(getenv("FAULT_GROUP_LIMIT"));
  return status;
}

static void install(void) { layer.clGetKernelWorkGroupInfo = group_info; }
