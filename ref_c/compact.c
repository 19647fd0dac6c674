void compact(const int *x, int *kept, uint *counts) {
  for (size_t group = 0, size = get_local_size(0); group < get_num_groups(0); group++) {
    counts[group] = 0;
    for (size_t at = group * size; at < (group + 1) * size; at++)
      if (x[at] > 0) kept[group * size + counts[group]++] = x[at];
  }
}
