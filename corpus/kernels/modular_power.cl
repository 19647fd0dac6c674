/* Square and multiply, with 64-bit remainders and a trip count that differs between work-items. */
kernel void modular_power(global const uint *base, global const ushort *exponent, global const uint *modulus,
                          global uint *out) {
  size_t i = get_global_id(0);
  ulong m = max(modulus[i], 1u), square = base[i] % m, result = 1 % m;
  for (ushort rest = exponent[i]; rest; rest >>= 1) {
    if (rest & 1) result = result * square % m;
    square = square * square % m;
  }
  out[i] = result;
}
