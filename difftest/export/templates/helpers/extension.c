#define VERSION_OF(major, minor, patch) ((major) << 22 | (minor) << 12 | (patch))

static inline cl_uint extension_version(const char *name) {
  struct { cl_uint version; char name[64]; } list[256];
  size_t size = 0;
  if (clGetDeviceInfo(device, 0x1060 /* EXTENSIONS_WITH_VERSION */, sizeof(list), list, &size) != CL_SUCCESS)
    return 0;
  for (size_t i = 0; i < size / sizeof(*list); i++)
    if (!strcmp(list[i].name, name))
      return list[i].version;
  return 0;
}

static void *extension(const char *name) {
  void *address = clGetExtensionFunctionAddressForPlatform(the_platform(), name);
  if (!address)
    printf("%s: expected an entry point, actual NULL\n", name), exit(1);
  return address;
}
