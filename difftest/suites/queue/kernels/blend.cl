kernel void blend(uint k, global const uint *a, global const uint *b, global uint *out) {
  uint width = get_global_offset(0) + get_global_size(0), height = get_global_offset(1) + get_global_size(1);
  uint i = get_global_id(0) + width * (get_global_id(1) + height * get_global_id(2));
  out[i] = 5 * a[i] + 2 * b[i] + k + i;
}
