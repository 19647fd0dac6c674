void scan_inclusive(uint *x) {
  for (size_t at = 0; at < get_global_size(0); at++)
    if (at % get_local_size(0)) x[at] += x[at - 1];
}
