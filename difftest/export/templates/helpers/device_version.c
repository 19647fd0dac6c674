static int device_version(cl_device_info query) { /* 12 for version 1.2 */
  char text[1024] = "", high = '1', low = '0';
  if (!clGetDeviceInfo(device, query, sizeof(text), text, NULL)) sscanf(text, "%*[^0-9]%c.%c", &high, &low);
  return 10 * (high - '0') + low - '0';
}
