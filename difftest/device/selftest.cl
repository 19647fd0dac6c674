kernel void self_test(global const int *in, global int *out) {
  local int shared[4];
  size_t me = get_local_id(0), size = get_local_size(0);
  shared[me] = in[me];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[me] = shared[(me + 1) % size] + 2 * shared[(me + size - 1) % size];
}
