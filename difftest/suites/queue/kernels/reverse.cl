kernel void reverse(uint k, global const uint *in, global uint *out) {
  size_t i = get_global_id(0);
  out[i] = 3 * in[get_global_size(0) - 1 - i] + k;
}
