/* Searches one of OpenCL 3.0's lists of cl_name_version. A `version` of 0 matches any, and 12 is version 1.2. */
static int device_lists(cl_device_info query, const char *name, cl_uint version) {
  struct { cl_uint version; char name[64]; } list[256];
  size_t size = 0;
  if (clGetDeviceInfo(device, query, sizeof(list), list, &size) != CL_SUCCESS)
    return 0;
  for (size_t i = 0; i < size / sizeof(*list); i++)
    if (!strcmp(list[i].name, name) && (!version || list[i].version >> 12 == (version / 10 << 10 | version % 10)))
      return 1;
  return 0;
}
