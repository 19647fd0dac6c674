/* A float addition with integers alone. */
uint add_bits(uint a, uint b) {
  if ((a << 1) < (b << 1)) {
    uint larger = b;
    b = a;
    a = larger;
  }
  bool opposite = (a ^ b) >> 31;
  int exponent = (a >> 23) & 255, other = (b >> 23) & 255;
  if (exponent == 255) return (a << 9) || (opposite && other == 255) ? 0x7fc00000u : a;
  ulong big = (ulong)((a & 0x7fffff) | (exponent ? 0x800000 : 0)) << 32;
  ulong small = (ulong)((b & 0x7fffff) | (other ? 0x800000 : 0)) << 32;
  exponent = max(exponent, 1);
  small >>= min(exponent - max(other, 1), 32);
  ulong sum = opposite ? big - small : big + small;
  if (sum == 0) return a & b & 0x80000000u;
  if (sum >> 56) {
    sum = (sum >> 1) | (sum & 1);
    exponent++;
  }
  for (; !(sum >> 55) && exponent > 1; exponent--) sum <<= 1;
  uint bits = ((uint)(exponent - 1) << 23) + (uint)(sum >> 32);
  bits += (uint)sum > 0x80000000u - (bits & 1);
  return (a & 0x80000000u) | min(bits, 0x7f800000u);
}

kernel void soft_add(global const float *a, global const float *b, global float *out) {
  size_t i = get_global_id(0);
  out[i] = as_float(add_bits(as_uint(a[i]), as_uint(b[i])));
}
