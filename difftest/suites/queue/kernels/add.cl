kernel void add(uint n, global const uint *a, global const uint *b, global uint *sum) {
  for (size_t i = get_global_id(0); i < n; i += get_global_size(0))
    sum[i] = a[i] + b[i];
}
