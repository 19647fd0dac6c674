/* A float multiplication with 32-bit integers alone. */
uint unpack(uint magnitude, int *exponent) {
  int lead = max((int)clz(magnitude) - 8, 0);
  *exponent += max((int)(magnitude >> 23), 1) - lead;
  return (magnitude << (lead + 8)) | 0x80000000u;
}

uint multiply_bits(uint a, uint b) {
  uint sign = (a ^ b) & 0x80000000u;
  uint large = max(a & 0x7fffffffu, b & 0x7fffffffu), small = min(a & 0x7fffffffu, b & 0x7fffffffu);
  if (large > 0x7f800000u || (large == 0x7f800000u && small == 0)) return 0x7fc00000u;
  if (large == 0x7f800000u || small == 0) return sign | (small ? large : 0);
  int exponent = -126;
  uint x = unpack(large, &exponent), y = unpack(small, &exponent);
  uint product = mul_hi(x, y) | (x * y != 0);
  if (!(product >> 31)) {
    product <<= 1;
    exponent--;
  }
  if (exponent > 254) return sign | 0x7f800000u;
  for (int steps = min(1 - exponent, 32); steps > 0; steps--) product = (product >> 1) | (product & 1);
  uint bits = ((uint)max(exponent - 1, 0) << 23) + (product >> 8);
  return sign | (bits + ((product & 255) + (bits & 1) > 128));
}

kernel void soft_multiply(global const float *a, global const float *b, global float *out) {
  size_t i = get_global_id(0);
  out[i] = as_float(multiply_bits(as_uint(a[i]), as_uint(b[i])));
}
