/* Sorts eight shorts in registers, by odd-even transposition on swizzles. */
kernel void sort_network(global short8 *keys) {
  size_t i = get_global_id(0);
  short8 v = keys[i];
  for (int pass = 0; pass < 4; pass++) {
    short4 low = min(v.even, v.odd), high = max(v.even, v.odd);
    v.s0 = low.s0;
    v.s135 = min(high.s012, low.s123);
    v.s246 = max(high.s012, low.s123);
    v.s7 = high.s3;
  }
  keys[i] = v;
}
