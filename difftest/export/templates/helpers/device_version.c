/* 12 for version 1.2. */
static int device_version(cl_device_info query) {
  char text[1024] = "";
  int high = 1, low = 0;
  clGetDeviceInfo(device, query, sizeof(text), text, NULL);
  sscanf(text, "%*[^0-9]%d.%d", &high, &low);
  return 10 * high + low;
}
