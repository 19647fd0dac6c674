#include <stdlib.h>

static int order(const void *a, const void *b) { return (*(int *)a > *(int *)b) - (*(int *)a < *(int *)b); }

void bitonic_sort(int *keys) {
  size_t size = get_local_size(0);
  for (size_t group = 0; group < get_num_groups(0); group++) qsort(keys + group * size, size, sizeof *keys, order);
}
