void reduce_sum(const uint *x, uint *sums, uint n) {
  for (size_t group = 0; group < get_num_groups(0); group++) sums[group] = 0;
  for (uint at = 0; at < n; at++) sums[at / get_local_size(0) % get_num_groups(0)] += x[at];
}
