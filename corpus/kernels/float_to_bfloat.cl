/* Rounds four floats to bfloat16 at once, with vector comparisons and selects. */
kernel void float_to_bfloat(global const float4 *x, global ushort4 *out) {
  size_t i = get_global_id(0);
  uint4 bits = as_uint4(x[i]);
  uint4 rounded = (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
  out[i] = convert_ushort4(select(rounded, (uint4)0x7fc0, (bits & 0x7fffffffu) > 0x7f800000u));
}
