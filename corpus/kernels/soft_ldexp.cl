/* x * 2^n with integers alone, rounding to nearest even, as a driver does where the hardware lacks denormals. */
uint scale_bits(uint bits, int n) {
  uint sign = bits & 0x80000000u, magnitude = bits ^ sign;
  if (magnitude == 0 || magnitude >= 0x7f800000u) return bits;
  int lead = max((int)clz(magnitude) - 8, 0);
  int exponent = add_sat(max((int)(magnitude >> 23), 1) - lead, n);
  uint significand = ((magnitude << lead) & 0x7fffffu) | 0x800000u;
  if (exponent > 254) return sign | 0x7f800000u;
  if (exponent > 0) return sign | (((uint)(exponent - 1) << 23) + significand);
  if (exponent < -24) return sign;
  uint dropped = 1 - exponent, kept = significand >> dropped, rest = significand << (32 - dropped);
  return sign | (kept + (rest > 0x80000000u - (kept & 1)));
}

kernel void soft_ldexp(global const float *x, global const int *n, global float *out) {
  size_t i = get_global_id(0);
  out[i] = as_float(scale_bits(as_uint(x[i]), n[i]));
}
