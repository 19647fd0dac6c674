static cl_platform_id the_platform(void) {
  cl_platform_id id = NULL;
  clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(id), &id, NULL);
  return id;
}
