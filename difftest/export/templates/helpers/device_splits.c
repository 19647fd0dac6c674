static int device_splits(cl_device_info query) {
  cl_device_partition_property ways[16] = {0};
  cl_uint most = 0;
  clGetDeviceInfo(device, query, sizeof(ways), ways, NULL);
  clGetDeviceInfo(device, CL_DEVICE_PARTITION_MAX_SUB_DEVICES, sizeof(most), &most, NULL);
  for (size_t i = 0; i < 16; i++)
    if (ways[i] == CL_DEVICE_PARTITION_BY_COUNTS)
      return most > 1;
  return 0;
}
