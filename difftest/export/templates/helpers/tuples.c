static void print_tuple(const char *before, const cl_long *tuple, int width) {
  for (int k = 0; k < width; k++)
    printf("%s%lld%s", k ? ", " : before, (long long)tuple[k], k == width - 1 ? ")" : "");
}

static void expect_one_of(const char *names, size_t i, const cl_long *actual, int width, const void *table, int count) {
  const cl_long *allowed = (const cl_long *)table;
  for (int k = 0; k < count; k++)
    if (!memcmp(actual, allowed + k * width, width * sizeof(cl_long)))
      return;
  if (wrong++ >= 8)
    return;
  printf("(%s) of row %zu: expected one of", names, i);
  for (int k = 0; k < count; k++)
    print_tuple(" (", allowed + k * width, width);
  print_tuple(", actual (", actual, width);
  printf("\n");
}
