static void expect_untouched(const char *name, const void *array, size_t offset, size_t size)
{
  const cl_uchar *bytes = (const cl_uchar *)array;
  for (size_t i = offset; i < offset + size; i++)
    if (bytes[i] != 0xcd && wrong++ < 8)
      printf("byte %zu of %s: expected 0xcd, actual 0x%02x\n", i, name, bytes[i]);
}
