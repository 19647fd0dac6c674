static int device_lists(cl_device_info query, const char *name, cl_uint version) { /* 12 is 1.2, and 0 is any */
  struct { cl_uint version; char name[64]; } list[257] = { {0, ""} }, *one = list;
  for (clGetDeviceInfo(device, query, 256 * sizeof(*list), list, NULL); one->name[0]; one++)
    if (!strcmp(one->name, name) && (!version || one->version >> 12 == (version / 10 << 10 | version % 10))) return 1;
  return 0;
}
