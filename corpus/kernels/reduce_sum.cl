/* Each group sums its share of the input with a strided loop, and then a tree in local memory. */
kernel void reduce_sum(global const uint *x, global uint *sums, local uint *partial, uint n) {
  uint me = get_local_id(0), sum = 0;
  for (uint at = get_global_id(0); at < n; at += get_global_size(0)) sum += x[at];
  partial[me] = sum;
  for (uint reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < reach) partial[me] += partial[me + reach];
  }
  if (me == 0) sums[get_group_id(0)] = partial[0];
}
