static int device_has(cl_device_info query, cl_bitfield wanted) {
  cl_bitfield flags = 0;
  return !clGetDeviceInfo(device, query, sizeof(flags), &flags, NULL) && (flags & wanted) == wanted;
}
