/* The square root of a 64-bit integer, rounded down, a bit at a time. */
kernel void integer_sqrt(global const ulong *x, global uint *out) {
  size_t i = get_global_id(0);
  ulong rest = x[i], root = 0;
  for (ulong bit = 1ul << ((63 - clz(rest | 1)) & ~1ul); bit; bit >>= 2) {
    bool fits = rest >= root + bit;
    rest -= fits ? root + bit : 0;
    root = (root >> 1) + (fits ? bit : 0);
  }
  out[i] = root;
}
